"""The pose between two calibrated lenses from what they both see, for pairs that are too far apart for one board."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from roadsight.errors import InputError
from roadsight.geometry.lens import Lens
from roadsight.rig import Rig
from roadsight.rig.optics import Optics
from roadsight.sources.images import grey

_LEAST_MATCHES = 40
_CLOSE_PX = 1.5
_LEAST_FORWARD = 0.3  # cosine of the widest angle off a lens's axis that is used


@dataclass(frozen=True)
class ScenePose:
    rig: Rig
    matches: int
    rms_px: float  # of their distances from the epipolar planes


def pose_from_scene(
    pairs: Iterable[tuple[np.ndarray, np.ndarray]], left: Lens, right: Lens, baseline_m: float
) -> ScenePose:
    """Features fix the rotation and the baseline's direction; its length must be measured, and scales every depth."""
    found, size = [np.zeros((0, 4))], None
    for pair in pairs:
        found.append(_matches(*pair))
        size = (pair[0].shape[1], pair[0].shape[0])
    pixels = np.concatenate(found)
    if len(pixels) < _LEAST_MATCHES:
        raise InputError(f"the views share {len(pixels)} features, and {_LEAST_MATCHES} are needed. Use more frames")
    a, b = left.rays(pixels[:, :2]), right.rays(pixels[:, 2:])
    usable = np.minimum(a[:, 2], b[:, 2]) > _LEAST_FORWARD
    a, b, focal = a[usable], b[usable], left.camera.fx

    fits = [_refined(rotation, shift, a, b, focal) for rotation, shift in _candidates(a, b, focal)]
    support = [
        np.sum((np.abs(errors) < _CLOSE_PX) & _in_front(rotation, shift, a, b)) for rotation, shift, errors in fits
    ]
    if max(support, default=0) < max(_LEAST_MATCHES, 0.3 * len(a)):
        raise InputError(
            "no pose explains the features. Check the lens files, and that the views were taken at one moment"
        )
    # Flat ground fits two poses equally well, and only one of them has the cameras side by side.
    plausible = [fit for fit, count in zip(fits, support, strict=True) if count > 0.9 * max(support)]
    rotation, shift, errors = max(plausible, key=lambda fit: abs(fit[1][0]))
    errors = errors[np.abs(errors) < _CLOSE_PX]
    rig = Rig.of(Optics.of(left, right, rotation, baseline_m * shift), size)
    return ScenePose(rig, len(errors), float(np.sqrt(np.mean(errors**2))))


def _matches(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Rows of a left pixel and its right one."""
    sift = cv2.SIFT.create(6000, contrastThreshold=0.01, enable_precise_upscale=True)
    (places, described), (other_places, other) = (sift.detectAndCompute(grey(view), None) for view in (left, right))
    if min(len(places), len(other_places)) < 2:
        return np.zeros((0, 4))
    pairs = cv2.BFMatcher().knnMatch(described, other, k=2)
    rows = [
        (*places[m.queryIdx].pt, *other_places[m.trainIdx].pt)
        for m, second in pairs
        if m.distance < 0.75 * second.distance
    ]
    return np.array(rows).reshape(-1, 4)


def _candidates(a: np.ndarray, b: np.ndarray, focal: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Poses from the essential matrix, and from a homography, which is what holds when the scene is flat."""
    if len(a) < _LEAST_MATCHES:
        return
    first, second = a[:, :2] / a[:, 2:], b[:, :2] / b[:, 2:]
    essential, inliers = cv2.findEssentialMat(first, second, np.eye(3), cv2.RANSAC, 0.999, _CLOSE_PX / focal)
    if essential is not None:
        _, rotation, shift, _ = cv2.recoverPose(essential[:3], first, second, np.eye(3), mask=inliers)
        yield rotation, shift.ravel()
    if (homography := cv2.findHomography(first, second, cv2.RANSAC, 2 * _CLOSE_PX / focal)[0]) is not None:
        _, rotations, shifts, _ = cv2.decomposeHomographyMat(homography, np.eye(3))
        yield from ((r, t.ravel()) for r, t in zip(rotations, shifts, strict=True) if np.linalg.norm(t) > 1e-3)


def _refined(
    rotation: np.ndarray, shift: np.ndarray, a: np.ndarray, b: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    def errors(pose: np.ndarray) -> np.ndarray:
        normals = np.cross(pose[3:], Rotation.from_rotvec(pose[:3]).apply(a))
        return focal * np.sum(normals * b, axis=1) / (np.linalg.norm(normals, axis=1) + 1e-12)

    start = np.concatenate([Rotation.from_matrix(rotation).as_rotvec(), shift / np.linalg.norm(shift)])
    pose = least_squares(
        lambda x: np.append(errors(x), x[3:] @ x[3:] - 1), start, loss="cauchy", f_scale=0.4, max_nfev=40
    ).x
    return Rotation.from_rotvec(pose[:3]).as_matrix(), pose[3:] / np.linalg.norm(pose[3:]), errors(pose)


def _in_front(rotation: np.ndarray, shift: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    turned = a @ rotation.T
    across = np.cross(turned, b)
    return (np.sum(np.cross(b, shift) * across, axis=1) > 0) & (np.sum(np.cross(turned, shift) * across, axis=1) > 0)
