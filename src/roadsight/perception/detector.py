"""The two branches and their decoders: which things are where in the image, and what they look like."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from roadsight.geometry import Boxes, Camera, Road
from roadsight.geometry.boxes import CLASSES, UNKNOWN
from roadsight.geometry.overlap import covered_2d, iou_2d
from roadsight.perception import attributes
from roadsight.perception.attributes import Appearance
from roadsight.perception.canvas import CANVAS_PIXELS, Canvas
from roadsight.perception.close_ups import (
    PEOPLE,
    CloseUps,
    into_windows,
    out_of_windows,
    outlines_in_boxes,
    windows_around,
)
from roadsight.perception.matching import Match
from roadsight.perception.patches import QUALITY, Patches
from roadsight.perception.relief import RELIEF_CHANNELS
from roadsight.perception.scene import REPORTED_SCORE
from roadsight.runtime.engine import Engine

LEAST_SCORE = 0.05
_LEAST_CLASS_SCORE = 0.01  # for the left branch alone, whose whole precision curve is wanted
GRID = (28, 18)  # the columns and rows at which a box is measured
AT_ONCE = 4  # patches or close-ups
_USUAL_OBSTACLES, _MOST_OBSTACLES = 8, 24
_FAINT_PERSON = 0.25  # those under this chance are inspected only to fill a batch
_SAME_OBJECT_IOU = 0.55
_WORTH_INSPECTING, _WORTH_REPEATING = 0.06, 0.35
_INSPECTOR_SAY = 0.65  # in a person's score and box
_UNINSPECTED = 0.3  # what inspection usually leaves of a faint chance


@dataclass(frozen=True, eq=False)
class Detections:
    """Things on a canvas: those of known classes, and then obstacles. They have no range yet."""

    label: np.ndarray
    score: np.ndarray
    anomaly: np.ndarray
    foreground: np.ndarray
    person: np.ndarray  # the chance that it is one, on foot or on a bicycle
    box2d: np.ndarray
    outline: np.ndarray  # (N, cells of GRID) the chance that each is the thing's own; 1 unless it was outlined
    appearance: Appearance
    obstacle_box2d: np.ndarray
    obstacle_anomaly: np.ndarray
    obstacle_foreground: np.ndarray


class Detector:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._classes = np.array(engine.model.preset["classes"])  # the last is `unknown`
        self._added = ~np.isin(self._classes, (*CLASSES, UNKNOWN))
        self._focal_px = engine.model.preset["focal_px"]
        self._patch_channels = engine.model.preset["patch_channels"]
        inspects = bool(engine.model.preset.get("inspector_depths"))
        self._people = np.flatnonzero(np.isin(self._classes, PEOPLE) & inspects)

    def canvas(
        self, camera: Camera, size: tuple[int, int], road: Road | None, most_pixels: float = CANVAS_PIXELS
    ) -> Canvas:
        return Canvas.for_detection(camera, size, road, self._focal_px, most_pixels)

    def look(self, image: np.ndarray) -> list[np.ndarray]:
        """The left branch's maps of a canvas's picture."""
        return self._engine("look", image[None])

    def feel(self, relief: np.ndarray) -> list[np.ndarray]:
        return self._engine("feel", relief[None])

    def detect(
        self,
        looked: list[np.ndarray],
        felt: list[np.ndarray] | None,
        close_ups: CloseUps | None,
    ) -> Detections:
        """What the two branches' maps hold. Without the second, only the known classes can be found.

        A thing has one class, unless nothing was felt: then each class that it may have is given with its own score.
        """
        rows, columns = looked[0].shape[2:]
        shapes = felt or self.feel(np.zeros((4 * rows, 4 * columns, RELIEF_CHANNELS), np.uint8))
        logits, boxes, described, shape_logits, shape_boxes = (
            output[0].astype(np.float64) for output in self._engine("decode", *looked, *shapes)
        )
        chances, foreground = sigmoid(logits), sigmoid(shape_logits[:, 0]) * (felt is not None)
        # A class that a user added was an obstacle before, so it must look more like itself than like any obstacle.
        chances[:, self._added] *= chances[:, self._added] > chances[:, -1:]
        outlines = np.ones((len(boxes), GRID[0] * GRID[1]), np.float32)
        if close_ups and len(self._people):
            self._inspect(chances, boxes, outlines, close_ups)
        known = chances[:, :-1].max(1)
        overlaps = iou_2d(shape_boxes, boxes)
        # MNPF. Neighbouring queries can settle on one object, so the best of them speaks for its class. So does one
        # that fills much of a shape, which has then run on into the next car.
        same = (overlaps > 0.5) | ((overlaps > 0.35) & (covered_2d(boxes, shape_boxes).T > 0.85))
        anomaly = np.maximum(foreground - (known * same).max(1).clip(min=known), 0)
        # Where the left branch sees an obstacle too, its outline is the sharper one.
        trust = (chances[:, -1] * (np.diag(overlaps) > 0.4))[:, None]
        shape_boxes = shape_boxes + trust * (boxes - shape_boxes)

        unnamed = _distinct(shape_boxes, np.where(anomaly > foreground / 2, anomaly, 0), 0.3)
        reportable = _whole_batches(anomaly[unnamed] > REPORTED_SCORE)
        unnamed = unnamed[: np.clip(reportable, _USUAL_OBSTACLES, _MOST_OBSTACLES)]
        if felt is None:
            kept = [_distinct(boxes, column, least=_LEAST_CLASS_SCORE) for column in chances.T[:-1]]
            named, classes = np.concatenate(kept), np.repeat(np.arange(len(kept)), [len(found) for found in kept])
        else:
            named = _distinct(boxes, known)
            named = named[~(iou_2d(boxes[named], shape_boxes[unnamed]) > 0.5).any(1)]
            classes = chances[named, :-1].argmax(1)
        labels = self._classes[classes]
        looks = attributes.decode(described[named], boxes[named], classes, labels)
        return Detections(
            labels,
            chances[named, classes],
            anomaly[named],
            foreground[named],
            chances[named] @ np.isin(self._classes, PEOPLE) * np.isin(labels, PEOPLE),
            boxes[named],
            np.where(np.isin(labels, PEOPLE)[:, None], outlines[named], 1),
            looks,
            shape_boxes[unnamed],
            anomaly[unnamed],
            foreground[unnamed],
        )

    def fit_obstacles(self, box2d: np.ndarray, anomaly: np.ndarray, canvas: Canvas, match: Match) -> Boxes:
        """Boxes in the canvas's frame for things of no known class."""
        if not len(anomaly):
            return Boxes.of([])
        boxes, faces = self._fitted(Patches.cut(box2d, canvas, match), anomaly)
        # The patch of a half-hidden thing is cut at what hides it, and so tells its range only roughly.
        if not np.any(again := np.isfinite(faces) & (anomaly > REPORTED_SCORE)):
            return boxes
        refitted, _ = self._fitted(Patches.cut(box2d[again], canvas, match, faces[again]), anomaly[again])
        return Boxes.join([boxes, refitted])[np.where(again, len(boxes) + again.cumsum() - 1, np.arange(len(boxes)))]

    def _fitted(self, patches: Patches, anomaly: np.ndarray) -> tuple[Boxes, np.ndarray]:
        answers = self._in_batches("fit", patches.pixels[..., : self._patch_channels])
        score = anomaly * (0.6 + 0.6 * np.minimum(sigmoid(answers[:, QUALITY]), 2 / 3))
        return replace(patches.decode(answers, anomaly), score=score), patches.hidden_faces(answers)

    def _inspect(self, chances: np.ndarray, boxes: np.ndarray, outlines: np.ndarray, close_ups: CloseUps) -> None:
        """Mend the chances, boxes and outlines of the queries that may be people."""
        first = chances[:, self._people]
        likeliest = first.max(1) * (first.max(1) >= chances[:, :-1].max(1))
        chosen = _distinct(boxes, likeliest, least=_WORTH_INSPECTING)
        chosen = chosen[: max(AT_ONCE, _whole_batches(likeliest[chosen] > _FAINT_PERSON))]
        same = iou_2d(boxes[chosen], boxes) > _SAME_OBJECT_IOU
        chances[:, self._people] *= _UNINSPECTED * ~same.any(0, keepdims=True).T
        first = (same[..., None] * first).max(1, initial=0.02)
        for again in (False, True):
            if not len(chosen):
                return
            pictures, filled = close_ups(windows := windows_around(boxes[chosen]))
            answers = self._in_batches("inspect", pictures)
            second = sigmoid(answers[:, [*map(PEOPLE.index, self._classes[self._people])]])
            chances[np.ix_(chosen, self._people)] = first * (second / first) ** _INSPECTOR_SAY
            say = np.where(filled | again, 1, _INSPECTOR_SAY)[:, None]  # the left branch saw only part of those
            boxes[chosen] += say * (out_of_windows(answers[:, -4:], windows) - boxes[chosen])
            if (seen := sigmoid(answers[:, len(PEOPLE) : -4])).size:  # squared, since the matcher blurs an edge
                outlines[chosen] = outlines_in_boxes(seen**2, into_windows(boxes[chosen], windows), GRID)
            # A better box gives a better range, at which the two views join better.
            hidden = filled & (second.sum(1) > _WORTH_REPEATING)
            chosen, first = chosen[hidden], first[hidden]

    def _in_batches(self, stage: str, pixels: np.ndarray) -> np.ndarray:
        """A stage is compiled for one size of batch. Its outputs come side by side."""
        batches = np.resize(pixels, (-(-len(pixels) // AT_ONCE), AT_ONCE, *pixels.shape[1:]))
        return np.vstack([np.hstack(self._engine(stage, batch), dtype=np.float64) for batch in batches])[: len(pixels)]


def image_boxes(box2d: np.ndarray, canvas: Canvas, camera: Camera, size: tuple[int, int]) -> np.ndarray:
    """Boxes on a canvas as boxes in a real image, through the middles of their sides."""
    left, top, right, bottom = box2d.T
    u, v = (left + right) / 2, (top + bottom) / 2
    sides = np.stack([left, v, u, top, right, v, u, bottom], axis=1).reshape(-1, 4, 2)
    mapped = camera.project(canvas.camera.unproject(sides[..., 0], sides[..., 1]) @ canvas.camera_from_canvas.T)
    return np.clip(np.concatenate([mapped.min(1), mapped.max(1)], axis=1), 0, (size[0] - 1, size[1] - 1) * 2)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))


def _whole_batches(wanted: np.ndarray) -> int:
    """How many are `wanted`, with as many more as fill the last batch."""
    return AT_ONCE * -(-int(wanted.sum()) // AT_ONCE)


def _distinct(
    boxes: np.ndarray, scores: np.ndarray, same_iou: float = _SAME_OBJECT_IOU, least: float = LEAST_SCORE
) -> np.ndarray:
    """The indices of the boxes worth keeping, best first, without the duplicates of better ones."""
    corner_and_size = np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    scores = scores * (corner_and_size[:, 2:].min(1) > 1)
    return np.array(cv2.dnn.NMSBoxes(corner_and_size.tolist(), scores.tolist(), least, same_iou), int)
