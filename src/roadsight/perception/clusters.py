"""Unnamed obstacles without a model: whatever stands apart on the road."""

import cv2
import numpy as np

from roadsight.geometry import Box, Boxes, Road
from roadsight.geometry.boxes import UNKNOWN, wrap_angle
from roadsight.perception.detector import image_boxes
from roadsight.perception.free_space import Corridor, Terrain
from roadsight.perception.matching import AGREED, Match
from roadsight.rig import Rig

_HIGHEST_M = 2.6
_LONGEST_M = 6.5
_LEAST_PX = 4.0  # of half-size disparity; further off, things cannot be told apart
_LEAST_PIXELS = 12
_MOST_OBSTACLES = 64


def find_clusters(match: Match, road: Road, corridor: Corridor, rig: Rig) -> Boxes:
    """Boxes around connected patches that rise from the road, in the frame and the pixels of `rig`, best first."""
    assert rig.size is not None
    terrain = Terrain.of(match, road, corridor)
    canvas, disparity = terrain.canvas, terrain.disparity
    agreement = canvas.draw(match.agreement, match.half_rig.camera)
    standing = terrain.standing(corridor.step_m(road), _HIGHEST_M) & (disparity > _LEAST_PX)
    # Patches part where the depth jumps.
    jumps = cv2.dilate(disparity, np.ones((2, 2), np.uint8)) - disparity > 0.25 + 0.02 * disparity
    _, patches, stats, _ = cv2.connectedComponentsWithStats((standing & ~jumps).view(np.uint8), connectivity=4)
    found = []
    for index in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:_MOST_OBSTACLES]:
        left, top, width, height, area = stats[index]
        if area < _LEAST_PIXELS:
            break
        v, u = np.nonzero(patches[top : top + height, left : left + width] == index)
        v, u = v + top, u + left
        points = canvas.camera.unproject(u, v, canvas.camera.fx * terrain.baseline_m / disparity[v, u])
        box2d = (left - 0.5, top - 0.5, left + width - 0.5, top + height + 0.5)
        found.append(_box(points, terrain.height[v, u], agreement[v, u], box2d, corridor))
    boxes = Boxes.of([box for box in found if box.score >= 0.05])
    boxes = boxes[np.argsort(-boxes.score, kind="stable")]
    box2d = image_boxes(boxes.box2d, canvas, rig.camera, rig.size)
    return Boxes(
        boxes.label,
        boxes.score,
        boxes.anomaly,
        boxes.center @ canvas.camera_from_canvas.T,
        boxes.size,
        boxes.yaw,
        box2d,
    )


def _box(points: np.ndarray, heights: np.ndarray, agreement: np.ndarray, box2d: tuple, corridor: Corridor) -> Box:
    """The box of one patch. Only its near side is seen, so it is taken to be about as deep as it is wide or tall."""
    near, far = np.percentile(points[:, 2], (12, 88))
    points = np.column_stack([points[:, :2] / points[:, 2:], np.ones(len(points))]) * np.clip(points[:, 2:], near, far)
    lowest, height = np.percentile(heights, (2, 98))
    _, sides, angle = cv2.minAreaRect(points[:, ::2].astype(np.float32))
    yaw = -np.radians(angle if sides[0] >= sides[1] else angle + 90)
    if max(sides) < 0.9:  # too small to show a direction
        yaw = np.arctan2(points[:, 0].mean(), points[:, 2].mean())
    axes = np.array([[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]])
    local = points[:, ::2] @ axes.T
    low, high = local.min(0), local.max(0)
    length = max(high[0] - low[0], 0.15)
    width = max(high[1] - low[1], min(0.9 * length, 0.9 * height, 1.6))
    across = low[1] + width / 2 if low[1] + high[1] > 0 else high[1] - width / 2
    x, z = np.array([(low[0] + high[0]) / 2, across]) @ axes
    ground = np.median(points[:, 1] + heights)

    # Walls, hedges, trees and verges stand on the road too, but they are long, cut off at the top, afloat or flat.
    solid = np.mean(agreement > AGREED) * len(points) / (len(points) + 25) * min(1.0, height / 0.45)
    apart = (height < 0.9 * _HIGHEST_M) * (length < _LONGEST_M) * (lowest < 0.25 + 0.3 * height)
    score = float(solid * (0.08 + 0.92 * apart) * min(1.0, 3 * height / length) / (1 + (x / (2 * corridor.width)) ** 2))
    return Box(
        UNKNOWN, score, score, (x, ground - height / 2, z), (length, width, height), float(wrap_angle(yaw)), box2d
    )
