"""An unknown obstacle's box, from a patch of depth and image around it.

No class says how large it is or how far it reaches behind its face, so a small network reads that from its shape.
Patches and answers are in units of the obstacle's apparent size, along and across its ray, and so hold on any rig.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import UNKNOWN, wrap_angle, yaw_rotation
from roadsight.perception.canvas import Canvas, Grid
from roadsight.perception.matching import Match
from roadsight.perception.relief import squashed
from roadsight.perception.sliding import mismatches

SIDE, CHANNELS = 32, 16
_PROBES = np.array([-0.6, -0.2, 0.15, 0.5, 1.0, 1.6, 2.4, 3.4])  # units behind the near face
PROBED = slice(CHANNELS - len(_PROBES), CHANNELS)
_USUAL_MISMATCH = 14.0  # in levels of local contrast
_CONTEXT = 1.4
_LEAST_PX = 0.2
_HIDDEN, _INTO_FACE = 1.0, 0.2  # in units
# An answer: the centre's offset across, down and along the ray; the footprint's mean log side; its elongation
# as a vector at twice its angle, so that a square needs no heading; log height; and the logit of the overlap to expect.
OFFSET, FOOTPRINT, ELONGATION, HEIGHT, QUALITY, ANSWERS = slice(0, 3), 3, slice(4, 6), 6, 7, 8
MIRRORED = [OFFSET.start, ELONGATION.stop - 1]  # these change their sign in a mirror


@dataclass(frozen=True, eq=False)
class Patches:
    pixels: np.ndarray  # (N, SIDE, SIDE, CHANNELS) uint8; mirroring one mirrors its obstacle
    origin: np.ndarray  # (N, 3) on the near face, behind the middle of the 2D box
    unit_m: np.ndarray  # (N,)
    box2d: np.ndarray

    @classmethod
    def cut(cls, box2d: np.ndarray, canvas: Canvas, match: Match, near: np.ndarray | None = None) -> Patches:
        """`near` is the depth of each near face. By default it is the nearest surface that fills much of the box."""
        middle, extent = (box2d[:, :2] + box2d[:, 2:]) / 2, np.maximum(box2d[:, 2:] - box2d[:, :2], 1)
        around = np.hstack([middle - _CONTEXT * extent / 2, middle + _CONTEXT * extent / 2])
        grid = canvas.sample(match, around, (SIDE, SIDE))
        stereo, ray = match.rig.camera.fx * match.rig.baseline_m, canvas.camera.unproject(*middle.T)
        if near is None:
            inner = grid.disparity.reshape(-1, SIDE, SIDE)[:, 7:23, 7:25].reshape(len(box2d), -1)
            quarter = inner.shape[1] // 4
            near = stereo / np.maximum(-np.partition(-inner, quarter, axis=1)[:, quarter], _LEAST_PX)
        slant = np.hypot(ray[:, 0], 1)
        unit = near / canvas.camera.fx * np.sqrt(extent.prod(1) / slant)
        roughness, from_above = 0.5 * np.log(near**2 / stereo / unit), 6 * ray[:, 1]
        overall = np.column_stack([np.log(extent[:, 0] / extent[:, 1] / slant), np.log(unit), roughness, from_above])
        pixels = _described(grid, stereo, ray[:, 0].copy(), near, unit, overall)
        if match.contrast:
            tried = stereo / np.maximum(near[:, None] + _PROBES * (unit / slant)[:, None], 0.1)
            _probe(pixels, *match.contrast, grid.pixels, match.in_views(grid.pixels) - grid.disparity, tried)
        return cls(pixels.reshape(-1, SIDE, SIDE, CHANNELS), ray * near[:, None], unit, box2d)

    @property
    def _axes(self) -> np.ndarray:
        return yaw_rotation(self._bearing)

    @property
    def _bearing(self) -> np.ndarray:
        return np.arctan2(self.origin[:, 0], self.origin[:, 2])

    def encode(self, boxes: Boxes) -> np.ndarray:
        """The answers (N, QUALITY) that would give these boxes."""
        offset = np.einsum("ni,nij->nj", boxes.center - self.origin, self._axes) / self.unit_m[:, None]
        length, width, height = np.log(boxes.size / self.unit_m[:, None]).T
        elongation = (length - width) / 2 * np.exp(2j * (boxes.yaw - self._bearing))
        return np.column_stack([offset, (length + width) / 2, elongation.real, elongation.imag, height])

    def hidden_faces(self, answers: np.ndarray) -> np.ndarray:
        """The depth of each answer's near face if the patch was cut at something well in front of it, or else NaN."""
        offset, size, yaw = unit_boxes(answers)
        behind = offset[:, 2] - (size[:, 0] * np.abs(np.sin(yaw)) + size[:, 1] * np.abs(np.cos(yaw))) / 2
        deeper = (behind + _INTO_FACE) * self.unit_m * np.cos(self._bearing)
        return np.where(behind > _HIDDEN, self.origin[:, 2] + deeper, np.nan)

    def decode(self, answers: np.ndarray, anomaly: np.ndarray) -> Boxes:
        """Boxes in the canvas's frame."""
        offset, size, yaw = unit_boxes(answers)
        center = self.origin + np.einsum("nij,nj->ni", self._axes, offset) * self.unit_m[:, None]
        label = np.full(len(answers), UNKNOWN)
        return Boxes(
            label, anomaly, anomaly, center, size * self.unit_m[:, None], wrap_angle(yaw + self._bearing), self.box2d
        )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _described(
    grid: Grid, stereo: float, bearing: np.ndarray, near: np.ndarray, unit: np.ndarray, overall: np.ndarray
) -> np.ndarray:
    """Depth behind the near face at two scales, agreement, shade, and then the `overall` values of each patch."""
    pixels = np.full((len(near), SIDE * SIDE, CHANNELS), squashed(0), np.uint8)
    for patch, own in enumerate(pixels):
        slant, mean, spread = np.hypot(bearing[patch], 1), grid.grey[patch].mean(), grid.grey[patch].std() + 5
        for index in range(len(own)):
            depth = stereo / max(grid.disparity[patch, index], _LEAST_PX)
            along = depth * (grid.rays[patch, index, 0] * bearing[patch] + 1) / slant - near[patch] * slant
            own[index, 0], own[index, 1] = squashed(3 * along / unit[patch]), squashed(0.5 * along / unit[patch])
            own[index, 2] = squashed(2 * grid.agreement[patch, index] - 1)
            own[index, 3] = squashed((grid.grey[patch, index] - mean) / spread)
        for channel, value in enumerate(overall[patch]):
            own[:, 4 + channel] = squashed(value)
    return pixels


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _probe(
    pixels: np.ndarray, left: np.ndarray, right: np.ndarray, places: np.ndarray, offsets: np.ndarray, tried: np.ndarray
) -> None:
    """Fill in how well the views agree at each depth that is tried. The matcher blurs a top, or a thin leg, away."""
    disparities, costs = np.empty(len(_PROBES)), np.empty(len(_PROBES))
    for patch in range(len(pixels)):
        for index in range(pixels.shape[1]):
            for step in range(len(_PROBES)):
                disparities[step] = tried[patch, step] + offsets[patch, index]
            mismatches(left, right, places[patch, index, 0], places[patch, index, 1], disparities, costs)
            for step in range(len(_PROBES)):
                pixels[patch, index, step - len(_PROBES)] = squashed(
                    (costs[step] >= 0) * (1 - costs[step] / _USUAL_MISMATCH)
                )


def unit_boxes(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre, size and yaw in a patch's own frame and unit."""
    cos, sin = answers[:, ELONGATION].T
    stretch = np.hypot(cos, sin)
    size = np.column_stack([answers[:, FOOTPRINT] + stretch, answers[:, FOOTPRINT] - stretch, answers[:, HEIGHT]])
    return answers[:, OFFSET], np.exp(size), np.arctan2(sin, cos) / 2
