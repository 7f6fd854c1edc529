"""A pair at work: frames go in, and things that have left its view come out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from roadsight.perception.matching import Matcher
from roadsight.roadside.background import has_moved
from roadsight.roadside.body import Body
from roadsight.roadside.following import Follower, Track
from roadsight.roadside.fusion import bodies
from roadsight.roadside.station import Station
from roadsight.roadside.watch import Watch

SMALLEST_VEHICLE_M = 1.4
_WIDEST_M = 3.2
_STAYS_S = 2.0
_BLIND_S = 1.0
_MOVED_FRAMES = 3  # fewer may be a gust, or a vehicle that looks like the road
_UNRELATED_S = 1.0  # frames further apart than this are single captures


class Sighting(NamedTuple):
    body: Body
    corridor_m: float
    frame: str | None  # the name of a single capture


class Post:
    def __init__(self, station: Station, corridors: np.ndarray, matcher: Matcher | None = None) -> None:
        self.station, self._corridors = station, corridors
        self.fault: str | None = None  # once there is one, nothing more is measured
        self._watch, self._followers = Watch(station, corridors, matcher), [Follower() for _ in corridors]
        self._last: tuple[float, str] | None = None
        self._lost_since: float | None = None
        self._measured = self._moved_frames = 0

    @property
    def following(self) -> list[tuple[float, float]]:
        """Since when, and at what x, each thing in view has been followed."""
        return [(track.path[0][0], track.x) for follower in self._followers for track in follower.tracks]

    def standing(self, corridors: int) -> list[Sighting]:
        """What stood in the first so many corridors throughout, and so was learned as road."""
        if self.station.single:
            return []
        found = []
        for index, strip in enumerate(self._watch.standing([own.road for own in self.station.backgrounds])[:corridors]):
            (follower := Follower()).update(strip, 0.0)
            found += self._sightings(index, follower.finish(), stayed=True)
        return found

    def take(self, left: np.ndarray, right: np.ndarray, time: float, name: str, timed: bool = True) -> list[Sighting]:
        related = timed and not self.station.single and self._last and 0 < time - self._last[0] <= _UNRELATED_S
        found = [] if related else self.finish()
        self._last = time, name
        strips, shift = self._watch.look(left, right)
        if not self._is_steady(time, shift, bool(related)):
            return found + (self.finish() if self.fault else [])
        for index, follower in enumerate(self._followers):
            found += self._sightings(index, follower.update(strips[index] if strips else None, time, left))
            for track in [track for track in follower.tracks if time - track.standing_since > _STAYS_S]:
                if np.ptp(track.span) < SMALLEST_VEHICLE_M and not any(body.partial for body in self._bodies(track)):
                    follower.tracks.remove(track)
                    for sighting in self._sightings(index, [track], stayed=True):
                        body = sighting.body
                        self._watch.ignore(body.x, body.y, max(body.length, body.width, body.height))
                        found.append(sighting)
        return found

    def finish(self) -> list[Sighting]:
        return [
            own for index, follower in enumerate(self._followers) for own in self._sightings(index, follower.finish())
        ]

    def _is_steady(self, time: float, shift_px: float, timed: bool) -> bool:
        """Lorries may hide every patch of road that is watched, but only ones that were seen to come."""
        self._lost_since = None if np.isfinite(shift_px) else self._lost_since or time + 1e-9
        self._moved_frames = (self._moved_frames + has_moved(shift_px)) * (has_moved(shift_px) or np.isnan(shift_px))
        if self._lost_since is None and not has_moved(shift_px):
            return True
        for follower in self._followers if self._lost_since else ():
            follower.tracks = [track for track in follower.tracks if track.path[0][0] < (self._lost_since or 0) - 1e-6]
        if has_moved(shift_px):
            if self._moved_frames >= _MOVED_FRAMES or not timed:
                self.fault = (
                    f"a camera has moved, by {100 * shift_px * self.station.overhead.pixel_m:.0f} cm on the road"
                )
        elif any(
            abs(track.velocity) > 2 and time - track.standing_since < 0.3
            for own in self._followers
            for track in own.tracks
        ):
            return True
        elif time - (self._lost_since or time) >= _BLIND_S:
            self.fault = "the road is no longer recognised, so a camera has moved or is covered"
        return False

    @property
    def is_lost(self) -> bool:
        return self._lost_since is not None or self._moved_frames > 0

    def _bodies(self, track: Track) -> list[Body]:
        return bodies(track, self.station.overhead.height_m, self.station.slopes)

    def _sightings(self, corridor: int, tracks: list[Track], stayed: bool = False) -> list[Sighting]:
        found = []
        for track in tracks:
            single = not stayed and len(track.path) == 1 and self._last and track.path[0][0] == self._last[0]
            for body in self._bodies(track):
                solid = body.length > 0.18 and body.volume > 0.25 * body.length * body.width * body.height
                if body.length < SMALLEST_VEHICLE_M:
                    real = (stayed or self.station.single) and body.width > 0.1 and not body.partial and solid
                else:
                    real = (
                        np.median(body.top) > 0.5
                        and body.width > 0.45
                        and body.evidence > 0.15
                        and body.volume > 0.45
                        and (len(track.path) > 1 or single or stayed)
                    )
                if (
                    body.width > max(_WIDEST_M, body.length)
                    and not (stayed or corridor or self._measured)
                    and body.evidence > 1
                ):
                    self.fault = "traffic runs from one camera to the other. The pair must lie across the road"
                elif real and (not corridor or len(track.path) > 3 or single) and body.width < _WIDEST_M + 0.5:
                    self._measured += not body.partial
                    name = self._last[1] if single and self._last else None
                    found.append(
                        Sighting(
                            replace(body, velocity=0.0) if stayed else body, self._corridors[corridor].mean(), name
                        )
                    )
        return found
