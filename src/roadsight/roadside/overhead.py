"""Both views of a pair laid flat on the road, where the road has no disparity and height alone parts them.

A pair's own frame has its origin on the road under its middle: x towards the right camera, y along the road, z up.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from roadsight.geometry import Camera
from roadsight.geometry.lens import Lens
from roadsight.rig import Rig
from roadsight.rig.optics import Optics
from roadsight.sources.images import grey, resized

FOCAL_PX = 240.0  # a pixel is 2.5 cm of road from 6 m
_ACROSS, _ALONG = 1.6, 0.75  # how far the views reach from the middle, in camera heights
_COARSE = 8


def optics_of(rig: Rig) -> Optics:
    """A rectified rig too is two lenses."""
    if rig.optics:
        return rig.optics
    left, right = (Lens("pinhole", rig.camera.cropped(-shift, 0), (0.0,) * 4) for shift in (0, rig.disparity_offset_px))
    return Optics(left, right, (0.0, 0.0, 0.0), (-rig.baseline_m, 0.0, 0.0))


class Warp:
    """A lens's image as an ideal camera sees it. `rays` (3, 3) takes that camera's (u, v, 1) to the lens's frame."""

    def __init__(
        self, lens: Lens, raw_size: tuple[int, int], rays: np.ndarray, size: tuple[int, int], focal: float
    ) -> None:
        v, u = np.indices((size[1] // _COARSE + 2, size[0] // _COARSE + 2)) * _COARSE - _COARSE / 2 - 0.5
        directions = np.stack([u, v, np.ones_like(u)], 2).reshape(-1, 3) @ rays.T
        widest = lens.rays(np.array([[0, 0], raw_size, (0, raw_size[1]), (raw_size[0], 0)], float))[:, 2].min()
        folded = directions[:, 2] < (max(widest, 0.2) - 0.02) * np.linalg.norm(directions, axis=1)
        coarse = np.column_stack([lens.project(directions).clip(-1e4, 1e5), folded]).reshape(*u.shape, 3)
        fine = cv2.resize(coarse, None, fx=_COARSE, fy=_COARSE)[_COARSE:, _COARSE:][: size[1], : size[0]]
        self.valid = ((fine[..., :2] >= 1) & (fine[..., :2] <= np.subtract(raw_size, 2))).all(2) & (fine[..., 2] == 0)
        shrink = max(1, round(lens.camera.fx / focal))
        self._size = (raw_size[0] // shrink, raw_size[1] // shrink)
        self._map = ((fine[..., :2] + 0.5) * np.divide(self._size, raw_size) - 0.5).astype(np.float32)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return cv2.remap(
            resized(grey(image), self._size), self._map, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )


@dataclass(frozen=True, eq=False)
class Overhead:
    optics: Optics
    raw_size: tuple[int, int]
    down: np.ndarray  # the road's unit normal, in the left camera's frame
    height_m: float  # of the left camera
    focal: float = FOCAL_PX

    @property
    def baseline_m(self) -> float:
        return float(np.linalg.norm(self.optics.translation_m))

    @property
    def pixel_m(self) -> float:
        return self.height_m / self.focal

    @cached_property
    def view_from_left(self) -> np.ndarray:
        """The views' axes: x along the baseline, so that rows stay epipolar, and z as near to down as that allows."""
        across = self.optics.right_position_m / self.baseline_m
        along = np.cross(self.down, across)
        along /= np.linalg.norm(along)
        return np.array([across, along, np.cross(across, along)])

    @cached_property
    def camera(self) -> Camera:
        """Of the left view. Its rows are centred on where the cameras look."""
        middle = np.arctan2(*self.view_from_left[1:, 2])
        top = np.tan(max(middle - np.arctan(_ALONG), -1.15))
        return Camera(
            self.focal, self.focal, self.focal * (_ACROSS - self.baseline_m / 2 / self.height_m), -self.focal * top
        )

    @cached_property
    def size(self) -> tuple[int, int]:
        bottom = np.tan(min(np.arctan2(*self.view_from_left[1:, 2]) + np.arctan(_ALONG), 1.15))
        return 8 * round(_ACROSS * self.focal / 4), 8 * round((self.camera.cy + self.focal * bottom) / 8)

    @cached_property
    def _road_disparity(self) -> np.ndarray:
        """As a row that multiplies (u, v, 1)."""
        return (
            self.focal
            * self.baseline_m
            / self.height_m
            * (self.view_from_left @ self.down)
            @ np.linalg.inv(self.camera.matrix)
        )

    @cached_property
    def warps(self) -> tuple[Warp, Warp]:
        rays = self.view_from_left.T @ np.linalg.inv(self.camera.matrix)
        shifted = self.optics.right_from_left @ rays @ (np.eye(3) - np.outer((1, 0, 0), self._road_disparity))
        left, right = (
            Warp(lens, self.raw_size, own, self.size, self.focal)
            for lens, own in ((self.optics.left, rays), (self.optics.right, shifted))
        )
        return left, right

    def __call__(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.warps[0](left), self.warps[1](right)

    @cached_property
    def own_from_left(self) -> np.ndarray:
        """The pose (3, 4) of the left camera in the pair's own frame."""
        along = -self.view_from_left[1]
        rotation = np.array([np.cross(along, -self.down), along, -self.down])
        return np.column_stack([rotation, (*(-rotation[:2] @ self.optics.right_position_m / 2), self.height_m)])

    def points(self, u: np.ndarray, v: np.ndarray, disparity: np.ndarray | float) -> np.ndarray:
        """Points (..., 3) in the pair's own frame, of left pixels whose match lies `disparity` columns further left."""
        slope, _, constant = self._road_disparity
        whole = disparity + slope * (u - disparity) + constant
        seen = self.camera.unproject(u, v, self.focal * self.baseline_m / np.maximum(whole, 1e-6))
        return (
            np.einsum("ij,...j->...i", self.own_from_left[:, :3] @ self.view_from_left.T, seen)
            + self.own_from_left[:, 3]
        )

    def disparity_at(self, height_m: np.ndarray | float) -> np.ndarray:
        """Under the pair's middle."""
        middle = self.height_m - self.down @ self.optics.right_position_m / 2
        return np.asarray(self.baseline_m / self.pixel_m * height_m / (middle - height_m))

    def on_road(self, pixels: np.ndarray) -> np.ndarray:
        """The points of the road plane that raw left pixels (N, 2) show."""
        rays = self.optics.left.rays(pixels)
        return (rays * self.height_m / (rays @ self.down)[:, None]) @ self.own_from_left[:, :3].T + self.own_from_left[
            :, 3
        ]
