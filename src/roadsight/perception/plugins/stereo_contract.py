"""How a stereo network wants its images, and what its answer means: settled by pairs with known shifts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.perception.plugins.tensors import as_input, write_planes
from roadsight.runtime.engine import Engine
from roadsight.runtime.foreign import ForeignModel, running
from roadsight.sources.images import grey, rgb

MULTIPLE = 32
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_LEVELS = np.array([[0.0] * 3, [255.0] * 3])  # black and white
_SCALINGS = {
    "0 to 255": _LEVELS,
    "ImageNet": (_LEVELS / 255 - _MEAN) / _DEVIATION,
    "0 to 1": _LEVELS / 255,
    "-1 to 1": _LEVELS / 127.5 - 1,
}
_NAMED_SCALING = {"left_image": "ImageNet"}  # Fast-FoundationStereo's. The other families take 0 to 255
_TEST_SIZE = (704, 192)
_SHIFTS = (9, 26)  # of the upper and the lower half
_RANGES = (400, 300, 240, 176, 116, 84, 56, 40)  # a little under those that networks are frozen at
_LEAST_RIGHT = 0.85
_MOST_PIXELS = 1 << 24


@dataclass(frozen=True)
class Contract:
    scaling: str
    left: int = 0  # which input is the left view
    output: int = 0
    gain: float = 1.0  # from the output to pixels of disparity
    per_width: bool = False  # whether the output is a share of the width
    range_px: int = _SHIFTS[1]


class StereoNetwork:
    """Two images in, a disparity map out."""

    def __init__(self, engine: Engine[ForeignModel]) -> None:
        self.engine, model = engine, engine.model
        shapes = {port.shape for port in model.inputs}
        shape = shapes.pop() if len(shapes) == 1 else ()
        self._channels_last = len(shape) == 4 and shape[3] in (1, 3)
        if len(model.inputs) != 2 or len(shape) != 4 or not (self._channels_last or shape[1] in (1, 3, None)):
            raise InputError(
                f"{model.name}: a stereo model takes a left and a right image, each [1, 3, H, W], and gives disparity. "
                f"This one has {model.signature}"
            )
        self._batch, self._channels = shape[0] or 1, shape[3 if self._channels_last else 1] or 3
        self.fixed_size = shape[2:0:-1] if self._channels_last else shape[:1:-1]  # None for a side that is free
        self._test_size = (self.fixed_size[0] or _TEST_SIZE[0], self.fixed_size[1] or _TEST_SIZE[1])
        if min(self._test_size) < 64 or self._batch * self._test_size[0] * self._test_size[1] > _MOST_PIXELS:
            raise InputError(
                f"{model.name}: its input must have sides from 64 px, and at most 16 megapixels: {model.signature}"
            )

    def disparity(self, left: np.ndarray, right: np.ndarray, contract: Contract) -> np.ndarray:
        """For RGB images of a size that the network takes."""
        raw = self._maps(left, right, contract)[contract.output]
        assert raw is not None
        return raw * np.float32(contract.gain * (left.shape[1] if contract.per_width else 1))

    def settle(self) -> Contract:
        """The contract under which the network measures known shifts best."""
        (left, right), truth = _test_pair(self._test_size, _SHIFTS)
        trials = []
        for side in self._sides():
            trials += [
                trial
                for scaling in self._scalings()
                for trial in self._readings(left, right, truth, Contract(scaling, side))
            ]
            if passed := [
                (error, contract) for error, right_share, contract, _ in trials if right_share > _LEAST_RIGHT
            ]:
                # A wrong scaling works too, a little worse. So the signature's stands unless it is clearly beaten.
                least = min(error for error, _ in passed)
                contract = next(contract for error, contract in passed if error < 1.5 * least + 0.03)
                return replace(contract, range_px=self._range(contract))
        found = min(trials, key=lambda trial: trial[0])[3] if trials else "no map of the images' size"
        raise InputError(
            f"{self.engine.model.name}: it failed the self-test. A pair shifted by {_SHIFTS[0]} and {_SHIFTS[1]} px "
            f"gave {found}, under the best of four scalings. Its signature is {self.engine.model.signature}"
        )

    def _sides(self) -> tuple[int, int]:
        return (1, 0) if "left" in self.engine.model.inputs[1].name.lower() else (0, 1)

    def _scalings(self) -> list[str]:
        inputs = self.engine.model.inputs
        named = next((_NAMED_SCALING[port.name] for port in inputs if port.name in _NAMED_SCALING), "0 to 255")
        return list(dict.fromkeys([named, *_SCALINGS])) if inputs[0].dtype.kind == "f" else ["0 to 255"]

    def _readings(
        self, left: np.ndarray, right: np.ndarray, truth: np.ndarray, contract: Contract
    ) -> Iterator[tuple[float, float, Contract, str]]:
        """For each output and each gain: the error, the share that is right, the contract, and words."""
        for index, raw in enumerate(self._maps(left, right, contract)):
            if raw is None:
                continue
            found = " and ".join(f"{np.median(raw[truth == shift]):.3g}" for shift in _SHIFTS)
            for gain in (sign * size for size in (1, 0.5, 2, 0.25, 4) for sign in (1, -1)):
                for per_width in (False, True)[: 1 + (abs(gain) == 1)]:
                    errors = _errors(raw * gain * (left.shape[1] if per_width else 1), truth)
                    reading = replace(contract, output=index, gain=gain, per_width=per_width)
                    yield float(errors.mean()), float(np.mean(errors < 1)), reading, found

    def _range(self, contract: Contract) -> int:
        for shift in _RANGES:
            if shift <= 0.7 * self._test_size[0]:
                (left, right), truth = _test_pair(self._test_size, (shift - 8, shift))
                if np.mean(_errors(self.disparity(left, right, contract), truth) < 2) > 0.7:
                    return shift
        return contract.range_px

    def _maps(self, left: np.ndarray, right: np.ndarray, contract: Contract) -> list[np.ndarray | None]:
        """The first channel of each output, or None where it is no map of the images' size."""
        inputs = [self._tensor(view, contract.scaling) for view in ((right, left) if contract.left else (left, right))]
        with running(self.engine):
            outputs = self.engine("stereo", *inputs)
        outputs = [x[..., 0] if x.shape[-3:-1] == left.shape[:2] else x for x in outputs]
        return [
            x.reshape(-1, *left.shape[:2])[0].astype(np.float32, copy=False) if x.shape[-2:] == left.shape[:2] else None
            for x in outputs
        ]

    def _tensor(self, image: np.ndarray, scaling: str) -> np.ndarray:
        planes = np.empty((3, *image.shape[:2]), np.float32)
        write_planes(rgb(grey(image)) if self._channels == 1 else image, planes, 0, 0, *_SCALINGS[scaling])
        return as_input(planes[: self._channels], self._batch, self.engine.model.inputs[0].dtype, self._channels_last)


def _test_pair(size: tuple[int, int], shifts: tuple[int, int]) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Coloured blotches of all sizes, and their disparity: NaN near the borders and where the shift changes."""
    (width, height), rng = size, np.random.default_rng(0)
    wide = (width + max(shifts), height)
    layers = [
        cv2.resize(rng.normal(size=(height // cell + 2, wide[0] // cell + 2, 3)).astype(np.float32), wide) * cell**0.2
        for cell in (2, 4, 8, 16, 32)
    ]
    blotches = np.sum(layers, axis=0)
    texture = np.clip(120 + 11 * (blotches + blotches.sum(2, keepdims=True)), 0, 255).astype(np.uint8)
    right, truth = np.empty((height, width, 3), np.uint8), np.full((height, width), np.nan)
    for start, shift in zip((0, height // 2), shifts, strict=True):
        right[start:] = texture[start:, shift : shift + width]
        truth[start + height // 8 : start + 3 * height // 8, shift + 12 : -8] = shift
    return (np.ascontiguousarray(texture[:, :width]), right), truth


def _errors(disparity: np.ndarray, truth: np.ndarray) -> np.ndarray:
    known = np.isfinite(truth)
    return np.fmin(np.abs(disparity[known] - truth[known]), 30)
