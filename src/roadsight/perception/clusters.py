"""Unnamed obstacles without a model: whatever stands apart on the road."""

import cv2
import numpy as np

from roadsight.geometry import Box, Boxes
from roadsight.geometry.boxes import UNKNOWN, wrap_angle
from roadsight.perception.free_space import Corridor, Terrain
from roadsight.perception.matching import AGREED, Match
from roadsight.perception.objects import reported
from roadsight.perception.quantiles import quantiles
from roadsight.rig import Rig

_HIGHEST_M = 2.6
_LONGEST_M = 6.5
_LEAST_PX = 4.0  # of half-size disparity; further off, things cannot be told apart
_LEAST_PIXELS, _MOST_PIXELS = 12, 1500
_LEVEL_SHARE, _FINE_PX = 0.008, 8.0  # a level of disparity d is 0.008 × (d + 8) px deep
_UPRIGHT = 2.5
_GROW = 3
_MOST_OBSTACLES = 64


def find_clusters(match: Match, terrain: Terrain, rig: Rig) -> Boxes:
    """Boxes around upright patches that rise from the road, in the frame and the pixels of `rig`, best first."""
    canvas, agreement = terrain.canvas, terrain.canvas.draw(match.agreement, match.half_rig.camera)
    standing = np.flatnonzero(terrain.risen & (terrain.height < _HIGHEST_M) & (terrain.disparity > _LEAST_PX))
    (rows, columns), disparity = np.divmod(standing, canvas.size[0]), terrain.disparity.take(standing)
    groups = _upright_groups(columns, disparity, terrain)
    counts, found = np.bincount(groups, minlength=1)[1:], []
    for number in np.argsort(-counts, kind="stable")[:_MOST_OBSTACLES]:
        if counts[number] >= _LEAST_PIXELS:
            group = np.flatnonzero(groups == number + 1)
            group = group[:: len(group) // _MOST_PIXELS + 1]
            u, v = columns[group], rows[group]
            points = canvas.camera.unproject(u, v, canvas.camera.fx * terrain.baseline_m / disparity[group])
            foot = quantiles(v + terrain.height[v, u] * disparity[group] / terrain.baseline_m, 0.5)[0]
            box2d = (u.min() - 0.5, v.min() - 0.5, u.max() + 0.5, max(foot, v.max()))
            found.append(_box(points, terrain.height[v, u], agreement[v, u], box2d, terrain.corridor))
    return reported(Boxes.of(found), canvas, rig)


def _upright_groups(columns: np.ndarray, disparity: np.ndarray, terrain: Terrain) -> np.ndarray:
    """A group's number for each pixel, or 0.

    Seen from above, in cells of column and disparity, the pixels of an upright face pile up in one cell, and those of
    a verge or a pavement spread over many.
    """
    levels = (np.log(disparity + _FINE_PX) / _LEVEL_SHARE).astype(np.intp)
    levels -= (lowest := int(np.log(_LEAST_PX + _FINE_PX) / _LEVEL_SHARE) - 1)
    shape = (levels.max(initial=0) + 2, terrain.canvas.size[0])
    counts = np.bincount(levels * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float32)
    piled = cv2.boxFilter(counts, -1, (1, 3), normalize=False)
    level_px = np.exp((np.arange(shape[0]) + lowest + 0.5) * _LEVEL_SHARE)[:, None]
    of_flat_ground = 3 * _LEVEL_SHARE * level_px * terrain.road.camera_height / terrain.baseline_m
    upright = ((piled > _UPRIGHT * of_flat_ground) & (counts > 0)).view(np.uint8)
    return cv2.connectedComponents(cv2.dilate(upright, np.ones((_GROW, _GROW), np.uint8)))[1][levels, columns]


def _box(points: np.ndarray, heights: np.ndarray, agreement: np.ndarray, box2d: tuple, corridor: Corridor) -> Box:
    """The box of one patch. Only its near side is seen, so it is taken to be about as deep as it is wide or tall."""
    near, far = quantiles(points[:, 2], 0.12, 0.88)
    points = points * (points[:, 2:].clip(near, far) / points[:, 2:])
    lowest, height = quantiles(heights, 0.02, 0.98)
    _, sides, angle = cv2.minAreaRect(points[:, ::2].astype(np.float32))
    yaw = -np.radians(angle if sides[0] >= sides[1] else angle + 90)
    if max(sides) < 0.9:  # too small to show a direction
        yaw = np.arctan2(points[:, 0].mean(), points[:, 2].mean())
    axes = np.array([[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]])
    local = axes @ points[:, ::2].T
    low, high = local.min(1), local.max(1)
    length = max(high[0] - low[0], 0.15)
    width = max(high[1] - low[1], min(0.9 * length, 0.9 * height, 1.6))
    across = low[1] + width / 2 if low[1] + high[1] > 0 else high[1] - width / 2
    x, z = np.array([(low[0] + high[0]) / 2, across]) @ axes
    ground = quantiles(points[:, 1] + heights, 0.5)[0]

    # Walls, hedges, trees and verges stand on the road too, but they are long, cut off at the top, afloat or flat.
    solid = np.sqrt(np.mean(agreement > AGREED)) * len(points) / (len(points) + 40) * min(1.0, (height - lowest) / 0.3)
    apart = (height < 0.9 * _HIGHEST_M) * (length < _LONGEST_M) * (lowest < 0.25 + 0.3 * height)
    score = float(solid * (0.08 + 0.92 * apart) * min(1.0, 3 * height / length) / (1 + (x / (3 * corridor.width)) ** 2))
    return Box(
        UNKNOWN, score, score, (x, ground - height / 2, z), (length, width, height), float(wrap_angle(yaw)), box2d
    )
