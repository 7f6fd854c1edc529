"""Choosing how a rig's images are rectified."""

from functools import lru_cache

import numpy as np

from roadsight.perception.landmarks import ENOUGH, find_landmarks
from roadsight.perception.views import Views
from roadsight.rig import Rig
from roadsight.rig.rectification import Rectification, rectification

_CLEARLY_BETTER = 0.7


class Rectifier:
    """A ROS calibration describes raw and rectified images of one size, and topic names do not always say which.

    The first pair with enough texture settles it, by which reading leaves the rows in line.
    """

    def __init__(self) -> None:
        self._settled: dict[Rig, Rig] = {}

    def choose(self, rig: Rig, left: np.ndarray, right: np.ndarray, corrected: bool = True) -> Rectification:
        """Unless `corrected`, the rig is left without its disparity correction."""
        rig = _fitted(rig, left.shape[1], left.shape[0], corrected)
        if rig.modes and rig not in self._settled:
            own, *others = (_row_error(rectification(mode), left, right) for mode in (rig, *rig.modes))
            if min(own, *others) < np.inf:
                self._settled[rig] = rig.modes[int(np.argmin(others))] if min(others) < _CLEARLY_BETTER * own else rig
        return rectification(self._settled.get(rig, rig))


@lru_cache(maxsize=16)
def _fitted(rig: Rig, width: int, height: int, corrected: bool) -> Rig:
    return (rig if corrected else rig.uncorrected()).for_images(width, height)


def _row_error(rectify: Rectification, left: np.ndarray, right: np.ndarray) -> float:
    landmarks = find_landmarks(Views.of(*rectify(left, right), rectify.rig))
    return float(np.percentile(np.abs(landmarks.row_error), 70)) if len(landmarks) >= ENOUGH else np.inf
