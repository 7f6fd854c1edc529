"""Range by measurement: each box slides along its ray until its surface agrees with the two views.

Metres come from the focal length and the baseline. The size that the left image suggests only chooses between
surfaces, such as a car and the hedge in front of it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import njit

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import wrap_angle
from roadsight.perception.canvas import Canvas
from roadsight.perception.close_ups import PEOPLE
from roadsight.perception.detector import GRID, Detections
from roadsight.perception.matching import Match
from roadsight.perception.shapes import cast, shape_of
from roadsight.perception.sliding import best_shift
from roadsight.perception.surroundings import BLURRED, footing, post_disparity

_NOISE_PX, _SLIGHT_PX = 0.3, 0.12
_CORE = np.array([0.9, 0.88, 1.0])  # of a box: what lies within it is not background
_BY_CHANCE = 0.03  # of a surface agrees with some range, even where the matcher only guessed
_WORTH = 15.0  # independent measurements in a whole surface
# Real paint and glass mirror far things, which pulls a road user's disparity down: by 0.11 px on held-out KITTI pairs.
# That shrinks with the baseline, so it is held as inverse depth, up to that many pixels.
_SHORTFALL_PER_M, _MOST_SHORTFALL_PX = 0.00028, 0.11


class Trust(NamedTuple):
    """How far the left image's guess and the class's shape are believed."""

    range_share: float  # spread of the log of the guessed range
    surface_m: float  # how far real surfaces stray from the shape
    sideways: float  # spread of the centre across its ray, in box widths
    yaw: float
    follows: tuple[float, float, float]  # from 0 to 1: how much each side grows with the range that is measured
    upper_weight: float  # of the top 40%, which on a vehicle is glass


_VEHICLE = Trust(0.09, 0.12, 0.025, 0.07, (0.1, 0.1, 0.6), 0.15)
_PERSON = Trust(0.12, 0.2, 0.01, 0.001, (0.3, 0.3, 0.8), 1.0)


def guessed_boxes(found: Detections, canvas: Canvas) -> Boxes:
    """Boxes in the canvas's frame, at the range where their predicted size would look as it does."""
    looks = found.appearance
    center = canvas.camera.unproject(
        looks.centre_px[:, 0], looks.centre_px[:, 1], canvas.camera.fy * looks.size[:, 2] / looks.height_px
    )
    yaw = wrap_angle(looks.alpha + np.arctan2(center[:, 0], center[:, 2]))
    return Boxes(found.label, found.score, found.anomaly, center, looks.size, yaw, found.box2d)


def measured_boxes(guess: Boxes, outline: np.ndarray, canvas: Canvas, match: Match) -> tuple[Boxes, np.ndarray]:
    """The boxes where the views put them, and the share of each one's surface that was found there."""
    guess, most_px, least_support = _by_surroundings(guess, canvas, match)
    rays, disparity, agreement, _, pixels = canvas.sample(match, guess.box2d, GRID)
    stereo = match.rig.camera.fx * match.rig.baseline_m
    disparity += min(_SHORTFALL_PER_M * stereo, _MOST_SHORTFALL_PX)
    weight = np.clip(agreement, 0.2, 1) ** 2 * (agreement != 0) * (disparity < most_px[:, None]) * outline
    widths = (guess.box2d[:, 2] - guess.box2d[:, 0]) / canvas.camera.fx
    in_views = match.in_views(pixels)
    fits = np.zeros((len(guess), 8))
    for index, label in enumerate(guess.label):
        seen, shape, trust = (
            (rays[index], disparity[index], weight[index]),
            shape_of(label),
            _PERSON if label in PEOPLE else _VEHICLE,
        )
        box = guess.center[index], guess.size[index], guess.yaw[index], widths[index]
        fits[index] = _fit(*seen, stereo, shape, *box, trust, least_support[index])
        if match.contrast and trust is _VEHICLE:
            _slide(fits[index], *seen, stereo, shape, pixels[index], in_views[index], *match.contrast)
    return replace(guess, center=fits[:, :3], size=fits[:, 3:6], yaw=wrap_angle(fits[:, 6])), fits[:, 7]


def _by_surroundings(guess: Boxes, canvas: Canvas, match: Match) -> tuple[Boxes, np.ndarray, np.ndarray]:
    """People moved towards their footing, the most disparity that can be theirs, and the support that overrules it."""
    most_px, least_support = np.full(len(guess), np.inf), np.zeros(len(guess))
    if not np.any(people := np.isin(guess.label, PEOPLE)):
        return guess, most_px, least_support
    scale = np.full((len(guess), 1), np.nan)
    scale[people, 0] = footing(guess[people], canvas, match)
    footed = np.isfinite(scale[:, 0])
    scale = np.nan_to_num(scale, nan=1)
    guess = replace(guess, center=guess.center * scale, size=guess.size * scale ** np.array(_PERSON.follows))
    most_px[people] = BLURRED * post_disparity(guess[people], canvas, match)
    least_support[footed & np.isfinite(most_px)] = _BY_CHANCE
    return guess, most_px, least_support


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _surface_weights(hits: np.ndarray, weight: np.ndarray, upper: float) -> np.ndarray:
    """Rays that miss count for nothing, and nor do those at the very bottom, which see the road."""
    weights = np.empty(len(hits))
    for index in range(len(hits)):
        level = hits[index, 1]  # 0 for a miss
        weights[index] = weight[index] * min(max(10 * level - 0.7, 0), 1) * (upper if level > 0.6 else 1.0)
    return weights


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _likeliest_range(
    hits: np.ndarray,
    disparity: np.ndarray,
    weight: np.ndarray,
    stereo: float,
    guess: float,
    trust: Trust,
    least_support: float,
) -> float:
    """Each sample proposes a range, and the one that most of the surface agrees with wins, if enough of it does."""
    best, best_score = guess, least_support * np.count_nonzero(hits[:, 0])
    used = np.flatnonzero((weight > 0) & (disparity > 0.3))
    relief, seen, weight = hits[used, 0] - guess, disparity[used], weight[used]
    for proposer in range(0, len(used), max(1, len(used) // 40) | 1):
        depth = stereo / seen[proposer] - relief[proposer]
        if depth < 0.2:
            continue
        spread, score = _NOISE_PX**2 + (1.5 * trust.surface_m * stereo / depth**2) ** 2, 0.0
        for index in range(len(used)):
            error = stereo / max(depth + relief[index], 0.1) - seen[index]
            score += weight[index] / (1 + error * error / spread)
        score /= 1 + (np.log(depth / guess) / (1.5 * trust.range_share)) ** 2
        if score > best_score:
            best, best_score = depth, score
    return best


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fit(
    rays: np.ndarray,
    disparity: np.ndarray,
    weight: np.ndarray,
    stereo: float,
    shape: np.ndarray,
    guess: np.ndarray,
    guessed_size: np.ndarray,
    guessed_yaw: float,
    width: float,
    trust: Trust,
    least_support: float,
) -> tuple[float, ...]:
    """Centre, size, yaw and the share of the surface that fits, by robust Gauss-Newton steps in x, z and yaw."""
    hits = cast(rays, shape, guess, guessed_size, guessed_yaw)
    weights = _surface_weights(hits, weight, trust.upper_weight)
    z = _likeliest_range(hits, disparity, weights, stereo, guess[2], trust, least_support)
    bearing, follows = guess[0] / guess[2], np.array(trust.follows)
    x, yaw, share = bearing * z, guessed_yaw, 0.0
    unsupported = least_support > 0 and z == guess[2]  # steps would only follow the ground behind it
    for _ in range(0 if unsupported else 5):
        size = guessed_size * (z / guess[2]) ** follows
        hits = cast(rays, shape, np.array([x, guess[1] * z / guess[2], z]), size, yaw)
        weights = _surface_weights(hits, weight, trust.upper_weight)
        normal, pull, agreeing = np.zeros((3, 3)), np.zeros(3), 0.0
        for index in np.flatnonzero(weights):
            depth, slope = hits[index, 0], (hits[index, 2], hits[index, 3], hits[index, 4])
            per_metre = stereo / depth**2
            error = (stereo / depth - disparity[index]) / per_metre
            # A surface seen at a glancing angle says less, since its depth turns on exactly where it is.
            spread = (_NOISE_PX / per_metre) ** 2 + trust.surface_m**2 * (slope[0] ** 2 + slope[1] ** 2)
            fits = weights[index] / (1 + error * error / (3 * spread)) ** 2
            agreeing += fits
            _observe(normal, pull, slope, error, fits / spread)
        share = agreeing / max(weights.sum(), 1e-9)
        # Neighbouring pixels share their errors, so a whole surface is worth only a few independent measurements.
        worth = _WORTH * share / max(agreeing, 1e-9)
        normal, pull = worth * normal, worth * pull
        for direction, error, spread in (
            ((1.0, -bearing, 0.0), bearing * z - x, trust.sideways * width * z),
            ((bearing, 1.0, 0.0), (guess[2] - z) * (1 + bearing**2), 3 * trust.range_share * z * (1 + bearing**2)),
            ((0.0, 0.0, 1.0), guessed_yaw - yaw, trust.yaw),
        ):
            _observe(normal, pull, direction, error, 1 / spread**2)
        step = _solved(normal, pull)
        x, z, yaw = x + step[0], max(z + step[1], 0.2), yaw + step[2]
    size = guessed_size * (z / guess[2]) ** follows
    return x, guess[1] * z / guess[2], z, size[0], size[1], size[2], yaw, share


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _slide(
    fit: np.ndarray,
    rays: np.ndarray,
    disparity: np.ndarray,
    weight: np.ndarray,
    stereo: float,
    shape: np.ndarray,
    pixels: np.ndarray,
    in_views: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> None:
    """Move a fitted box along its ray to where the views agree, but for its roof and for what stands in front of it.

    `in_views` is `disparity` as the views show it.
    """
    surface, core = cast(rays, shape, fit[:3], fit[3:6], fit[6]), cast(rays, shape, fit[:3], fit[3:6] * _CORE, fit[6])
    nearer = stereo / np.maximum(surface[:, 0], 0.1) - disparity
    own = (core[:, 0] > 0) & (surface[:, 1] > 0.1) & (surface[:, 1] < 0.75) & (weight > 0) & (nearer > -2 * _NOISE_PX)
    shift = best_shift(left, right, pixels[own], (in_views + nearer)[own])
    # A slight shift is within the noise, and nearby a class's shape is too rough to be worth more than the matcher.
    shift *= shift**2 / (shift**2 + _SLIGHT_PX**2) / (1 + (_VEHICLE.surface_m * stereo / fit[2] ** 2 / 0.25) ** 2)
    fit[:3] /= max(1 + shift * fit[2] / stereo, 0.5)


@njit(cache=True, inline="always")
def _observe(normal: np.ndarray, pull: np.ndarray, slope: tuple[float, ...], error: float, weight: float) -> None:
    for i in range(3):
        pull[i] += weight * slope[i] * error
        for j in range(3):
            normal[i, j] += weight * slope[i] * slope[j]


@njit(cache=True, nogil=True)
def _solved(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Elimination, which is stable for a positive definite matrix. Numba's own solver would need SciPy."""
    for pivot in range(3):
        for row in range(3):
            if row != pivot:
                factor = matrix[row, pivot] / matrix[pivot, pivot]
                vector[row] -= factor * vector[pivot]
                for column in range(3):
                    matrix[row, column] -= factor * matrix[pivot, column]
    return vector / np.diag(matrix)
