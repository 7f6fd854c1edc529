"""NVIDIA GPUs, through ONNX Runtime's CUDA and TensorRT providers. Float16 must first be seen to be right."""

import logging
import platform
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
import onnx
import onnxruntime
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from roadsight.errors import InputError
from roadsight.runtime import onnxruntime_backend
from roadsight.runtime.cache import cache_path
from roadsight.runtime.engine import Compiled, Network
from roadsight.runtime.model_file import Shapes
from roadsight.runtime.onnxruntime_backend import ERRORS, Providers

log = logging.getLogger(__name__)

_PROVIDERS = {"cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
_EXACT_STAGES = ("decode", "fit")  # they are tiny, and hold pixel coordinates
_PROBE = '<ir_version: 9, opset_import: ["": 18]> probe (float[1] x) => (float[1] y) { y = Relu(x) }'


def providers(device: str, half: bool, key: object) -> Providers:
    """TensorRT hands what it lacks to CUDA. Its engines are kept by `key`, since it does not notice other weights."""
    cuda = (_PROVIDERS["cuda"], {"cudnn_conv_algo_search": "HEURISTIC"})
    if device == "cuda":
        return [cuda]
    folder = cache_path("tensorrt", (key, half, onnxruntime.__version__))
    folder.mkdir(parents=True, exist_ok=True)
    options = {
        "trt_fp16_enable": half,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": str(folder),
    }
    return [(_PROVIDERS["tensorrt"], options), cuda]


@cache
def require(device: str) -> None:
    if _PROVIDERS[device] not in onnxruntime.get_available_providers():
        raise InputError(f"this build of ONNX Runtime has no {device} provider. docs/gpu.md says which one to install")
    if platform.machine() != "aarch64":  # on a Jetson, CUDA is the system's own
        onnxruntime.preload_dlls()
    try:
        onnxruntime_backend.compile_graph(onnx.parser.parse_model(_PROBE), providers(device, False, "probe"))(
            [np.ones(1, "f")]
        )
    except ERRORS as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"the device {device} is missing ({cause}). Check the driver, or use --device cpu") from None


def works(device: str) -> bool:
    try:
        require(device)
    except InputError:
        return False
    return True


def compile_stage(model: Network, stage: str, shapes: Shapes, exact: bool, device: str) -> Compiled:
    key = (model.digest, stage, shapes, device, onnxruntime.__version__)

    def build(half: bool) -> Compiled:
        part = model.stage(stage, shapes)
        part = halved(part) if half and device == "cuda" else part
        return onnxruntime_backend.compile_graph(part, providers(device, half, key))

    return build(False) if exact or stage in _EXACT_STAGES else Guarded(stage, build)


def halved(part: onnx.ModelProto) -> onnx.ModelProto:
    """The graph in float16, with its inputs and outputs as they were."""
    model = OnnxModel(convert_float_to_float16(part, keep_io_types=True))
    model.topological_sort()
    return model.model


class Guarded:
    """Float16, once its first answer has agreed with float32's, and for as long as its answers are finite."""

    def __init__(self, stage: str, build: Callable[[bool], Compiled]) -> None:
        self._stage, self._build = stage, build
        self._half: Compiled | None = None
        self._checked = False

    @cached_property
    def _full(self) -> Compiled:
        return self._build(False)

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        if not self._checked:
            self._checked = True
            self._check(inputs)
        if self._half:
            outputs = self._half(inputs)
            if all(np.isfinite(output.sum(dtype=float)) for output in outputs):
                return outputs
            self._distrust("overflowed")
        return self._full(inputs)

    def _check(self, inputs: Sequence[np.ndarray]) -> None:
        """At every start, since the GPU or its libraries may have changed. The float32 engine is then let go."""
        try:
            half = self._build(True)
            answer = half(inputs)
        except (*ERRORS, ValueError):
            self._distrust("could not be built")
            return
        if all(map(agree, answer, self._build(False)(inputs), strict=True)):
            self._half = half
        else:
            self._distrust("disagreed with float32")

    def _distrust(self, cause: str) -> None:
        self._half = None
        log.warning("The float16 engine of the stage %s %s, so float32 is used.", self._stage, cause)


def agree(half: np.ndarray, full: np.ndarray) -> bool:
    """Each channel is judged by its own scale, so that large coordinates do not hide wrong scores."""
    if half.shape != full.shape:
        return False
    half, full = (x.astype(float).reshape(int(np.prod(x.shape[:2])), -1) for x in (half, full))
    return bool(np.all(np.sqrt(np.mean((half - full) ** 2, 1)) <= 0.02 * np.sqrt(np.mean(full**2, 1)) + 0.01))
