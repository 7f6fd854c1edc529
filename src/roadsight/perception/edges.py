"""The second paper's traditional matcher: upright edges, matched along each row of the edge maps."""

import cv2
import numpy as np
from numba import njit

from roadsight.perception.matching import Matcher
from roadsight.perception.views import Views

_LEVELS = 192
_LEAST_STEP = 12  # of the gradient, where a step of one grey level gives about 3
_HALF_WIDTH, _HALF_HEIGHT = 5, 3
_UNIQUE = 0.85


class EdgeMatcher(Matcher):
    """It needs no trained weights. Its disparity is NaN between the edges."""

    sparse = True

    def range_px(self, width: int) -> float:
        return _LEVELS - 8

    def __call__(self, views: Views) -> np.ndarray:
        slopes = [cv2.Sobel(cv2.GaussianBlur(view, (3, 3), 0.7), cv2.CV_16S, 1, 0) for view in views.grey]
        # Scaled to the local contrast, so that exposure does not matter.
        maps = [cv2.Sobel(view, cv2.CV_8U, 1, 0, scale=0.25, delta=128) for view in views.contrast]
        return _supported(_match_rows(*slopes, *maps))


@njit(cache=True, nogil=True)
def _edges(slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns at which a row is steepest, whole and to a fraction."""
    whole, exact, count = np.empty(len(slope), np.int64), np.empty(len(slope)), 0
    for u in range(_HALF_WIDTH, len(slope) - _HALF_WIDTH):
        sign = 1 if slope[u] > 0 else -1
        before, here, after = sign * slope[u - 1], sign * slope[u], sign * slope[u + 1]
        if here >= _LEAST_STEP and here > before and here >= after:
            whole[count], exact[count] = u, u + 0.5 * (before - after) / (before - 2 * here + after)
            count += 1
    return whole[:count], exact[:count]


@njit(cache=True, nogil=True)
def _patches(edge_map: np.ndarray, v: int, columns: np.ndarray) -> np.ndarray:
    patches = np.zeros((len(columns), 96), np.uint8)  # padded to what vector registers hold
    for index, u in enumerate(columns):
        for row in range(2 * _HALF_HEIGHT + 1):
            for column in range(2 * _HALF_WIDTH + 1):
                patches[index, row * (2 * _HALF_WIDTH + 1) + column] = edge_map[
                    v + row - _HALF_HEIGHT, u + column - _HALF_WIDTH
                ]
    return patches


@njit(cache=True, nogil=True)
def _match_rows(left: np.ndarray, right: np.ndarray, left_map: np.ndarray, right_map: np.ndarray) -> np.ndarray:
    """Two edges of one sign match if each is the other's best, and clearly so."""
    disparity = np.full(left.shape, np.nan, np.float32)
    for v in range(_HALF_HEIGHT, len(left) - _HALF_HEIGHT):
        (own, own_exact), (other, other_exact) = _edges(left[v]), _edges(right[v])
        own_patches, other_patches = _patches(left_map, v, own), _patches(right_map, v, other)
        choice, claimed = np.full(len(own), -1), np.full(len(other), 1 << 30)
        costs, start = np.zeros(len(own), np.int64), 0
        for i in range(len(own)):
            while start < len(other) and other[start] <= own[i] - _LEVELS:
                start += 1
            best, second = 1 << 30, 1 << 30
            for j in range(start, len(other)):
                if other[j] > own[i] + 1:
                    break
                if (left[v, own[i]] > 0) == (right[v, other[j]] > 0):
                    cost = np.int32(0)
                    for k in range(96):
                        cost = np.int32(cost + abs(np.int32(own_patches[i, k]) - np.int32(other_patches[j, k])))
                    claimed[j] = min(claimed[j], cost)
                    if cost < best:
                        choice[i], best, second = j, int(cost), best
                    else:
                        second = min(second, int(cost))
            costs[i] = best if best < _UNIQUE * second else -1
        for i in range(len(own)):
            if choice[i] >= 0 and costs[i] == claimed[choice[i]]:
                disparity[v, own[i]] = max(own_exact[i] - other_exact[choice[i]], 0)
    return disparity


@njit(cache=True, nogil=True)
def _supported(disparity: np.ndarray) -> np.ndarray:
    """Without the matches that few of their neighbours share."""
    kept = np.full(disparity.shape, np.nan, np.float32)
    for v in range(len(disparity)):
        for u in np.flatnonzero(disparity[v] >= 0):
            alike = near = 0
            for row in range(max(v - 5, 0), min(v + 6, len(disparity))):
                for value in disparity[row, max(u - 8, 0) : u + 9]:
                    near, alike = near + (value >= 0), alike + (abs(value - disparity[v, u]) < 1.5 + 0.3 * abs(row - v))
            if alike >= max(6, 0.4 * near):
                kept[v, u] = disparity[v, u]
    return kept
