"""The top of whatever is on the road, row by row.

From so wide a baseline each camera sees another side of a vehicle, and plain paint has no texture to match. What both
see is its top, and across the road that is nearly level. So each row is searched for its best chord: the height and the
stretch over which neither camera sees road, and both see the same brightness and the same edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from roadsight.roadside.chords import NOTHING, best_chords, chord_ends, drop_near_outlines, planes_of
from roadsight.roadside.overhead import Overhead

_LOWEST_M, _HIGHEST_M = 0.16, 4.6
_CROWN_ROWS = 12
_STEP, _JUMP = 0.038, 0.9  # the worth that it costs to move one level between rows, and to move any number


@dataclass(frozen=True, eq=False)
class Profile:
    """One chord for each row, in the pair's own frame. Where the road is seen, the height is 0."""

    y: np.ndarray
    height: np.ndarray
    crown: np.ndarray  # how much higher the middle of the top lies, where it has the grain to show that; else NaN
    edges: np.ndarray  # (rows, 2) x of the chord's ends
    worth: np.ndarray  # about a half for a car's roof
    cut: np.ndarray  # whether it runs into the edge of a view
    pixels: np.ndarray  # (rows, 3) its first and last column in the left view, and its disparity


class Sweep:
    """`corridors` (N, 2) are stretches of x. Each gets the profile of what has its middle there."""

    def __init__(self, overhead: Overhead, corridors: np.ndarray) -> None:
        self._overhead, self._corridors = overhead, corridors
        self._baseline_px = overhead.baseline_m / overhead.pixel_m
        low, high = overhead.disparity_at(np.array([_LOWEST_M, min(_HIGHEST_M, 0.77 * overhead.height_m)]))
        levels = [max(1, round(low))]
        while levels[-1] < high:  # higher up, a pixel of disparity is less height
            levels.append(levels[-1] + int(1 + 1.25 * levels[-1] / self._baseline_px))
        self.levels = np.array(levels)

    def __call__(
        self, views: Sequence[np.ndarray], states: Sequence[np.ndarray], noise: float, votes: np.ndarray | None = None
    ) -> list[Profile]:
        """`views` are logarithmic, at one exposure. `votes` (bands, H, W) are a matcher's disparities."""
        planes = np.array([planes_of(view, state, noise) for view, state in zip(views, states, strict=True)])
        drop_near_outlines(planes)
        votes = np.zeros((0, 0, 0), np.int16) if votes is None else votes
        overhead = self._overhead
        layout = ((overhead.size[0] - 1) / 2, overhead.camera.cy, self._baseline_px, overhead.pixel_m)
        worth, ends = best_chords(planes, votes, self.levels, self._corridors, layout)
        grains = [np.clip(cv2.blur(view, (2, 3)) - cv2.blur(view, (9, 3)), -3, 3) for view in views]
        profiles = []
        for own_worth, own_ends in zip(worth, ends, strict=True):
            path = _best_path(own_worth)
            pixels, cut = chord_ends(planes, votes, self.levels, path, own_ends)
            rows, found = np.arange(len(path)), path >= 0
            points = overhead.points(pixels[:, :2] + (-0.5, 0.5), rows[:, None], pixels[:, 2:])
            y, height = points[..., 1:].mean(1).T
            middle = pixels[:, :2].mean(1)
            crown = overhead.points(middle, rows, _crowns(*grains, pixels))[:, 2] - height
            profiles.append(
                Profile(y, height * found, crown, points[..., 0], own_worth[rows, path] * found, cut, pixels)
            )
        return profiles


@njit(cache=True, nogil=True)
def _best_path(worth: np.ndarray) -> np.ndarray:
    """A level for each row, or -1 for none, that has the most worth after the cost of its steps."""
    rows, count = worth.shape
    came = np.zeros((rows, count + 1), np.int16)
    total = np.zeros(count + 1, np.float32)
    for v in range(rows):
        best = total.argmax()
        most, nothing = total[best], total[count]
        size = min(max(worth[max(v - 4, 0) : v + 4].max() / 2, 0.15), 1)  # a narrow thing has less to pay with
        step, jump = size * _STEP, size * _JUMP
        for level in range(count + 1):
            came[v, level] = level
        for level in range(1, count):
            if total[level - 1] - step > total[level]:
                total[level], came[v, level] = total[level - 1] - step, came[v, level - 1]
        for level in range(count - 2, -1, -1):
            if total[level + 1] - step > total[level]:
                total[level], came[v, level] = total[level + 1] - step, came[v, level + 1]
        for level in range(count + 1):
            if most - jump > total[level]:
                total[level], came[v, level] = most - jump, best
            if level < count and nothing - jump / 2 > total[level]:
                total[level], came[v, level] = nothing - jump / 2, count
            total[level] += (worth[v, level] or -NOTHING) if level < count else NOTHING
    path, level = np.empty(rows, np.int64), int(total.argmax())
    for v in range(rows - 1, -1, -1):
        path[v] = level if level < count and worth[v, level] else -1
        level = came[v, level]
    return path


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _crowns(left: np.ndarray, right: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The disparity of each chord's middle by its grain alone, over a block of rows. A chord follows a roof's edges."""
    crowns = np.full(len(pixels), np.nan)
    for top in range(0, len(pixels) - _CROWN_ROWS + 1, _CROWN_ROWS // 2):
        block = pixels[top : top + _CROWN_ROWS]
        if block[:, 2].min() == 0 or np.ptp(block[:, 2]) > 6:
            continue
        disparity, first, last = int(np.median(block[:, 2])), block[:, 0].min(), block[:, 1].max()
        first, end = int(0.78 * first + 0.22 * last), int(0.22 * first + 0.78 * last)
        reach = disparity // 7 if end - first > 50 else 0  # a lorry's roof may carry a box, or a hatch
        shifts = np.arange(-max(reach, 3), max(reach, 8) + 1)
        if first - disparity <= shifts[-1] or end - disparity - shifts[0] > left.shape[1] or end - first < 12:
            continue
        fits = np.zeros(len(shifts))
        for index, shift in enumerate(shifts):
            shared = energy = np.float32(1e-3)
            for v in range(top, top + _CROWN_ROWS):
                a, b = left[v, first:end], right[v, first - disparity - shift :]
                for u in range(len(a)):
                    shared, energy = shared + a[u] * b[u], energy + a[u] * a[u] + b[u] * b[u]
            fits[index] = 2 * shared / energy
        peak = fits.argmax()
        if 0 < peak < len(fits) - 1 and fits[peak] > 0.3:
            before, here, after = fits[peak - 1 : peak + 2]
            between = 0.5 * (before - after) / (before - 2 * here + after - 1e-9)
            crowns[top + _CROWN_ROWS // 4 : top + 3 * _CROWN_ROWS // 4] = disparity + shifts[peak] + between
    return crowns
