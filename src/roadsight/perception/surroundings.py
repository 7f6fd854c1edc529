"""What is around a person says where they are, when too little of them is seen by both cameras."""

import numpy as np

from roadsight.geometry import Boxes
from roadsight.perception.canvas import Canvas
from roadsight.perception.matching import Match

_COLUMNS = 24
_UNDER = np.array([-0.6, 0, 0.6, 0.28])  # the strip of ground, from the feet, in box heights
_LEAST_RISE = 0.015  # of the disparity, in a quarter of that strip. What is upright has none
_LEAST_GROUND = 5  # columns
_BEYOND = np.array([-0.1, -0.3, 0.1, 0.15])  # how far a post reaches past a box, in box heights
_WELL_IN_FRONT = 0.85  # of a box's range


def ground_range(boxes: Boxes, canvas: Canvas, match: Match) -> np.ndarray:
    """The depth of the ground on which each box seems to stand, or NaN where too little of it is seen.

    Only the ray to the feet counts, so this holds for a child, and on a raised pavement.
    """
    feet = canvas.camera.project(boxes.center + boxes.size[:, 2:] * (0, 0.5, 0))
    grid = canvas.sample(match, np.tile(feet, 2) + _UNDER * _heights(boxes), (_COLUMNS, 4))
    disparity, agreement = (values.reshape(-1, 4, _COLUMNS) for values in (grid.disparity, grid.agreement))
    rises = np.diff(disparity, axis=1)
    ground = (rises.min(1) > _LEAST_RISE * disparity[:, 0]) & (rises.max(1) < 2.5 * rises.min(1)) & agreement.all(1)
    at_feet = np.sort(np.where(ground, disparity[:, 0] - rises.mean(1) / 2, np.nan))
    median = at_feet[np.arange(len(boxes)), ground.sum(1) // 2]
    seen = (ground.sum(1) >= _LEAST_GROUND) & (median > 0)
    return match.rig.camera.fx * match.rig.baseline_m / np.where(seen, median, np.nan)


def post_disparity(boxes: Boxes, canvas: Canvas, match: Match) -> np.ndarray:
    """That of the nearest upright thing in front of each box that runs past both its ends, or infinity."""
    grid = canvas.sample(match, boxes.box2d + _BEYOND * _heights(boxes), (_COLUMNS, 16))
    disparity = grid.disparity.reshape(-1, 16, _COLUMNS)
    upright = np.abs(disparity[:, 0] - disparity[:, -1]) < 0.1 * disparity[:, 0]
    nearest = (disparity.min(1) * upright).max(1)
    own = match.rig.camera.fx * match.rig.baseline_m / boxes.center[:, 2]
    return np.where(_WELL_IN_FRONT * nearest > own, nearest, np.inf)


def hidden_share(boxes: Boxes, canvas: Canvas, match: Match) -> np.ndarray:
    """How much of each box has something nearer between it and either camera."""
    pixels = canvas.sample(match, boxes.box2d, (6, 6)).pixels
    nearer = match.rig.disparity_at(_WELL_IN_FRONT * boxes.center[:, 2])[:, None, None]
    steps = np.arange(0, match.disparity.shape[1] // 10, 2)
    beside = match.disparity[pixels[..., 1:], np.minimum(pixels[..., :1] + steps, match.disparity.shape[1] - 1)]
    return (beside - steps > nearer).any(2).mean(1)


def _heights(boxes: Boxes) -> np.ndarray:
    return boxes.box2d[:, 3:] - boxes.box2d[:, 1:2]
