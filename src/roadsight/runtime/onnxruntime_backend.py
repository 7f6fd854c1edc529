"""ONNX Runtime on the CPU, for every processor that is not x86. It always computes in float32."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as state

from roadsight.runtime.engine import Compiled, Network
from roadsight.runtime.model_file import Shapes

onnxruntime.disable_telemetry_events()

Providers = Sequence[tuple[str, dict[str, Any]]]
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
    return compile_graph(model.stage(stage, shapes))


def compile_graph(part: onnx.ModelProto, providers: Providers = (("CPUExecutionProvider", {}),)) -> Compiled:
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
