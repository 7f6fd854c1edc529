"""Operations on a disparity map."""

import cv2
import numpy as np

_STEP_PX = 1.0


def resized_disparity(disparity: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The map enlarged, with its values unchanged: interpolated within surfaces, and nearest across their edges."""
    smooth = cv2.resize(disparity, size, interpolation=cv2.INTER_LINEAR)
    sharp = cv2.resize(disparity, size, interpolation=cv2.INTER_NEAREST_EXACT)
    cv2.copyTo(sharp, cv2.compare(cv2.absdiff(smooth, sharp), _STEP_PX, cv2.CMP_GT), smooth)
    return smooth


def in_right_view(disparity: np.ndarray) -> np.ndarray:
    """The left pixels that the right camera sees too: inside its image, and not behind anything nearer."""
    column = np.arange(disparity.shape[1], dtype=np.float32) - disparity
    leftmost_after = np.minimum.accumulate(column[:, ::-1], axis=1)[:, ::-1]
    return (column >= 0) & (column < np.minimum(leftmost_after + 2 * _STEP_PX, disparity.shape[1]))
