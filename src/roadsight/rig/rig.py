"""A rectified stereo pair of cameras."""

from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera

_SIZE_SLACK_PX = 3  # data sets trim a few columns or rows off the far edges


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

    def __post_init__(self) -> None:
        if not np.isfinite([*astuple(self.camera), self.baseline_m, self.disparity_offset_px]).all():
            raise InputError("the calibration holds a value that is not a finite number")
        if min(self.camera.fx, self.camera.fy) <= 1:
            raise InputError(f"a focal length of {min(self.camera.fx, self.camera.fy):g} px is not possible")
        if self.baseline_m <= 0:
            raise InputError(f"the baseline is {self.baseline_m:g} m, so the cameras are swapped or the same one twice")

    @staticmethod
    def load(path: str | Path, *, unit: str | None = None, grey_pair: bool = False) -> "Rig":
        """Read a calibration file, whose format is told from its content.

        `unit` ("m", "cm" or "mm") is that of the baseline in a K.txt. `grey_pair` picks KITTI's cameras 0 and 1.
        """
        from roadsight.rig.formats import read_rig  # the readers import this module

        return read_rig(Path(path), unit, grey_pair)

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

    def uncorrected(self) -> "Rig":
        """The same rig without its disparity correction."""
        return replace(self, correction=())

    def scaled(self, x: float, y: float, size: tuple[int, int]) -> "Rig":
        """The rig of both views resized by these factors, which gives images of `size`."""
        return replace(
            self, camera=self.camera.scaled(x, y), size=size, disparity_offset_px=self.disparity_offset_px * x
        )

    def for_images(self, width: int, height: int) -> "Rig":
        """The rig for images of this size, which may be a scaled copy of those that it was calibrated for."""
        size = (width, height)
        if self.size is None:
            centred = (2 * self.camera.cx + self.disparity_offset_px + 1, 2 * self.camera.cy + 1)
            for scale in (1, 0.5, 2, 0.25, 4):
                if (
                    abs(width / scale - centred[0]) < 0.15 * centred[0]
                    and abs(height / scale - centred[1]) < 0.25 * centred[1]
                ):
                    return self.scaled(scale, scale, size)
            raise InputError(
                f"the images are {width}×{height}, but the calibration states no size and its principal point suggests "
                f"about {centred[0]:.0f}×{centred[1]:.0f}. Give the size that it was made for with --calib-size WxH "
                "(in Python, the rig's `size`)"
            )
        x, y = width / self.size[0], height / self.size[1]
        if max(abs(width - self.size[0]), abs(height - self.size[1])) <= _SIZE_SLACK_PX:
            return replace(self, size=size)
        if abs(x - y) * min(self.size) <= 1.5 * max(1, x):
            return self.scaled(x, y, size)
        raise InputError(
            f"the images are {width}×{height}, which is no scaled copy of the {self.size[0]}×{self.size[1]} that the "
            "calibration was made for. Use the calibration of this camera mode"
        )
