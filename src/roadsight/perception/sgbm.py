"""OpenCV's semi-global matcher."""

import cv2
import numpy as np

from roadsight.perception.disparity import filled
from roadsight.perception.matching import Matcher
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


class SemiGlobalMatcher(Matcher):
    """SGBM with its holes filled. It needs no trained weights."""

    def range_px(self, width: int) -> float:
        return _LEVELS - 8

    def __call__(self, views: Views) -> np.ndarray:
        return cv2.medianBlur(filled(semi_global(*views.grey, _LEVELS), 0.0), 5)
