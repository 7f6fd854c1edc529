"""The built-in matcher, and reading disparity from its output."""

import cv2
import numpy as np
from numba import njit

from roadsight.perception.disparity import resized_disparity
from roadsight.perception.matching import Matcher
from roadsight.perception.views import Views
from roadsight.runtime.engine import Engine

LEVELS = 48
LEVEL_PX = 4
# Levels run from near to far, and the last lies past infinity, so that a disparity of 0 has a level on each side.
NEAREST_PX = LEVEL_PX * (LEVELS - 2)
PEAK_RADIUS = 2
_MULTIPLE = 32


class LearnedMatcher(Matcher):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def range_px(self, width: int) -> float:
        return NEAREST_PX - 2 * LEVEL_PX

    def __call__(self, views: Views) -> np.ndarray:
        width, height = views.size
        top, left = -height % _MULTIPLE, -width % _MULTIPLE  # padding disturbs its edge, and these two matter least
        batch = np.empty((2, top + height, left + width, 2), np.uint8)
        for padded, channels in zip(batch, zip(views.contrast, views.grey, strict=True), strict=True):
            cv2.copyMakeBorder(cv2.merge(channels), top, 0, left, 0, cv2.BORDER_REPLICATE, dst=padded)
        logits, blend = self._engine("match", batch)
        disparity = resized_disparity(read_volume(logits[0], blend[0]), (left + width, top + height))
        return np.ascontiguousarray(disparity[top:, left:])


def read_volume(logits: np.ndarray, blend: np.ndarray) -> np.ndarray:
    """Disparity (2h, 2w) in the input's pixels, from logits (h, w, LEVELS) and blend weights (h, w, 4 × 9)."""
    return _blended(cv2.copyMakeBorder(_near_peaks(logits), 1, 1, 1, 1, cv2.BORDER_REPLICATE), blend)


@njit(cache=True, nogil=True, fastmath=True)
def _near_peaks(logits: np.ndarray) -> np.ndarray:
    """The expected disparity around each cell's best level. Further levels would pull it between two surfaces."""
    coarse = np.empty(logits.shape[:2], np.float32)
    for v in range(logits.shape[0]):
        for u in range(logits.shape[1]):
            peak, highest = 0, logits[v, u, 0]
            for level in range(1, LEVELS):
                if logits[v, u, level] > highest:
                    peak, highest = level, logits[v, u, level]
            total, moment = np.float32(0), np.float32(0)
            for level in range(max(0, peak - PEAK_RADIUS), min(LEVELS, peak + PEAK_RADIUS + 1)):
                chance = np.exp(logits[v, u, level] - highest)
                total, moment = total + chance, moment + chance * np.float32(level)
            coarse[v, u] = NEAREST_PX - LEVEL_PX * moment / total
    return coarse


@njit(cache=True, nogil=True, fastmath=True)
def _blended(padded: np.ndarray, blend: np.ndarray) -> np.ndarray:
    half = np.empty((2 * blend.shape[0], 2 * blend.shape[1]), np.float32)
    for v in range(blend.shape[0]):
        for u in range(blend.shape[1]):
            for part in range(4):
                total, moment = np.float32(0), np.float32(0)
                for near in range(9):
                    weight = blend[v, u, 9 * part + near]
                    total, moment = total + weight, moment + weight * padded[v + near // 3, u + near % 3]
                half[2 * v + part // 2, 2 * u + part % 2] = moment / total
    return half
