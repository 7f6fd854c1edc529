"""An unknown obstacle's box, from a patch of depth and image around it.

No class says how large it is or how far it reaches behind its face, so a small network reads that from its shape.
Patches and answers are in units of the obstacle's apparent size, along and across its ray, and so hold on any rig.
"""

from dataclasses import dataclass

import numpy as np

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import UNKNOWN, wrap_angle, yaw_rotation
from roadsight.perception.canvas import Canvas
from roadsight.perception.matching import Match

SIDE, CHANNELS = 32, 8
_CONTEXT = 1.4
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
    def cut(cls, box2d: np.ndarray, canvas: Canvas, match: Match) -> "Patches":
        middle, extent = (box2d[:, :2] + box2d[:, 2:]) / 2, np.maximum(box2d[:, 2:] - box2d[:, :2], 1)
        around = np.hstack([middle - _CONTEXT * extent / 2, middle + _CONTEXT * extent / 2])
        grid = canvas.sample(match, around, (SIDE, SIDE))
        stereo, ray = match.rig.camera.fx * match.rig.baseline_m, canvas.camera.unproject(*middle.T)
        depth = stereo / np.maximum(grid.disparity, 0.2)
        inner = depth.reshape(-1, SIDE, SIDE)[:, 7:23, 7:25].reshape(len(depth), -1)
        near = np.partition(inner, inner.shape[1] // 4, axis=1)[:, inner.shape[1] // 4]
        slant = np.hypot(ray[:, 0], 1)
        unit = near / canvas.camera.fx * np.sqrt(extent.prod(1) / slant)
        along = (depth * (grid.rays[..., 0] * ray[:, :1] + 1) / slant[:, None] - (near * slant)[:, None]) / unit[
            :, None
        ]
        shade = grid.grey - grid.grey.mean(1, keepdims=True)
        planes = np.broadcast_arrays(
            3 * along,
            0.5 * along,
            2 * grid.agreement - 1,
            shade / (shade.std(1, keepdims=True) + 5),
            np.log(extent[:, :1] / extent[:, 1:] / slant[:, None]),
            np.log(unit)[:, None],
            0.5 * np.log(near**2 / stereo / unit)[:, None],  # how rough the depth is
            6 * ray[:, 1:2],  # how far from above it is seen
        )
        values = np.stack(planes, axis=-1, dtype=np.float32)
        pixels = (128.5 + 127 * values / (1 + np.abs(values))).astype(np.uint8)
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

    def decode(self, answers: np.ndarray, anomaly: np.ndarray) -> Boxes:
        """Boxes in the canvas's frame."""
        offset, size, yaw = unit_boxes(answers)
        center = self.origin + np.einsum("nij,nj->ni", self._axes, offset) * self.unit_m[:, None]
        label = np.full(len(answers), UNKNOWN)
        return Boxes(
            label, anomaly, anomaly, center, size * self.unit_m[:, None], wrap_angle(yaw + self._bearing), self.box2d
        )


def unit_boxes(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre, size and yaw in a patch's own frame and unit."""
    cos, sin = answers[:, ELONGATION].T
    stretch = np.hypot(cos, sin)
    size = np.column_stack([answers[:, FOOTPRINT] + stretch, answers[:, FOOTPRINT] - stretch, answers[:, HEIGHT]])
    return answers[:, OFFSET], np.exp(size), np.arctan2(sin, cos) / 2
