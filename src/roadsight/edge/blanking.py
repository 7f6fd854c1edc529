"""Covering people and vehicles before a pair leaves the vehicle. A detector misses some, so this is not anonymity."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from roadsight.geometry import Road
from roadsight.perception.detector import Detector
from roadsight.perception.one_view import CAR_ROOF, detect_left
from roadsight.perception.scene import Scene
from roadsight.rig import Rig

_MARGIN, _MARGIN_PX = 0.15, 3
_GREY = 118


def found_in(detector: Detector, view: np.ndarray, rig: Rig, road: Road | None = None) -> np.ndarray:
    """Rectangles (N, 4) around all in one image that may be a person or a vehicle."""
    found = detect_left(detector, view, rig, road or CAR_ROOF)
    # What is large and real is found with confidence, and what is large and false would cover much of the road.
    side = np.sqrt(np.prod(found.box2d[:, 2:] - found.box2d[:, :2], axis=1) / np.prod(view.shape[:2]))
    return _grown(found.box2d[found.score > np.minimum(0.07 + side / 2, 0.3)], view.shape)


def rectangles(detector: Detector, scene: Scene, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those for the left view and the right. What the pair shows is covered in both, and each view is searched too."""
    things = scene.objects[~np.isin(scene.objects.label, [*scene.still])]
    near, far = (
        scene.rig.disparity_at(np.maximum(things.center[:, 2] + side * things.size[:, 0] / 2, 1)) for side in (-1, 1)
    )
    for index, (u0, v0, u1, v1) in enumerate(things.box2d.clip(0).astype(int)):  # its near end may be out of view
        if (measured := scene.disparity[v0 : v1 + 1 : 2, u0 : u1 + 1 : 2]).size:
            near[index] = np.clip(1.1 * np.percentile(measured, 95), far[index], near[index])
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
    """With each cover fading in from what is around it. A matcher would take its edge for real."""
    mask = covered(image.shape, covers).view(np.uint8)
    if not mask.any():
        return image
    shown = cv2.cvtColor(image, cv2.COLOR_GRAY2RGBA if image.ndim == 2 else cv2.COLOR_RGB2RGBA)
    fill = _spread(cv2.pyrDown(cv2.copyTo(shown, 1 - mask)).astype(np.float32))
    fill = cv2.resize(cv2.convertScaleAbs(fill[..., :3]), image.shape[1::-1])
    return cv2.copyTo(fill if image.ndim == 3 else fill[..., 0].copy(), mask, image.copy())


def _spread(weighted: np.ndarray) -> np.ndarray:
    """Fill what is transparent in a premultiplied RGBA image from ever coarser copies of it."""
    alpha = weighted[..., 3:] / 255
    if min(weighted.shape[:2]) <= 2:
        return weighted / (alpha + 1e-6)
    coarse = cv2.pyrUp(_spread(cv2.pyrDown(weighted)), dstsize=weighted.shape[1::-1])
    gain = 1 / np.maximum(alpha, 0.02)
    return gain * weighted + (1 - gain * alpha) * coarse


def covered(shape: tuple[int, ...], covers: ArrayLike) -> np.ndarray:
    mask = np.zeros(shape[:2], bool)
    for left, top, right, bottom in np.reshape(covers, (-1, 4)).clip(0).astype(int):
        mask[top:bottom, left:right] = True
    return mask


def _grown(box2d: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    margin = _MARGIN * (box2d[:, 2:] - box2d[:, :2]) + _MARGIN_PX
    return np.clip(box2d + np.hstack([-margin, margin + 1]), 0, shape[1::-1] * 2).round().astype(int)
