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
def _read(view: np.ndarray, v: int, first: int, values: np.ndarray) -> None:
    for index in range(len(values)):
        u = first + index
        values[index] = 0.2 * view[v - 1, u] + 0.6 * view[v, u] + 0.2 * view[v + 1, u]


@njit(cache=True, inline="always")
def _spline(values: np.ndarray, at: float) -> float:
    """A quadratic B-spline. It smooths about alike wherever it is read, so whole pixels are not favoured."""
    near = int(at + 0.5)
    t = at - near
    return (
        0.5 * (0.5 - t) ** 2 * values[near - 1]
        + (0.75 - t * t) * values[near]
        + 0.5 * (0.5 + t) ** 2 * values[near + 1]
    )
