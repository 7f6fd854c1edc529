"""ONNX Runtime, for every processor that is not x86. It computes in float32."""

from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime

from roadsight.runtime.engine import Compiled

onnxruntime.disable_telemetry_events()


def compile_stage(stage: onnx.ModelProto, shapes: Sequence[tuple[int, ...]], exact: bool) -> Compiled:
    for value, shape in zip(stage.graph.input, shapes, strict=True):
        for axis, extent in zip(value.type.tensor_type.shape.dim, shape, strict=True):
            axis.dim_value = extent
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Each stage has its own threads, which would otherwise spin while the next stage needs the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(stage.SerializeToString(), options, providers=["CPUExecutionProvider"])
    names = [value.name for value in stage.graph.input]

    def run(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return session.run(None, dict(zip(names, inputs, strict=True)))

    return run
