"""The road plane."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Road:
    """The plane `down · point = camera_height`, where `down` is a unit vector."""

    down: tuple[float, float, float]
    camera_height: float

    def height_of(self, points: np.ndarray) -> np.ndarray:
        """How far points (..., 3) lie above the road."""
        return self.camera_height - points @ np.array(self.down)

    @property
    def camera_from_level(self) -> np.ndarray:
        """The rotation from a frame that looks where the camera looks, but has its y axis along `down`."""
        down = np.array(self.down)
        forward = np.array([0.0, 0.0, 1.0]) - down[2] * down
        forward /= np.linalg.norm(forward)
        return np.stack([np.cross(down, forward), down, forward], axis=1)
