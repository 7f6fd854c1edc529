"""From detections in the image to scored boxes in the camera's frame."""

from dataclasses import replace

import numpy as np

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import UNKNOWN
from roadsight.perception.canvas import Canvas
from roadsight.perception.detector import LEAST_SCORE, Detections, Detector, image_boxes
from roadsight.perception.matching import Match
from roadsight.perception.ranging import guessed_boxes, measured_boxes
from roadsight.perception.threads import both
from roadsight.rig import Rig


def locate(found: Detections, detector: Detector, canvas: Canvas, match: Match, rig: Rig) -> Boxes:
    """Known objects ranged and obstacles fitted: in the frame and pixels of `rig`, best first."""
    boxes = both(lambda: _known(found, canvas, match), lambda: detector.fit_obstacles(found, canvas, match))
    return reported(Boxes.join(boxes), canvas, rig)


def reported(boxes: Boxes, canvas: Canvas, rig: Rig) -> Boxes:
    """The distinct boxes of a canvas, best first, in the frame and pixels of `rig`. Yaw stays about its vertical."""
    assert rig.size is not None
    boxes = boxes[np.argsort(-boxes.score, kind="stable")]
    boxes = boxes[(boxes.score >= LEAST_SCORE) & ~_inside_a_better_one(boxes)]
    center = boxes.center @ canvas.camera_from_canvas.T
    return replace(boxes, center=center, box2d=image_boxes(boxes.box2d, canvas, rig.camera, rig.size))


def _known(found: Detections, canvas: Canvas, match: Match) -> Boxes:
    """A box that is well placed ranks first, but one that is plainly there is reported however rough its range."""
    guess, rig = guessed_boxes(found, canvas), match.rig
    boxes, fit = measured_boxes(guess, canvas, match)
    roughness = 0.2 * boxes.center[:, 2] ** 2 / (rig.camera.fx * rig.baseline_m) / boxes.size[:, 0]
    placed = fit * found.appearance.quality / (1 + 4 * roughness)
    oddness = np.log(boxes.center[:, 2] / guess.center[:, 2]) / 0.25  # such as a pedestrian who would be 3 m tall
    score = found.score**0.7 * (0.5 + 0.5 * np.minimum(1, 1.6 * placed)) * (0.5 + 0.5 / (1 + oddness**2))
    return replace(boxes, score=score)


def _inside_a_better_one(boxes: Boxes) -> np.ndarray:
    """Two solid things cannot share a place. An unknown must also keep clear of the sides of a better box."""
    margin = np.where(boxes.label == UNKNOWN, 0.15, -0.1)
    return np.triu(boxes.contains(boxes.center, margin), 1).sum(0) > 0
