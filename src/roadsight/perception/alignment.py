"""Whether two views are a rectified left and right, and the repair of a small row error."""

import numpy as np

from roadsight.errors import InputError
from roadsight.perception.landmarks import ENOUGH, Landmarks
from roadsight.perception.views import Views

_NOTICED_PX = 0.55
_MOST_CORRECTED_PX = 12.0
_MOST_SCATTER_PX = 0.9  # around a shift and a roll; more means that the lenses were not undistorted


def aligned(views: Views, landmarks: Landmarks, input_px: float) -> tuple[Views, float]:
    """The views with their rows in line, and the row error that was taken out, in the input's pixels.

    `input_px` is the size of a working pixel in the input. Swapped, identical or unrectified views are refused.
    """
    if len(landmarks) < ENOUGH:
        return views, 0.0
    camera = views.rig.camera
    terms = np.column_stack([np.ones(len(landmarks)), landmarks.position - (camera.cx, camera.cy)])
    model = _robust_fit(terms, landmarks.row_error)
    error = float(np.sqrt(np.mean((terms @ model) ** 2)))
    scatter = np.median(np.abs(landmarks.row_error - terms @ model))
    if error > _MOST_CORRECTED_PX or scatter > _MOST_SCATTER_PX:
        raise InputError(
            f"the rows of the two views differ by {input_px * max(error, scatter):.1f} px, so the pair is not "
            "rectified. Rectify it, or calibrate the rig again"
        )
    _check_order(landmarks.disparity, views.rig.disparity_offset_px)
    if error < _NOTICED_PX:
        return views, 0.0
    shift, roll, stretch = model
    change = np.array([[0, -roll, roll * camera.cy], [roll, stretch, shift - roll * camera.cx - stretch * camera.cy]])
    return views.with_right_moved(np.eye(2, 3) + change), error * input_px


def _robust_fit(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    model = np.array([np.median(values), 0, 0])
    for spread in (4.0, 2.0, 1.0, 0.5):
        weighted = terms.T / (1 + ((values - terms @ model) / spread) ** 2)
        model = np.linalg.solve(weighted @ terms + np.diag([1e-9, 1e3, 1e4]), weighted @ values)
    return model


def _check_order(disparity: np.ndarray, offset_px: float) -> None:
    if np.mean(np.abs(disparity) < 0.45) > 0.93:
        raise InputError("the left and right views are the same image. Give the other camera's image as the right one")
    if np.mean(disparity + offset_px < -0.7) > 0.25 and np.mean(disparity + min(offset_px, 0) > 0.7) < 0.15:
        raise InputError("the left and right views are swapped. Give the left camera's image first")
