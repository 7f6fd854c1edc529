"""Local contrast: the form in which two views are compared, since it does not depend on exposure."""

import cv2
import numpy as np

_WINDOW = (9, 9)
_NOISE_FLOOR = 3.0  # grey levels; keeps flat areas from being amplified into noise
CONTRAST_GAIN = 48.0


def local_contrast(grey: np.ndarray) -> np.ndarray:
    """How far each pixel of a uint8 image stands out from its surroundings, as uint8 around 128."""
    detail = cv2.subtract(grey, cv2.boxFilter(grey, cv2.CV_32F, _WINDOW), dtype=cv2.CV_32F)
    activity = cv2.boxFilter(np.abs(detail), -1, _WINDOW)
    activity += _NOISE_FLOOR
    detail /= activity
    return cv2.addWeighted(detail, CONTRAST_GAIN, detail, 0, 128, dtype=cv2.CV_8U)
