"""The top of whatever is on the road, row by row.

From so wide a baseline each camera sees another side of a vehicle, and plain paint has no texture to match. What both
see is its top, and across the road that is nearly level. So each row is searched for its best chord: the height and the
stretch over which neither camera sees road, and both see the same brightness and the same edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from roadsight.roadside.background import ROAD, THING, UNSEEN
from roadsight.roadside.overhead import Overhead

LOWEST_M, _HIGHEST_M = 0.16, 4.6
_HALF_WIDTH_M = 1.5
_BLOCK, _WIDENED = 4, 60
_CROWN_ROWS = 12
_LEAST_BODY_PX = 50
_MOST_SLOPE = 14
_ON_ROAD = 10  # the cost of a pixel where a camera sees road
_PER_METRE = 8  # the pixel value at which a chord's worth is its length
_NOTHING, _STEP, _JUMP = 0.05, 0.038, 0.9  # an empty row's worth, and the costs of changing level


class Rule(NamedTuple):
    plain: int  # the value of a pixel that says nothing else
    alike: int  # brightness that differs by less costs nothing
    unlike: int  # the most that it can cost
    lone_edge: int  # the weight of an edge that only one view has


# Highlights make brightness a poor guide to height, and length alone would pick the widest part of a body. Once the
# height is known, brightness shows where the top ends.
_FOR_HEIGHT, _FOR_ENDS = Rule(2, 24, 3, 7), Rule(8, 12, 14, 3)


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
        low, high = overhead.disparity_at(np.array([LOWEST_M, min(_HIGHEST_M, 0.77 * overhead.height_m)]))
        levels = [max(1, round(low))]
        while levels[-1] < high:  # higher up, a pixel of disparity is less height
            levels.append(levels[-1] + int(1 + 1.25 * levels[-1] / self._baseline_px))
        self.levels = np.array(levels)

    def __call__(
        self, views: Sequence[np.ndarray], states: Sequence[np.ndarray], noise: float, votes: np.ndarray | None = None
    ) -> list[Profile]:
        """`views` are logarithmic, at one exposure. `votes` (bands, H, W) are a matcher's disparities."""
        planes = np.array([_planes(view, state, noise) for view, state in zip(views, states, strict=True)])
        _drop_near_outlines(planes)
        votes = np.zeros((0, 0, 0), np.int16) if votes is None else votes
        overhead = self._overhead
        layout = ((overhead.size[0] - 1) / 2, overhead.camera.cy, self._baseline_px, overhead.pixel_m)
        worth, ends = _chords(planes, votes, self.levels, self._corridors, layout)
        grains = [np.clip(cv2.blur(view, (2, 3)) - cv2.blur(view, (9, 3)), -3, 3) for view in views]
        profiles = []
        for own_worth, own_ends in zip(worth, ends, strict=True):
            path = _best_path(own_worth)
            pixels, cut = _refined(planes, votes, self.levels, path, own_ends)
            rows, found = np.arange(len(path)), path >= 0
            points = overhead.points(pixels[:, :2] + (-0.5, 0.5), rows[:, None], pixels[:, 2:])
            y, height = points[..., 1:].mean(1).T
            middle = pixels[:, :2].mean(1)
            crown = overhead.points(middle, rows, _crowns(*grains, pixels))[:, 2] - height
            profiles.append(
                Profile(y, height * found, crown, points[..., 0], own_worth[rows, path] * found, cut, pixels)
            )
        return profiles


def _planes(view: np.ndarray, state: np.ndarray, noise: float) -> np.ndarray:
    """Brightness, its slope across the road, and the state: smoothed along the road, as a vehicle's edges run."""
    smooth = cv2.blur(view, (1, 3 if noise < 1 else 5))
    slope = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=0.25 / (0.6 + 0.4 * noise))
    grown = np.where(state == UNSEEN, state, cv2.dilate((state == THING).view(np.uint8), np.ones((1, 3), np.uint8)))
    return np.array([smooth, np.clip(slope, -_MOST_SLOPE, _MOST_SLOPE), grown], np.int16)


@njit(cache=True, nogil=True)
def _drop_near_outlines(planes: np.ndarray) -> None:
    """On its own side a camera sees a vehicle's foot, whose strong edge would match the other camera's roof line."""
    columns = planes.shape[3]
    for side, v in np.ndindex(2, planes.shape[2]):
        things = np.flatnonzero(planes[side, 2, v] == THING)
        runs = _runs(things, columns)
        for u in things:
            if runs[u, 1] - runs[u, 0] > _LEAST_BODY_PX and abs(u - runs[u, side]) < 5:
                planes[side, 1, v, u] = 0


@njit(cache=True, nogil=True, inline="always")
def _values(
    planes: np.ndarray, votes: np.ndarray, v: int, first: int, end: int, disparity: int, rule: Rule, out: np.ndarray
) -> None:
    """What each pixel of a stretch says for this disparity."""
    left, right = planes[0, 0, v, first:end], planes[1, 0, v, first - disparity :]
    left_slope, right_slope = planes[0, 1, v, first:end], planes[1, 1, v, first - disparity :]
    left_state, right_state = planes[0, 2, v, first:end], planes[1, 2, v, first - disparity :]
    for u in range(len(left)):
        # An outline has the road behind it in one view and the vehicle's side in the other, so signs may differ.
        a, b = abs(left_slope[u]), abs(right_slope[u])
        edges = (5 * min(a, b) - rule.lone_edge * max(abs(a - b) - 3, 0)) >> 2
        value = rule.plain + edges - min(max(abs(left[u] - right[u]) - rule.alike, 0), rule.unlike)
        out[u] = value if left_state[u] == THING and right_state[u] == THING else min(value, 0) - _ON_ROAD
    for band in range(len(votes)):
        for u in range(len(left)):
            out[u] += abs(votes[band, v, first + u] - disparity) <= 1


@njit(cache=True, nogil=True)
def _chords(
    planes: np.ndarray, votes: np.ndarray, levels: np.ndarray, corridors: np.ndarray, layout: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """For each corridor, row and level: the worth of the best chord, and its first and last column."""
    middle, nadir, baseline, pixel_m = layout
    rows, columns = planes.shape[2:]
    worth = np.zeros((len(corridors), rows, len(levels)), np.float32)
    ends = np.zeros((len(corridors), rows, len(levels), 2), np.int16)
    values = np.zeros(columns + _BLOCK, np.int16)
    reach = corridors.min() - _HALF_WIDTH_M, corridors.max() + _HALF_WIDTH_M
    for v in range(rows):
        left, right = np.flatnonzero(planes[0, 2, v] == THING), np.flatnonzero(planes[1, 2, v] == THING)
        runs = _runs(left, columns), _runs(right, columns)
        for level in range(len(levels) if len(left) and len(right) else 0):
            disparity = levels[level]
            metres, centre = pixel_m * baseline / (baseline + disparity), middle + disparity / 2
            first = max(left[0], right[0] + disparity, int(centre + reach[0] / metres))
            end = min(left[-1], right[-1] + disparity, int(centre + reach[1] / metres)) + 1
            if end - first < 3:
                continue
            _values(planes, votes, v, first, end, disparity, _FOR_HEIGHT, values)
            values[end - first : end - first + _BLOCK] = 0
            total, best, start, stop, blocks = 0, 0, 0, 0, (end - first + _BLOCK - 1) // _BLOCK
            for block in range(blocks):
                at = np.uint32(_BLOCK * block)
                total += values[at] + values[at + 1] + values[at + 2] + values[at + 3]
                if total > best:
                    best, stop = total, block + 1
                if total <= 0 or total < best - 25 * _ON_ROAD or block == blocks - 1:
                    x = (first + _BLOCK * (start + stop) / 2 - centre) * metres
                    if best * metres > _PER_METRE * _NOTHING and _stands(planes, x, v, disparity, layout):
                        # It is at least as tall as where one view's far outline meets the other's near one.
                        u = min(first + _BLOCK * (start + stop) // 2, end - 1)
                        beyond = (
                            min(runs[0][u, 0] - runs[1][u - disparity, 0], runs[0][u, 1] - runs[1][u - disparity, 1])
                            - disparity
                        )
                        own = best * metres / _PER_METRE * max(0.15, 1 / (1 + (max(beyond, 0) * metres / 0.3) ** 2))
                        for index in range(len(corridors)):
                            if corridors[index, 0] <= x <= corridors[index, 1] and own > worth[index, v, level]:
                                worth[index, v, level] = own
                                ends[index, v, level] = first + _BLOCK * start, min(first + _BLOCK * stop, end)
                    total, best, start = 0, 0, block + 1
    return worth, ends


@njit(cache=True, nogil=True)
def _runs(things: np.ndarray, columns: int) -> np.ndarray:
    """For each column, the first and last of the stretch of `things` that it lies in, across small holes."""
    runs, start = np.empty((columns, 2), np.int64), 0
    runs[:, 0] = runs[:, 1] = np.arange(columns)
    for index in range(len(things)):
        if index == len(things) - 1 or things[index + 1] - things[index] > 8:
            runs[things[start] : things[index] + 1, 0] = things[start]
            runs[things[start] : things[index] + 1, 1] = things[index]
            start = index + 1
    return runs


@njit(cache=True, nogil=True)
def _stands(planes: np.ndarray, x: float, v: int, disparity: int, layout: tuple[float, ...]) -> bool:
    """Whether there is a body under a chord. Two vehicles side by side also cross their outlines in the air."""
    middle, nadir, baseline, pixel_m = layout
    top, holes = disparity / (baseline + disparity), 0  # heights are shares of the camera's
    for share in (0.8, 0.6, 0.4):
        if share * top > 0.19:
            grow = 1 / (1 - share * top)
            row = int(nadir + (v - nadir) * (1 - top) * grow + 0.5)
            for side in (0, 1):
                u = int(middle + x / pixel_m * grow + (0.5 - side) * baseline * (grow - 1) + 0.5)
                holes += 0 <= row < planes.shape[2] and 0 <= u < planes.shape[3] and planes[side, 2, row, u] == ROAD
    return holes < 2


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
            total[level] += (worth[v, level] or -_NOTHING) if level < count else _NOTHING
    path, level = np.empty(rows, np.int64), total.argmax()
    for v in range(rows - 1, -1, -1):
        path[v] = level if level < count and worth[v, level] else -1
        level = came[v, level]
    return path


@njit(cache=True, nogil=True)
def _refined(
    planes: np.ndarray, votes: np.ndarray, levels: np.ndarray, path: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen chords' ends to the pixel, and whether each touches what a camera does not see."""
    columns = planes.shape[3]
    pixels, cut, values = np.zeros((len(path), 3)), np.zeros(len(path), np.bool_), np.zeros(columns, np.int16)
    pixels[:, :2] = columns / 2
    for v in np.flatnonzero(path >= 0):
        disparity = levels[path[v]]
        first, end = ends[v, path[v]]
        both = (planes[0, 2, v, disparity:] == THING) & (planes[1, 2, v, : columns - disparity] == THING)
        for _ in range(_WIDENED):  # the best stretch may be only a part of the top
            first -= first > disparity and both[first - 1 - disparity]
            end += end < columns and both[end - disparity]
        first, end = max(first - _BLOCK, disparity), min(end + _BLOCK, columns)
        _values(planes, votes, v, first, end, disparity, _FOR_ENDS, values)
        # Each end lies where the values stop adding up, counted outwards from the best stretch's middle.
        middle = min(max(ends[v, path[v]].sum() // 2 - first, 1), end - first - 1)
        start, last = (
            middle - 1 - np.cumsum(values[:middle][::-1]).argmax(),
            middle + np.cumsum(values[middle : end - first]).argmax(),
        )
        pixels[v] = first + min(start + 1, last), first + max(last - 1, start), disparity
        for u in (max(first + start - 3, disparity), min(first + last + 3, columns - 1)):
            cut[v] |= planes[0, 2, v, u] == UNSEEN or planes[1, 2, v, u - disparity] == UNSEEN
        cut[v] |= first + last > columns - 3 or first + start < disparity + 3
    return pixels, cut


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _crowns(left: np.ndarray, right: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The disparity of each chord's middle by its grain alone, over a block of rows. A chord follows a roof's edges."""
    crowns, shifts = np.full(len(pixels), np.nan), np.arange(-3, 9)
    for top in range(0, len(pixels) - _CROWN_ROWS + 1, _CROWN_ROWS // 2):
        block = pixels[top : top + _CROWN_ROWS]
        if block[:, 2].min() == 0 or np.ptp(block[:, 2]) > 6:
            continue
        disparity, first, last = int(np.median(block[:, 2])), block[:, 0].min(), block[:, 1].max()
        first, end = int(0.78 * first + 0.22 * last), int(0.22 * first + 0.78 * last)
        if first - disparity < 9 or end - first < 12:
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
