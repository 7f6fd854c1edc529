"""From a site's recordings to its vehicles."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsight.errors import InputError, about
from roadsight.geometry import Cloud
from roadsight.geometry.poses import moved
from roadsight.perception.matching import Matcher
from roadsight.perception.parts import Parts
from roadsight.perception.sgbm import SemiGlobalMatcher
from roadsight.roadside.post import SMALLEST_VEHICLE_M, Post, Sighting
from roadsight.roadside.site import Site
from roadsight.roadside.station import Station
from roadsight.roadside.surface import road_surface
from roadsight.roadside.tiling import place
from roadsight.roadside.vehicles import OBSTACLE, Vehicle
from roadsight.sources.frame import Failure, StereoFrame
from roadsight.sources.images import as_pair
from roadsight.streaming.ahead import read_ahead

_OWN_LANE_M, _SAME_LANE_M, _NEXT_LANE_M = 1.4, 1.5, 5.0
_HELD_S = 1.5


class Measuring:
    """Learns a site's road, and then gives its vehicles one by one.

    >>> for vehicle in Measuring(Site.load("site.yaml")).vehicles(): ...

    `stereo` is "outline", which needs no weights, or any matcher of `Pipeline`, whose answers then count as well.
    """

    def __init__(self, site: Site, stereo: str | Path = "outline", device: str = "auto") -> None:
        self.site = site
        self.faults: list[str] = []
        self.frames = 0
        matcher: Matcher | None = None if stereo == "outline" else Parts.load(None, stereo, device=device).matcher
        stations, self.count = [], 0
        for pair in site.pairs:
            with about(pair.name):
                stations.append(Station.learn(source := pair.open()))
                self.count += source.count or 0
        roads = [(station.overhead, [own.road for own in station.backgrounds]) for station in stations]
        self._surfaces = [road_surface(*road, matcher or SemiGlobalMatcher()) for road in roads]
        textured = self._surfaces
        if matcher and matcher.sparse and len(roads) > 1:
            textured = [road_surface(*road, SemiGlobalMatcher()) for road in roads]
        self.stations = stations
        self.poses, self.notes = place(site.pairs, [station.overhead for station in stations], textured)
        self._middles = [float(pose[0, 3]) for pose in self.poses]
        corridors = {index: self._corridors(index) for index in range(len(stations))}
        self._posts = {index: Post(stations[index], own, matcher) for index, own in corridors.items() if len(own)}
        if not self._posts:
            raise InputError("no lane lies under a pair. A lane's x is across the road, from the site's origin")
        self._waiting: list[Vehicle] = []
        self._timed = False

    def road(self) -> Cloud:
        """One cloud for the site. Where pairs overlap, each place is taken from the nearest."""
        points, shades = [], []
        for index, (surface, pose) in enumerate(zip(self._surfaces, self.poses, strict=True)):
            own = moved(surface.points[surface.seen], pose)
            nearest = np.argmin([np.hypot(*(own[:, :2] - other[:2, 3]).T) for other in self.poses], axis=0) == index
            points.append(own[nearest])
            shades.append(surface.image[surface.seen][nearest])
        return Cloud(np.concatenate(points).astype(np.float32), np.repeat(np.concatenate(shades)[:, None], 3, 1))

    def vehicles(self, on_frame: Callable[[], None] = lambda: None) -> Iterator[Vehicle]:
        """Vehicles and obstacles, about in the order in which they leave the view. See `faults` afterwards."""
        for index, post in self._posts.items():  # beside the lanes there are kerbs and barriers
            self._collect(index, post.standing(len(self.site.lanes) or 1))
        for time, index, frame in heapq.merge(*map(self._frames, self._posts), key=lambda item: item[:2]):
            post, name = self._posts[index], self.site.pairs[index].name
            self._timed = frame.time is not None or self.site.fps is not None
            self._collect(index, post.take(*as_pair(frame.left, frame.right), time, frame.name, self._timed))
            if post.fault:
                self.faults.append(f"{name}: at frame {frame.name} {post.fault}. Nothing after that was measured")
            self.frames += 1
            on_frame()
            yield from self._settled(time)
        for index, post in self._posts.items():
            self._collect(index, post.finish())
            if post.is_lost and not post.fault:
                self.faults.append(f"{self.site.pairs[index].name}: at the end, a camera has moved or is covered")
        yield from self._settled(np.inf)

    def _frames(self, index: int) -> Iterator[tuple[float, int, StereoFrame]]:
        pair, post = self.site.pairs[index], self._posts[index]
        source, size = pair.open(), post.station.overhead.raw_size
        with closing(read_ahead(source.frames, newest_only=source.live)) as frames:
            for number, frame in enumerate(frames):
                if post.fault:
                    return
                if isinstance(frame, Failure):
                    self.faults.append(f"{pair.name}: skipped {frame.name}: {frame.message}")
                elif {frame.left.shape[1::-1], frame.right.shape[1::-1]} != {size}:
                    self.faults.append(f"{pair.name}: skipped {frame.name}: its size is not {size[0]}×{size[1]}")
                else:
                    yield number / (self.site.fps or 1) if frame.time is None else frame.time, index, frame

    def _corridors(self, index: int) -> np.ndarray:
        """The stretches of a pair's own x in which it looks for the middles of vehicles."""
        offsets = np.subtract(self._middles, self._middles[index])
        if np.any(np.abs(offsets[:index]) < _SAME_LANE_M):  # further along the same lane, it would count them again
            return np.zeros((0, 2))
        others = offsets[np.abs(offsets) >= _SAME_LANE_M]
        if self.site.lanes:
            lanes = np.array([lane.x for lane in self.site.lanes]) - self._middles[index]
            own = np.abs(lanes.mean(1)) <= np.abs(lanes.mean(1)[:, None] - others).min(1, initial=_NEXT_LANE_M)
            corridors = lanes[own] + (-0.3, 0.3)
        else:
            reach = [np.min(side * others[side * others > 0], initial=2 * _NEXT_LANE_M) / 2 + 0.3 for side in (-1, 1)]
            alone = [side for side, own in zip((-1, 1), reach, strict=True) if own > 2.8]
            below = [side * (_OWN_LANE_M if side in alone else own) for side, own in zip((-1, 1), reach, strict=True)]
            corridors = np.array([below, *(np.sort([side * (_OWN_LANE_M - 0.4), side * 4.2]) for side in alone)])
        return np.sort(corridors * np.sign(self.poses[index][0, 0]), axis=1)

    def _collect(self, index: int, sightings: list[Sighting]) -> None:
        for body, corridor_m, frame in sightings:
            small = body.length < SMALLEST_VEHICLE_M
            kind = OBSTACLE if small else self.site.classes.class_of(body.length, *body.leading_unit)
            vehicle = Vehicle(body, kind, None, self.poses[index], corridor_m, self._timed, frame)
            self._waiting.append(replace(vehicle, lane=self._lane(float(vehicle.place[0]))))

    def _lane(self, x: float) -> int | str | None:
        """Without lanes in the site file, they are counted in steps of 3.5 m from the pair with the least x."""
        if self.site.lanes:
            name = min(self.site.lanes, key=lambda lane: max(lane.x[0] - x, x - lane.x[1])).name
            return int(name) if name.isascii() and name.isdecimal() else name
        middles = np.sort([self._middles[index] for index in self._posts])
        nearest = int(np.abs(middles - x).argmin())
        return nearest + 1 + round((x - middles[nearest]) / 3.5)

    def _settled(self, now: float) -> Iterator[Vehicle]:
        """The waiting vehicles that no other corridor can still report, each with the best of its sightings."""
        if not self._waiting:
            return
        followed = [
            (since, self.poses[index][0] @ (x, 0, 0, 1))
            for index, post in self._posts.items()
            for since, x in post.following
        ]
        best: list[Vehicle] = []
        for vehicle in sorted(self._waiting, key=lambda own: -own.body.evidence):
            if not any(vehicle.is_same_as(other) for other in best):
                best.append(vehicle)
        self._waiting = []
        for vehicle in sorted(best, key=lambda own: own.body.times):
            end, x = vehicle.body.times[1], vehicle.place[0]
            if now < end + _HELD_S or any(since <= end and abs(at - x) < 2.6 for since, at in followed):
                self._waiting.append(vehicle)
            else:
                yield vehicle
