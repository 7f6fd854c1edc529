"""What was perceived in one pair."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import cv2
import numpy as np

from roadsight.geometry import Boxes, Cloud, Road
from roadsight.perception.alignment import Alignment
from roadsight.perception.disparity import in_right_view, steep
from roadsight.perception.free_space import Corridor
from roadsight.perception.points import mark_inside, points_of
from roadsight.perception.segments import STILL, Segments
from roadsight.perception.threads import side_by_side
from roadsight.rig import Rig
from roadsight.sources.images import resized, rgb

REPORTED_SCORE = 0.3
_REMOVED_SCORE = 0.12  # a map loses less by a hole than by a ghost
_USUAL_LENGTH_M = 5.0  # a longer thing leaves a larger hole, and so needs a score of up to twice that
_LEAST_PX = 1.5  # of disparity; under it lies the sky
_PLAIN_AGREEMENT = 0.75
_GLANCING = 12.0  # tangent of the angle to its normal beyond which a surface is taken for an edge


@dataclass(frozen=True, eq=False)
class Tracks:
    """How each of N objects moves, relative to the camera."""

    boxes: Boxes
    id: np.ndarray  # (N,)
    velocity: np.ndarray  # (N, 3) m/s; NaN when an object is first seen, or the frames have no times
    time_to_collision: np.ndarray  # (N,) seconds; NaN unless it is on a collision course


class Working(NamedTuple):
    """A scene's maps at the size that it was matched at."""

    disparity: np.ndarray
    left: np.ndarray  # or at its own size, if matching needed no colour


@dataclass(frozen=True, eq=False)
class Scene:
    """Depth, objects and free space, in the left camera's frame and pixels.

    >>> scene = pipeline(left, right)
    >>> [(box.label, box.center) for box in scene.objects], scene.clear_ahead
    """

    status: Literal["ok", "blind"]
    clear_ahead: float  # metres
    candidates: Boxes  # every detection with a score of 0.05 or more, best first
    disparity: np.ndarray  # (H, W) float32, dense; NaN throughout when blind
    agreement: np.ndarray  # at any size: the views' correlation at that disparity, and 0 where it is a guess
    road: Road | None
    left: np.ndarray
    rig: Rig  # for this image size
    corridor: Corridor
    camera_from_boxes: np.ndarray = field(default_factory=lambda: np.eye(3))  # pass it to `Boxes.corners`
    alignment: Alignment = Alignment()
    measured: np.ndarray | None = None  # at any size: where a sparse matcher had an answer
    segments: Segments | None = None  # what a segmenter found
    still: frozenset[str] = STILL  # the classes that a clean cloud keeps; none, where no model told classes apart
    working: Working | None = None  # if a size was chosen: the grid that a cloud's points lie on
    seconds: Mapping[str, float] = field(default_factory=dict)  # that each step took
    network_seconds: Mapping[str, float] = field(default_factory=dict)  # the part of those that each network took
    tracks: Tracks | None = None  # what a `Tracker` adds

    @classmethod
    def blind(cls, left: np.ndarray, rig: Rig, corridor: Corridor, previous: Scene | None = None) -> Scene:
        """The scene in which nothing was seen."""
        nothing = np.broadcast_to(np.float32(np.nan), left.shape[:2])
        scene = cls("blind", 0.0, Boxes.of([]), nothing, np.zeros((1, 1), np.float32), None, left, rig, corridor)
        return replace(scene, alignment=previous.alignment) if previous else scene

    @cached_property
    def objects(self) -> Boxes:
        """The detections that are sure enough to report, and those that continue a track."""
        if self.tracks:
            return self.tracks.boxes
        return self.candidates[self.candidates.score >= REPORTED_SCORE]

    @cached_property
    def depth(self) -> np.ndarray:
        """Metres along z at each pixel: infinite at zero disparity, and NaN when blind."""
        return self.rig.depth_at(self.disparity)

    @cached_property
    def seen(self) -> np.ndarray:
        """Where the depth was measured, and not filled in."""
        seen = self._at_full_size(self.agreement != 0) & in_right_view(self.disparity)
        return seen if self.measured is None else seen & self._at_full_size(self.measured)

    def cloud(self, clean: bool = False) -> Cloud:
        """A coloured point for each pixel that was seen, but for the sky and for edges between near and far.

        A `clean` cloud also leaves out vehicles and people. Without a model, it leaves out every obstacle.
        """
        if self.status == "blind":
            return Cloud(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.uint8))
        if self.working and self.working.disparity is not self.disparity:
            return self._with(*self.working).cloud(clean)
        keep = self.in_cloud(clean)
        return Cloud(*points_of(self.depth, rgb(self.left), keep, self._intrinsics))

    def in_cloud(self, clean: bool = False) -> np.ndarray:
        """The pixels that give a point."""
        if not clean:
            return self._solid
        with side_by_side() as aside:
            movers = aside(self._movers)
            return self._solid & ~movers()

    def at_size(self, size: tuple[int, int]) -> Scene:
        """The scene as images of another size would give it. It makes a preview quick."""
        disparity = cv2.resize(self.disparity, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return self._with(disparity * np.float32(size[0] / self.left.shape[1]), self.left)

    def _with(self, disparity: np.ndarray, left: np.ndarray) -> Scene:
        size = (disparity.shape[1], disparity.shape[0])
        x, y = size[0] / self.left.shape[1], size[1] / self.left.shape[0]
        boxes = replace(self.candidates, box2d=(self.candidates.box2d + 0.5) * (x, y, x, y) - 0.5)
        left, rig = resized(left, size), self.rig.scaled(x, y, size)
        return replace(self, candidates=boxes, disparity=disparity, left=left, rig=rig, working=None)

    @property
    def _intrinsics(self) -> np.ndarray:
        return np.array([*self.rig.camera], np.float32)

    def _at_full_size(self, mask: np.ndarray) -> np.ndarray:
        return cv2.resize(mask.view(np.uint8), self.disparity.shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)

    @cached_property
    def _solid(self) -> np.ndarray:
        camera, offset = self.rig.camera, self.rig.disparity_offset_px
        reach = max(1, round(self.disparity.shape[1] / self.agreement.shape[1] / 2))  # a working pixel
        road_slope = 3 * self.rig.baseline_m / self.road.camera_height * camera.fx / camera.fy if self.road else 0.0
        glancing = 2 * _GLANCING / camera.fx
        edges = steep(self.disparity, reach, 0.25 + offset * glancing, glancing, road_slope)
        on_edge, by_edge = (cv2.dilate(edges, np.ones((2 * r * reach + 1,) * 2, np.uint8)).view(bool) for r in (1, 5))
        # Beside an edge, the nearer surface may have spread over the farther, so there the views must plainly agree.
        doubtful = on_edge | (by_edge & self._at_full_size(self.agreement < _PLAIN_AGREEMENT))
        return self.seen & (self.disparity > _LEAST_PX - offset) & ~doubtful

    def _movers(self) -> np.ndarray:
        """The pixels, around each mover in the image, that lie in its box or as near to it as stereo errs."""
        mask = np.zeros(self.disparity.shape, bool)
        if self.segments:
            mask |= self._at_full_size(self.segments.moving(self.still))
        least = _REMOVED_SCORE * np.clip(self.candidates.size[:, 0] / _USUAL_LENGTH_M, 1, 2)
        boxes = self.candidates[(self.candidates.score >= least) & ~np.isin(self.candidates.label, [*self.still])]
        extent, stereo = boxes.box2d[:, 2:] - boxes.box2d[:, :2], self.rig.camera.fx * self.rig.baseline_m
        windows = np.hstack([boxes.box2d[:, :2] - 0.15 * extent - 2, boxes.box2d[:, 2:] + 0.15 * extent + 3])
        margins = 0.4 + 0.12 * boxes.size[:, :1] + 0.6 * boxes.center[:, 2:] ** 2 / stereo
        solids = boxes.center, boxes.rotations(self.camera_from_boxes), boxes.size[:, [0, 2, 1]] / 2 + margins
        mark_inside(mask, self.depth, self._intrinsics, windows.clip(0).astype(int), *map(np.ascontiguousarray, solids))
        return mask
