"""What is around a person says where they are, when too little of them is seen by both cameras."""

import numpy as np

from roadsight.geometry import Boxes
from roadsight.perception.canvas import Canvas
from roadsight.perception.matching import Match

BLURRED = 0.85  # the matcher smears a post over what is behind it, down to this share of its disparity
_COLUMNS = 24
_UNDER = np.array([-0.6, 0, 0.6, 0.28])  # the strip of ground, from the feet, in box heights
_LEAST_RISE = 0.015  # of the disparity, in a quarter of that strip. What is upright has none
_LEAST_GROUND = 5  # columns
_BEYOND = np.array([0, -0.3, 0, 0.15])  # how far a post reaches past a box, in box heights
_BESIDE = np.array([-0.1, 0, 0.1, 0])
_WELL_IN_FRONT = 0.85  # of a box's range


def ground_range(boxes: Boxes, canvas: Canvas, match: Match) -> np.ndarray:
    """The depth of the ground on which each box seems to stand, or NaN where too little of it is seen.

    Only the ray to the feet counts, so this holds for a child, and on a raised pavement.
    """
    feet = canvas.camera.project(boxes.center + boxes.size[:, 2:] * (0, 0.5, 0))
    grid = canvas.sample(match, np.tile(feet, 2) + _UNDER * _heights(boxes.box2d), (_COLUMNS, 4))
    disparity, agreement = (values.reshape(-1, 4, _COLUMNS) for values in (grid.disparity, grid.agreement))
    rises = np.diff(disparity, axis=1)
    ground = (rises.min(1) > _LEAST_RISE * disparity[:, 0]) & (rises.max(1) < 2.5 * rises.min(1)) & agreement.all(1)
    at_feet = np.sort(np.where(ground, disparity[:, 0] - rises.mean(1) / 2, np.nan))
    median = at_feet[np.arange(len(boxes)), ground.sum(1) // 2]
    seen = (ground.sum(1) >= _LEAST_GROUND) & (median > 0)
    return match.rig.camera.fx * match.rig.baseline_m / np.where(seen, median, np.nan)


def footing(boxes: Boxes, canvas: Canvas, match: Match) -> np.ndarray:
    """The factor that takes a range guessed from size towards that of the ground, or NaN where that is not seen."""
    scale = ground_range(boxes, canvas, match) / boxes.center[:, 2]
    return np.minimum(np.sqrt(scale), 1.02 * scale)  # a child looks like an adult farther off


def posts_in_front(box2d: np.ndarray, depths: np.ndarray, canvas: Canvas, match: Match, columns: int) -> np.ndarray:
    """In columns across each box, the disparity of anything upright in front that runs past both its ends, or 0."""
    grid = canvas.sample(match, box2d + _BEYOND * _heights(box2d), (columns, 16))
    disparity = grid.disparity.reshape(-1, 16, columns)
    upright = np.abs(disparity[:, 0] - disparity[:, -1]) < 0.1 * disparity[:, 0]
    least, own = disparity.min(1), match.rig.camera.fx * match.rig.baseline_m / depths[:, None]
    return least * (upright & (_WELL_IN_FRONT * least > own))


def post_disparity(boxes: Boxes, canvas: Canvas, match: Match) -> np.ndarray:
    """That of the nearest post in front of each box, or infinity."""
    widened = boxes.box2d + _BESIDE * _heights(boxes.box2d)
    nearest = posts_in_front(widened, boxes.center[:, 2], canvas, match, _COLUMNS).max(1)
    return np.where(nearest > 0, nearest, np.inf)


def hidden_share(boxes: Boxes, canvas: Canvas, match: Match) -> np.ndarray:
    """How much of each box has something nearer between it and either camera."""
    pixels = canvas.sample(match, boxes.box2d, (6, 6)).pixels
    nearer = match.rig.disparity_at(_WELL_IN_FRONT * boxes.center[:, 2])[:, None, None]
    steps = np.arange(0, match.disparity.shape[1] // 10, 2)
    beside = match.disparity[pixels[..., 1:], np.minimum(pixels[..., :1] + steps, match.disparity.shape[1] - 1)]
    return (beside - steps > nearer).any(2).mean(1)


def _heights(box2d: np.ndarray) -> np.ndarray:
    return box2d[:, 3:] - box2d[:, 1:2]
