"""Whether two views are a rectified left and right, and the repair of a small row error."""

from dataclasses import dataclass, replace

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera
from roadsight.perception.landmarks import ENOUGH, Landmarks
from roadsight.perception.quantiles import quantiles
from roadsight.perception.views import Views

_NOTICED_PX = 0.55
_MOST_EXPOSURE_RATIO = 1.35
_JOLT_PX, _MEMORY = 0.4, 0.7
_MOST_CORRECTED_PX = 12.0
_MOST_SCATTER_PX, _MOST_ROLL, _MOST_STRETCH = 0.7, np.radians(1.1), 0.005


@dataclass(frozen=True)
class Alignment:
    """How well the two views of a pair agree."""

    row_error_px: float = 0.0  # in the input's pixels
    corrected: bool = False  # whether that was enough to be taken out
    exposure_ratio: float = 1.0  # the right view's brightness over the left's
    rows: tuple[float, ...] = ()  # the right view's shift, roll and stretch, in working pixels

    @property
    def unequal_exposure(self) -> bool:
        return max(self.exposure_ratio, 1 / self.exposure_ratio) > _MOST_EXPOSURE_RATIO

    def to_right(self, camera: Camera) -> np.ndarray:
        """The homography from the aligned right view to the one that came. `camera` is that of the working size."""
        shift, roll, stretch = self.rows if self.corrected else (0, 0, 0)
        lift = shift - roll * camera.cx - stretch * camera.cy
        return np.array([[1.0, -roll, roll * camera.cy], [roll, 1 + stretch, lift], [0, 0, 1]])


def aligned(views: Views, landmarks: Landmarks, input_px: float, previous: Alignment) -> tuple[Views, Alignment]:
    """The views with their rows in line. Swapped, identical or unrectified views are refused.

    `input_px` is the size of a working pixel in the input. Slow drift is smoothed with the `previous` alignment, which
    also stands in where there are too few landmarks. A jolt is followed at once.
    """
    camera, alignment = views.rig.camera, replace(previous, exposure_ratio=views.exposure_ratio)
    if len(landmarks) >= ENOUGH:
        _check_order(landmarks.disparity, views.rig.disparity_offset_px)
        terms = np.column_stack([np.ones(len(landmarks)), landmarks.position - (camera.cx, camera.cy)])
        model = _robust_fit(terms, landmarks.row_error)
        if previous.rows and _rms(terms @ (model - previous.rows)) < _JOLT_PX:
            model += _MEMORY * (previous.rows - model)
        error, scatter = _rms(terms @ model), quantiles(np.abs(landmarks.row_error - terms @ model), 0.75)[0]
        # A camera that was knocked has only shifted or rolled a little. Raw lenses differ in scale and distortion too.
        raw = scatter > _MOST_SCATTER_PX or abs(model[1]) > _MOST_ROLL or abs(model[2]) > _MOST_STRETCH
        if error > _MOST_CORRECTED_PX or (error > 2 and raw) or scatter > 3 * _MOST_SCATTER_PX:
            raise InputError(
                f"the rows of the two views differ by {input_px * max(error, scatter):.1f} px, so the pair is not "
                "rectified. Give the calibration of the raw cameras, or calibrate the rig again"
            )
        alignment = Alignment(error * input_px, error > _NOTICED_PX, views.exposure_ratio, tuple(model.tolist()))
    if not alignment.corrected:
        return views, alignment
    return views.with_right_moved(alignment.to_right(camera)[:2]), alignment


def _rms(values: np.ndarray) -> float:
    return float((values @ values / len(values)) ** 0.5)


def _robust_fit(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    model = np.array([*quantiles(values, 0.5), 0, 0])
    for spread in (4.0, 2.0, 1.0, 0.5):
        weighted = terms.T / (1 + ((values - terms @ model) / spread) ** 2)
        model = np.linalg.solve(weighted @ terms + np.diag([1e-9, 1e3, 1e4]), weighted @ values)
    return model


def _check_order(disparity: np.ndarray, offset_px: float) -> None:
    def share(chosen: np.ndarray) -> float:
        return np.count_nonzero(chosen) / len(chosen)

    if share(np.abs(disparity) < 0.45) > 0.93:
        raise InputError("the left and right views are the same image. Give the other camera's image as the right one")
    if share(disparity + offset_px < -0.7) > 0.25 and share(disparity + min(offset_px, 0) > 0.7) < 0.15:
        raise InputError("the left and right views are swapped. Give the left camera's image first")
