"""Resizing disparity without inventing surfaces between near and far."""

import cv2
import numpy as np

_STEP_PX = 1.0


def resized_disparity(disparity: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The map enlarged, with its values unchanged: interpolated within surfaces, and nearest across their edges."""
    smooth = cv2.resize(disparity, size, interpolation=cv2.INTER_LINEAR)
    sharp = cv2.resize(disparity, size, interpolation=cv2.INTER_NEAREST_EXACT)
    cv2.copyTo(sharp, cv2.compare(cv2.absdiff(smooth, sharp), _STEP_PX, cv2.CMP_GT), smooth)
    return smooth
