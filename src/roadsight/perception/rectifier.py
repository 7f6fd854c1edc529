"""Choosing how a rig's images are rectified."""

import numpy as np

from roadsight.perception.landmarks import ENOUGH, find_landmarks
from roadsight.perception.views import Views
from roadsight.rig import Rig
from roadsight.rig.rectification import Rectification, rectification
from roadsight.sources.images import resized

_CLEARLY_BETTER = 0.7


class Rectifier:
    """A ROS calibration describes raw and rectified images of one size, and topic names do not always say which.

    The first pair with enough texture settles it, by which reading leaves the rows in line.
    """

    def __init__(self) -> None:
        self._settled: dict[Rig, Rig] = {}

    def choose(self, rig: Rig, left: np.ndarray, right: np.ndarray) -> Rectification:
        rig = rig.for_images(left.shape[1], left.shape[0])
        if rig.modes and rig not in self._settled:
            own, *others = (_row_error(rectification(mode), left, right) for mode in (rig, *rig.modes))
            if min(own, *others) < np.inf:
                self._settled[rig] = rig.modes[int(np.argmin(others))] if min(others) < _CLEARLY_BETTER * own else rig
        return rectification(self._settled.get(rig, rig))

    def reduced(
        self, rig: Rig, left: np.ndarray, right: np.ndarray, size: tuple[int, int]
    ) -> tuple[Rectification, np.ndarray, np.ndarray]:
        """Raw images shrunk so far that, once rectified, they just cover `size`. That spares rectifying the rest."""
        whole = self.choose(rig, left, right)
        assert whole.rig.size is not None
        if not whole.maps or (scale := max(np.divide(size, whole.rig.size))) > 0.8:
            return whole, left, right
        height, width = left.shape[:2]
        small = (max(32, round(scale * width)), max(32, round(scale * height)))
        own = rig.for_images(width, height)
        own = self._settled.get(own, own).scaled(small[0] / width, small[1] / height, small)
        return rectification(own), resized(left, small), resized(right, small)


def _row_error(rectify: Rectification, left: np.ndarray, right: np.ndarray) -> float:
    landmarks = find_landmarks(Views.of(*rectify(left, right), rectify.rig))
    return float(np.percentile(np.abs(landmarks.row_error), 70)) if len(landmarks) >= ENOUGH else np.inf
