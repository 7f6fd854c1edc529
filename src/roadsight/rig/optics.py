"""Two real lenses and where they sit, before rectification."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.geometry.lens import COEFFICIENTS, Lens

_MOST_SLANT = np.radians(45)


@dataclass(frozen=True)
class Optics:
    """A point p of the left camera's frame is `rotation` p + `translation_m` in the right one's, as in OpenCV."""

    left: Lens
    right: Lens
    rotation: tuple[float, ...]  # a rotation vector
    translation_m: tuple[float, ...]

    def __post_init__(self) -> None:
        for lens in (self.left, self.right):
            if len(lens.distortion) not in COEFFICIENTS[lens.model]:
                raise InputError(f"a {lens.model} lens cannot have {len(lens.distortion)} distortion coefficients")
            if not min(lens.camera.fx, lens.camera.fy) > 1 or not np.isfinite([*lens.camera, *lens.distortion]).all():
                raise InputError("a lens has a focal length under 1 px, or a value that is not a finite number")
        along = self.right_position_m[0] / (np.linalg.norm(self.translation_m) + 1e-12)
        if along < -np.cos(_MOST_SLANT):
            raise InputError("the second camera lies to the left of the first, so the cameras are swapped")
        if not along > np.cos(_MOST_SLANT):
            raise InputError("the cameras are not side by side. Give the left and the right one of a level pair")

    @classmethod
    def of(cls, left: Lens, right: Lens, rotation: np.ndarray, translation_m: np.ndarray) -> Optics:
        """From a rotation matrix."""
        if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.01 or np.linalg.det(rotation) < 0:
            raise InputError("the matrix between the cameras is not a rotation")
        return cls(left, right, tuple(cv2.Rodrigues(rotation)[0].ravel().tolist()), tuple(translation_m.tolist()))

    @property
    def right_from_left(self) -> np.ndarray:
        return cv2.Rodrigues(np.array(self.rotation, float))[0]

    @property
    def right_position_m(self) -> np.ndarray:
        """In the left camera's frame."""
        return -self.right_from_left.T @ self.translation_m

    @property
    def rectifying_rotations(self) -> tuple[np.ndarray, np.ndarray]:
        """From each camera into the frame whose x is the baseline, and which looks between the two."""
        across = self.right_position_m / np.linalg.norm(self.translation_m)
        down = np.cross(self.right_from_left[2] + (0, 0, 1), across)
        down /= np.linalg.norm(down)
        rotation = np.array([across, down, np.cross(across, down)])
        return rotation, rotation @ self.right_from_left.T

    def scaled(self, x: float, y: float) -> Optics:
        return replace(self, left=self.left.scaled(x, y), right=self.right.scaled(x, y))
