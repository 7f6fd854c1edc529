"""Real lenses: OpenCV's pinhole with radial and tangential distortion, and its equidistant fisheye."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from roadsight.geometry.camera import Camera

LensModel = Literal["pinhole", "fisheye"]
COEFFICIENTS = {"pinhole": (4, 5, 8, 12, 14), "fisheye": (4,)}  # how many each model may have


@dataclass(frozen=True)
class Lens:
    model: LensModel
    camera: Camera
    distortion: tuple[float, ...]  # in OpenCV's order

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixels (N, 2) of points (N, 3). A fisheye sees behind itself too."""
        x, y, z = points.T
        if self.model == "fisheye":
            off_axis = np.hypot(x, y) + 1e-12
            scale = self._radius(np.arctan2(off_axis, z)) / off_axis
            return self.camera.project(np.column_stack([x * scale, y * scale, np.ones_like(x)]))
        ahead = np.column_stack([x, y, np.maximum(z, 1e-6)])
        return cv2.projectPoints(ahead, np.zeros(3), np.zeros(3), self.camera.matrix, np.array(self.distortion, float))[
            0
        ].reshape(-1, 2)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Unit directions (N, 3) that pixels (N, 2) see."""
        if self.model == "fisheye":
            flat = self.camera.unproject(pixels[:, 0], pixels[:, 1])[:, :2]
            radius, angles = np.linalg.norm(flat, axis=1) + 1e-12, np.linspace(0, np.pi, 8192)
            angle = np.interp(radius, np.maximum.accumulate(self._radius(angles)), angles)
            return np.column_stack([flat * (np.sin(angle) / radius)[:, None], np.cos(angle)])
        flat = self.camera.unproject(pixels[:, 0], pixels[:, 1])
        for _ in range(12):  # Newton's method, with the slope along the radius standing for the whole Jacobian
            here, further = (self.project(flat * (grow, grow, 1)) for grow in (1, 1.001))
            reach = np.linalg.norm(flat[:, :2] * (self.camera.fx, self.camera.fy), axis=1, keepdims=True)
            slope = (np.linalg.norm(further - here, axis=1, keepdims=True) + 1e-9) / (0.001 * reach + 1e-9)
            flat[:, :2] += (pixels - here) / (self.camera.fx, self.camera.fy) / np.clip(slope, 0.6, 3)
        return flat / np.linalg.norm(flat, axis=1, keepdims=True)

    def scaled(self, x: float, y: float) -> Lens:
        return replace(self, camera=self.camera.scaled(x, y))

    def maps(self, camera: Camera, size: tuple[int, int], view_from_lens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column and row of this lens's image that each pixel of an ideal, rotated view shows."""
        build = cv2.fisheye.initUndistortRectifyMap if self.model == "fisheye" else cv2.initUndistortRectifyMap
        return build(
            self.camera.matrix, np.array(self.distortion, float), view_from_lens, camera.matrix, size, cv2.CV_32FC1
        )

    def _radius(self, angle: np.ndarray) -> np.ndarray:
        return angle * np.polyval([*self.distortion[::-1], 1], angle**2)
