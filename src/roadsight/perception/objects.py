"""From detections in the image to scored boxes in the camera's frame."""

from dataclasses import replace

import numpy as np

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import UNKNOWN
from roadsight.perception.canvas import Canvas
from roadsight.perception.detector import LEAST_SCORE, Detections, Detector, image_boxes
from roadsight.perception.matching import Match
from roadsight.perception.ranging import guessed_boxes, measured_boxes
from roadsight.perception.scene import REPORTED_SCORE
from roadsight.perception.surroundings import hidden_share
from roadsight.perception.threads import Aside
from roadsight.rig import Rig

_BEYOND_DOUBT = 0.65  # a class that is this likely stays, even where something in front has spoilt its range
_BOX_LIKE = ("van", "truck")  # but any box can look like these
_LIKELY_PERSON = 0.45
_JUST_REPORTED = 1.05 * REPORTED_SCORE


def locate(found: Detections, detector: Detector, canvas: Canvas, match: Match, rig: Rig, aside: Aside) -> Boxes:
    """Known objects ranged and obstacles fitted: in the frame and pixels of `rig`, best first."""
    ranged = aside(_known, found, canvas, match)
    obstacles = detector.fit_obstacles(found.obstacle_box2d, found.obstacle_anomaly, canvas, match)
    # A class that was too weak to name a thing has lowered its anomaly, and must not hide it by that.
    floor = _floor(found.obstacle_foreground, 2 * (found.obstacle_foreground - found.obstacle_anomaly))
    obstacles = replace(obstacles, score=np.maximum(obstacles.score, floor))
    known, plausible = ranged()
    # What looks like a van, and measures a metre across, is an obstacle after all.
    anomaly = found.foreground - found.score * plausible
    doubtful = (found.score < _BEYOND_DOUBT) | np.isin(found.label, _BOX_LIKE)
    mistaken = doubtful & (anomaly > np.maximum(found.foreground / 2, REPORTED_SCORE))
    renamed = detector.fit_obstacles(found.box2d[mistaken], anomaly[mistaken], canvas, match)
    return reported(Boxes.join([known[~mistaken], obstacles, renamed]), canvas, rig)


def reported(boxes: Boxes, canvas: Canvas, rig: Rig) -> Boxes:
    """The distinct boxes of a canvas, best first, in the frame and pixels of `rig`. Yaw stays about its vertical."""
    assert rig.size is not None
    boxes = boxes[np.argsort(-boxes.score, kind="stable")]
    boxes = boxes[(boxes.score >= LEAST_SCORE) & ~_inside_a_better_one(boxes)]
    center = boxes.center @ canvas.camera_from_canvas.T
    return replace(boxes, center=center, box2d=image_boxes(boxes.box2d, canvas, rig.camera, rig.size))


def _known(found: Detections, canvas: Canvas, match: Match) -> tuple[Boxes, np.ndarray]:
    """Ranged and scored boxes, and from 0 to 1 how plausible the size is that each must then have."""
    guess, rig = guessed_boxes(found, canvas), match.rig
    boxes, fit = measured_boxes(guess, found.outline, canvas, match)
    plausible = 1 / (1 + (np.log(boxes.center[:, 2] / guess.center[:, 2]) / 0.25) ** 2)
    roughness = 0.2 * boxes.center[:, 2] ** 2 / (rig.camera.fx * rig.baseline_m) / boxes.size[:, 0]
    placed = np.minimum(1, 1.6 * fit * found.appearance.quality / (1 + 4 * roughness))
    chance = np.maximum(found.score, found.person)  # it matters little whether somebody walks or rides
    score = chance**0.7 * (1 + placed) * (1 + plausible) / 4  # a box that is well placed ranks first
    score = np.maximum(score, _floor(found.foreground, found.score))
    # Somebody who steps out from behind a car has no relief and no sure range, since one camera cannot see them yet.
    if np.any(unconfirmed := (found.person > _LIKELY_PERSON) & (score < REPORTED_SCORE)):
        unconfirmed[unconfirmed] = hidden_share(boxes[unconfirmed], canvas, match) > 0.5
    return replace(boxes, score=np.where(unconfirmed, _JUST_REPORTED, score)), plausible


def _floor(foreground: np.ndarray, known: np.ndarray) -> np.ndarray:
    """What both branches see is reported, however rough its range or doubtful its class."""
    return np.minimum(_JUST_REPORTED, REPORTED_SCORE * np.minimum(foreground, 2 * known) / 0.6)


def _inside_a_better_one(boxes: Boxes) -> np.ndarray:
    """Two solid things cannot share a place. An unknown must also keep clear of the sides of a better box."""
    margin = np.where(boxes.label == UNKNOWN, 0.15, -0.1)
    return np.triu(boxes.contains(boxes.center, margin), 1).sum(0) > 0
