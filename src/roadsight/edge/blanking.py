"""Covering people and vehicles before a pair leaves the vehicle. A detector misses some, so this is not anonymity."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from roadsight.geometry import Road
from roadsight.perception.detector import Detector
from roadsight.perception.one_view import CAR_ROOF, detect_left
from roadsight.perception.scene import Scene
from roadsight.rig import Rig

_MARGIN, _MARGIN_PX = 0.13, 3
_GREY = 118


def found_in(detector: Detector, view: np.ndarray, rig: Rig, road: Road | None = None) -> np.ndarray:
    """Rectangles (N, 4) around all in one image that may be a person or a vehicle."""
    found = detect_left(detector, view, rig, road or CAR_ROOF)
    # What is large and real is found with confidence, and what is large and false would cover much of the road.
    side = np.sqrt(np.prod(found.box2d[:, 2:] - found.box2d[:, :2], axis=1) / np.prod(view.shape[:2]))
    return _grown(found.box2d[found.score > np.minimum(0.09 + side / 2, 0.35)], view.shape)


def rectangles(detector: Detector, scene: Scene, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those for the left view and the right. What the pair shows is covered in both, and each view is searched too."""
    things = scene.objects[~np.isin(scene.objects.label, [*scene.still])]
    near, far = (
        scene.rig.disparity_at(np.maximum(things.center[:, 2] + side * things.size[:, 0] / 2, 1)) for side in (-1, 1)
    )
    shifted = things.box2d - np.column_stack([near, 0 * near, far, 0 * far])
    left, right = (
        np.concatenate([_grown(box2d, view.shape), found_in(detector, view, scene.rig, scene.road)])
        for box2d, view in ((things.box2d, scene.left), (shifted, right))
    )
    return left, right


def blanked(image: np.ndarray, covers: ArrayLike) -> np.ndarray:
    image = image.copy()
    image[covered(image.shape, covers)] = _GREY
    return image


def softened(image: np.ndarray, covers: ArrayLike) -> np.ndarray:
    """Each column of a cover repeats the nearest pixel above or below it. A matcher would take its edge for real."""
    image = image.copy()
    _smear(image.reshape(*image.shape[:2], -1), covered(image.shape, np.reshape(covers, (-1, 4)) + (-1, -1, 1, 1)))
    return image


@njit(cache=True, nogil=True)
def _smear(image: np.ndarray, mask: np.ndarray) -> None:
    rows = len(mask)
    for u in range(mask.shape[1]):
        above = -1
        for below in range(rows + 1):
            if below == rows or not mask[below, u]:
                for v in range(above + 1, below if above >= 0 or below < rows else 0):
                    source = above if below == rows or (above >= 0 and v - above < below - v) else below
                    for channel in range(image.shape[2]):
                        image[v, u, channel] = image[source, u, channel]
                above = below


def covered(shape: tuple[int, ...], covers: ArrayLike) -> np.ndarray:
    mask = np.zeros(shape[:2], bool)
    for left, top, right, bottom in np.reshape(covers, (-1, 4)).clip(0).astype(int):
        mask[top:bottom, left:right] = True
    return mask


def _grown(box2d: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    margin = _MARGIN * (box2d[:, 2:] - box2d[:, :2]) + _MARGIN_PX
    return np.clip(box2d + np.hstack([-margin, margin + 1]), 0, shape[1::-1] * 2).round().astype(int)
