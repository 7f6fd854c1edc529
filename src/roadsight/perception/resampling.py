"""Resizing disparity without inventing surfaces between near and far."""

import cv2
import numpy as np

_STEP_PX = 1.0


def resized_disparity(disparity: np.ndarray, size: tuple[int, int], x: float, y: float) -> np.ndarray:
    """The map enlarged by factors `x` and `y` and cut to `size`, with its values unchanged.

    It is interpolated within surfaces, and takes the nearest value across their edges.
    """
    smooth = cv2.resize(disparity, None, fx=x, fy=y, interpolation=cv2.INTER_LINEAR)
    sharp = cv2.resize(disparity, None, fx=x, fy=y, interpolation=cv2.INTER_NEAREST_EXACT)
    cv2.copyTo(sharp, cv2.compare(cv2.absdiff(smooth, sharp), _STEP_PX, cv2.CMP_GT), smooth)
    return np.ascontiguousarray(smooth[: size[1], : size[0]])
