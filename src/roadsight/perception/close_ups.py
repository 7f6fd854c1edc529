"""A second look at whatever may be a person, from close up.

On the canvas, a cyclist at 40 m is three cells tall, and much like a pedestrian, a post or a parked bicycle.
"""

from collections.abc import Callable

import cv2
import numpy as np

from roadsight.perception.views import brightened
from roadsight.sources.images import rgb

PEOPLE = ("pedestrian", "cyclist")
SIZE = (64, 96)
OUTLINE = (16, 24)  # the cells in which the inspector says what it sees of somebody
CONTEXT = 1.4
_MOST_OVERSAMPLED = 4

# From windows to their pictures, and to which of those show more than the left camera sees.
CloseUps = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def windows_around(box2d: np.ndarray) -> np.ndarray:
    """The middle, width and height (N, 4) of what a close-up of each box shows."""
    width, height = np.maximum(box2d[:, 2:] - box2d[:, :2], 2).T
    extent = CONTEXT * np.column_stack([np.maximum(width, height * SIZE[0] / SIZE[1]), height])
    return np.hstack([(box2d[:, :2] + box2d[:, 2:]) / 2, extent])


def close_up(image: np.ndarray, to_image: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The RGB picture of a window. `to_image` is the homography from the window's pixels to the image's."""
    return rgb(brightened(cut(image, to_image, window)))


def close_ups(image: np.ndarray, to_image: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `CloseUps` of one view alone."""
    return np.stack([close_up(image, to_image, window) for window in windows]), np.zeros(len(windows), bool)


def cut(image: np.ndarray, to_image: np.ndarray, window: np.ndarray) -> np.ndarray:
    times = int(np.clip(np.ceil(abs(to_image[1, 1]) * window[3] / SIZE[1] / 1.5), 1, _MOST_OVERSAMPLED))
    step = window[2:] / SIZE / times
    corner = window[:2] - window[2:] / 2 + step / 2
    matrix = to_image @ np.array([[step[0], 0, corner[0]], [0, step[1], corner[1]], [0, 0, 1]])
    size, flags = (times * SIZE[0], times * SIZE[1]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpPerspective(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(large, SIZE, interpolation=cv2.INTER_AREA)


def out_of_windows(shares: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Boxes in pixels, from boxes that run from -0.5 to 0.5 across their windows."""
    return np.tile(windows[:, :2], 2) + shares * np.tile(windows[:, 2:], 2)


def outlines_in_boxes(outlines: np.ndarray, shares: np.ndarray, counts: tuple[int, int]) -> np.ndarray:
    """Outlines (N, cells) of windows, read on a grid of `counts` columns and rows in a box of each, row by row."""
    step = (shares[:, 2:] - shares[:, :2]) * OUTLINE / counts
    first = (shares[:, :2] + 0.5) * OUTLINE - 0.5 + step / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.array(
        [
            cv2.warpAffine(outline.reshape(OUTLINE[::-1]), np.column_stack([np.diag(by), at]), counts, flags=flags)
            for outline, by, at in zip(outlines, step, first, strict=True)
        ]
    ).reshape(len(shares), -1)


def into_windows(box2d: np.ndarray, windows: np.ndarray) -> np.ndarray:
    return (box2d - np.tile(windows[:, :2], 2)) / np.tile(windows[:, 2:], 2)
