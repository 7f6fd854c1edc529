"""From a station's frames to strips."""

from collections.abc import Sequence

import cv2
import numpy as np

from roadsight.perception.matching import Matcher
from roadsight.roadside.background import (
    BRIGHTEST,
    ROAD,
    THING,
    UNSEEN,
    grain_agreement,
    has_moved,
    logarithmic,
    peel_flat,
)
from roadsight.roadside.station import Station
from roadsight.roadside.strip import Strip, strip_of
from roadsight.roadside.surface import banded_disparity
from roadsight.roadside.sweep import Sweep

_PLAINLY_FLAT = 0.7


class Watch:
    """Turns a station's frames into a strip for each of its corridors."""

    def __init__(self, station: Station, corridors: np.ndarray, matcher: Matcher | None) -> None:
        self.station, self._corridors, self._matcher = station, corridors, matcher
        self._sweep, overhead = Sweep(station.overhead, corridors), station.overhead
        left, right = station.backgrounds
        both = left.valid & right.valid
        self._offset = float(np.median((left.road - right.road)[both]))
        reach = np.array([corridors.min() - 1.5, corridors.max() + 1.5]) / overhead.pixel_m + overhead.size[0] / 2
        self._columns = slice(*reach.clip(0, overhead.size[0]).astype(int))
        self._empty_frames, self._in_place = 0, True
        self._views: list[np.ndarray] = []
        self._gains: list[float] = []

    def look(self, left: np.ndarray, right: np.ndarray) -> tuple[list[Strip] | None, float]:
        """The strips, or None for an empty road; and how far the road has moved in the images, or NaN if it is lost."""
        backgrounds = self.station.backgrounds
        self._views = views = [logarithmic(view) for view in self.station.overhead(left, right)]
        if self.station.single:
            return self.standing(views), 0.0
        self._gains = [background.gain(view) for background, view in zip(backgrounds, views, strict=True)]
        sides = list(zip(backgrounds, views, self._gains, strict=True))
        changed = all(background.has_changed(view, gain, self._columns) for background, view, gain in sides)
        self._empty_frames += not changed
        if not changed and self._empty_frames % 16 and self._in_place:
            return None, 0.0
        shift = float(np.max([background.shift_px(view) for background, view, _ in sides]))
        self._in_place = bool(np.isfinite(shift)) and not has_moved(shift)
        if has_moved(shift):
            return None, shift
        strips = []
        if changed:
            states = [background.states(view, gain) for background, view, gain in sides]
            # A wet patch is no road that was learned, but both views have its grain in one place.
            flat = grain_agreement(views[0][:, self._columns], views[1][:, self._columns]) > _PLAINLY_FLAT
            flat &= (
                np.abs(
                    cv2.blur((views[0] - views[1])[:, self._columns], (3, 3))
                    - (self._gains[0] - self._gains[1] + self._offset)
                )
                < 6
            )
            for state in states:
                state[:, self._columns][flat] = ROAD
            strips = self._strips(views, self._gains, states)
        if not any(strip.piece.any() for strip in strips) and np.isfinite(shift):
            self.take_in(0.01 if changed else 0.1)
        return strips or None, shift

    def take_in(self, share: np.ndarray | float) -> None:
        """Blend the last frame into the background."""
        for background, view, gain in zip(self.station.backgrounds, self._views, self._gains, strict=True):
            background.follow(view, gain, share)

    def ignore(self, x: float, y: float, size_m: float) -> None:
        """Let a small thing that stays be part of the road, so that it does not join the vehicles that pass it."""
        overhead, share = self.station.overhead, np.zeros(self._views[0].shape, np.float32)
        centre = round(overhead.size[0] / 2 + x / overhead.pixel_m), round(overhead.camera.cy - y / overhead.pixel_m)
        self.take_in(cv2.circle(share, centre, round((1.5 * size_m + 0.5) / overhead.pixel_m), 1, -1))

    def standing(self, views: Sequence[np.ndarray]) -> list[Strip]:
        """What is on the road in one pair of views, with no empty road to go by. Only their agreement shows it."""
        left, right = self.station.backgrounds
        apart = np.abs(cv2.blur(views[0] - views[1] - self._offset, (3, 3)))
        agreement = grain_agreement(views[0], views[1], 7)
        thing = cv2.medianBlur((agreement < np.where(apart > 6, 0.7, 0.3)).view(np.uint8), 5)
        known = np.where(left.valid & right.valid, thing, THING)
        return self._strips(
            views, [0, 0], [np.where(own.valid, known, UNSEEN).astype(np.uint8) for own in (left, right)], False
        )

    def _strips(
        self, views: Sequence[np.ndarray], gains: Sequence[float], states: Sequence[np.ndarray], learned: bool = True
    ) -> list[Strip]:
        views = [views[0] - np.float32(gains[0]), views[1] - np.float32(gains[1] - self._offset)]
        noise, burnt = self.station.backgrounds[0].noise, np.float32(BRIGHTEST - max(gains[0], gains[1] - self._offset))
        flat = np.abs(cv2.blur(views[0] - views[1], window := (3, 3) if noise < 1 else (5, 3))) < 3 + 1.5 * noise
        left, right = self.station.backgrounds
        # Where the brightness is the empty road's own, it is paint as grey as the road.
        lit_otherwise = np.abs(cv2.blur(views[0] - left.road, window)) > 2 + noise
        peel_flat(states[0], states[1], flat & left.valid & right.valid & (lit_otherwise | (states[0] == states[1])))
        changes = [views[0] - left.road, views[1] - right.road] if learned else views
        votes = banded_disparity(views, self._matcher, int(self._sweep.levels[-1])) if self._matcher else None
        profiles = self._sweep([np.minimum(view, burnt) for view in views], states, noise, votes)
        overhead = self.station.overhead
        return [
            strip_of(own, overhead, views, changes, states, x.mean(), noise)
            for own, x in zip(profiles, self._corridors, strict=True)
        ]
