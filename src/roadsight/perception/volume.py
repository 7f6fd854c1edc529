"""The built-in matcher, and reading disparity from its output."""

from typing import Any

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
        return (NEAREST_PX - 2 * LEVEL_PX) * width / (width + -width % _MULTIPLE)

    def __call__(self, views: Views) -> np.ndarray:
        width, height = views.size
        # Padding disturbs the depth beside it. At the top that matters little, and sideways the views are stretched.
        top, wide = -height % _MULTIPLE, width + -width % _MULTIPLE
        batch = np.empty((2, top + height, wide, 2), np.uint8)
        for padded, channels in zip(batch, zip(views.contrast, views.grey, strict=True), strict=True):
            stretch_together(*channels, padded[top:].reshape(height, -1))
            padded[:top] = padded[top]
        logits, blend = self._engine("match", batch)
        half = read_volume(logits[0], blend[0]) * np.float32(width / wide)
        return resized_disparity(half, (width, top + height))[top:]


@njit(cache=True, nogil=True)
def stretch_together(first: np.ndarray, second: np.ndarray, pairs: np.ndarray) -> None:
    """Fill rows of interleaved pairs from two images that are a little narrower. OpenCV takes ten times as long.

    Over long runs of columns the source lies a fixed number of columns back, so those loops vectorise.
    """
    width, wide = first.shape[1], pairs.shape[1] // 2
    source = np.clip((np.arange(wide) + 0.5) * width / wide - 0.5, 0, width - 1.001)
    whole = source.astype(np.int64)
    shares, start = (128 * (source - whole) + 0.5).astype(np.uint16), 0
    for end in range(1, wide + 1):
        if end == wide or whole[end] - end != whole[start] - start:
            for v in range(len(pairs)):
                a, b = first[v, whole[start] :], second[v, whole[start] :]
                row, share = pairs[v, 2 * start :], shares[start:]
                for u in range(end - start):
                    row[2 * u], row[2 * u + 1] = _mixed(a[u], a[u + 1], share[u]), _mixed(b[u], b[u + 1], share[u])
            start = end


@njit(cache=True, inline="always")
def _mixed(low: int, high: int, share: int) -> np.uint16:
    return np.uint16(np.uint16(low) * np.uint16(128 - share) + np.uint16(high) * share + 64) >> 7


def read_volume(logits: np.ndarray, blend: np.ndarray) -> np.ndarray:
    """Disparity (2h, 2w) in the input's pixels, from logits (h, w, LEVELS) and blend weights (h, w, 4 × 9)."""
    # The expected level around each cell's best one. Further levels would pull it between two surfaces.
    peak, around = _peaks(logits)
    chance = np.exp(around, out=around)
    pull = sum(
        offset * (chance[PEAK_RADIUS + offset] - chance[PEAK_RADIUS - offset]) for offset in range(1, PEAK_RADIUS + 1)
    )
    coarse = NEAREST_PX - LEVEL_PX * (peak + pull / chance.sum(0))
    return _blended(cv2.copyMakeBorder(coarse, 1, 1, 1, 1, cv2.BORDER_REPLICATE), blend)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _peaks(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's best level, and the logits around it (2 × PEAK_RADIUS + 1, h, w) less its own."""
    peaks = np.empty(logits.shape[:2], np.float32)
    around = np.empty((2 * PEAK_RADIUS + 1, *logits.shape[:2]), np.float32)
    for v in range(logits.shape[0]):
        for u in range(logits.shape[1]):
            best: Any = np.int32(
                -(2**31)
            )  # a logit with its level in the lowest bits: a maximum vectorises, an argmax not
            for level in range(LEVELS):
                best = max(best, np.int32(np.int32(np.int32(logits[v, u, level] * np.float32(2**16)) & -64) | level))
            peaks[v, u] = peak = min(best & 63, LEVELS - 1)
            for index in range(len(around)):
                level = peak + index - PEAK_RADIUS
                around[index, v, u] = logits[v, u, level] - logits[v, u, peak] if 0 <= level < LEVELS else -30
    return peaks, around


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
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
