"""From a stereo pair to a `Scene`."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Boxes, Road
from roadsight.perception.alignment import aligned
from roadsight.perception.clusters import find_clusters
from roadsight.perception.detector import Detector
from roadsight.perception.free_space import Corridor, clear_ahead
from roadsight.perception.ground import fit_road
from roadsight.perception.landmarks import find_landmarks
from roadsight.perception.matching import Match, Matcher, match
from roadsight.perception.objects import locate
from roadsight.perception.paper_detector import PaperDetector
from roadsight.perception.rectifier import Rectifier
from roadsight.perception.relief import relief
from roadsight.perception.scene import Scene
from roadsight.perception.sgbm import SemiGlobalMatcher
from roadsight.perception.threads import both
from roadsight.perception.views import Views
from roadsight.perception.volume import LearnedMatcher
from roadsight.rig import Rig
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import BUILTIN, ModelFile
from roadsight.sources.images import ImageLike, as_pair

MATCHERS = ("builtin", "sgbm")


class Pipeline:
    """Depth, boxes and free space from stereo pairs.

    >>> pipeline = Pipeline(Rig.load("calib.txt"))
    >>> scene = pipeline("left.png", "right.png")

    `model` is "builtin", a file that `roadsight train` wrote, or None for unnamed obstacles from geometry. `stereo` is
    "builtin" (the model's own matcher) or "sgbm". `runtime` is "openvino" or "onnxruntime", and follows the processor
    by default; `exact` makes it compute in float32. Calls from several threads take turns.
    """

    def __init__(
        self,
        rig: Rig | None = None,
        *,
        model: str | Path | Engine | None = "builtin",
        stereo: str = "builtin",
        corridor: Corridor | None = None,
        runtime: str | None = None,
        exact: bool = False,
    ) -> None:
        if stereo not in MATCHERS:
            raise InputError(f"the matcher must be one of {', '.join(MATCHERS)}, not {stereo!r}")
        self.rig, self.corridor = rig, corridor or Corridor()
        self._matcher: Matcher = SemiGlobalMatcher()
        self._detector: Detector | None = None
        self._paper: PaperDetector | None = None
        self._rectifier = Rectifier()
        self._turn = threading.Lock()
        detects = model not in (None, "none")
        if detects or stereo == "builtin":
            if not isinstance(model, Engine):
                model = Engine(
                    ModelFile(BUILTIN if model in (None, "none", "builtin") else Path(str(model))), runtime, exact
                )
            self._engine = model
            if (
                model.model.architecture == "ddstereo"
            ):  # it has no matcher, so depth and free space need the built-in one
                self._paper, model = PaperDetector(model.model.preset), Engine(ModelFile(), runtime, exact)
            elif detects:
                self._detector = Detector(model)
            self._matcher = LearnedMatcher(model) if stereo == "builtin" else self._matcher

    def __call__(
        self, left: ImageLike, right: ImageLike, rig: Rig | None = None, previous: Scene | None = None
    ) -> Scene:
        """Perceive one pair: uint8 arrays, grey or RGB, or paths.

        A `rig` here overrules the pipeline's own. In a sequence, the `previous` scene lets it follow the rig's drift.
        """
        left, right = as_pair(left, right)
        if not (rig := rig or self.rig):
            raise InputError("there is no rig. Give one to the pipeline, or with the pair")
        rectify = self._rectifier.choose(rig, left, right)
        (left, right), rig = rectify(left, right), rectify.rig
        if self._paper:
            self._paper.check(rig)
        height, width = left.shape[:2]
        scene = Scene.blind(left.copy(), rig, self.corridor, previous)  # a copy: a camera may reuse its buffer

        views = Views.of(left, right, rig)
        if views.is_featureless():
            return scene
        landmarks = find_landmarks(views)
        views, alignment = aligned(views, landmarks, width / views.size[0], scene.alignment)
        with self._turn:
            matched = match(views, self._matcher, landmarks)
            if matched.shows_nothing:
                return scene
            road = fit_road(matched)
            place_boxes, camera_from_boxes = self._detect(left, right, rig, matched, road)
            boxes, clear = both(place_boxes, lambda: clear_ahead(matched, road, self.corridor))
        return replace(
            scene,
            status="ok",
            clear_ahead=clear,
            candidates=boxes,
            disparity=matched.disparity_at_size((width, height)),
            agreement=matched.agreement * matched.seen,
            road=road,
            camera_from_boxes=camera_from_boxes,
            alignment=alignment,
            named=bool(self._detector or self._paper),
        )

    def _detect(
        self, left: np.ndarray, right: np.ndarray, rig: Rig, matched: Match, road: Road | None
    ) -> tuple[Callable[[], Boxes], np.ndarray]:
        """Run what needs every core. Return the rest of the work, and the rotation that the boxes stand upright in."""
        if detector := self._detector:
            canvas = detector.canvas(rig.camera, (left.shape[1], left.shape[0]), road)
            image, shape = both(lambda: canvas.picture(left, rig.camera), lambda: relief(matched, road, canvas))
            found = detector.detect(image, shape)
            return lambda: locate(found, detector, canvas, matched, rig), canvas.camera_from_canvas
        if paper := self._paper:
            answers = self._engine("detect", paper.views(left, right))
            return lambda: paper.boxes(answers, rig), np.eye(3)
        if road:
            return lambda: find_clusters(matched, road, self.corridor, rig), road.camera_from_level
        return lambda: Boxes.of([]), np.eye(3)
