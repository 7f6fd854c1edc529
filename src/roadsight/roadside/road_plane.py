"""Finding the road in a pair's own images, and mending a slightly wrong calibration by it."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera
from roadsight.perception.contrast import local_contrast
from roadsight.rig import Rig
from roadsight.rig.optics import Optics
from roadsight.roadside.overhead import Overhead, Warp, optics_of

_CAMERA, _SIZE = Camera(260, 260, 340, 200), (680, 400)
_MOST_ROW_ERROR = 12 / 260
_ON_PLANE = 1.2 / 260
_ENOUGH, _PLENTY = 25, 150
_HEIGHTS_M = (1.5, 40)
_MOST_ROLL, _MOST_TILT = np.radians(15), np.radians(55)


def matched_features(first: np.ndarray, second: np.ndarray, masks: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The pixels (2, N, 2) of the spots that two images of asphalt clearly share."""
    sift, rim = cv2.SIFT.create(2500, contrastThreshold=0.02, enable_precise_upscale=True), np.ones((9, 9), np.uint8)
    found = [
        sift.detectAndCompute(local_contrast(cv2.GaussianBlur(image, (0, 0), 0.8)), cv2.erode(mask.view(np.uint8), rim))
        for image, mask in zip((first, second), masks, strict=True)
    ]
    if min(len(points) for points, _ in found) < 2:
        return np.zeros((2, 0, 2))
    best = [a for a, b in cv2.BFMatcher().knnMatch(found[0][1], found[1][1], 2) if a.distance < 0.8 * b.distance]
    return np.array([[found[0][0][m.queryIdx].pt for m in best], [found[1][0][m.trainIdx].pt for m in best]]).reshape(
        2, -1, 2
    )


def find_road(rig: Rig, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> Overhead:
    """The road is the farthest large plane. `rig` fits the pairs, which are read only until it is plain."""
    assert rig.size is not None
    optics, to_ray = optics_of(rig), np.linalg.inv(_CAMERA.matrix)
    lenses = zip((optics.left, optics.right), optics.rectifying_rotations, strict=True)
    warps = [Warp(lens, rig.size, rotation.T @ to_ray, _SIZE, _CAMERA.fx) for lens, rotation in lenses]
    slopes, inliers = np.zeros((2, 0, 2)), np.zeros(0, bool)
    for left, right in pairs:
        pixels = matched_features(warps[0](left), warps[1](right), (warps[0].valid, warps[1].valid))
        found = _CAMERA.unproject(pixels[..., 0], pixels[..., 1])[..., :2]
        slopes = np.concatenate([slopes, found[:, np.abs(found[0, :, 1] - found[1, :, 1]) < _MOST_ROW_ERROR]], 1)
        if (inliers := _farthest_plane(slopes, rig.baseline_m)).sum() >= _PLENTY:
            break
    if inliers.sum() < _ENOUGH:
        raise InputError(
            "no road can be found: the two views share no textured plane 1.5 to 40 m away. Check that they look down "
            "on the same road, that left and right are not swapped, and that the calibration is this pair's"
        )
    optics, (left, right) = _mended(optics, *slopes[:, inliers])
    terms, disparity = np.column_stack([left, np.ones(len(left))]), left[:, 0] - right[:, 0]
    weight = central = 0.02 + np.exp(-(((left[:, 0] + right[:, 0]) / 0.7) ** 2))  # the lane below, not the camber
    for _ in range(4):
        plane = np.linalg.lstsq(terms * weight[:, None], disparity * weight)[0]
        weight = central / np.hypot(1, (terms @ plane - disparity) / (0.3 * _ON_PLANE))
    length = float(np.linalg.norm(plane))
    return Overhead(optics, rig.size, optics.rectifying_rotations[0].T @ plane / length, rig.baseline_m / length)


def _farthest_plane(slopes: np.ndarray, baseline_m: float) -> np.ndarray:
    """Which matches lie on it. A plane in space is a plane in disparity too."""
    terms, disparity = np.column_stack([slopes[0], np.ones(slopes.shape[1])]), slopes[0, :, 0] - slopes[1, :, 0]
    chosen, free, rng = np.zeros(len(terms), bool), np.ones(len(terms), bool), np.random.default_rng(0)
    while free.sum() >= _ENOUGH:
        triples = rng.choice(np.flatnonzero(free), (600, 3))
        triples = triples[np.abs(np.linalg.det(terms[triples])) > 1e-3]
        planes = np.linalg.solve(terms[triples], disparity[triples][..., None])[..., 0]
        height, (x, y, z) = baseline_m / (np.linalg.norm(planes, axis=1) + 1e-12), planes.T
        level = (np.abs(x) < np.tan(_MOST_ROLL) * np.hypot(y, z)) & (np.abs(y) < np.tan(_MOST_TILT) * z)
        planes = planes[level & (height > _HEIGHTS_M[0]) & (height < _HEIGHTS_M[1])]
        on_plane = (np.abs(planes @ terms.T - disparity) < _ON_PLANE) & free
        if not len(planes) or (best := on_plane[on_plane.sum(1).argmax()]).sum() < max(_ENOUGH, 0.3 * chosen.sum()):
            break
        chosen, plane = best, planes[on_plane.sum(1).argmax()]
        free = disparity < 0.93 * terms @ plane  # a roof has the road behind it
    return chosen


def _mended(optics: Optics, left: np.ndarray, right: np.ndarray) -> tuple[Optics, tuple[np.ndarray, np.ndarray]]:
    """The right camera turned so that the rows of matches agree, and the matches' slopes after that."""
    (u, v), error = right.T, left[:, 1] - right[:, 1]
    terms, turn = np.column_stack([-1 - v * v, u * v, u]), np.array([-np.median(error), 0, 0])
    for spread in np.array([4, 2, 1, 0.5]) / _CAMERA.fx:
        weighted = terms.T / (1 + ((error - terms @ turn) / spread) ** 2)
        turn = np.linalg.solve(weighted @ terms + np.diag([1e-6, 10, 1e-3]), weighted @ error)  # rows say little of yaw
    rotation, rectifying = cv2.Rodrigues(turn)[0], optics.rectifying_rotations
    right_from_left = (rotation @ rectifying[1]).T @ rectifying[0]
    mended = replace(
        optics,
        rotation=tuple(cv2.Rodrigues(right_from_left)[0].ravel().tolist()),
        translation_m=tuple((-right_from_left @ optics.right_position_m).tolist()),
    )
    back = mended.rectifying_rotations[0] @ rectifying[0].T
    rays = [np.column_stack([x, np.ones(len(x))]) @ r.T for x, r in ((left, back), (right, back @ rotation))]
    return mended, (rays[0][:, :2] / rays[0][:, 2:], rays[1][:, :2] / rays[1][:, 2:])
