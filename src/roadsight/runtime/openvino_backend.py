"""OpenVINO, for x86 processors."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import onnx
import openvino
from platformdirs import user_cache_path

from roadsight.runtime.engine import Compiled


@cache
def _core() -> openvino.Core:
    core = openvino.Core()
    core.set_property({"CACHE_DIR": str(user_cache_path("roadsight") / "openvino")})
    return core


def compile_stage(stage: onnx.ModelProto, shapes: Sequence[tuple[int, ...]], exact: bool) -> Compiled:
    """Left to itself OpenVINO picks bfloat16 where the processor has it, and float32 elsewhere."""
    model = _core().read_model(stage.SerializeToString())
    model.reshape(dict(enumerate(map(openvino.PartialShape, map(list, shapes)))))
    settings = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": "NO"}
    if exact:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = _core().compile_model(model, "CPU", settings).create_infer_request()

    def run(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(request.infer(list(inputs), share_inputs=True, share_outputs=True).values())

    return run
