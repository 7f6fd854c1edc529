"""OpenCV's semi-global matcher."""

import cv2
import numpy as np
from numba import njit

from roadsight.perception.views import Views

_LEVELS = 128


def semi_global(left: np.ndarray, right: np.ndarray, levels: int) -> np.ndarray:
    """Disparity of a grey pair, NaN where there is no unique match. The left edge is searched too."""
    matcher = cv2.StereoSGBM.create(
        numDisparities=levels,
        blockSize=5,
        P1=200,
        P2=1600,
        disp12MaxDiff=1,
        preFilterCap=31,
        uniquenessRatio=10,
        speckleWindowSize=120,
        speckleRange=1,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    padded = [cv2.copyMakeBorder(view, 0, 0, levels, 0, cv2.BORDER_REPLICATE) for view in (left, right)]
    disparity = matcher.compute(padded[0], padded[1])[:, levels:].astype(np.float32) / 16
    disparity[(disparity < 0) | (disparity > np.arange(left.shape[1]))] = np.nan
    return disparity


class SemiGlobalMatcher:
    """SGBM with its holes filled. It needs no trained weights."""

    range_px = _LEVELS - 8

    def __call__(self, views: Views) -> np.ndarray:
        return cv2.medianBlur(_filled(semi_global(*views.grey, _LEVELS)), 5)


@njit(cache=True, nogil=True)
def _filled(disparity: np.ndarray) -> np.ndarray:
    """Each hole takes the farther of its neighbours in the row, since most holes are background that one view hides."""
    for row in disparity:
        start = 0
        for u in range(len(row) + 1):
            if u == len(row) or not np.isnan(row[u]):
                if u > start:
                    farther = min(row[start - 1] if start else np.inf, row[u] if u < len(row) else np.inf)
                    row[start:u] = farther if farther < np.inf else 0.0
                start = u + 1
    return disparity
