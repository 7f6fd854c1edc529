"""The three ways to boxes: the compact model, a DDStereo model, and geometry alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from roadsight.geometry import Boxes, Road
from roadsight.perception.alignment import Alignment
from roadsight.perception.canvas import Canvas
from roadsight.perception.clusters import find_clusters
from roadsight.perception.detector import Detector
from roadsight.perception.free_space import Terrain
from roadsight.perception.matching import Match
from roadsight.perception.objects import locate
from roadsight.perception.paper_detector import PaperDetector
from roadsight.perception.posts import PastPosts
from roadsight.perception.relief import relief
from roadsight.perception.threads import Aside
from roadsight.rig import Rig
from roadsight.runtime.engine import Engine


@dataclass(frozen=True, eq=False)
class Pair:
    """Rectified views at their own size."""

    left: np.ndarray
    right: np.ndarray  # perhaps at the working size already, unless the finder `needs_full_size`
    rig: Rig
    canvas_pixels: float  # the most that a detector should look at


# From what matching found, to boxes and the rotation that they stand upright in.
Finish = Callable[[Match, Alignment, Road | None, Callable[[], Terrain | None]], tuple[Boxes, np.ndarray]]


class Finder(ABC):
    names_classes = True
    needs_full_size = False

    @abstractmethod
    def start(self, pair: Pair, aside: Aside) -> Finish:
        """Set aside whatever need not wait for the matcher."""


class CompactFinder(Finder):
    """The canvas depends on the road, but seldom changes with it. So the left branch starts on the last frame's road,
    beside the matcher, and looks again only if that gave another canvas. The boxes are the same either way."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._last_road: Road | None = None

    def start(self, pair: Pair, aside: Aside) -> Finish:
        camera, detector = pair.rig.camera, self.detector

        def canvas_on(road: Road | None) -> Canvas:
            return detector.canvas(camera, (pair.left.shape[1], pair.left.shape[0]), road, pair.canvas_pixels)

        def look(canvas: Canvas) -> list[np.ndarray]:
            return detector.look(canvas.picture(pair.left, camera))

        guess = canvas_on(self._last_road)
        early = aside(look, guess) if self._last_road and not guess.tilted else None

        def finish(match: Match, alignment: Alignment, road: Road | None, _: object) -> tuple[Boxes, np.ndarray]:
            canvas, self._last_road = canvas_on(road), road
            right = not canvas.tilted and (canvas.camera, canvas.size) == (guess.camera, guess.size)
            if early and not right:
                early()
            looked = early if early and right else aside(look, canvas)
            felt = detector.feel(relief(match, road, canvas))
            found = detector.detect(
                looked(), felt, PastPosts(pair.left, pair.right, pair.rig, alignment, canvas, match)
            )
            return locate(found, detector, canvas, match, pair.rig, aside), canvas.camera_from_canvas

        return finish


class PaperFinder(Finder):
    needs_full_size = True

    def __init__(self, engine: Engine) -> None:
        self._engine, self._paper = engine, PaperDetector(engine.model.preset)

    def start(self, pair: Pair, aside: Aside) -> Finish:
        self._paper.check(pair.rig)
        answers = aside(lambda: self._engine("detect", self._paper.views(pair.left, pair.right)))
        return lambda *_: (self._paper.boxes(answers(), pair.rig), np.eye(3))


class ClusterFinder(Finder):
    names_classes = False

    def start(self, pair: Pair, aside: Aside) -> Finish:
        def finish(
            match: Match, _: object, __: object, surveyed: Callable[[], Terrain | None]
        ) -> tuple[Boxes, np.ndarray]:
            if terrain := surveyed():
                return find_clusters(match, terrain, pair.rig), terrain.road.camera_from_level
            return Boxes.of([]), np.eye(3)

        return finish
