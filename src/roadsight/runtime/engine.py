"""Running a network's stages on the best runtime for the device."""

import platform
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from importlib import import_module, metadata
from types import ModuleType
from typing import TYPE_CHECKING, Protocol

import numpy as np

from roadsight.errors import InputError
from roadsight.runtime.model_file import Ranges, Shapes

if TYPE_CHECKING:
    import onnx

Compiled = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
RUNTIMES = ("openvino", "onnxruntime")
DEVICES = ("auto", "cpu", "cuda", "tensorrt")


class Network(Protocol):
    digest: str
    ranges: Ranges

    def stage(self, name: str, shapes: Shapes) -> onnx.ModelProto: ...


class Engine[N: Network]:
    """`engine("match", views)` runs a stage. Its outputs are valid until that stage runs again.

    `runtime` follows the processor by default. With `exact`, everything is computed in float32. The `device` "auto" is
    CUDA where ONNX Runtime's GPU build is installed and finds one.
    """

    def __init__(self, model: N, runtime: str | None = None, exact: bool = False, device: str = "auto") -> None:
        if runtime not in (None, *RUNTIMES):
            raise InputError(f"the runtime must be one of {', '.join(RUNTIMES)}, not {runtime!r}")
        if device not in DEVICES:
            raise InputError(f"the device must be one of {', '.join(DEVICES)}, not {device!r}")
        if device == "auto":
            installed = runtime != "openvino" and any(metadata.distributions(name="onnxruntime-gpu"))
            device = "cuda" if installed and _backend("gpu").works("cuda") else "cpu"
        self.model, self.device = model, device
        self.seconds: defaultdict[str, float] = defaultdict(float)  # spent in each stage so far
        if device == "cpu":
            self.runtime = runtime or RUNTIMES[platform.machine() not in ("x86_64", "AMD64")]
            self.backend = _backend(self.runtime)
            compile_stage = self.backend.compile_stage
        else:
            if runtime == "openvino":
                raise InputError(f"the device {device} runs through ONNX Runtime, and not through OpenVINO")
            self.runtime, self.backend = "onnxruntime", _backend("gpu")
            self.backend.require(device)
            compile_stage = partial(self.backend.compile_stage, device=device)
        self._compiled = lru_cache(maxsize=32)(partial(compile_stage, model, exact=exact))

    def __call__(self, stage: str, *inputs: np.ndarray) -> list[np.ndarray]:
        compiled = self._compiled(stage, tuple(array.shape for array in inputs))
        start = time.perf_counter()
        outputs = compiled(inputs)
        self.seconds[stage] += time.perf_counter() - start
        return outputs

    @property
    def compilations(self) -> int:
        return self._compiled.cache_info().misses


def _backend(name: str) -> ModuleType:
    try:
        return import_module(f"roadsight.runtime.{name}_backend")
    except ModuleNotFoundError as error:
        way_out = (
            "docs/gpu.md says which build a GPU needs"
            if name == "gpu"
            else "Install it with pip, or use the other runtime"
        )
        raise InputError(f"{error.name} is not installed. {way_out}") from None
