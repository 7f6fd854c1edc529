"""A stereo pair of cameras."""

from dataclasses import dataclass, replace
from math import isfinite
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera
from roadsight.rig.optics import Optics

_SIZE_SLACK_PX = 3  # data sets trim a few columns or rows off the far edges


@dataclass(frozen=True)
class Rig:
    """Two cameras, the right one `baseline_m` from the left. They are rectified, unless there are `optics`.

    >>> rig = Rig.load("calib.txt")
    >>> rig = Rig(Camera(fx=700, fy=700, cx=640, cy=360), baseline_m=0.12, size=(1280, 720))
    """

    camera: Camera  # the left one
    baseline_m: float
    size: tuple[int, int] | None = None  # width and height, where the calibration states them
    disparity_offset_px: float = 0.0  # right principal column minus left: Middlebury's doffs
    # What the rectified disparity falls short by, over fx: a polynomial in (u - cx) / fx, constant term first.
    correction: tuple[float, ...] = ()
    label_from_camera: tuple[float, float, float] = (0.0, 0.0, 0.0)  # add to a point to reach KITTI's label frame
    optics: Optics | None = None
    modes: tuple[Rig, ...] = ()  # what else the same cameras deliver: other crops, or rectified as well as raw

    def __post_init__(self) -> None:
        if not all(map(isfinite, (*self.camera, self.baseline_m, self.disparity_offset_px, *self.correction))):
            raise InputError("the calibration holds a value that is not a finite number")
        if min(self.camera.fx, self.camera.fy) <= 1:
            raise InputError(f"a focal length of {min(self.camera.fx, self.camera.fy):g} px is not possible")
        if self.baseline_m <= 0:
            raise InputError(f"the baseline is {self.baseline_m:g} m, so the cameras are swapped or the same one twice")

    @staticmethod
    def load(*paths: str | Path, unit: str | None = None, lens: str | None = None, grey_pair: bool = False) -> Rig:
        """Read a calibration of one file or two, whose format is told from its content.

        Where the format leaves them open, `unit` is "m", "cm" or "mm", and `lens` is "pinhole" or "fisheye".
        `grey_pair` picks KITTI's cameras 0 and 1.
        """
        from roadsight.rig.formats import read_rig  # the formats import this module

        return read_rig([Path(path) for path in paths], unit, lens, grey_pair)

    def save(self, path: str | Path) -> None:
        """Write Roadsight's own rig file."""
        from roadsight.rig.formats.native import save_rig

        save_rig(self, Path(path))

    @classmethod
    def of(cls, optics: Optics, size: tuple[int, int] | None) -> Rig:
        """The rig of two lenses whose images are not rectified yet."""
        return cls(optics.left.camera, float(np.linalg.norm(optics.translation_m)), size, optics=optics)

    @property
    def model(self) -> str:
        """One of "rectified", "pinhole" and "fisheye"."""
        return self.optics.left.model if self.optics else "rectified"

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

    def uncorrected(self) -> Rig:
        """The same rig without its disparity correction."""
        return replace(self, correction=(), modes=tuple(mode.uncorrected() for mode in self.modes))

    def scaled(self, x: float, y: float, size: tuple[int, int]) -> Rig:
        """The rig of both views resized by these factors, which gives images of `size`."""
        camera, optics = self.camera.scaled(x, y), self.optics and self.optics.scaled(x, y)
        return replace(
            self, camera=camera, size=size, disparity_offset_px=self.disparity_offset_px * x, optics=optics, modes=()
        )

    def made_for(self, size: tuple[int, int]) -> Rig:
        """The mode for images of this size, or else this rig with that size stated."""
        found = [mode for mode in self._all_modes if mode.size == size] or [replace(self, size=size, modes=())]
        return replace(found[0], modes=tuple(found[1:]))

    def for_images(self, width: int, height: int) -> Rig:
        """The rig for images of this size, which may be a scaled copy of those that it was calibrated for.

        Where the size does not tell raw images from rectified ones, the other reading stays in `modes`.
        """
        size = (width, height)
        fits = [(mode.size, scale, mode) for mode in self._all_modes if (scale := mode._scale_to(size))]
        fits = [fit for fit in fits if fit[1] == (1, 1)] or fits
        if len({stated for stated, _, _ in fits}) == 1:
            first, *others = (mode.scaled(*scale, size) for _, scale, mode in fits)
            return replace(first, modes=tuple(others))
        if self.size is None:
            raise InputError(
                f"the images are {width}×{height}, but the calibration states no size and its principal point "
                f"suggests about {2 * self.camera.cx:.0f}×{2 * self.camera.cy:.0f}. Give the size that it was made for "
                "with --calib-size WxH (in Python, `rig.made_for`)"
            )
        sizes = " or ".join(dict.fromkeys(f"{mode.size[0]}×{mode.size[1]}" for mode in self._all_modes if mode.size))
        if fits:
            raise InputError(
                f"the images are {width}×{height}. Say with --calib-size which of {sizes} they were scaled from"
            )
        raise InputError(
            f"the images are {width}×{height}, which is no scaled copy of the {sizes} that the calibration was made "
            "for. Use the calibration of this camera mode"
        )

    @property
    def _all_modes(self) -> tuple[Rig, ...]:
        return replace(self, modes=()), *self.modes

    def _scale_to(self, size: tuple[int, int]) -> tuple[float, float] | None:
        if self.size is None:
            centred = np.array([2 * self.camera.cx + self.disparity_offset_px + 1, 2 * self.camera.cy + 1])
            fitting = (
                s for s in (1, 0.5, 2, 0.25, 4) if np.all(np.abs(np.divide(size, s) - centred) < (0.15, 0.4) * centred)
            )
            return next(((scale, scale) for scale in fitting), None)
        if np.abs(np.subtract(size, self.size)).max() <= _SIZE_SLACK_PX:
            return 1, 1
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        return (x, y) if abs(x - y) * min(self.size) <= 1.5 * max(1, x) else None
