"""A made-up camera at the left one's place, with its own focal length, size and tilt."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from roadsight.geometry import Camera, Road
from roadsight.perception.matching import Match
from roadsight.perception.views import brightened
from roadsight.sources.images import resized, rgb

_MULTIPLE = 32
CANVAS_PIXELS = 340_000
_TILT_NOTICED = np.radians(6)
_LIMITS = ((-1.4, -1.0), (1.4, 2.0))  # of x / z and y / z: a tilted view has corners that would lie far out


class Grid(NamedTuple):
    """M samples in each of N boxes, row by row. Outside the view, the agreement is 0 and the rest is the edge's."""

    rays: np.ndarray  # (N, M, 2) x / z and y / z
    disparity: np.ndarray  # (N, M) fx × baseline / z
    agreement: np.ndarray
    grey: np.ndarray
    pixels: np.ndarray  # (N, M, 2) column and row in the match


@dataclass(frozen=True, eq=False)
class Canvas:
    camera: Camera
    size: tuple[int, int]
    camera_from_canvas: np.ndarray  # a rotation

    @classmethod
    def level(cls, camera: Camera, size: tuple[int, int], road: Road) -> Canvas:
        """All that a camera sees, turned so that the road's horizon is a level row."""
        (left, top), (right, bottom) = _extent(camera, size, road.camera_from_level) * camera.fx
        shape = (max(1, int(right - left) + 1), max(1, int(bottom - top) + 1))
        return cls(Camera(camera.fx, camera.fx, -left, -top), shape, road.camera_from_level)

    @classmethod
    def for_detection(
        cls,
        camera: Camera,
        size: tuple[int, int],
        road: Road | None,
        focal_px: float,
        most_pixels: float = CANVAS_PIXELS,
    ) -> Canvas:
        """What the detector looks at: about `focal_px`, upright, and without the sky.

        The size goes in coarse steps, so that a rig keeps one compiled network as the road pitches.
        """
        tilted = road is not None and road.down[1] < np.cos(_TILT_NOTICED)
        rotation = road.camera_from_level if road and tilted else np.eye(3)
        (left, top), (right, bottom) = _extent(camera, size, rotation)
        if road:  # keep a lorry's top at 20 m, and a head at 5 m
            top = max(top, -max(0.105, (2.0 - road.camera_height) / 5) - (0 if tilted else max(0, road.down[2] - 0.03)))
        top = min(top, bottom - 0.1)
        focal = min(focal_px, 1.6 * camera.fx, (most_pixels / ((right - left) * (bottom - top))) ** 0.5)
        width = max(2, int(np.ceil((right - left) * focal / _MULTIPLE - 0.1))) * _MULTIPLE
        height = max(2, int(np.ceil((bottom - top) * focal / _MULTIPLE - 0.15))) * _MULTIPLE
        return cls(Camera(focal, focal, -left * focal, height - 1 - bottom * focal), (width, height), rotation)

    @property
    def tilted(self) -> bool:
        return bool(self.camera_from_canvas[1, 1] < 1)

    def halved(self) -> Canvas:
        return Canvas(self.camera.scaled(0.5, 0.5), (self.size[0] // 2, self.size[1] // 2), self.camera_from_canvas)

    def to_image(self, camera: Camera) -> np.ndarray:
        """The homography from canvas pixels to those of a real camera."""
        return camera.matrix @ self.camera_from_canvas @ self.camera.inverse_matrix

    def draw(self, image: np.ndarray, camera: Camera, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """The image of `camera` on the canvas, with 0 where it has nothing."""
        return cv2.warpPerspective(image, self.to_image(camera), self.size, flags=interpolation | cv2.WARP_INVERSE_MAP)

    def picture(self, left: np.ndarray, camera: Camera) -> np.ndarray:
        """The RGB image that the detector looks at."""
        height, width = left.shape[:2]
        if camera.fx > 1.8 * self.camera.fx:  # the warp alone would alias
            scale = 1.5 * self.camera.fx / camera.fx
            left = resized(left, (round(width * scale), round(height * scale)))
            camera = camera.scaled(left.shape[1] / width, left.shape[0] / height)
        return rgb(brightened(self.draw(left, camera)))

    def inverse_depth(self, match: Match) -> np.ndarray:
        """1 / z in the canvas's frame at each pixel, and 0 outside the view."""
        rig = match.rig
        columns, rows = (np.arange(side, dtype=np.float32) for side in self.size)
        x, y, constant = (self.to_image(rig.camera)[2] / (rig.camera.fx * rig.baseline_m)).astype(np.float32)
        disparity = (
            match.disparity + np.float32(rig.disparity_offset_px) if rig.disparity_offset_px else match.disparity
        )
        return self.draw(disparity, rig.camera, cv2.INTER_NEAREST) * (x * columns + (y * rows + constant)[:, None])

    def sample(self, match: Match, box2d: np.ndarray, counts: tuple[int, int]) -> Grid:
        """The match on a grid of `counts` columns and rows in each box of the canvas."""
        slopes = (box2d - (self.camera.cx, self.camera.cy) * 2) / self.camera.fx
        maps = match.disparity, match.agreement, match.left
        to_image = match.rig.camera.matrix @ self.camera_from_canvas
        return Grid(
            *_sample(np.ascontiguousarray(slopes), counts, to_image, *maps, float(match.rig.disparity_offset_px))
        )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sample(
    slopes: np.ndarray,
    counts: tuple[int, int],
    to_image: np.ndarray,
    disparity: np.ndarray,
    agreement: np.ndarray,
    grey: np.ndarray,
    offset_px: float,
) -> tuple[np.ndarray, ...]:
    rays, values = np.empty((len(slopes), counts[0] * counts[1], 2)), np.empty((3, len(slopes), counts[0] * counts[1]))
    pixels = np.empty(rays.shape, np.int64)
    for box in range(len(slopes)):
        left, top, right, bottom = slopes[box]
        for index in range(rays.shape[1]):
            x = left + (index % counts[0] + 0.5) / counts[0] * (right - left)
            y = top + (index // counts[0] + 0.5) / counts[1] * (bottom - top)
            scale = max(to_image[2, 0] * x + to_image[2, 1] * y + to_image[2, 2], 1e-3)
            column = round((to_image[0, 0] * x + to_image[0, 1] * y + to_image[0, 2]) / scale)
            row = round((to_image[1, 0] * x + to_image[1, 1] * y + to_image[1, 2]) / scale)
            u, v = min(max(column, 0), grey.shape[1] - 1), min(max(row, 0), grey.shape[0] - 1)
            rays[box, index, 0], rays[box, index, 1] = x, y
            pixels[box, index, 0], pixels[box, index, 1] = u, v
            values[0, box, index] = (disparity[v, u] + offset_px) * scale
            values[1, box, index] = agreement[v // 2, u // 2] * (u == column and v == row)
            values[2, box, index] = grey[v, u]
    return rays, values[0], values[1], values[2], pixels


def _extent(camera: Camera, size: tuple[int, int], camera_from_canvas: np.ndarray) -> np.ndarray:
    """The least and the greatest (x / z, y / z) in the canvas's frame that an image covers."""
    rays = camera.unproject([0, size[0] - 1] * 2, [0, 0, size[1] - 1, size[1] - 1]) @ camera_from_canvas
    slopes = np.clip(rays[:, :2] / np.maximum(rays[:, 2:], 1e-3), *_LIMITS)
    return np.array([slopes.min(0), slopes.max(0)])
