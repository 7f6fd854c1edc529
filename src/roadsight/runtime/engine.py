"""Running a model file's stages on the processor's best runtime."""

import platform
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from importlib import import_module

import numpy as np

from roadsight.errors import InputError
from roadsight.runtime.model_file import ModelFile

Compiled = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
RUNTIMES = ("openvino", "onnxruntime")


class Engine:
    """`engine("match", views)` runs a stage. Its outputs are valid until that stage runs again.

    `runtime` follows the processor by default. With `exact`, everything is computed in float32.
    """

    def __init__(self, model: ModelFile, runtime: str | None = None, exact: bool = False) -> None:
        self.model = model
        self.runtime = runtime or RUNTIMES[platform.machine() not in ("x86_64", "AMD64")]
        if self.runtime not in RUNTIMES:
            raise InputError(f"the runtime must be one of {', '.join(RUNTIMES)}, not {runtime!r}")
        try:
            backend = import_module(f"roadsight.runtime.{self.runtime}_backend")
        except ModuleNotFoundError as error:
            raise InputError(f"{error.name} is not installed. Install it with pip, or use the other runtime") from None
        self._compiled = lru_cache(maxsize=16)(partial(backend.compile_stage, model, exact=exact))

    def __call__(self, stage: str, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._compiled(stage, tuple(array.shape for array in inputs))(inputs)
