"""Local contrast: the form in which two views are compared, since it does not depend on exposure."""

import cv2
import numpy as np
from numba import njit

_SIDE = 9  # of the window
_AREA, _REACH = _SIDE**2, _SIDE - 1
_NOISE_FLOOR = 3.0  # grey levels; keeps flat areas from being amplified into noise
CONTRAST_GAIN = 48.0


def local_contrast(grey: np.ndarray) -> np.ndarray:
    """Each pixel's difference from its window's mean, over the window's mean such difference, as uint8 around 128."""
    return _contrast(cv2.copyMakeBorder(grey, _REACH, _REACH, _REACH, _REACH, cv2.BORDER_REFLECT_101))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _contrast(padded: np.ndarray) -> np.ndarray:
    """One pass down the image, with running sums of each column. Whole numbers are exact in float32."""
    rows, columns = padded.shape
    contrast = np.empty((rows - 2 * _REACH, columns - 2 * _REACH), np.uint8)
    levels, activity = np.zeros(columns, np.float32), np.zeros(columns - _REACH, np.float32)
    details = np.zeros((_SIDE, columns - _REACH), np.float32)  # of the last rows, times the area
    for v in range(rows):
        entering, leaving, full = padded[v], padded[max(v - _SIDE, 0)], np.float32(v >= _SIDE)
        for u in range(columns):
            levels[u] += np.float32(entering[u]) - full * np.float32(leaving[u])
        if v >= _REACH:
            own, detail = padded[v - _REACH // 2, _REACH // 2 :], details[v % _SIDE]
            for u in range(len(detail)):
                value = np.float32(_AREA) * np.float32(own[u]) - _window_sum(levels, u)
                activity[u] += abs(value) - abs(detail[u])
                detail[u] = value
        if v >= 2 * _REACH:
            middle, row = details[(v - _REACH // 2) % _SIDE, _REACH // 2 :], contrast[v - 2 * _REACH]
            for u in range(len(row)):
                usual = _window_sum(activity, u) + np.float32(_NOISE_FLOOR * _AREA**2)
                level = np.float32(128.5) + np.float32(CONTRAST_GAIN * _AREA) * middle[u] / usual
                row[u] = np.int32(min(max(level, np.float32(0)), np.float32(255)))
    return contrast


@njit(cache=True, inline="always")
def _window_sum(values: np.ndarray, first: int) -> np.float32:
    total = np.float32(0)
    for offset in range(_SIDE):
        total += values[first + offset]
    return total
