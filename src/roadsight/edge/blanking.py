"""Covering people and vehicles before a pair leaves the vehicle. A detector misses some, so this is not anonymity."""

import numpy as np

from roadsight.geometry import Road
from roadsight.geometry.boxes import UNKNOWN
from roadsight.geometry.overlap import iou_2d
from roadsight.perception.close_ups import PEOPLE
from roadsight.perception.detector import Detector
from roadsight.perception.one_view import CAR_ROOF, detect_left
from roadsight.perception.scene import Scene
from roadsight.rig import Rig

_MARGIN, _MARGIN_PX = 0.15, 3
_SURE = 0.3
_LOWEST_VEHICLE_M = 1.2


def found_in(
    detector: Detector, view: np.ndarray, rig: Rig, road: Road | None = None, low: np.ndarray | None = None
) -> np.ndarray:
    """Rectangles (N, 4) around all in one image that may be a person or a vehicle.

    A cover would keep an obstacle off the map, so a faint vehicle on one of the `low` boxes gets none.
    """
    found = detect_left(detector, view, rig, road or CAR_ROOF, closely=False)  # whatever may be a person is covered
    if low is not None:
        on_obstacle = iou_2d(found.box2d, low).max(1, initial=0) > 0.5
        found = found[~on_obstacle | np.isin(found.label, PEOPLE) | (found.score > _SURE)]
    # What is large and real is found with confidence, and what is large and false would cover much of the road.
    side = np.sqrt(np.prod(found.box2d[:, 2:] - found.box2d[:, :2], axis=1) / np.prod(view.shape[:2]))
    return _grown(found.box2d[found.score > np.minimum(0.07 + side / 2, _SURE)], view.shape)


def rectangles(detector: Detector, scene: Scene, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those for the left view and the right. What the pair shows is covered in both, and each view is searched too."""
    things = scene.objects
    moving = ~np.isin(things.label, [*scene.still])
    low = (things.label == UNKNOWN) & (things.size[:, 2] < _LOWEST_VEHICLE_M)
    near, far = (
        scene.rig.disparity_at(np.maximum(things.center[:, 2] + side * things.size[:, 0] / 2, 1)) for side in (-1, 1)
    )
    for index, (u0, v0, u1, v1) in enumerate(things.box2d.clip(0).astype(int)):  # its near end may be out of view
        if (measured := scene.disparity[v0 : v1 + 1 : 2, u0 : u1 + 1 : 2]).size:
            near[index] = np.clip(1.1 * np.percentile(measured, 95), far[index], near[index])
    shifted = things.box2d - np.column_stack([near, 0 * near, far, 0 * far])
    left, right = (
        np.concatenate([_grown(box2d[moving], view.shape), found_in(detector, view, scene.rig, scene.road, box2d[low])])
        for box2d, view in ((things.box2d, scene.left), (shifted, right))
    )
    return left, right


def _grown(box2d: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    margin = _MARGIN * (box2d[:, 2:] - box2d[:, :2]) + _MARGIN_PX
    return np.clip(box2d + np.hstack([-margin, margin + 1]), 0, shape[1::-1] * 2).round().astype(int)
