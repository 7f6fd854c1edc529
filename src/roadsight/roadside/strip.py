"""One frame's profile of a corridor, on an even grid along the road."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from roadsight.roadside.background import THING
from roadsight.roadside.overhead import Overhead
from roadsight.roadside.sweep import Profile

STEP_M = 0.025
ACROSS_M = np.linspace(-2.8, 2.8, 113)  # where the top's brightness is sampled, from the corridor's middle
_BODY_M = 0.5  # a height at which every vehicle is solid
_WHEEL_M = 0.08
_LEAST_GAP_M, _LEAST_LEAP_M = 0.2, 0.6
BESIDE_M = 1.4  # things whose middles are this far apart across the road are two
_LEAST_AREA = 0.025  # chords' worth, times the metres of road that they cover


@dataclass(frozen=True, eq=False)
class Strip:
    start: int  # the first cell's y, in steps
    height: np.ndarray  # 0 where the road is seen to be free, and NaN where nothing is known
    crown: np.ndarray
    edges: np.ndarray  # (cells, 2) of the top
    base: np.ndarray  # (cells, 2) of what hides the road from both cameras, at the height of a wheel; or NaN
    worth: np.ndarray
    cut: np.ndarray
    piece: np.ndarray  # from 1 on, a number for each thing that hangs together; else 0
    brightness: np.ndarray  # (cells, len(ACROSS_M)) logarithmic; NaN beside the top

    @property
    def y(self) -> np.ndarray:
        return (self.start + np.arange(len(self.height))) * STEP_M

    def only(self, pieces: Sequence[int]) -> Strip:
        """These pieces, with the free road that adjoins them."""
        own = np.isin(self.piece, pieces)
        first, last = np.flatnonzero(own)[[0, -1]]
        at = slice(max(0, first - round(0.6 / STEP_M)), last + round(0.6 / STEP_M))
        height = np.where(own | (self.height == 0), self.height, np.nan)
        columns = (
            height,
            self.crown,
            self.edges,
            self.base,
            self.worth,
            self.cut & own,
            self.piece * own,
            self.brightness,
        )
        return Strip(self.start + at.start, *(column[at].copy() for column in columns))


def strip_of(
    profile: Profile,
    overhead: Overhead,
    views: Sequence[np.ndarray],
    changes: Sequence[np.ndarray],
    states: Sequence[np.ndarray],
    middle_m: float,
    noise: float,
) -> Strip:
    """`changes` are the views less the empty road, whose grain would pass for an outline."""
    rows = np.arange(overhead.size[1])
    ground, body, wheel = (
        overhead.points(np.full(len(rows), overhead.size[0] / 2), rows, float(overhead.disparity_at(height)))[:, 1]
        for height in (0.0, _BODY_M, _WHEEL_M)
    )
    reach = np.concatenate([ground, ground * 0.2])  # a tall thing can be seen nearer than any road is
    start, count = int(np.floor(reach.min() / STEP_M)), int(np.ptp(reach) / STEP_M) + 2
    piece = _pieces(profile.y, profile.edges.mean(1), profile.height, profile.worth, overhead.pixel_m)
    inner = piece * (np.convolve(piece == 0, np.ones(3), "same") == 0)  # smoothing spreads an outline
    row = _rows_of_cells(profile.y / STEP_M - start, profile.height, inner, count)
    filled, cells = row >= 0, (start + np.arange(count)) * STEP_M
    free = np.interp(cells, body[::-1], (inner == 0)[::-1], left=0, right=0) > 0.5

    chord, own = profile.pixels[row], profile.edges[row]
    across = (middle_m + ACROSS_M - own[:, :1]) / np.maximum(own[:, 1:] - own[:, :1], 1e-3)
    u = (chord[:, :1] + across * (chord[:, 1:2] - chord[:, :1])).astype(np.float32)
    v = np.broadcast_to(row[:, None].astype(np.float32), u.shape).copy()
    seen = [
        cv2.remap(view, u - np.float32(side) * chord[:, 2:].astype(np.float32), v, cv2.INTER_LINEAR)
        for side, view in enumerate(views)
    ]
    brightness = np.where(
        filled[:, None] & (across >= 0) & (across <= 1), np.minimum(*seen), np.nan
    )  # a highlight is in one view only

    wheel_row = np.interp(cells, wheel[::-1], rows[::-1]).round().astype(int)
    disparity = float(overhead.disparity_at(_WHEEL_M))
    column = (own.mean(1) / overhead.pixel_m + overhead.size[0] / 2).astype(int).clip(0, overhead.size[0] - 1)
    sides = [
        _near_side(cv2.blur(view, (1, 3)), own, wheel_row, column, outward, 4 + 6 * noise)
        for view, own, outward in zip(changes, states, (-1, 1), strict=True)
    ]
    near_sides = np.column_stack(sides) + (0, disparity)
    base = overhead.points(near_sides, wheel_row[:, None], disparity)[..., 0]
    height = np.where(filled, profile.height[row], np.where(free, 0, np.nan))
    return Strip(
        start,
        height,
        profile.crown[row],
        own,
        base,
        profile.worth[row],
        profile.cut[row] & filled,
        piece[row] * filled,
        brightness,
    )


@njit(cache=True, nogil=True)
def _pieces(y: np.ndarray, x: np.ndarray, height: np.ndarray, worth: np.ndarray, pixel_m: float) -> np.ndarray:
    """A number for each row. Free road parts two things, and so does a leap to what lies behind or beside one."""
    piece, areas, last = np.zeros(len(y), np.int64), [0.0], -1
    for v in np.flatnonzero(height):
        leaps = abs(y[v] - y[last]) > _LEAST_LEAP_M or abs(x[v] - x[last]) > BESIDE_M
        if last < 0 or (v - last - 1) * pixel_m > _LEAST_GAP_M or leaps:
            areas.append(0.0)
        piece[v], last = len(areas) - 1, int(v)
        areas[-1] += worth[v] * pixel_m
    return piece * (np.array(areas)[piece] > _LEAST_AREA)


@njit(cache=True, nogil=True)
def _rows_of_cells(cell: np.ndarray, height: np.ndarray, piece: np.ndarray, count: int) -> np.ndarray:
    """The row that shows the highest thing over each cell, or -1."""
    row = np.full(count, -1)
    for v in np.flatnonzero(piece):
        low = high = cell[v]
        for other in (v - 1, v + 1):
            if 0 <= other < len(cell) and piece[other] == piece[v] and abs(cell[other] - cell[v]) < 5:
                low, high = min(low, (cell[v] + cell[other]) / 2), max(high, (cell[v] + cell[other]) / 2)
        for index in range(max(0, int(np.ceil(low - 0.1))), min(count, int(high + 0.1) + 1)):
            if row[index] < 0 or height[v] > height[row[index]]:
                row[index] = v
    return row


@njit(cache=True, nogil=True)
def _near_side(
    view: np.ndarray, states: np.ndarray, rows: np.ndarray, columns: np.ndarray, outward: int, least: float
) -> np.ndarray:
    """Each camera sees its own side of a vehicle down to the road. This is the column of that outline, or NaN."""
    sides = np.full(len(rows), np.nan)
    for index, v in enumerate(rows):
        u, gap, end = columns[index], 0, -1
        while 8 <= u < states.shape[1] - 8 and gap < (24 if end < 0 else 5):
            gap, end = (0, u) if states[v, u] == THING else (gap + 1, end)
            u += outward
        for inward in range(-2, 30 * (end >= 0)):  # the states are blurred, so take the first true edge within them
            u = end - outward * inward
            if 2 <= u < view.shape[1] - 2:
                before, here, after = [abs(view[v, at + 1] - view[v, at - 1]) for at in (u - 1, u, u + 1)]
                if here > least and before <= here >= after:
                    sides[index] = u + 0.5 * (before - after) / (before - 2 * here + after - 1e-6)
                    break
    return sides
