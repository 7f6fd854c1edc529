"""From any matcher's estimate to finished disparity, with the evidence that the images give for it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numba import njit

from roadsight.perception.disparity import filled, resized_disparity
from roadsight.perception.landmarks import Landmarks
from roadsight.perception.steep_ground import ground_line
from roadsight.perception.views import Views
from roadsight.rig import Rig

AGREED = 0.5  # a correlation above this does not happen by chance
_FAINTLY_AGREED = 0.28  # nor does this, on average over a wider area: asphalt in shadow
_LEAST_NEAR_AGREED = 0.55  # share of the bottom fifth; under it, the ground may be too steep to match
_SHEARED_GROUND_PX = 24
_ALWAYS_FROM_M = 3.5
_WINDOW = (5, 5)  # in half-size pixels
_ENERGY_FLOOR = 4 * 120.0  # of a half-size pixel: texture fainter than this agrees with nothing
_DAMPING = 4 * 120.0
_MOST_NUDGE_PX = 0.8
_SUPPORT = (21, 9)  # how far agreement vouches for the blank pixels around it


class Matcher(ABC):
    foreign = False  # a user's own: it gets colour, and its answer is neither refined nor corrected
    sparse = False  # its answer is NaN where it has none

    @abstractmethod
    def range_px(self, width: int) -> float:
        """The greatest disparity that it finds in views of this width."""

    @abstractmethod
    def __call__(self, views: Views) -> np.ndarray:
        """Float32 disparity at the views' size."""


@dataclass(frozen=True, eq=False)
class Match:
    """Disparity at the working size, and what the images say of it at half that size."""

    rig: Rig
    left: np.ndarray  # grey
    disparity: np.ndarray  # with the rig's correction
    agreement: np.ndarray  # correlation of the left view with the right one, shifted by the disparity
    seen: np.ndarray  # uint8: 1 where agreeing texture is near, 0 where the disparity is a guess
    measured: np.ndarray | None = None  # at the working size: where a sparse matcher had an answer
    contrast: tuple[np.ndarray, np.ndarray] | None = None  # of both views, unless the disparity must stay as it is

    @cached_property
    def half_rig(self) -> Rig:
        return self.rig.scaled(0.5, 0.5, (self.seen.shape[1], self.seen.shape[0]))

    def in_views(self, pixels: np.ndarray) -> np.ndarray:
        """The disparity at pixels (..., 2) as the views show it, which is without the rig's correction."""
        return self.disparity[pixels[..., 1], pixels[..., 0]] - self.rig.correction_px(pixels[..., 0])

    def disparity_at_size(self, size: tuple[int, int]) -> np.ndarray:
        """The disparity of the same views at their own, larger size."""
        scale = np.float32(size[0] / self.left.shape[1])
        return self.disparity if size == self.left.shape[::-1] else resized_disparity(scale * self.disparity, size)

    @property
    def shows_nothing(self) -> bool:
        return _agreed_share(self.agreement) < 0.05


def match(views: Views, matcher: Matcher, landmarks: Landmarks) -> Match:
    disparity, measured = _estimate(views, matcher, landmarks)
    nudge, agreement = _compare(views, disparity)
    if _agreed_share(agreement[-len(agreement) // 5 :]) < _LEAST_NEAR_AGREED and (line := ground_line(views)):
        disparity = _with_steep_ground(views, matcher, disparity, agreement, *line)
        nudge, agreement = _compare(views, disparity)
    if not matcher.foreign:
        disparity += cv2.resize(nudge, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)[
            : views.size[1], : views.size[0]
        ]
    if views.rig.correction:
        disparity += views.rig.correction_px(np.arange(views.size[0])).astype(np.float32)
    cv2.max(disparity, -views.rig.disparity_offset_px, dst=disparity)
    support = cv2.blur(cv2.compare(agreement, AGREED, cv2.CMP_GT), _SUPPORT)
    seen = (support > 20) | (cv2.blur(agreement, _SUPPORT) > _FAINTLY_AGREED)
    contrast = None if matcher.foreign else views.contrast
    return Match(views.rig, views.grey[0], disparity, agreement, seen.view(np.uint8), measured, contrast)


def _agreed_share(agreement: np.ndarray) -> float:
    return np.count_nonzero(agreement > AGREED) / agreement.size


def _estimate(views: Views, matcher: Matcher, landmarks: Landmarks) -> tuple[np.ndarray, np.ndarray | None]:
    """The matcher's disparity, with its range moved to where the landmarks lie and stretched if some are nearer."""
    ordered = np.sort(landmarks.disparity)
    farthest, nearest = (ordered[1], ordered[-3]) if len(ordered) > 5 else (np.inf, 0)
    # Principal points that differ can put things below a disparity of 0.
    shift = round(min(views.rig.disparity_offset_px, max(0, 8 - farthest)))
    if shift:
        views = views.with_right_moved(np.array([[1.0, 0, shift], [0, 1, 0]]))
    disparity, range_px = matcher(views), matcher.range_px(views.size[0])
    measured = np.isfinite(disparity) if matcher.sparse else None
    disparity = _dense(disparity, matcher)
    # Landmarks can miss a plain or glossy thing, so a wide rig always looks as near as a parked car may be.
    nearest = max(nearest + shift, float(views.rig.disparity_at(np.array(_ALWAYS_FROM_M))) + shift)
    if nearest > range_px:
        small = views.reduced(2 if nearest < 2.3 * matcher.range_px(views.size[0] // 2) else 4)
        scale, coarse = views.size[0] / small.size[0], _dense(matcher(small), matcher)
        fine = cv2.resize(disparity, small.size, interpolation=cv2.INTER_NEAREST_EXACT) / np.float32(scale)
        gain = cv2.resize(cv2.blur(_compare(small, coarse)[1] - _compare(small, fine)[1], (11, 11)), views.size)
        coarse = resized_disparity(scale * coarse, views.size)
        disparity = np.where((coarse > 0.95 * range_px) & (gain > 0), coarse, disparity)
    return disparity - np.float32(shift) if shift else disparity, measured


def _dense(disparity: np.ndarray, matcher: Matcher) -> np.ndarray:
    return cv2.medianBlur(filled(disparity, 2.0), 5) if matcher.sparse else disparity


def _with_steep_ground(
    views: Views, matcher: Matcher, disparity: np.ndarray, agreement: np.ndarray, slope: float, at_top: float
) -> np.ndarray:
    """Match again with the right view sheared so that the ground has one disparity, and take what agrees better."""
    ground = (at_top + slope * np.arange(views.size[1], dtype=np.float32))[:, None]
    sheared = views.with_right_moved(np.array([[1, -slope, _SHEARED_GROUND_PX - at_top], [0, 1, 0]]))
    second = _dense(matcher(sheared), matcher) + (ground - _SHEARED_GROUND_PX)
    gain = cv2.resize(cv2.blur(_compare(views, second)[1] - agreement, (9, 3)), views.size)
    one_eyed = ground > np.arange(views.size[0])
    return np.where(one_eyed, ground, np.where((gain > 0) & (ground > 0), second, disparity))


def _compare(views: Views, disparity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One Lucas-Kanade step along the rows, at full resolution, and the correlation that it leaves."""
    return _solve(cv2.blur(_moments(*views.contrast, disparity), _WINDOW))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _moments(left: np.ndarray, right: np.ndarray, disparity: np.ndarray) -> np.ndarray:
    """For each 2×2 pixels, sums of gradient × difference, gradient², difference² and the energy of both views."""
    rows, columns = left.shape
    sums = np.empty(((rows + 1) // 2, (columns + 1) // 2, 4), np.float32)
    own, other = np.zeros(columns + 3, np.float32), np.zeros(columns + 3, np.float32)
    terms, target = np.zeros((4, columns + 1), np.float32), np.empty(columns, np.float32)
    middle, quarter, last = np.float32(128), np.float32(0.25), np.float32(columns - 1.001)
    for v in range(rows):
        for u in range(columns):
            target[u] = np.float32(right[v, u]) - middle
        for u in range(columns):
            source = np.float32(u) - disparity[v, u]
            inside = np.float32(source >= 0)
            source = min(max(source, np.float32(0)), last)
            first = np.uint32(source)
            low, high = target[first], target[first + np.uint32(1)]
            own[u + 1] = inside * (np.float32(left[v, u]) - middle)
            other[u + 1] = inside * (low + (source - np.float32(first)) * (high - low))
        pull, stiffness, mismatch, energy = terms[0], terms[1], terms[2], terms[3]
        for u in range(columns + 1):
            gradient = quarter * (own[u + 2] + other[u + 2] - own[u] - other[u])
            difference = other[u + 1] - own[u + 1]
            pull[u] += gradient * difference
            stiffness[u] += gradient * gradient
            mismatch[u] += difference * difference
            energy[u] += own[u + 1] * own[u + 1] + other[u + 1] * other[u + 1]
        if v % 2 or v == rows - 1:
            total = sums[v // 2].ravel()
            for cell in range(len(total) // 4):
                total[4 * cell] = pull[2 * cell] + pull[2 * cell + 1]
                total[4 * cell + 1] = stiffness[2 * cell] + stiffness[2 * cell + 1]
                total[4 * cell + 2] = mismatch[2 * cell] + mismatch[2 * cell + 1]
                total[4 * cell + 3] = energy[2 * cell] + energy[2 * cell + 1]
            terms[:] = 0
    return sums


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nudge, agreement = np.empty(sums.shape[:2], np.float32), np.empty(sums.shape[:2], np.float32)
    most = np.float32(_MOST_NUDGE_PX)
    for v in range(sums.shape[0]):
        for u in range(sums.shape[1]):
            pull, stiffness, mismatch, energy = sums[v, u, 0], sums[v, u, 1], sums[v, u, 2], sums[v, u, 3]
            # What the shift cannot explain is noise or another surface, and damps the step.
            step = min(max(pull / (stiffness + np.float32(0.3) * mismatch + np.float32(_DAMPING)), -most), most)
            nudge[v, u] = step
            agreement[v, u] = (energy - mismatch + step * pull) / (energy + np.float32(_ENERGY_FLOOR))
    return nudge, agreement
