"""From a stereo pair to a `Scene`."""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.perception.alignment import aligned
from roadsight.perception.canvas import CANVAS_PIXELS
from roadsight.perception.finders import Pair
from roadsight.perception.free_space import Corridor, Terrain, clear_ahead
from roadsight.perception.ground import fit_road
from roadsight.perception.landmarks import find_landmarks
from roadsight.perception.matching import match
from roadsight.perception.pace import Pace
from roadsight.perception.parts import Parts
from roadsight.perception.rectifier import Rectifier
from roadsight.perception.scene import Scene, Working
from roadsight.perception.segments import STILL, with_segments
from roadsight.perception.stopwatch import Stopwatch
from roadsight.perception.threads import Aside, side_by_side
from roadsight.perception.views import WORKING_PIXELS, Views, working_size
from roadsight.rig import Rig
from roadsight.rig.rectification import reduced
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
        with self._turn, side_by_side() as aside:
            watch = Stopwatch(self.parts.engines)
            scene = self._perceive(self._rectified(left, right, rig), previous, aside, watch.lap)
            if self._pace and scene.status == "ok" and not watch.compiled:
                self._pace.record(sum(watch.laps.values()))
            return replace(scene, seconds=watch.laps, network_seconds=watch.networks)

    def _perceive(self, pair: Pair, previous: Scene | None, aside: Aside, lap: Callable[[str], None]) -> Scene:
        matcher, finder, segmenter = self.parts.matcher, self.parts.finder, self.parts.segmenter
        find_boxes = finder.start(pair, aside)
        segmented = aside(segmenter, pair.left) if segmenter else lambda: None
        full = (pair.left.shape[1], pair.left.shape[0])
        scene = Scene.blind(pair.left, pair.rig, self.corridor, previous)
        lap("rectify")

        views = Views.of(pair.left, pair.right, pair.rig, self._working_size(full), in_colour=matcher.foreign)
        if views.is_featureless():
            return scene
        landmarks = find_landmarks(views)
        views, alignment = aligned(views, landmarks, full[1] / views.size[1], scene.alignment)
        lap("prepare")

        matched = match(views, matcher, landmarks)
        if matched.shows_nothing:
            return scene
        lap("match")
        disparity, road = aside(matched.disparity_at_size, full), fit_road(matched)
        lap("road")
        terrain = aside(lambda: Terrain.of(matched, road, self.corridor) if road else None)
        clear = aside(lambda: clear_ahead(matched, terrain(), self.corridor))
        boxes, camera_from_boxes = find_boxes(matched, alignment, road, terrain)
        segments = segmented()
        lap("detect")
        working = Working(matched.disparity, views.colour[0] if views.colour and views.size != full else scene.left)
        scene = replace(
            scene,
            status="ok",
            candidates=with_segments(boxes, segments, matched, camera_from_boxes) if segments else boxes,
            clear_ahead=clear(),
            disparity=disparity(),
            agreement=matched.agreement * matched.seen,
            measured=matched.measured,
            road=road,
            camera_from_boxes=camera_from_boxes,
            alignment=alignment,
            segments=segments,
            still=self._still if finder.names_classes or segmenter else frozenset(),
            working=working if self.size or self._pace else None,
        )
        lap("range and free space")
        return scene

    def _rectified(self, left: np.ndarray, right: np.ndarray, rig: Rig) -> Pair:
        # A user's own matcher may have learned the rig's error already.
        rectify = self._rectifier.choose(rig, left, right, corrected=not self.parts.matcher.foreign)
        if self.size and not self.parts.finder.needs_full_size:
            rectify = reduced(rectify, (left.shape[1], left.shape[0]), self.size)
        left, right = rectify(left, right) if rectify.maps else (left.copy(), right)  # a camera may reuse its buffer
        width, height = self._working_size((left.shape[1], left.shape[0]))
        wanted = 1.5 * width * height if self.size else width * height if self._pace else np.inf
        return Pair(left, right, rectify.rig, min(CANVAS_PIXELS, wanted))

    def _working_size(self, full: tuple[int, int]) -> tuple[int, int]:
        share = self._pace.share if self._pace else 1.0
        return self.size or working_size(full, share * min(self._most_pixels, full[0] * full[1]))
