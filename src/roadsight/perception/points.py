"""A depth map's pixels as points, one at a time, without arrays of rays. A camera is its fx, fy, cx and cy."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, inline="always")
def _point(camera: np.ndarray, u: int, v: int, depth: float) -> tuple[float, float, float]:
    return (u - camera[2]) / camera[0] * depth, (v - camera[3]) / camera[1] * depth, 1.0 * depth


@njit(cache=True, nogil=True, fastmath={"arcp", "contract"}, error_model="numpy")
def points_of(
    depth: np.ndarray, image: np.ndarray, keep: np.ndarray, camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points and colours of the pixels in `keep`."""
    count, index = keep.view(np.uint8).sum(), np.uint64(0)
    points, colors = np.empty((count, 3), np.float32), np.empty((count, 3), np.uint8)
    for v in range(keep.shape[0]):
        for u in range(keep.shape[1]):
            if keep[v, u]:
                points[index, 0], points[index, 1], points[index, 2] = _point(camera, u, v, depth[v, u])
                colors[index, 0], colors[index, 1], colors[index, 2] = image[v, u, 0], image[v, u, 1], image[v, u, 2]
                index += np.uint64(1)
    return points, colors


@njit(cache=True, nogil=True, fastmath={"arcp", "contract"}, error_model="numpy")
def mark_inside(
    mask: np.ndarray,
    depth: np.ndarray,
    camera: np.ndarray,
    windows: np.ndarray,
    centres: np.ndarray,
    axes: np.ndarray,
    reach: np.ndarray,
) -> None:
    """Set the pixels of each window whose points lie within `reach` of its box's centre, along each of its axes."""
    for box, (left, top, right, bottom) in enumerate(windows):
        for v in range(top, min(bottom, len(mask))):
            for u in range(left, min(right, mask.shape[1])):
                x, y, z = _point(camera, u, v, min(depth[v, u], 1e4))
                x, y, z, inside = x - centres[box, 0], y - centres[box, 1], z - centres[box, 2], True
                for axis in range(3):
                    inside &= (
                        abs(x * axes[box, 0, axis] + y * axes[box, 1, axis] + z * axes[box, 2, axis])
                        <= reach[box, axis]
                    )
                mask[v, u] |= inside
