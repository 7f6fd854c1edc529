"""A few corners of the left view, found in the right one wherever they are, in any row and at any disparity."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from roadsight.perception.views import Views

_WANTED = 72
_HALF = 4  # patches are twice this wide, in the coarse search and in the fine one
_FINE_HALF = 6
ENOUGH = 10


@dataclass(frozen=True, eq=False)
class Landmarks:
    position: np.ndarray  # (N, 2) in the left view
    disparity: np.ndarray  # (N,) left column minus right
    row_error: np.ndarray  # (N,) right row minus left

    def __len__(self) -> int:
        return len(self.position)


def find_landmarks(views: Views) -> Landmarks:
    """Search near each corner's own row first, which is quick, and further away only if that finds too few."""
    attempts = []
    for factor, rows in ((4, 2), (4, 11), (8, 14)):
        attempts.append(_search(views, min(factor, max(1, min(views.size) // 48)), rows))
        if len(attempts[-1]) >= 2 * ENOUGH:
            break
    return max(attempts, key=len)


def _search(views: Views, factor: int, rows: int) -> Landmarks:
    width, height = (side // factor for side in views.size)
    coarse = []
    for view in views.grey:
        small = cv2.resize(view[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)
        small = cv2.GaussianBlur(small, (3, 3), 0.6)
        coarse.append(cv2.addWeighted(small, 2, cv2.blur(small, (7, 7)), -2, 128))
    spacing = 0.55 * (width * height / _WANTED) ** 0.5
    corners = cv2.goodFeaturesToTrack(coarse[0], _WANTED, 0.01, spacing, blockSize=5)
    points = np.zeros((0, 2), np.int64) if corners is None else corners.reshape(-1, 2).astype(np.int64)
    found = _match(coarse[0], coarse[1], *views.contrast, points, factor, rows)
    found = found[np.isfinite(found[:, 2])]
    return Landmarks(found[:, :2], found[:, 2], found[:, 3])


@njit(cache=True, nogil=True)
def _costs(patch: np.ndarray, region: np.ndarray) -> np.ndarray:
    """The sum of absolute differences at each place where `patch` fits in `region`."""
    costs = np.zeros((region.shape[0] - patch.shape[0] + 1, region.shape[1] - patch.shape[1] + 1), np.uint16)
    for row in range(costs.shape[0]):
        total = costs[row]
        for v in range(patch.shape[0]):
            line = np.ascontiguousarray(region[row + v])
            for u in range(patch.shape[1]):
                value, shifted = patch[v, u], line[u:]
                for column in range(len(total)):
                    total[column] += max(shifted[column], value) - min(shifted[column], value)
    return costs


@njit(cache=True, nogil=True)
def _partner(view: np.ndarray, other: np.ndarray, u: int, v: int, rows: int) -> tuple[int, int, bool]:
    """Where the patch at a point fits best in the other view, and whether that is clearly the best place."""
    top = max(0, v - _HALF - rows)
    costs = _costs(view[v - _HALF : v + _HALF, u - _HALF : u + _HALF], other[top : v + _HALF + rows])
    row, column = divmod(costs.argmin(), costs.shape[1])
    best = costs[row, column]
    costs[max(0, row - 2) : row + 3, max(0, column - 2) : column + 3] = 65535
    return column + _HALF, top + row + _HALF, best <= 0.8 * costs.min()


@njit(cache=True, nogil=True)
def _between(before: float, best: float, after: float) -> float:
    """Where the tip of a V through three costs lies."""
    return 0.5 * (before - after) / max(max(before, after) - best, 1e-6)


@njit(cache=True, nogil=True)
def _match(
    left: np.ndarray,
    right: np.ndarray,
    fine_left: np.ndarray,
    fine_right: np.ndarray,
    points: np.ndarray,
    factor: int,
    rows: int,
) -> np.ndarray:
    """Rows of (u, v, disparity, row error), with NaN where a corner has no clear match."""
    found = np.full((len(points), 4), np.nan)
    for index in range(len(points)):
        u, v = points[index]
        if not (_HALF <= u <= left.shape[1] - _HALF and _HALF <= v <= left.shape[0] - _HALF):
            continue
        x, y, clear = _partner(left, right, u, v, rows)
        if not clear:
            continue
        if y != v:  # a fence or a chessboard offers false partners in other rows, and those have better ones
            back_u, back_v, clear = _partner(right, left, x, y, rows)
            if not clear or max(abs(back_u - u), abs(back_v - v)) > 2:
                continue

        u, v, x, y, reach = u * factor, v * factor, x * factor, y * factor, factor + 1
        margin = _FINE_HALF + reach
        if not (
            margin <= min(u, x, v, y)
            and max(u, x) + margin <= fine_left.shape[1]
            and max(v, y) + margin <= len(fine_left)
        ):
            continue
        patch = fine_left[v - _FINE_HALF : v + _FINE_HALF, u - _FINE_HALF : u + _FINE_HALF]
        fine = _costs(patch, fine_right[y - margin : y + margin, x - margin : x + margin]).astype(np.float64)
        row, column = divmod(fine.argmin(), fine.shape[1])
        if 0 < row < 2 * reach and 0 < column < 2 * reach and fine[row, column] < 0.62 * fine.mean():
            across = column + _between(fine[row, column - 1], fine[row, column], fine[row, column + 1])
            down = row + _between(fine[row - 1, column], fine[row, column], fine[row + 1, column])
            found[index] = float(u), float(v), u - (x - reach + across), y - reach + down - v
    return found
