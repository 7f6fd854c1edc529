"""What the foreground branch sees: the scene's shape, in terms that hold for any rig."""

import numpy as np
from numba import njit

from roadsight.geometry import Road
from roadsight.perception.canvas import Canvas
from roadsight.perception.matching import Match

RELIEF_CHANNELS = 8
_ASSUMED = Road((0.0, 1.0, 0.0), 1.5)


def relief(match: Match, road: Road | None, canvas: Canvas) -> np.ndarray:
    """A uint8 image (H/2, W/2, RELIEF_CHANNELS) of the canvas. Mirroring it mirrors the scene."""
    half, road = canvas.halved(), road or _ASSUMED
    down = np.array(road.down) @ canvas.camera_from_canvas @ half.camera.inverse_matrix
    agreement = half.draw(match.agreement, match.half_rig.camera)
    stereo = match.rig.camera.fx * match.rig.baseline_m
    return _channels(half.inverse_depth(match), agreement, down, road.camera_height, half.camera.fx, stereo)


@njit(cache=True, inline="always")
def squashed(value: float) -> int:
    """Any number as a level of a uint8 image, finest around 0."""
    return int(128.5 + 127 * value / (1 + abs(value)))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _channels(
    inverse: np.ndarray, agreement: np.ndarray, down: np.ndarray, camera_height: float, focal: float, stereo: float
) -> np.ndarray:
    rows, columns = inverse.shape
    image = np.zeros((rows, columns, RELIEF_CHANNELS), np.uint8)
    for v in range(rows):
        above, below = inverse[max(v - 1, 0)], inverse[min(v + 1, rows - 1)]
        for u in range(columns):
            here = inverse[v, u]
            if here < 1 / 150:
                continue
            depth = 1 / here
            height = camera_height - depth * (down[0] * u + down[1] * v + down[2])
            left, right = inverse[v, max(u - 2, 0)], inverse[v, min(u + 2, columns - 1)]
            image[v, u, 0] = min(max(64 + 48 * height, 1), 255)
            image[v, u, 1] = squashed(4 * height)
            image[v, u, 2] = squashed(depth / focal * 14 - 1)  # the size of a pixel
            image[v, u, 3] = squashed((below[u] - above[u]) * focal * camera_height - 1)  # +1 on road, -1 upright
            image[v, u, 4] = squashed((here - min(left, right)) * depth * depth * 0.5 - 1)  # stands out from a side
            image[v, u, 5] = squashed((max(left, right) - here) * depth * depth * 0.5 - 1)  # lies behind a side
            image[v, u, 6] = min(max(64 + 190 * agreement[v, u], 1), 255)
            image[v, u, 7] = squashed(depth * depth / stereo - 1)  # metres of range in a pixel of disparity
    return image
