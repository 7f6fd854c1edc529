"""The last step of ranging: a vehicle's whole surface slides over the two views, at full resolution.

A matcher blurs a far thing into what is behind it, and at 40 m a quarter of a pixel is a metre.
"""

import numpy as np
from numba import njit

_STEP_PX, _STEPS = 0.2, 7  # to each side
_MOST_COST = 60.0  # of a pixel, in levels of local contrast
_LEAST_PIXELS = 20
_CLEARLY_BEST = 0.85  # of the mean cost


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def best_shift(left: np.ndarray, right: np.ndarray, pixels: np.ndarray, disparity: np.ndarray) -> float:
    """What to add to the disparity of these pixels (N, 2) so that the views agree best; 0 if nothing clearly does."""
    costs, count = np.zeros(2 * _STEPS + 1), 0
    own, other = np.empty(3), np.empty(7)
    for index in range(len(pixels)):
        u, v = pixels[index]
        first = int(u - disparity[index] + 0.5) - 3
        if not (1 <= v < len(left) - 1 and 1 <= u < left.shape[1] - 1 and 0 <= first <= left.shape[1] - len(other)):
            continue
        _read(left, v, u - 1, own)
        _read(right, v, first, other)
        wanted, count = _spline(own, 1.0), count + 1
        for step in range(len(costs)):
            found = _spline(other, u - disparity[index] - (step - _STEPS) * _STEP_PX - first)
            costs[step] += min(abs(found - wanted), _MOST_COST)
    best = costs.argmin()
    if count < _LEAST_PIXELS or not 0 < best < len(costs) - 1 or costs[best] >= _CLEARLY_BEST * costs.mean():
        return 0.0
    before, here, after = costs[best - 1], costs[best], costs[best + 1]
    return _STEP_PX * (best - _STEPS + 0.5 * (before - after) / (before - 2 * here + after + 1e-9))


@njit(cache=True, inline="always")
def mismatches(left: np.ndarray, right: np.ndarray, u: int, v: int, disparities: np.ndarray, costs: np.ndarray) -> None:
    """Set `costs` to how much the views differ at a pixel for each of the disparities, or -1 where one has no view."""
    inside = 1 <= v < len(left) - 1 and 1 <= u < left.shape[1] - 1
    wanted = _between(_at(left, v, u - 1), _at(left, v, u), _at(left, v, u + 1), 0.0) if inside else 0.0
    held, values = -1, (0.0, 0.0, 0.0)
    for step in range(len(costs)):
        at, costs[step] = u - disparities[step], -1
        if inside and 1 <= at < left.shape[1] - 2:
            first = int(at + 0.5) - 1
            if first != held:
                held, values = first, (_at(right, v, first), _at(right, v, first + 1), _at(right, v, first + 2))
            costs[step] = abs(_between(values[0], values[1], values[2], at - first - 1) - wanted)


@njit(cache=True, inline="always")
def _at(view: np.ndarray, v: int, u: int) -> float:
    row, column = np.uint64(v), np.uint64(u)  # unsigned, so that Numba does not wrap negative indices
    return 0.2 * view[np.uint64(v - 1), column] + 0.6 * view[row, column] + 0.2 * view[np.uint64(v + 1), column]


@njit(cache=True, inline="always")
def _read(view: np.ndarray, v: int, first: int, values: np.ndarray) -> None:
    for index in range(len(values)):
        values[index] = _at(view, v, first + index)


@njit(cache=True, inline="always")
def _spline(values: np.ndarray, at: float) -> float:
    near = int(at + 0.5)
    return _between(values[near - 1], values[near], values[near + 1], at - near)


@njit(cache=True, inline="always")
def _between(before: float, here: float, after: float, t: float) -> float:
    """A quadratic B-spline. It smooths about alike wherever it is read, so whole pixels are not favoured."""
    return 0.5 * (0.5 - t) ** 2 * before + (0.75 - t * t) * here + 0.5 * (0.5 + t) ** 2 * after
