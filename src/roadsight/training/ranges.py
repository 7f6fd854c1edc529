"""The range of values that each convolution reads, which lets the runtime compute in int8."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

from roadsight.perception.pipeline import Pipeline
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import ModelFile
from roadsight.runtime.onnxruntime_backend import compile_graph
from roadsight.training.data.frames import Frame

_STAGES = ("match", "look", "feel")  # the decoders have no convolutions
_KEPT_PERCENT = 99.998  # the rest is clipped, which costs less than coarser steps


class _Recorder(Engine):
    """Runs as an `Engine` does, and notes the extremes of each convolution's input."""

    def __init__(self, model: ModelFile) -> None:
        super().__init__(model, "onnxruntime")
        self.extremes: defaultdict[str, list[np.ndarray]] = defaultdict(list)

    def __call__(self, stage: str, *inputs: np.ndarray) -> list[np.ndarray]:
        if stage not in _STAGES:
            return super().__call__(stage, *inputs)
        part = self.model.stage(stage, tuple(array.shape for array in inputs))
        own = len(part.graph.output)
        names = list(dict.fromkeys(node.input[0] for node in part.graph.node if node.op_type == "Conv"))
        names = [name for name in names if name not in {value.name for value in part.graph.output}]
        part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        outputs = compile_graph(part)(inputs)
        for name, values in zip(names, outputs[own:], strict=True):
            self.extremes[name].append(np.percentile(values.ravel()[::7], (100 - _KEPT_PERCENT, _KEPT_PERCENT)))
        return outputs[:own]


def activation_ranges(model: Path, frames: Iterable[Frame]) -> dict[str, list[float]]:
    """The least and greatest value of each tensor, as the pipeline runs on these pairs."""
    recorder = _Recorder(ModelFile(model))
    pipeline = Pipeline(model=recorder)
    for frame in frames:
        pipeline(frame.left, frame.right, frame.rig)
    return {
        name: [float(np.min(found)), float(np.percentile(np.array(found)[:, 1], 90))]
        for name, found in recorder.extremes.items()
    }
