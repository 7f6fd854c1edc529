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
        x, y, z = self.down
        level = (1 - z * z) ** 0.5
        return np.array([[y / level, x, -z * x / level], [-x / level, y, -z * y / level], [0, z, level]])
