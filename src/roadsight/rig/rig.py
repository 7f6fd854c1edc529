"""A rectified stereo pair of cameras."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsight.geometry import Camera


@dataclass(frozen=True)
class Rig:
    """Two rectified cameras, the right one `baseline_m` along +x from the left.

    >>> rig = Rig.load("calib.txt")
    >>> rig = Rig(Camera(fx=700, fy=700, cx=640, cy=360), baseline_m=0.12, size=(1280, 720))
    """

    camera: Camera  # the left one
    baseline_m: float
    size: tuple[int, int] | None = None  # width and height, where the calibration states them
    disparity_offset_px: float = 0.0  # right principal column minus left: Middlebury's doffs
    # What the images' disparity falls short by, over fx: a polynomial in (u - cx) / fx, constant term first.
    correction: tuple[float, ...] = ()
    label_from_camera: tuple[float, float, float] = (0.0, 0.0, 0.0)  # add to a point to reach KITTI's label frame

    @classmethod
    def load(cls, path: str | Path) -> "Rig":
        """Read a calibration file, whose format is told from its content."""
        rows = dict(line.replace(":", " ").split(None, 1) for line in Path(path).read_text().splitlines() if line.strip())
        left, right = (np.array(rows[key].split(), float).reshape(3, 4) for key in ("P2", "P3"))
        camera = Camera(left[0, 0], left[1, 1], left[0, 2], left[1, 2])
        shift = -np.linalg.solve(left[:, :3], left[:, 3])
        correction = (0.33 / 721.5, 0.0, 0.86 * 721.5 / 610**2) if left[0, 3] > 1 else ()
        return cls(camera, (left[0, 3] - right[0, 3]) / camera.fx, None, 0.0, correction, tuple(shift))

    def depth_at(self, disparity: np.ndarray) -> np.ndarray:
        """Depth in metres at a corrected disparity. It is infinite where the rays do not meet."""
        with np.errstate(divide="ignore"):
            return self.camera.fx * self.baseline_m / np.maximum(disparity + self.disparity_offset_px, 0)

    def disparity_at(self, depth: np.ndarray) -> np.ndarray:
        """Corrected disparity, left column minus right, at a depth in metres."""
        return self.camera.fx * self.baseline_m / depth - self.disparity_offset_px

    def correction_px(self, column: np.ndarray) -> np.ndarray:
        """What to add to a disparity that was measured at these columns of the left image."""
        slope = (column - self.camera.cx) / self.camera.fx
        return self.camera.fx * np.polyval(self.correction[::-1], slope)
