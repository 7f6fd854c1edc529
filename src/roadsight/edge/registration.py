"""Placing a frame among those that are in the map already, since GPS is off by a metre or more.

Shape alone lets a frame slide along a street. So image features come first, and small_gicp aligns the clouds where
they fail: in the other direction, or in other light.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import small_gicp
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from roadsight.edge.messages import Position
from roadsight.edge.reconstruction import Frame
from roadsight.errors import InputError
from roadsight.geometry.poses import moved

_MOST_GPS_ERROR_M, _MOST_TURN = 10.0, np.radians(25)
_FEATURE_REACH_M, _TRIED, _LEAST_INLIERS = 12.0, 3, 18
_EXPECTED_PX, _MOST_OTHER_BITS = 8, 64
_GPS_SLACK_M, _GPS_PULL = 1.5, 0.01  # a step bends towards GPS by this share of its length, beyond the slack
_HEADING_SLACK, _TILT_SLACK, _ROAD_TILT_SLACK, _TURN_A_METRE = np.radians([1.0, 0.7, 5.0, 0.03])
_VOXEL_M = 0.3


class Placed(NamedTuple):
    upload: str
    vehicle: str
    pose: np.ndarray
    gps: np.ndarray


def register(
    frame: Frame, vehicle: str, position: Position, near: Sequence[Placed], read: Callable[[str], Frame]
) -> np.ndarray:
    """The frame's pose. `near` are the frames around it, newest first."""
    if not near:
        return frame.gps
    guess, own = frame.gps.copy(), next((other for other in near if other.vehicle == vehicle), None)
    if own:  # a vehicle's error changes slowly
        guess[:3, 3] += own.pose[:3, 3] - own.gps[:3, 3]
    by_distance = sorted(near, key=lambda other: float(np.linalg.norm((other.pose - guess)[:2, 3])))
    if position.altitude is None or abs(guess[2, 3] - by_distance[0].pose[2, 3]) < _MOST_GPS_ERROR_M:
        guess[2, 3] = by_distance[0].pose[2, 3] - read(by_distance[0].upload).height + frame.height

    alike = [other for other in by_distance if other.pose[:3, 2] @ guess[:3, 2] > 0.8]
    for other in [other for other in alike if np.linalg.norm((other.pose - guess)[:2, 3]) < _FEATURE_REACH_M][:_TRIED]:
        if (relative := _by_features(frame, read(other.upload))) is not None and _is_plausible(
            pose := other.pose @ relative, guess
        ):
            # Only the frame that goes on into new ground is pulled: any other would part from the map beside it.
            leads = other is own and all(((pose - x.pose)[:3, 3] @ pose[:3, 2]) > 0 for x in alike)
            return _pulled(pose, frame.gps, float(np.linalg.norm(relative[:3, 3])), position) if leads else pose
    ahead = guess[:3, 3] + 10 * guess[:3, 2]
    facing = sorted(near, key=lambda other: float(np.linalg.norm(other.pose[:3, 3] + 10 * other.pose[:3, 2] - ahead)))
    return _by_shape(frame, guess, [(read(other.upload), other.pose) for other in facing[:4]])


def _by_features(frame: Frame, other: Frame) -> np.ndarray | None:
    """The pose of `frame` in the other's camera frame."""
    if min(len(frame.slopes), len(other.slopes)) < _LEAST_INLIERS:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(frame.descriptors, other.descriptors, 2)
    own, theirs = (
        np.array([(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < 0.85 * b.distance], int).reshape(-1, 2).T
    )
    if len(own) < _LEAST_INLIERS:
        return None
    pixel = 1 / (2 * frame.camera[0])
    points, slopes = frame.corners[own].astype(float), other.slopes[theirs].astype(float)
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points,
        slopes / pixel,
        np.diag([1 / pixel, 1 / pixel, 1]),
        None,
        iterationsCount=300,
        reprojectionError=2.5,
        flags=cv2.SOLVEPNP_AP3P,
    )
    if not found or len(inliers) < _LEAST_INLIERS:
        return None
    pose, error = _pose(turn, shift), float(frame.error + other.error)
    pose = _refined(pose, points[inliers[:, 0]], other.corners[theirs[inliers[:, 0]]], pixel, error)
    own, theirs = _expected_pairs(frame, other, pose, _EXPECTED_PX * pixel)
    return _refined(pose, frame.corners[own], other.corners[theirs], pixel, error) if len(own) > len(inliers) else pose


def _expected_pairs(frame: Frame, other: Frame, pose: np.ndarray, reach: float) -> np.ndarray:
    """Indices (2, N) of like features where `pose` puts them. Many have too many doubles to be matched without it."""
    places = moved(frame.corners, pose)
    near = cdist(places[:, :2] / places[:, 2:].clip(0.1), other.slopes) < reach
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).match(frame.descriptors, other.descriptors, near.view(np.uint8))
    return np.array([(a.queryIdx, a.trainIdx) for a in pairs if a.distance < _MOST_OTHER_BITS], int).reshape(-1, 2).T


def _refined(pose: np.ndarray, source: np.ndarray, target: np.ndarray, pixel: float, error: float) -> np.ndarray:
    """Gauss-Newton steps on what stereo measures: direction and inverse depth, each by its own noise."""

    def measured(points: np.ndarray) -> np.ndarray:
        return np.column_stack([points[:, :2] / pixel, np.full(len(points), 1 / error)]) / points[:, 2:].clip(0.1)

    source, wanted = source.astype(float), measured(target.astype(float))
    for _ in range(4):
        points = moved(source, pose)
        found = measured(points)
        by_shift = (np.diag([1, 1, 0]) / pixel - found[..., None] * (0, 0, 1)) / points[:, None, 2:].clip(0.1)
        slopes = np.concatenate([np.cross(points[:, None], by_shift), by_shift], axis=2).reshape(-1, 6)
        weighted = slopes.T / (1 + ((wanted - found) ** 2).sum(1) / 2).repeat(3)
        step = np.linalg.lstsq(weighted @ slopes, weighted @ (wanted - found).ravel())[0]
        pose = _pose(step[:3], step[3:]) @ pose
    return pose


def _pose(turn: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return np.vstack([np.column_stack([cv2.Rodrigues(turn)[0], shift]), (0, 0, 0, 1)])


def _by_shape(frame: Frame, guess: np.ndarray, others: Sequence[tuple[Frame, np.ndarray]]) -> np.ndarray:
    """All in the guessed camera's frame, since map coordinates are too large for the library's voxels."""
    to_guess = np.linalg.inv(guess)
    target = np.concatenate([moved(other.points[::3].astype(float), to_guess @ pose) for other, pose in others])
    (target, tree), (source, _) = (
        small_gicp.preprocess_points(x, _VOXEL_M) for x in (target, frame.points[::3].astype(float))
    )
    own = source.points()[::4, :3]

    def distances(pose: np.ndarray) -> np.ndarray:
        return np.sqrt(tree.batch_nearest_neighbor_search(moved(own, pose))[1])

    if np.mean(distances(np.eye(4)) < 1.5) < 0.25:  # new ground
        return guess
    relative = np.eye(4)
    for reach in (2.5, 0.6):
        relative = small_gicp.align(target, source, tree, relative, max_correspondence_distance=reach).T_target_source
    apart = distances(relative)
    if not _is_plausible(guess @ relative, guess) or np.sum(apart < _VOXEL_M) < 0.5 * np.sum(apart < 1.5):
        raise InputError("it does not fit the map around its position")
    return guess @ relative


def _is_plausible(pose: np.ndarray, guess: np.ndarray) -> bool:
    turn = Rotation.from_matrix(pose[:3, :3] @ guess[:3, :3].T).magnitude()
    return bool(np.linalg.norm((pose - guess)[:3, 3]) < _MOST_GPS_ERROR_M and turn < _MOST_TURN)


def _pulled(pose: np.ndarray, gps: np.ndarray, step_m: float, position: Position) -> np.ndarray:
    """A chain of frames drifts without bound, and GPS does not. The pull is too slight to blur the map."""

    def beyond(error: np.ndarray, slack: np.ndarray | float, most: float) -> np.ndarray:
        return np.sign(error) * np.clip(np.abs(error) - slack, 0, most)

    tilt = _TILT_SLACK if position.tilt else _ROAD_TILT_SLACK
    turn = Rotation.from_matrix(gps[:3, :3] @ pose[:3, :3].T).as_rotvec()
    pulled = pose.copy()
    pulled[:3, :3] = (
        Rotation.from_rotvec(beyond(turn, np.array([tilt, tilt, _HEADING_SLACK]), _TURN_A_METRE * step_m)).as_matrix()
        @ pose[:3, :3]
    )
    pulled[:3, 3] += beyond(
        (gps - pose)[:3, 3] * (1, 1, position.altitude is not None), _GPS_SLACK_M, _GPS_PULL * step_m
    )
    return pulled
