"""Images as the planes of floats that other people's networks take."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, fastmath=True)
def write_planes(
    image: np.ndarray, planes: np.ndarray, left: int, top: int, black: np.ndarray, white: np.ndarray
) -> None:
    """Write an RGB image into `planes` (3, H, W) from a corner on, scaled so that 0 is `black` and 255 is `white`."""
    width = image.shape[1]
    for v in range(len(image)):
        row = image[v].ravel()
        for channel in range(3):
            target, source = planes[channel, top + v, left : left + width], row[channel:]
            start, gain = np.float32(black[channel]), np.float32((white[channel] - black[channel]) / 255)
            for u in range(width):
                target[u] = start + gain * np.float32(source[3 * u])


def as_input(planes: np.ndarray, batch: int, dtype: np.dtype, channels_last: bool = False) -> np.ndarray:
    """The planes of one image as a batch of copies. In the usual case nothing is copied."""
    tensor = planes[None] if batch == 1 else np.stack([planes] * batch)
    return np.ascontiguousarray(tensor.transpose(0, 2, 3, 1) if channels_last else tensor, dtype)
