"""From a track's frames to whole things."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import label, median_filter

from roadsight.roadside.body import NARROW_M, Body
from roadsight.roadside.following import Track
from roadsight.roadside.strip import ACROSS_M, BESIDE_M, STEP_M
from roadsight.roadside.widths import BOX_M, handlebars, unit_widths

_LEAST_GAP_M = 0.35
_LEAST_LENGTH_M = 0.15
_FLAT_M = 0.3
_LEAST_TIMED_S = 0.2


def bodies(track: Track, camera_height_m: float, slopes: tuple[float, float]) -> list[Body]:
    """The things in a track: more than one where the road was seen between them. `slopes` bound the view along y."""
    stack = _Stack(track, camera_height_m, slopes)
    return [stack.body(cells) for cells in stack.things() if len(cells) * STEP_M >= _LEAST_LENGTH_M]


class _Stack:
    """A track's strips laid over each other: a row for each frame, and a column for each cell of what moves."""

    def __init__(self, track: Track, camera_height_m: float, slopes: tuple[float, float]) -> None:
        self.camera_height_m, self.slopes, self.photo = camera_height_m, slopes, track.photo and track.photo[1]
        self.gate = float(np.clip(0, slopes[0] + 0.2, slopes[1] - 0.2))
        self.path = track.steadied()
        self.positions = np.interp([time for time, _ in track.strips], *self.path)
        strips = [strip for _, strip in track.strips]
        starts = np.array([strip.start for strip in strips]) - np.rint(self.positions / STEP_M).astype(int)
        self.first = starts.min()
        count = (starts + [len(strip.height) for strip in strips]).max() - self.first
        self.height, self.peak = np.full((2, len(strips), count), np.nan, np.float32)
        self.weight, self.worth, self.cut = np.zeros((3, len(strips), count), np.float32)
        self.edges, self.base = np.full((2, len(strips), count, 2), np.nan, np.float32)
        self.brightness, best = np.full((count, len(ACROSS_M)), np.nan, np.float32), np.zeros(count)
        for row, (strip, start) in enumerate(zip(strips, starts - self.first, strict=True)):
            at = slice(start, start + len(strip.height))
            # Straight down, an error in height is no error along the road, and nothing hides anything.
            aslant = strip.y / (camera_height_m - strip.height) - self.gate
            self.weight[row, at] = own = np.nan_to_num(0.003 + np.exp(-((aslant / 0.25) ** 2)))
            self.height[row, at], self.peak[row, at] = strip.height, strip.height + strip.crown
            self.worth[row, at], self.cut[row, at] = strip.worth, strip.cut
            self.edges[row, at], self.base[row, at] = strip.edges, strip.base
            better = own * (strip.height > 0) > best[at]
            self.brightness[at][better], best[at][better] = strip.brightness[better], own[better]

        middles = self.edges.mean(2)
        beside = np.abs(middles - _median(middles.ravel(), (self.worth * (self.height > 0)).ravel())) > BESIDE_M
        beside &= self.height > 0
        self.height[beside], self.weight[beside] = np.nan, 0
        risen = self.height > 0
        self.wide = np.percentile(np.diff(self.edges[risen]), 70) > NARROW_M
        if self.wide and np.percentile(self.height[risen], 80) > 0.7:
            # What lies flat by a car is its light or its shadow, or a highlight on its roof, so it says little.
            self.weight[risen & (self.height < _FLAT_M)] *= 0.05
            self.height[self.height < _FLAT_M] = 0
        self.solid = self.weight * (self.height > 0)

    def things(self) -> Iterator[np.ndarray]:
        """The filled cells of each stretch that seen road parts from the next."""
        weight, solid = self.weight.sum(0), self.solid.sum(0)
        free = (weight > 0) & (solid <= weight / 2)
        filled = (solid > 0) & ~free
        gaps = label(~filled)[0]
        parting = (np.bincount(gaps, free) * STEP_M >= _LEAST_GAP_M)[gaps] & ~filled
        numbers, count = label(~parting)
        for number in range(1, count + 1):
            cells = np.flatnonzero((numbers == number) & filled)
            runs = np.split(cells, np.flatnonzero(np.diff(cells) * STEP_M > 0.7 * _LEAST_GAP_M) + 1)
            frames = [np.count_nonzero(self.solid[:, run].any(1)) * (len(run) > 3) for run in runs]
            if len(seen := np.flatnonzero(np.greater(frames, 1))):  # a speck or one frame, apart at an end, is a stray
                cells = np.concatenate(runs[seen[0] : seen[-1] + 1])
            if self.wide and len(cells) > 80:  # a vehicle does not end in something low that few views agree on
                height = self.height[:, cells]
                agreed = (self.worth[:, cells] * (height > 0)).sum(0) > 0.3 * (height >= 0).sum(0)
                firm = (_median(height, height > 0) > 0.7) | agreed
                cells = cells[firm.argmax() : len(cells) - firm[::-1].argmax()]
            yield cells

    def body(self, cells: np.ndarray) -> Body:
        whole, solid = np.arange(cells[0], cells[-1] + 1), self.solid[:, cells]
        top, crown, sides = self._shape(cells, whole)
        feet = np.column_stack([_median(self.base[:, cells, side], (solid > 0) * (0.3 + solid)) for side in (0, 1)])
        x, widths = unit_widths(top, median_filter(sides, (3, 1), mode="nearest"), feet, cells - cells[0])
        if widths.max() < NARROW_M:
            widths[:] = handlebars(self.edges[:, cells], self.height[:, cells], x) or widths.max()
        # Where no grain shows it, a top that is narrower than its body is as rounded as a car's or a helmet.
        usual = (np.diff(sides)[:, 0] < 0.85 * widths) * (0.04 if self.wide else 0.06)
        crown = median_filter(np.where(np.isnan(crown), usual, crown), 13)
        crown = np.where(widths > BOX_M, crown.clip(-0.3, 0.3), crown.clip(-0.05, 0.15))
        ends = (self.first + whole[[0, -1]]) * STEP_M
        times, velocity = _timing(*self.path, ends, self.gate * self.camera_height_m)
        scale = float(1 - crown.mean() / (self.camera_height_m - top.mean()))  # what was followed lay that much nearer
        alike = (solid > 0) & (np.abs(self.height[:, cells] - top[cells - cells[0]]) < 0.2)
        steady = np.count_nonzero(alike) > 0.55 * np.count_nonzero(solid) or len(cells) > 280
        return Body(
            top=top,
            crown=crown,
            edges=sides,
            brightness=self.brightness[whole],
            x=x,
            y=ends.mean() + self.path[1][-1],
            widths=widths,
            times=times,
            velocity=velocity and velocity * scale,
            partial=bool(np.sum(self.cut[:, cells] * solid) > 0.3 * solid.sum() or not self._shown(top, ends)),
            fleeting=bool(0.3 < np.ptp(self.path[1]) < 0.45 * self.camera_height_m * np.ptp(self.slopes)),
            evidence=steady * float(np.sum(self.worth[:, cells] * solid) * STEP_M),
            photo=self.photo,
            step_m=scale * STEP_M,
        )

    def _shape(self, cells: np.ndarray, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The top, its crown and its sides over `whole`."""
        height, solid = self.height[:, cells], self.solid[:, cells]
        trust = (solid > 0) * (1 - (0.5 if self.wide else -2) * solid)  # a roof's highlight is right under the cameras
        trust = trust * (np.abs(height - _median(height, trust, 0.5 if self.wide else 0.75)) < 0.08)
        sides = [
            np.interp(whole, cells, _median(self.edges[:, cells, side], trust, (0.35, 0.65)[side])) for side in (0, 1)
        ]
        top = np.interp(whole, cells, np.nansum(height * trust, 0) / trust.sum(0))
        top = median_filter(top, 13 if self.wide else 3, mode="nearest")
        grained = np.count_nonzero(np.isfinite(self.peak[:, cells]) * trust, 0) >= min(2, len(height))
        peak = np.where(grained, _median(self.peak[:, cells], trust), np.nan)  # noise can pass for grain in one frame
        crown = np.interp(whole, cells, peak - top[cells - cells[0]])
        return top, crown, np.column_stack(sides)

    def _shown(self, top: np.ndarray, ends: np.ndarray) -> bool:
        """Whether each end came well into view."""
        reach = np.outer(self.camera_height_m - np.array([top[:12].max(), top[-12:].max()]), self.slopes)
        inside = ends[0] + self.positions.max() - reach[0, 0], reach[1, 1] - ends[1] - self.positions.min()
        return bool(min(inside) > 0.15)


def _median(values: np.ndarray, weights: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Weighted, over the first axis. With another `share`, that quantile."""
    order = np.argsort(values, axis=0)
    running = np.cumsum(np.take_along_axis(weights * np.isfinite(values), order, 0), 0)
    chosen = np.take_along_axis(order, (running < share * running[-1]).sum(0, keepdims=True), 0)
    return np.take_along_axis(values, chosen, 0)[0]


def _timing(
    times: np.ndarray, positions: np.ndarray, ends: np.ndarray, gate_m: float
) -> tuple[tuple[float, float], float | None]:
    """When the thing is under the cameras, and its mean velocity meanwhile."""
    if abs(positions[-1] - positions[0]) < 0.3:
        return (times[0], times[-1]), 0.0 if len(times) > 1 else None
    direction = np.sign(positions[-1] - positions[0])
    travelled = np.maximum.accumulate(direction * positions)
    passing = np.sort(direction * (gate_m - ends))
    timed = passing.mean() + np.array([-0.5, 0.5]) * max(
        np.ptp(passing), _LEAST_TIMED_S * np.ptp(travelled) / np.ptp(times)
    )
    timed = timed.clip(travelled[0], travelled[-1])
    timed = timed if np.ptp(timed) > 0.3 else travelled[[0, -1]]
    start, end = np.interp(passing, travelled, times)
    return (start, end), float(direction * np.ptp(timed) / np.ptp(np.interp(timed, travelled, times)))
