"""What one camera sees of the empty road, and what in a new image is not that.

Brightness is logarithmic here, so that a shadow, a headlight or another exposure only adds a constant. Road is told by
its grain, which all of those leave in place.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

ROAD, THING, UNSEEN = 0, 1, 2
_LOG = np.clip(64 * np.log((np.arange(256) + 6) / 6), 0, 255).astype(np.float32)
BRIGHTEST = _LOG[250]
_QUICK = 4
_PATCH = 96
_MOVED_PX = 1.5
_LEAST_RESPONSE = 0.2


def logarithmic(view: np.ndarray) -> np.ndarray:
    return cv2.LUT(view, _LOG)


def grain_agreement(first: np.ndarray, second: np.ndarray, side: int = 11) -> np.ndarray:
    """From -1 to 1: whether two logarithmic images have the same fine texture around each pixel.

    Only what changes along a row counts, since an edge that runs across the road agrees at any height.
    """
    a, b = (np.clip(cv2.blur(x, (1, 2)) - cv2.blur(x, (7, 2)), -3, 3) for x in (first, second))
    return cv2.blur(a * b, (side, side)) / (cv2.blur(a * a + b * b, (side, side)) / 2 + 0.03)


def learn_road(samples: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Each view of the empty road, from pairs of logarithmic overhead views in which vehicles may hide most of it.

    What the two views agree on is road. Where only one camera looks, what is seen most often is.
    """
    agreed = np.array([cv2.erode(grain_agreement(pair[0], pair[1]), np.ones((7, 7)))[::2, ::2] for pair in samples])
    # Road in a headlight's beam agrees better than in the dark, but is no surer for that.
    rows, columns = agreed.shape[1:]
    usual = np.percentile(agreed[:, rows // 4 : -rows // 4, columns // 3 : -columns // 3], 65)
    sure = agreed.clip(0.15, max(0.16, 0.8 * usual)) ** 2
    apart = np.array([cv2.blur(pair[0] - pair[1], (5, 5))[::2, ::2] for pair in samples])
    apart -= np.array([_commonest(own[::2, ::2]) for own in apart])[:, None, None]
    sure *= [0.1 + 1 / (1 + (cv2.blur(np.abs(own), (15, 9)) / 4) ** 2) for own in apart]
    roads = []
    for views in map(np.array, zip(*samples, strict=True)):
        first = np.median(views[:, ::4, ::4], axis=0)
        views -= np.array([_commonest(view[::4, ::4] - first) for view in views])[:, None, None]
        small = np.array([cv2.blur(view, (5, 5))[::2, ::2] for view in views])
        often = np.array([cv2.blur((np.abs(small - view) < 1.5).sum(0, dtype=np.float32), (13, 13)) for view in small])
        merit = np.array([cv2.blur(own, (15, 21)) for own in np.log(sure * often**1.3)])
        # A pool of light can recur in one spot, but its frames do not go on to match the road around that.
        draft = np.take_along_axis(small, merit.argmax(0)[None], 0)[0]
        merit += [np.log(0.05 + cv2.blur(np.float32(np.abs(view - draft) < 2), (51, 51))) for view in small]
        road = np.take_along_axis(views, merit.argmax(0).repeat(2, 0).repeat(2, 1)[None], 0)[0]
        for _ in range(2):
            weights = (
                np.array([1 / (1 + (cv2.blur(np.abs(view - road), (3, 3)) / 5) ** 4) ** 2 for view in views]) + 1e-20
            )
            road = np.einsum("nvu,nvu->vu", weights, views) / weights.sum(0)
        roads.append(road.astype(np.float32))
    return roads


class Background:
    def __init__(self, road: np.ndarray, valid: np.ndarray, views: Sequence[np.ndarray]) -> None:
        """`views` are some that it was learned from, which show the sensor's noise."""
        self.road, self.valid = road, valid
        self._inside = cv2.erode(valid.view(np.uint8), np.ones((9, 9), np.uint8))[::_QUICK, ::_QUICK] > 0
        steps = [
            np.abs(change[:, 2:] - change[:, :-2])[valid[:, 2:]][::17] for change in (view - road for view in views[:8])
        ]
        self.noise = max(0.35, float(np.median([np.median(step) for step in steps])))
        rows, columns = (np.flatnonzero(valid.any(axis)) for axis in (1, 0))
        tops = np.linspace(rows[0], rows[-1] - _PATCH, 4).astype(int)[1:3]
        corners = [
            (tops[i % 2], left) for i, left in enumerate(np.linspace(columns[0], columns[-1] - _PATCH, 7).astype(int))
        ]
        patches = [np.s_[max(v, 0) : v + _PATCH, max(u, 0) : u + _PATCH] for v, u in corners]
        self._patches = [(at, _grain(road[at])) for at in sorted(patches, key=lambda at: -valid[at].mean())[:5]]

    def gain(self, view: np.ndarray) -> float:
        """What the exposure adds to the road. A roof may fill more of the view, but it lacks the road's grain."""
        small, road = (cv2.resize(x, self._inside.shape[::-1], interpolation=cv2.INTER_AREA) for x in (view, self.road))
        change = small - road
        rough, left = (np.minimum(np.abs(cv2.Laplacian(x, -1)), 6 + 3 * self.noise) for x in (small, change))
        return _commonest(change[self._inside], (rough - left + 0.1)[self._inside])

    def has_changed(self, view: np.ndarray, gain: float, columns: slice) -> bool:
        """A quick look: whether any spot of about 10 cm differs from the road."""
        change = cv2.blur(cv2.subtract(view[:, columns], self.road[:, columns]), (5, 5))[::2, ::2] - gain
        return int(np.count_nonzero((np.abs(change) > 3 + 1.5 * self.noise) & self.valid[::2, columns][:, ::2])) > 5

    def states(self, view: np.ndarray, gain: float) -> np.ndarray:
        """ROAD, THING or UNSEEN for each pixel."""
        smooth, change = (
            cv2.GaussianBlur(x, (5, 5), min(0.4 + 0.6 * self.noise, 1.3)) for x in (view, view - self.road)
        )
        evidence = cv2.blur(
            _grain_evidence(smooth, change, np.float32(4 + 2 * self.noise)), (5, 5) if self.noise < 1 else (5, 9)
        )
        things = cv2.medianBlur(
            _is_thing(evidence, change, _lit(cv2.blur(change, (1, 7)), gain, self.noise), gain, self.noise), 3
        )
        things = cv2.morphologyEx(things, cv2.MORPH_CLOSE, np.ones((3, 5) if self.noise < 1 else (5, 13), np.uint8))
        return np.where(self.valid, things, np.uint8(UNSEEN))

    def shift_px(self, view: np.ndarray) -> float:
        """How far the road has moved in the image. It is NaN if the road is not recognised anywhere."""
        shifts, evidence = [], 0.0
        for at, grain in self._patches:
            shift, response = cv2.phaseCorrelate(grain, _grain(view[at]))
            if response > _LEAST_RESPONSE:
                shifts.append(float(np.hypot(*shift)))
                evidence += response
            if len(shifts) == 2 and max(shifts) < _MOVED_PX:
                break
        if evidence <= 2 * _LEAST_RESPONSE or 2 * sum(map(has_moved, shifts)) == len(shifts):
            return np.nan  # one faint patch is no proof, and nor is a tie
        return float(np.median(shifts))

    def follow(self, view: np.ndarray, gain: float, share: np.ndarray | float) -> None:
        """Take in a share of what is seen now, as the light changes."""
        self.road += np.float32(share) * (view - np.float32(gain) - self.road)


def has_moved(shift_px: float) -> bool:
    return shift_px > _MOVED_PX


def _grain(patch: np.ndarray) -> np.ndarray:
    return (
        np.clip(patch - cv2.blur(patch, (9, 9)), -6, 6) * cv2.createHanningWindow(patch.shape[::-1], cv2.CV_32F) ** 0.5
    )


def _commonest(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    counts = np.convolve(
        np.bincount((values.ravel() + 256.5).astype(np.intp).clip(0, 511), weights, minlength=512), (1, 2, 1), "same"
    )
    peak = float(counts.argmax() - 256)
    return float(near.mean()) if len(near := values[np.abs(values - peak) < 2.5]) else peak


@njit(cache=True, nogil=True, fastmath=True)
def _grain_evidence(view: np.ndarray, change: np.ndarray, most: float) -> np.ndarray:
    """How much smoother the image gets once the road is taken from it. An edge of either is too rough to count."""
    rows, columns = view.shape
    evidence = np.zeros((rows, columns), np.float32)
    for v in range(3, rows - 3):
        total = evidence[v, 3:-3]
        for down, across in ((0, 3), (2, 2), (3, 0), (2, -2)):
            a, b = view[v - down, 3 - across :], view[v + down, 3 + across :]
            c, d = change[v - down, 3 - across :], change[v + down, 3 + across :]
            here, changed = view[v, 3:], change[v, 3:]
            for u in range(len(total)):  # second differences, which a headlight's even slope does not enter
                total[u] += min(abs(a[u] + b[u] - here[u] - here[u]), most)
                total[u] -= min(abs(c[u] + d[u] - changed[u] - changed[u]), most)
    return evidence


@njit(cache=True, nogil=True, fastmath=True)
def _lit(change: np.ndarray, gain: float, noise: float) -> np.ndarray:
    """What no edge parts from unchanged road in its row. A headlight's pool fades in, and a vehicle has an outline."""
    rows, columns = change.shape
    lit, edge = np.zeros((rows, columns), np.bool_), np.ones(columns, np.bool_)
    for v in range(rows):
        row = change[v]
        for u in range(columns - 6):
            edge[u + 3] = abs(2 * row[u + 3] - row[u] - row[u + 6]) > 1 + 1.7 * noise
        for step in (1, -1):
            unchanged = 0
            for u in range(0, columns, 1) if step > 0 else range(columns - 1, -1, -1):
                unchanged = 0 if edge[u] else unchanged + (abs(row[u] - gain) < 1.5 + noise)
                lit[v, u] |= unchanged > 12
    return lit


@njit(cache=True, nogil=True, fastmath=True)
def _is_thing(evidence: np.ndarray, change: np.ndarray, lit: np.ndarray, gain: float, noise: float) -> np.ndarray:
    """The grain decides. Where there is too little of it, brightness does."""
    rows, columns = evidence.shape
    states, last = np.empty((rows, columns), np.uint8), columns - 1
    for v in range(rows):
        for u in range(columns):
            apart = abs(change[v, u] - gain) / (1.5 + 1.2 * noise)
            odds = evidence[v, u] / noise + (1.0 if lit[v, u] else max(1 - apart * apart, -1.0))
            # A thin bar has too little area to outweigh the grain beside it.
            before, after = change[v, u] - change[v, max(u - 4, 0)], change[v, u] - change[v, min(u + 4, last)]
            bar = before * after > 0 and min(abs(before), abs(after)) > 8 + 4 * noise
            states[v, u] = odds < 0 or bar
    return states


@njit(cache=True, nogil=True)
def peel_flat(left: np.ndarray, right: np.ndarray, flat: np.ndarray) -> None:
    """Mark as road what both views show alike, from the ends of each stretch of a row: shadows, and pools of light.

    The middle of a plain roof looks alike too, but its ends lie elsewhere in each view.
    """
    columns = left.shape[1]
    for v in range(len(left)):
        for step in (1, -1):
            clear, stopped = 9, 0
            for u in range(0, columns, 1) if step > 0 else range(columns - 1, -1, -1):
                if left[v, u] != THING and right[v, u] != THING:
                    clear += 1
                    continue
                stopped, clear = (0 if clear > 5 else stopped), 0
                if stopped < 2:
                    stopped = 0 if flat[v, u] else stopped + 1
                    if flat[v, u]:
                        left[v, u] = right[v, u] = ROAD
