"""Rectification: both views resampled so that their rows agree, and cropped to what both really see."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera
from roadsight.geometry.lens import Lens
from roadsight.rig.optics import Optics
from roadsight.rig.rig import Rig

_WIDEST = np.tan(np.radians((55, 45)))  # to each side, and up and down: a flat view stretches without bound
_PROBES = 161
_TOED_IN = np.radians(4)  # from here on, each view keeps its own middle


@dataclass(frozen=True, eq=False)
class Rectification:
    rig: Rig  # of the rectified views
    rectified_from_left: np.ndarray  # the rotation of the left camera's frame
    maps: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    shrunk: tuple[int, int] | None = None  # the size that the maps expect, if raw images are to be reduced to it first

    def __call__(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.maps:
            return left, right
        return self._resampled(left, 0), self._resampled(right, 1)

    def _resampled(self, view: np.ndarray, side: int) -> np.ndarray:
        if self.shrunk:
            view = cv2.resize(view, self.shrunk, interpolation=cv2.INTER_AREA)
        return cv2.remap(view, *(self.maps if view.ndim == 2 else self._fixed_point)[side], cv2.INTER_LINEAR)

    @cached_property
    def _fixed_point(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The maps in 1/32 px, which is quicker for colour and slower for grey."""
        return [cv2.convertMaps(u, v, cv2.CV_16SC2) for u, v in self.maps]


@lru_cache(maxsize=4)
def reduced(whole: Rectification, raw: tuple[int, int], size: tuple[int, int]) -> Rectification:
    """The same for images of the size `raw`, but only as large as just covers `size`."""
    assert whole.rig.size is not None
    if not whole.maps or (scale := max(np.divide(size, whole.rig.size))) > 0.8:
        return whole
    width, height = (max(32, round(scale * side)) for side in whole.rig.size)
    factor = int(1 / scale)  # what is left after it is under 2, which does not alias much
    small = (raw[0] // factor, raw[1] // factor)
    # The right view is only matched, so it goes straight to `size`, if that does not alias either.
    direct = factor * min(np.divide(size, whole.rig.size)) > 0.5
    maps = tuple(
        (
            (cv2.resize(u, own) + 0.5) * np.float32(small[0] / raw[0]) - 0.5,
            (cv2.resize(v, own) + 0.5) * np.float32(small[1] / raw[1]) - 0.5,
        )
        for (u, v), own in zip(whole.maps, ((width, height), size if direct else (width, height)), strict=True)
    )
    rig = whole.rig.scaled(width / whole.rig.size[0], height / whole.rig.size[1], (width, height))
    return Rectification(rig, whole.rectified_from_left, maps, small if factor > 1 else None)


@lru_cache(maxsize=4)
def rectification(rig: Rig) -> Rectification:
    """For a rig that has been fitted to its images. One that is rectified already leaves them as they are.

    The focal length is the lenses' own, so the middle of the image keeps its resolution.
    """
    if rig.optics is None:
        return Rectification(rig, np.eye(3))
    assert rig.size is not None
    lenses, rotations = (rig.optics.left, rig.optics.right), rig.optics.rectifying_rotations
    focal = float(np.mean([(lens.camera.fx, lens.camera.fy) for lens in lenses]))
    middles = [rotation[:2, 2] / max(rotation[2, 2], 0.1) for rotation in rotations]
    apart = round(focal * (middles[0][0] - middles[1][0])) * (middles[0][0] - middles[1][0] > _TOED_IN)
    middle = np.mean(middles, axis=0)
    starts = [middle - _WIDEST + (side * apart / focal / 2, 0) for side in (1, -1)]

    step = 2 * _WIDEST / (_PROBES - 1)
    probes = [Camera(*(1 / step), *(-start / step)) for start in starts]
    valid = [_valid(*view, rig.size) for view in zip(lenses, probes, rotations, strict=True)]
    first, last = _largest_rectangle(valid[0] & valid[1])
    width, height = ((last - first) * step * focal).astype(int).tolist()
    if min(width, height) < 32:
        raise InputError("the two views have too little in common once rectified. Check the calibration")
    # The paper's equation 1: cropping moves the principal point, and leaves the focal length.
    cameras = [Camera(focal, focal, 0, 0).cropped(*(focal * (start + first * step)).tolist()) for start in starts]
    maps = [lens.maps(camera, (width, height), r) for lens, camera, r in zip(lenses, cameras, rotations, strict=True)]
    flat = replace(
        rig, camera=cameras[0], size=(width, height), disparity_offset_px=float(apart), optics=None, modes=()
    )
    return Rectification(flat, rotations[0], tuple(maps))


def row_errors_px(optics: Optics, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """How far apart the rows of matching raw pixels (N, 2) are once rectified; NaN outside the widest view."""
    views = zip((optics.left, optics.right), (left, right), optics.rectifying_rotations, strict=True)
    rays = np.array([lens.rays(pixels) @ rotation.T for lens, pixels, rotation in views])
    slopes = rays[..., :2] / np.maximum(rays[..., 2:], 1e-6)
    return np.where(
        (np.abs(slopes) < _WIDEST).all((0, 2)), optics.left.camera.fy * (slopes[1, :, 1] - slopes[0, :, 1]), np.nan
    )


def _valid(lens: Lens, probe: Camera, rotation: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Where the maps land inside the image, and the distortion has not yet folded back on itself."""
    u, v = lens.maps(probe, (_PROBES, _PROBES), rotation)
    inside = (u >= 0) & (u <= size[0] - 1) & (v >= 0) & (v <= size[1] - 1)
    with np.errstate(invalid="ignore", over="ignore"):
        (u_down, u_across), (v_down, v_across) = np.gradient(u), np.gradient(v)
        return inside & (u_across * v_down > u_down * v_across)


def _largest_rectangle(valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last (column, row) of the largest valid rectangle around the middle."""
    half = _PROBES // 2
    # For each row, how far it is valid to either side; and then the least of that from the middle row outwards.
    runs = np.array([np.cumprod(side, axis=1).sum(1) - 1 for side in (valid[:, half::-1], valid[:, half:])])
    up, down = (np.minimum.accumulate(rows, axis=1) for rows in (runs[:, half::-1], runs[:, half:]))
    reach = np.maximum(np.minimum(up[:, :, None], down[:, None]), 0)
    area = reach.sum(0) * np.add.outer(np.arange(half + 1), np.arange(half + 1))
    top, bottom = np.unravel_index(area.argmax(), area.shape)
    return half - np.array([reach[0, top, bottom], top]), half + np.array([reach[1, top, bottom], bottom])
