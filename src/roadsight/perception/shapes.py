"""The surface that each class is expected to show inside its box, as a convex solid."""

import numpy as np
from numba import njit

# A row is a half-space n · p <= k, with p in units of the box's (length, height, width) from its middle, y down.
_BOX = [(1, 0, 0, 0.5), (-1, 0, 0, 0.5), (0, 1, 0, 0.5), (0, -1, 0, 0.5), (0, 0, 1, 0.5), (0, 0, -1, 0.5)]


def _solid(length: float, width: float, corner: tuple[float, float], *cuts: tuple[float, ...]) -> np.ndarray:
    """A box shrunk to these shares, with its upright edges cut by `corner` (along, across), and then by `cuts`."""
    x, z = length / 2, width / 2
    planes: list[tuple[float, ...]] = [
        (*plane[:3], plane[3] * share) for plane, share in zip(_BOX, (length, length, 1, 1, width, width), strict=True)
    ]
    planes += [(i / corner[0], 0, k / corner[1], x / corner[0] + z / corner[1] - 1) for i in (1, -1) for k in (1, -1)]
    return np.array([*planes, *cuts], float)


_TUMBLEHOME = [(0, -0.3, side, 0.5) for side in (1, -1)]
_BONNET, _REAR_WINDOW = (1, -0.8, 0, 0.48), (-1, -0.3, 0, 0.49)
_UPRIGHT = _solid(0.55, 0.6, (0.12, 0.12))
_SHAPES = {
    "car": _solid(0.96, 0.98, (0.05, 0.16), _BONNET, _REAR_WINDOW, *_TUMBLEHOME),
    "van": _solid(0.97, 0.98, (0.03, 0.1), (1, -0.4, 0, 0.5)),
    "truck": _solid(0.99, 0.98, (0.01, 0.03)),
    "pedestrian": _UPRIGHT,
    "cyclist": _solid(0.45, 0.6, (0.12, 0.12)),
}
_ANY = _solid(0.92, 0.92, (0.18, 0.18))


def shape_of(label: str) -> np.ndarray:
    return _SHAPES.get(label, _ANY)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def cast(rays: np.ndarray, shape: np.ndarray, center: np.ndarray, size: np.ndarray, yaw: float) -> np.ndarray:
    """Where rays (M, 2) of (x / z, y / z) first meet a solid in a box.

    A row holds the depth (0 for a miss), the height in the box from 0 to 1, and how the depth changes with the box's
    x, z and yaw.
    """
    cos, sin = np.cos(yaw), np.sin(yaw)
    planes = np.empty_like(shape)
    for index in range(len(shape)):
        along, down, across = shape[index, 0] / size[0], shape[index, 1] / size[2], shape[index, 2] / size[1]
        x, z = cos * along + sin * across, cos * across - sin * along
        planes[index] = x, down, z, shape[index, 3] + x * center[0] + down * center[1] + z * center[2]
    x, y = rays[:, 0].astype(np.float32), rays[:, 1].astype(np.float32)
    enter, leave = np.zeros(len(rays), np.float32), np.full(len(rays), 1e9, np.float32)
    faces = np.full(len(rays), -1, np.int32)
    for index, (a, b, c, reach) in enumerate(planes.astype(np.float32)):
        for ray in range(len(rays)):
            facing = a * x[ray] + b * y[ray] + c
            depth = reach / (facing if abs(facing) > np.float32(1e-9) else np.float32(1e-9))
            away = facing > np.float32(-1e-9)
            later = (depth > enter[ray]) & (not away)
            leave[ray] = min(leave[ray], depth if away else leave[ray])
            enter[ray], faces[ray] = depth if later else enter[ray], index if later else faces[ray]
    hits = np.zeros((len(rays), 5))
    for ray, face in enumerate(faces):
        if face >= 0 and enter[ray] < leave[ray]:
            z = enter[ray]
            by_x, by_z = planes[face, 0] * z / planes[face, 3], planes[face, 2] * z / planes[face, 3]
            hits[ray, 0], hits[ray, 1] = z, 0.5 - (z * y[ray] - center[1]) / size[2]
            hits[ray, 2], hits[ray, 3] = by_x, by_z
            hits[ray, 4] = by_x * (z - center[2]) - by_z * (z * x[ray] - center[0])
    return hits
