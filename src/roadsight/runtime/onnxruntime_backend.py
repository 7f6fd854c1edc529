"""ONNX Runtime on the CPU, for every processor that is not x86: int8 convolutions and float32 for the rest."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as state

from roadsight.runtime.engine import Compiled, Network
from roadsight.runtime.model_file import Shapes
from roadsight.runtime.quantize import quantized, throughout

onnxruntime.disable_telemetry_events()

Providers = Sequence[tuple[str, dict[str, Any]]]
_CPU: Providers = (("CPUExecutionProvider", {}),)
ERRORS = (
    RuntimeError,
    state.Fail,
    state.InvalidArgument,
    state.InvalidGraph,
    state.NotImplemented,
    state.RuntimeException,
    state.EPFail,
)


def compile_stage(model: Network, stage: str, shapes: Shapes, exact: bool) -> Compiled:
    part = model.stage(stage, shapes)
    if model.ranges:
        part = _folded(_folded(part))  # batch norm joins its convolution only once a first pass has fixed the bias
        part = part if exact else quantized(part, model.ranges, throughout(part.graph, model.ranges))
    return compile_graph(part)


def compile_graph(part: onnx.ModelProto, providers: Providers = _CPU) -> Compiled:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Each stage has its own threads, which would otherwise spin while the next stage needs the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(part.SerializeToString(), options, list(providers), enable_fallback=0)
    if (wanted := providers[0][0]) not in session.get_providers():  # ONNX Runtime drops one that fails to load
        raise RuntimeError(f"{wanted} did not start")
    names = [value.name for value in session.get_inputs()]

    def run(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return session.run(None, dict(zip(names, inputs, strict=True)))

    return run


def _folded(part: onnx.ModelProto) -> onnx.ModelProto:
    """The graph with its constants worked out, still in standard operators."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(path := Path(folder) / "folded.onnx")
        onnxruntime.InferenceSession(part.SerializeToString(), options, list(_CPU))
        return onnx.load(path)
