"""OpenVINO, for x86 processors: int8 convolutions and float32 for the rest, with compiled stages cached on disk."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import openvino
from platformdirs import user_cache_path

from roadsight.files import write_bytes
from roadsight.runtime import quantize
from roadsight.runtime.engine import Compiled
from roadsight.runtime.model_file import ModelFile, Shapes

# bfloat16 is no quicker beside int8, and pixel coordinates do not survive it.
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": "NO"}
_core = cache(openvino.Core)


def compile_stage(model: ModelFile, stage: str, shapes: Shapes, exact: bool) -> Compiled:
    processor = _core().get_property("CPU", "FULL_DEVICE_NAME")
    key = (model.digest, stage, shapes, exact, quantize.VERSION, _SETTINGS, openvino.get_version(), processor)
    path = user_cache_path("roadsight") / f"{stage}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.blob"
    try:
        compiled = _core().import_model(path.read_bytes(), "CPU", _SETTINGS)
    except (OSError, RuntimeError):
        compiled = _compiled(model, stage, shapes, exact, path)
    request = compiled.create_infer_request()

    def run(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(request.infer(list(inputs), share_inputs=True, share_outputs=True).values())

    return run


def _compiled(model: ModelFile, stage: str, shapes: Shapes, exact: bool, path: Path) -> openvino.CompiledModel:
    part = model.stage(stage, shapes)
    graph = _core().read_model((part if exact else quantize.quantized(part, model.ranges)).SerializeToString())
    compiled = _core().compile_model(graph, "CPU", _SETTINGS)
    with suppress(OSError):  # without a cache that can be written, the next start is only slower
        write_bytes(path, compiled.export_model().getvalue())
    return compiled
