"""Operations on a disparity map."""

import cv2
import numpy as np
from numba import njit

_STEP_PX = 1.0


def resized_disparity(disparity: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The map enlarged, with its values unchanged: interpolated within surfaces, and nearest across their edges."""
    smooth = cv2.resize(disparity, size, interpolation=cv2.INTER_LINEAR)
    sharp = cv2.resize(disparity, size, interpolation=cv2.INTER_NEAREST_EXACT)
    cv2.copyTo(sharp, cv2.compare(cv2.absdiff(smooth, sharp), _STEP_PX, cv2.CMP_GT), smooth)
    return smooth


@njit(cache=True, nogil=True)
def steep(disparity: np.ndarray, reach: int, base: float, share: float, downwards: float) -> np.ndarray:
    """1 where the values within `reach` along a row span over `reach` × (`base` + `share` of the disparity), or those
    along a column over `reach` × `downwards` more than that."""
    rows, columns = disparity.shape
    edges, spans = np.zeros((rows, columns), np.uint8), np.empty((2, columns), np.float32)
    for v in range(rows):
        row, found, low, high = disparity[v], edges[v], spans[0], spans[1]
        for down in (0, 1):
            _widen(low, high, row, True)
            for step in range(1, reach + 1):
                if down:
                    _widen(low, high, disparity[max(v - step, 0)], False)
                    _widen(low, high, disparity[min(v + step, rows - 1)], False)
                else:
                    _widen(low, high, row[step:], False)
                    _widen(low[step:], high[step:], row[:-step], False)
            least, growth = np.float32(reach * (base + down * downwards)), np.float32(reach * share)
            for u in range(columns):
                found[u] |= high[u] - low[u] > least + growth * row[u]
    return edges


@njit(cache=True, fastmath=True)
def _widen(low: np.ndarray, high: np.ndarray, values: np.ndarray, anew: bool) -> None:
    for u in range(len(values)):
        low[u], high[u] = (values[u], values[u]) if anew else (min(low[u], values[u]), max(high[u], values[u]))


@njit(cache=True, nogil=True)
def in_right_view(disparity: np.ndarray) -> np.ndarray:
    """The left pixels that the right camera sees too: inside its image, and not behind anything nearer."""
    seen, width = np.empty(disparity.shape, np.bool_), disparity.shape[1]
    for v in range(len(disparity)):
        leftmost_after = width - 2 * _STEP_PX
        for u in range(width - 1, -1, -1):
            column = u - disparity[v, u]
            seen[v, u] = (column >= 0) & (column < leftmost_after + 2 * _STEP_PX)
            leftmost_after = min(leftmost_after, column)
    return seen


@njit(cache=True, nogil=True)
def filled(disparity: np.ndarray, one_surface_px: float) -> np.ndarray:
    """The map with its NaN holes filled in place, row by row.

    A hole whose ends differ by under `one_surface_px` is bridged. Any other takes its farther end, since most are
    background that one view hides. A row with nothing in it repeats its neighbour.
    """
    for v, row in enumerate(disparity):
        start = 0
        for u in range(len(row) + 1):
            if u == len(row) or not np.isnan(row[u]):
                if u > start:
                    before, after = row[start - 1] if start else np.inf, row[u] if u < len(row) else np.inf
                    if abs(after - before) < one_surface_px:
                        for column in range(start, u):
                            row[column] = before + (after - before) * (column - start + 1) / (u - start + 1)
                    elif min(before, after) < np.inf:
                        row[start:u] = min(before, after)
                    elif v:
                        row[:] = disparity[v - 1]
                    else:
                        row[:] = 0
                start = u + 1
    return disparity
