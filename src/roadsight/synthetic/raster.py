"""Which triangle each pixel sees, and how far away."""

import numpy as np
from numba import njit

from roadsight.geometry import Camera

_NEAR_M = 0.02


def rasterise(corners: np.ndarray, camera: Camera, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The nearest face (-1 for none) and its depth at each pixel centre, for corners in the camera's frame."""
    faces = np.full(size[::-1], -1, np.int32)
    nearness = np.zeros(size[::-1], np.float64)
    _draw((corners.reshape(-1, 3) @ camera.matrix.T).reshape(-1, 3, 3), faces, nearness)
    with np.errstate(divide="ignore"):
        return faces, 1 / nearness


@njit(cache=True, nogil=True)
def _draw(corners: np.ndarray, faces: np.ndarray, nearness: np.ndarray) -> None:
    """Edge functions in homogeneous pixels need no clipping, and their sum is the inverse depth."""
    rows, columns = faces.shape
    edges = np.empty((3, 3))
    for face in range(len(corners)):
        p = corners[face]
        if max(p[0, 2], p[1, 2], p[2, 2]) < _NEAR_M:
            continue
        for i in range(3):
            for k in range(3):
                j, m, a, b = (i + 1) % 3, (i + 2) % 3, (k + 1) % 3, (k + 2) % 3
                edges[i, k] = p[j, a] * p[m, b] - p[j, b] * p[m, a]
        volume = edges[0, 0] * p[0, 0] + edges[0, 1] * p[0, 1] + edges[0, 2] * p[0, 2]
        if abs(volume) < 1e-9:
            continue
        top, bottom = 0.0, rows - 1.0
        if min(p[0, 2], p[1, 2], p[2, 2]) > _NEAR_M:
            v0, v1, v2 = p[0, 1] / p[0, 2], p[1, 1] / p[1, 2], p[2, 1] / p[2, 2]
            top, bottom = max(top, np.ceil(min(v0, v1, v2))), min(bottom, np.floor(max(v0, v1, v2)))
        for v in range(int(top), int(bottom) + 1):
            first, last, slope, start = 0.0, columns - 1.0, 0.0, 0.0
            for i in range(3):
                along, across = edges[i, 0] / volume, (edges[i, 1] * v + edges[i, 2]) / volume
                slope, start = slope + along, start + across
                if along > 1e-15:
                    first = max(first, -across / along - 1e-6)
                elif along < -1e-15:
                    last = min(last, -across / along + 1e-6)
                elif across < 0:
                    last = -1.0
            if first > last:
                continue
            for u in range(int(np.ceil(first)), int(last) + 1):
                if slope * u + start > nearness[v, u]:
                    nearness[v, u], faces[v, u] = slope * u + start, face
