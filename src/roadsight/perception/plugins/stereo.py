"""A user's stereo network as a matcher."""

import json
from dataclasses import asdict

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.perception.disparity import resized_disparity
from roadsight.perception.matching import Matcher
from roadsight.perception.plugins.stereo_contract import MULTIPLE, Contract, StereoNetwork
from roadsight.perception.views import Views
from roadsight.runtime.cache import cached
from roadsight.runtime.engine import Engine
from roadsight.runtime.foreign import ForeignModel
from roadsight.sources.images import resized

_SELF_TEST = 1  # raise it when the self-test changes, so that cached verdicts lapse
_MOST_INVALID = 0.2


class PluginMatcher(Matcher):
    """A side that is longer than the network's is squeezed to fit, and one that is shorter is padded."""

    foreign = True

    def __init__(self, engine: Engine[ForeignModel]) -> None:
        self._network, self._name = StereoNetwork(engine), engine.model.name
        key = (engine.model.digest, engine.runtime, engine.device, _SELF_TEST)
        verdict = cached("contract", key, lambda: json.dumps(asdict(self._network.settle())).encode())
        self.contract = Contract(**json.loads(verdict))

    def range_px(self, width: int) -> float:
        return self.contract.range_px * width / min(width, self._network.fixed_size[0] or width)

    def __call__(self, views: Views) -> np.ndarray:
        sides = list(zip(views.size, self._network.fixed_size, strict=True))
        width, height = (min(side, fixed or side) for side, fixed in sides)
        spare = [(fixed - min(side, fixed)) if fixed else -side % MULTIPLE for side, fixed in sides]
        left, right = (resized(view, (width, height)) for view in views.in_colour())
        if any(spare):
            left, right = (cv2.copyMakeBorder(x, spare[1], 0, 0, spare[0], cv2.BORDER_REPLICATE) for x in (left, right))
        disparity = self._network.disparity(left, right, self.contract)[spare[1] :, :width]
        if not -2 * width < disparity.min() <= disparity.max() < 2 * width:
            valid = np.abs(disparity) < 2 * width
            if (share := 1 - valid.mean()) > _MOST_INVALID:
                raise InputError(f"{self._name} gave NaN or impossible disparity for {share:.0%} of this pair")
            disparity[~valid] = 0
        if (width, height) == views.size:
            return np.ascontiguousarray(disparity)
        return resized_disparity(disparity * np.float32(views.size[0] / width), views.size)
