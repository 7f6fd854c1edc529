"""Running a model file's stages on the processor's best runtime."""

import platform
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module

import numpy as np

from roadsight.errors import InputError
from roadsight.runtime.model_file import ModelFile

Compiled = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
RUNTIMES = ("openvino", "onnxruntime")
_EXACT_STAGES = ("decode",)  # pixel coordinates need more than bfloat16's eight bits


class Engine:
    """`engine("match", views)` runs a stage. Its outputs are valid until that stage runs again."""

    def __init__(self, model: ModelFile, runtime: str | None = None) -> None:
        self.model = model
        self.runtime = runtime or RUNTIMES[platform.machine() not in ("x86_64", "AMD64")]
        if self.runtime not in RUNTIMES:
            raise InputError(f"the runtime must be one of {', '.join(RUNTIMES)}, not {runtime!r}")
        try:
            self._backend = import_module(f"roadsight.runtime.{self.runtime}_backend")
        except ModuleNotFoundError as error:
            raise InputError(f"{error.name} is not installed. Install it with pip, or use the other runtime") from None
        self._compiled = lru_cache(maxsize=16)(self._compile)

    def __call__(self, stage: str, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._compiled(stage, tuple(array.shape for array in inputs))(inputs)

    def _compile(self, stage: str, shapes: tuple[tuple[int, ...], ...]) -> Compiled:
        return self._backend.compile_stage(self.model.stage(stage), shapes, exact=stage in _EXACT_STAGES)
