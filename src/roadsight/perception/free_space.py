"""How far ahead the road is seen to be clear, from geometry alone.

Everything here works on a level view at half the working size, where a row of road is one distance.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from roadsight.errors import InputError
from roadsight.geometry import Road
from roadsight.perception.canvas import Canvas
from roadsight.perception.matching import Match

_NOISE_PX = 0.2  # of disparity
_LEAST_PX = 2.5  # beyond this disparity, range is too rough to vouch for
_SIDE_ALLOWANCE = 0.08  # of the corridor's width
_LEAST_AREA, _LEAST_GRAZING_AREA = 0.3, 1.5  # of a face, in squares of the least height
_LOST_ROWS = 3
_SMALL_PX = 21
_BINS_AN_OCTAVE = 64


@dataclass(frozen=True)
class Corridor:
    """The space straight ahead that must be free, in metres.

    Things lower than `min_height` can be driven over. By default that is an eleventh of the camera's height, kept
    within 4 to 15 cm: 15 cm for a car, and 4 cm for a small robot.
    """

    width: float = 3.0
    height: float = 2.0
    min_height: float | None = None

    def __post_init__(self) -> None:
        if not (0 < self.width < np.inf and 0 < self.height < np.inf):
            raise InputError(f"the corridor must be wider and higher than 0 m, not {self.width:g}×{self.height:g}")
        if self.min_height is not None and not 0 < self.min_height < self.height:
            raise InputError(f"the least obstacle height must lie between 0 and the corridor's, {self.height:g} m")

    def step_m(self, road: Road) -> float:
        return self.min_height or min(max(road.camera_height / 11, 0.04), 0.15, self.height / 2)


@dataclass(frozen=True, eq=False)
class Terrain:
    """A level view of the scene, measured against the road as it rises and falls along the corridor."""

    canvas: Canvas
    road: Road
    corridor: Corridor
    baseline_m: float
    disparity: np.ndarray  # fx × baseline / distance ahead
    height: np.ndarray  # above the road; hugely negative where the pixel is a guess or flies between two surfaces
    risen: np.ndarray  # too high to drive over, by more than the noise
    road_ends_px: float  # the disparity at which the road is last seen; infinite if it is not seen at all

    @classmethod
    def of(cls, match: Match, road: Road, corridor: Corridor) -> Terrain:
        rig = match.half_rig
        canvas = Canvas.level(rig.camera, (match.seen.shape[1], match.seen.shape[0]), road)
        disparity = canvas.inverse_depth(match) * np.float32(canvas.camera.fx * rig.baseline_m)
        state = canvas.draw(match.seen + 1, rig.camera, cv2.INTER_NEAREST)  # 0 out of view, 1 a guess, 2 seen
        _mark_one_eyed(state, disparity)
        centre, slope = (canvas.camera.cx, canvas.camera.cy), rig.baseline_m / road.camera_height
        step = corridor.step_m(road) / road.camera_height
        profile, ends = _follow_road(disparity, state, centre, slope, corridor.width / 2 / rig.baseline_m, step)
        height = _heights(disparity, state, profile, max(float(disparity.max()), 1), rig.baseline_m)
        # Matching blurs a small thing down to about half its height, so what stands out from both sides counts double.
        bump = cv2.morphologyEx(np.maximum(height, 0), cv2.MORPH_TOPHAT, np.ones((1, _SMALL_PX), np.uint8))
        risen = _risen(height + bump, disparity, corridor.step_m(road), canvas.camera.cy, rig.baseline_m)
        return cls(canvas, road, corridor, rig.baseline_m, disparity, height, risen, ends)


def clear_ahead(match: Match, terrain: Terrain | None, corridor: Corridor) -> float:
    """The distance to the nearest thing in the corridor, or to where the road is no longer seen."""
    if terrain is None:
        return _wall_distance(match, corridor)
    camera, step = terrain.canvas.camera, corridor.step_m(terrain.road)
    beside = np.abs(np.arange(terrain.canvas.size[0], dtype=np.float32) - np.float32(camera.cx))
    near = beside - 1 < terrain.disparity * np.float32(corridor.width / terrain.baseline_m)
    standing = np.flatnonzero(terrain.risen & near & (terrain.height < corridor.height))
    disparity, height = terrain.disparity.take(standing), terrain.height.take(standing)
    pixel_m = terrain.baseline_m / disparity
    outside_m = beside[standing % len(beside)] * pixel_m - corridor.width / 2
    # A large thing's outline is seen only roughly, and a corner may reach further in than its face. So allow for that,
    # but not for a kerb or a tuft of grass.
    grazing = (outside_m < _SIDE_ALLOWANCE * corridor.width + pixel_m) & (height > 2 * step)
    blocked = max(
        _nearest_face(disparity[outside_m < 0], terrain.baseline_m, _LEAST_AREA * step**2),
        _nearest_face(disparity[grazing], terrain.baseline_m, _LEAST_GRAZING_AREA * step**2),
    )
    ends = terrain.road_ends_px
    if ends == np.inf:  # no road at the bottom of the view: only a thing that hides it explains that
        first_row = (terrain.canvas.size[1] - camera.cy) * terrain.baseline_m / terrain.road.camera_height
        ends = blocked if blocked > 0.9 * first_row else ends
    return float(camera.fx * terrain.baseline_m / (max(blocked, ends) + _NOISE_PX / 2))


def _wall_distance(match: Match, corridor: Corridor) -> float:
    """Without a road, the way is clear only up to a thing that is near enough to hide the road."""
    disparity = match.disparity[::2, ::2]
    rows, columns = np.nonzero(match.seen)
    depth = np.minimum(match.rig.depth_at(disparity[rows, columns]), 1e4)
    x, y, _ = match.rig.camera.unproject(2 * columns, 2 * rows, depth).T
    inside = (np.abs(x) < corridor.width / 2) & (np.abs(y) < corridor.height)
    low = (rows > 0.85 * len(disparity)) & (np.abs(x) < corridor.width / 2)
    if np.count_nonzero(low) < 0.02 * disparity.size or not inside.any():
        return 0.0
    hides_road = np.percentile(depth[low], 90) < 15 * match.rig.baseline_m
    return float(np.percentile(depth[inside], 1)) if hides_road else 0.0


def _nearest_face(disparity: np.ndarray, baseline_m: float, least_m2: float) -> float:
    """The greatest disparity at which enough of these pixels gather to be a thing, or 0."""
    if not len(disparity):
        return 0.0
    counts = np.bincount((_BINS_AN_OCTAVE * np.log2(disparity)).astype(np.int64))
    levels = 2 ** ((np.arange(len(counts)) + 0.5) / _BINS_AN_OCTAVE)
    running = np.concatenate([[0], np.cumsum(counts)])
    gathered = running[1:] - running[np.searchsorted(levels, 0.95 * levels - _NOISE_PX)]
    needed = np.maximum(5, least_m2 * (levels / baseline_m) ** 2)
    faces = levels[(gathered >= needed) & (counts > 0.1 * needed)]
    return float(faces[-1]) if len(faces) else 0.0


@njit(cache=True, nogil=True)
def _mark_one_eyed(state: np.ndarray, disparity: np.ndarray) -> None:
    """The strip that only the left camera sees is out of view, and not a failure to see."""
    for v in range(len(state)):
        first = np.argmax(state[v] > 0)
        for u in range(first, state.shape[1]):
            if state[v, u] == 1 and u - first < disparity[v, u] and u < state.shape[1] // 4:
                state[v, u] = 0


@njit(cache=True, nogil=True)
def _follow_road(
    disparity: np.ndarray, state: np.ndarray, centre: tuple[float, float], flat: float, half_width: float, step: float
) -> tuple[np.ndarray, float]:
    """The road's disparity in each row, tracked upwards from the bottom, and its value where the road is lost.

    `flat` is how much a flat road's disparity falls in a row, `half_width` is in baselines, and `step` is in camera
    heights. The track may bend as a road does, but too slowly to climb a face.
    """
    rows, columns = disparity.shape
    profile = np.zeros(rows)
    expected, slope = (rows - centre[1]) * flat, flat
    last_seen, lost, ended = np.inf, 0, False
    for v in range(rows - 1, -1, -1):
        expected -= slope
        if expected < _LEAST_PX / 2:
            break
        first = max(0, int(np.ceil(centre[0] - half_width * expected)))
        last = min(columns - 1, int(centre[0] + half_width * expected))
        tolerance = step * expected + _NOISE_PX
        shown = guessed = below = above = close = 0
        pull = 0.0
        for u in range(first, last + 1):
            if state[v, u]:
                error = disparity[v, u] - expected
                shown, guessed = shown + 1, guessed + (state[v, u] == 1)
                below, above = below + (error < -1.3 * tolerance), above + (error > tolerance)
                if abs(error) < 0.6 * tolerance:
                    close, pull = close + 1, pull + error
        if close > 0.4 * shown:
            pull = min(max(0.5 * pull / close, -0.25 * flat), 0.25 * flat)
            expected, slope = expected + pull, min(max(slope - 0.2 * pull, 0.45 * flat), 1.6 * flat)
        profile[v] = expected
        if ended or shown <= 0.3 * (last - first):
            continue
        if below > 0.2 * shown or guessed > 0.5 * shown or above > 0.5 * shown:
            lost += 1
        elif expected >= _LEAST_PX:
            last_seen, lost = expected, 0
        ended = lost >= _LOST_ROWS
    return profile, last_seen


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _risen(height: np.ndarray, disparity: np.ndarray, step_m: float, horizon: float, baseline_m: float) -> np.ndarray:
    risen = np.empty_like(height, np.bool_)
    for v in range(len(height)):
        noise = np.float32(_NOISE_PX * baseline_m * abs(v - horizon))
        for u in range(height.shape[1]):
            risen[v, u] = (height[v, u] - np.float32(step_m)) * disparity[v, u] ** 2 > noise
    return risen


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _heights(
    disparity: np.ndarray, state: np.ndarray, profile: np.ndarray, most_px: float, baseline_m: float
) -> np.ndarray:
    rows, columns = disparity.shape
    start = np.argmax(profile > 0)
    levels = np.arange(0, int(4 * most_px) + 2) / 4
    flat = (profile[-1] - profile[max(start, rows - 20)]) / max(1, rows - 1 - max(start, rows - 20))
    # The row in which the road has each disparity, which for things nearer than the first road is below the view.
    foot = np.interp(levels, profile[start:], np.arange(start, rows)) + np.maximum(levels - profile[-1], 0) / max(
        flat, 1e-3
    )
    table, height = foot.astype(np.float32), np.full((rows, columns), -1e9, np.float32)
    for v in range(rows):
        row, seen, own = disparity[v], state[v], height[v]
        for u in range(columns - 2):  # without branches, so that it vectorises
            here = max(row[u + 1], np.float32(_LEAST_PX / 4))
            before, after = here - row[u], row[u + 2] - here
            flies = (before * after > 0) & (min(abs(before), abs(after)) > np.float32(0.3) + np.float32(0.02) * here)
            level = min(np.uint32(np.float32(4) * here), np.uint32(len(table) - 2))
            low, high = table[level], table[level + np.uint32(1)]
            base = low + (np.float32(4) * here - np.float32(level)) * (high - low)
            known = (seen[u + 1] == 2) & (here >= _LEAST_PX / 2) & (not flies)
            own[u + 1] = (base - np.float32(v)) * np.float32(baseline_m) / here if known else np.float32(-1e9)
    return height
