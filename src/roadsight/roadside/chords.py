"""What each height is worth in each row of a pair of overhead views, and where the chord at that height ends."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from roadsight.roadside.background import ROAD, THING, UNSEEN

_HALF_WIDTH_M = 1.5
_LEGAL_WIDTH_M = 2.65
_BLOCK, _WIDENED = 4, 60
_LEAST_BODY_PX = 50
_MOST_SLOPE = 14
_ON_ROAD = 10  # the cost of a pixel where a camera sees road
_PER_METRE = 8  # the pixel value at which a chord's worth is its length
NOTHING = 0.05  # an empty row's worth


class Rule(NamedTuple):
    plain: int  # the value of a pixel that says nothing else
    alike: int  # brightness that differs by less costs nothing
    unlike: int  # the most that it can cost
    lone_edge: int  # the weight of an edge that only one view has


# Highlights make brightness a poor guide to height, and length alone would pick the widest part of a body. Once the
# height is known, brightness shows where the top ends.
_FOR_HEIGHT, _FOR_ENDS = Rule(2, 24, 3, 7), Rule(8, 12, 14, 3)


def planes_of(view: np.ndarray, state: np.ndarray, noise: float) -> np.ndarray:
    """Brightness, its slope across the road, and the state: smoothed along the road, as a vehicle's edges run."""
    smooth = cv2.blur(view, (1, 3 if noise < 1 else 5))
    slope = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=0.25 / (0.6 + 0.4 * noise))
    grown = np.where(state == UNSEEN, state, cv2.dilate((state == THING).view(np.uint8), np.ones((1, 3), np.uint8)))
    return np.array([smooth, np.clip(slope, -_MOST_SLOPE, _MOST_SLOPE), grown], np.int16)


@njit(cache=True, nogil=True)
def drop_near_outlines(planes: np.ndarray) -> None:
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
def best_chords(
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
                    if best * metres > _PER_METRE * NOTHING and _stands(planes, x, v, disparity, layout):
                        # It is at least as tall as where one view's far outline meets the other's near one.
                        u = min(first + _BLOCK * (start + stop) // 2, end - 1)
                        beyond = (
                            min(runs[0][u, 0] - runs[1][u - disparity, 0], runs[0][u, 1] - runs[1][u - disparity, 1])
                            - disparity
                        )
                        own = best * metres / _PER_METRE * max(0.06, 1 / (1 + (max(beyond, 0) * metres / 0.3) ** 2))
                        # Lower down, the same pixels are a longer chord, which must not outweigh a faint edge.
                        own /= 1 + 1.5 * max(_BLOCK * (stop - start) * metres - _LEGAL_WIDTH_M, 0)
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
def chord_ends(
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
