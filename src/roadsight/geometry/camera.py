"""The pinhole camera. Whole pixel coordinates are pixel centres, as in OpenCV."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Camera:
    """Intrinsics of an undistorted view, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.fx, self.fy, self.cx, self.cy))

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    @property
    def inverse_matrix(self) -> np.ndarray:
        return np.array([[1 / self.fx, 0, -self.cx / self.fx], [0, 1 / self.fy, -self.cy / self.fy], [0, 0, 1]])

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixels (..., 2) of points (..., 3) that lie in front of the camera."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def unproject(self, u: ArrayLike, v: ArrayLike, depth: ArrayLike = 1.0) -> np.ndarray:
        """Points (..., 3) seen at column `u` and row `v`, whose z is `depth`."""
        z = np.asarray(depth)
        x, y = (np.asarray(u) - self.cx) / self.fx * z, (np.asarray(v) - self.cy) / self.fy * z
        points = np.empty((*np.broadcast(x, y).shape, 3), np.result_type(x, y))
        points[..., 0], points[..., 1], points[..., 2] = x, y, z
        return points

    def scaled(self, x: float, y: float) -> Camera:
        """The camera of the same view, resized by these factors."""
        if x == y == 1:
            return self
        return Camera(self.fx * x, self.fy * y, (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5)

    def cropped(self, left: float, top: float) -> Camera:
        """The camera of a crop whose first pixel is (`left`, `top`)."""
        return replace(self, cx=self.cx - left, cy=self.cy - top)
