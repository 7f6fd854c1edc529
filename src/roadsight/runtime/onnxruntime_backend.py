"""ONNX Runtime, for every processor that is not x86. It always computes in float32."""

import onnx
import onnxruntime

from roadsight.runtime.engine import Compiled
from roadsight.runtime.model_file import ModelFile, Shapes

onnxruntime.disable_telemetry_events()


def compile_stage(model: ModelFile, stage: str, shapes: Shapes, exact: bool) -> Compiled:
    return compile_graph(model.stage(stage, shapes))


def compile_graph(part: onnx.ModelProto) -> Compiled:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Each stage has its own threads, which would otherwise spin while the next stage needs the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(part.SerializeToString(), options, providers=["CPUExecutionProvider"])
    names = [value.name for value in part.graph.input]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))
