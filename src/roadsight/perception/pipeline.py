"""From a stereo pair to a `Scene`."""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Boxes, Road
from roadsight.perception.alignment import aligned
from roadsight.perception.canvas import CANVAS_PIXELS
from roadsight.perception.clusters import find_clusters
from roadsight.perception.free_space import Corridor, clear_ahead
from roadsight.perception.ground import fit_road
from roadsight.perception.landmarks import find_landmarks
from roadsight.perception.matching import Match, match
from roadsight.perception.objects import locate
from roadsight.perception.pace import Pace
from roadsight.perception.parts import Parts
from roadsight.perception.rectifier import Rectifier
from roadsight.perception.relief import relief
from roadsight.perception.scene import Scene
from roadsight.perception.segments import STILL, with_segments
from roadsight.perception.stopwatch import Stopwatch
from roadsight.perception.threads import both
from roadsight.perception.views import WORKING_PIXELS, Views, working_size
from roadsight.rig import Rig
from roadsight.runtime.engine import Engine
from roadsight.sources.images import ImageLike, as_pair, check_size


class Pipeline:
    """Depth, boxes and free space from stereo pairs.

    >>> pipeline = Pipeline(Rig.load("calib.txt"))
    >>> scene = pipeline("left.png", "right.png")

    `model` is "builtin", a file that `roadsight train` wrote, or None for unnamed obstacles from geometry. `stereo` is
    "builtin" (the model's own matcher), "sgbm", "edges" or an ONNX file, and `segmenter` a YOLO export. `size` is the
    width and height to match at: by default the images' own, up to `most_pixels`, or what holds the rate `fps`. `keep`
    names more classes that stay in a clean cloud. `runtime`, `exact` and `device` are those of `Engine`. Calls from
    several threads take turns.
    """

    def __init__(
        self,
        rig: Rig | None = None,
        *,
        model: str | Path | Engine | None = "builtin",
        stereo: str | Path = "builtin",
        segmenter: str | Path | None = None,
        corridor: Corridor | None = None,
        size: tuple[int, int] | None = None,
        most_pixels: int = WORKING_PIXELS,
        fps: float | None = None,
        keep: Collection[str] = (),
        runtime: str | None = None,
        exact: bool = False,
        device: str = "auto",
    ) -> None:
        if size and fps is not None:
            raise InputError("a frame rate chooses the size itself. Give --size or --fps, and not both")
        if size:
            check_size(*size)
        self.rig, self.corridor, self.size = rig, corridor or Corridor(), size
        self.parts = Parts.load(model, stereo, segmenter, runtime, exact, device)
        self._still = STILL | {"_".join(name.lower().split()) for name in keep}
        self._most_pixels = most_pixels
        self._pace = None if fps is None else Pace(fps)
        self._rectifier, self._turn = Rectifier(), threading.Lock()

    def __call__(
        self, left: ImageLike, right: ImageLike, rig: Rig | None = None, previous: Scene | None = None
    ) -> Scene:
        """Perceive one pair: uint8 arrays, grey or RGB, or paths.

        A `rig` here overrules the pipeline's own. In a sequence, the `previous` scene lets it follow the rig's drift.
        """
        if not (rig := rig or self.rig):
            raise InputError("there is no rig. Give one to the pipeline, or with the pair")
        left, right = as_pair(left, right)
        with self._turn:
            watch = Stopwatch(self.parts.engines)
            scene = self._perceive(left, right, rig, previous, watch.lap)
            if self._pace and scene.status == "ok" and not watch.compiled:
                self._pace.record(sum(watch.laps.values()))
            return replace(scene, seconds=watch.laps, network_seconds=watch.networks)

    def _perceive(
        self, left: np.ndarray, right: np.ndarray, rig: Rig, previous: Scene | None, lap: Callable[[str], None]
    ) -> Scene:
        matcher, segmenter = self.parts.matcher, self.parts.segmenter
        rig = rig.uncorrected() if matcher.foreign else rig  # a user's own model may have learned the error already
        if self.size and not self.parts.paper:
            rectify, left, right = self._rectifier.reduced(rig, left, right, self.size)
        else:
            rectify = self._rectifier.choose(rig, left, right)
        (left, right), rig = rectify(left, right), rectify.rig
        if self.parts.paper:
            self.parts.paper[0].check(rig)
        full = (left.shape[1], left.shape[0])
        scene = Scene.blind(left.copy(), rig, self.corridor, previous)  # a copy: a camera may reuse its buffer
        lap("rectify")

        views = Views.of(left, right, rig, self._working_size(full), in_colour=matcher.foreign)
        if views.is_featureless():
            return scene
        landmarks = find_landmarks(views)
        views, alignment = aligned(views, landmarks, full[1] / views.size[1], scene.alignment)
        lap("prepare")

        matched, segments = both(
            lambda: match(views, matcher, landmarks), partial(segmenter, left) if segmenter else None
        )
        if matched.shows_nothing:
            return scene
        lap("match")
        road = fit_road(matched)
        lap("road")
        place_boxes, camera_from_boxes = self._detect(left, right, rig, matched, road)
        lap("detect")
        boxes, clear = both(place_boxes, lambda: clear_ahead(matched, road, self.corridor))
        scene = replace(
            scene,
            status="ok",
            clear_ahead=clear,
            candidates=with_segments(boxes, segments, matched, camera_from_boxes) if segments else boxes,
            disparity=matched.disparity_at_size(full),
            agreement=matched.agreement * matched.seen,
            measured=matched.measured,
            road=road,
            camera_from_boxes=camera_from_boxes,
            alignment=alignment,
            segments=segments,
            still=self._still if self.parts.detector or self.parts.paper or segmenter else frozenset(),
            cloud_size=views.size if self.size or self._pace else None,
        )
        lap("range and free space")
        return scene

    def _working_size(self, full: tuple[int, int]) -> tuple[int, int]:
        share = self._pace.share if self._pace else 1.0
        return self.size or working_size(full, share * min(self._most_pixels, full[0] * full[1]))

    def _detect(
        self, left: np.ndarray, right: np.ndarray, rig: Rig, matched: Match, road: Road | None
    ) -> tuple[Callable[[], Boxes], np.ndarray]:
        """Run what needs every core. Return the rest of the work, and the rotation that the boxes stand upright in."""
        if detector := self.parts.detector:
            reduced = self.size or self._pace
            most = min(CANVAS_PIXELS, matched.left.size * (1.5 if self.size else 1)) if reduced else CANVAS_PIXELS
            canvas = detector.canvas(rig.camera, (left.shape[1], left.shape[0]), road, most)
            image, shape = both(lambda: canvas.picture(left, rig.camera), lambda: relief(matched, road, canvas))
            found = detector.detect(image, shape)
            return lambda: locate(found, detector, canvas, matched, rig), canvas.camera_from_canvas
        if self.parts.paper:
            paper, engine = self.parts.paper
            answers = engine("detect", paper.views(left, right))
            return lambda: paper.boxes(answers, rig), np.eye(3)
        if road:
            return lambda: find_clusters(matched, road, self.corridor, rig), road.camera_from_level
        return lambda: Boxes.of([]), np.eye(3)
