"""Rigid poses, as 4×4 matrices."""

import numpy as np


def moved(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Points (..., 3) in the frame that `pose` leads to. As a matrix product this would wake BLAS's threads."""
    return points[..., :1] * pose[:3, 0] + points[..., 1:2] * pose[:3, 1] + points[..., 2:] * pose[:3, 2] + pose[:3, 3]


def upright_pose(x: float, y: float, z: float, yaw: float) -> np.ndarray:
    """Turned anticlockwise about z, which is up."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])


def rigid_fit(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The pose that brings points (N, 3) nearest to their partners (Kabsch)."""
    u, _, vt = np.linalg.svd((target - target.mean(0)).T @ (source - source.mean(0)))
    pose = np.eye(4)
    pose[:3, :3] = u * (1, 1, np.linalg.det(u @ vt)) @ vt
    pose[:3, 3] = target.mean(0) - pose[:3, :3] @ source.mean(0)
    return pose
