"""Rectangles that hide parts of an image. A rectangle is its left, top, right and bottom."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

_GREY = 118


def blanked(image: np.ndarray, covers: ArrayLike) -> np.ndarray:
    image = image.copy()
    image[covered(image.shape, covers)] = _GREY
    return image


def softened(image: np.ndarray, covers: ArrayLike) -> np.ndarray:
    """With each cover fading in from what is around it. A matcher would take its edge for real."""
    mask = covered(image.shape, covers).view(np.uint8)
    if not mask.any():
        return image
    shown = cv2.cvtColor(image, cv2.COLOR_GRAY2RGBA if image.ndim == 2 else cv2.COLOR_RGB2RGBA)
    fill = _spread(cv2.pyrDown(cv2.copyTo(shown, 1 - mask)).astype(np.float32))
    fill = cv2.resize(cv2.convertScaleAbs(fill[..., :3]), image.shape[1::-1])
    return cv2.copyTo(fill if image.ndim == 3 else fill[..., 0].copy(), mask, image.copy())


def _spread(weighted: np.ndarray) -> np.ndarray:
    """Fill what is transparent in a premultiplied RGBA image from ever coarser copies of it."""
    alpha = weighted[..., 3:] / 255
    if min(weighted.shape[:2]) <= 2:
        return weighted / (alpha + 1e-6)
    coarse = cv2.pyrUp(_spread(cv2.pyrDown(weighted)), dstsize=weighted.shape[1::-1])
    gain = 1 / np.maximum(alpha, 0.02)
    return gain * weighted + (1 - gain * alpha) * coarse


def covered(shape: tuple[int, ...], covers: ArrayLike) -> np.ndarray:
    mask = np.zeros(shape[:2], bool)
    for left, top, right, bottom in np.reshape(covers, (-1, 4)).clip(0).astype(int):
        mask[top:bottom, left:right] = True
    return mask
