"""OpenVINO, for x86 processors: int8 convolutions and float32 for the rest, with compiled stages cached on disk."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import openvino
import openvino.frontend

from roadsight.runtime.cache import cached
from roadsight.runtime.engine import Compiled, Network
from roadsight.runtime.model_file import Shapes

if TYPE_CHECKING:
    import onnx

ERRORS = (
    RuntimeError,
    openvino.frontend.OpConversionFailure,
    openvino.frontend.GeneralFailure,
    openvino.frontend.OpValidationFailure,
)
# bfloat16 is no quicker beside int8, and pixel coordinates do not survive it.
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": "NO"}
_core = cache(openvino.Core)


def compile_stage(model: Network, stage: str, shapes: Shapes, exact: bool) -> Compiled:
    def build() -> bytes:
        from roadsight.runtime.quantize import earliest, quantized

        part = model.stage(stage, shapes)
        if model.ranges and not exact:
            part = quantized(part, model.ranges, earliest(part.graph, model.ranges))
        return _compiled(part).export_model().getvalue()

    processor = [_core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    processor.append(os.environ.get("ONEDNN_MAX_CPU_ISA"))  # those properties do not show this limit
    rounding = Path(__file__).with_name("quantize.py").read_bytes()
    key = (model.digest, shapes, exact, rounding, _SETTINGS, openvino.get_version(), processor)
    return _runner(_core().import_model(cached(stage, key, build), "CPU", _SETTINGS))


def compile_graph(part: onnx.ModelProto) -> Compiled:
    return _runner(_compiled(part))


def _compiled(part: onnx.ModelProto) -> openvino.CompiledModel:
    return _core().compile_model(_core().read_model(part.SerializeToString()), "CPU", _SETTINGS)


def _runner(compiled: openvino.CompiledModel) -> Compiled:
    request = compiled.create_infer_request()
    return lambda inputs: list(request.infer(dict(enumerate(inputs)), share_inputs=True, share_outputs=True).values())
