"""The range of values that each convolution reads, which lets the runtime compute in int8."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

from roadsight.perception.pipeline import Pipeline
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import WEIGHT, ModelFile, Ranges
from roadsight.training.data.frames import Frame

_STAGES = ("match", "look", "feel", "inspect", "fit", "detect")  # the decoders have no convolutions
_KEPT_PERCENT = 99.998  # the rest is clipped, which costs less than coarser steps


class _Recorder(Engine[ModelFile]):
    """Runs as an `Engine` does, and notes the extremes of each convolution's input."""

    def __init__(self, model: ModelFile) -> None:
        super().__init__(model, exact=True, device="cpu")
        self.extremes: defaultdict[str, list[np.ndarray]] = defaultdict(list)

    def __call__(self, stage: str, *inputs: np.ndarray) -> list[np.ndarray]:
        if stage not in _STAGES:
            return super().__call__(stage, *inputs)
        part = self.model.stage(stage, tuple(array.shape for array in inputs))
        own = len(part.graph.output)
        names = list(dict.fromkeys(name for weight, name in _inputs(part.graph).items() if _is_rounded(stage, weight)))
        names = [name for name in names if name not in {value.name for value in part.graph.output}]
        part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        outputs = self.backend.compile_graph(part)(inputs)
        for name, values in zip(names, outputs[own:], strict=True):
            self.extremes[name].append(np.percentile(values.ravel()[::7], (100 - _KEPT_PERCENT, _KEPT_PERCENT)))
        return outputs[:own]


def activation_ranges(model: Path, frames: Iterable[Frame]) -> Ranges:
    """The least and greatest value of each tensor, as the pipeline runs on these pairs."""
    recorder = _Recorder(ModelFile(model))
    pipeline = Pipeline(model=recorder)
    for frame in frames:
        pipeline(frame.left, frame.right, frame.rig)
    return {
        name: [float(np.min(found)), float(np.percentile(np.array(found)[:, 1], 90))]
        for name, found in recorder.extremes.items()
    }


def carried_ranges(source: ModelFile, target: ModelFile) -> Ranges:
    """The ranges of `source`'s convolutions, under the names that the same tensors have in `target`."""
    old, new = _inputs(source.proto.graph), _inputs(target.proto.graph)
    return {new[weight]: source.ranges[name] for weight, name in old.items() if name in source.ranges}


def cosine_ranges(graph: onnx.GraphProto) -> Ranges:
    """The matcher multiplies vectors of length 1, so those ranges need no measuring."""
    products = (node for node in graph.node if node.op_type == "MatMul" and node.output[0].startswith("match/"))
    return {name: [-1.0, 1.0] for node in products for name in (*node.input, *node.output)}


def _inputs(graph: onnx.GraphProto) -> dict[str, str]:
    """The tensor that each convolution reads, by the name of its weights."""
    stored = {node.output[0]: node.input[0].removeprefix(WEIGHT) for node in graph.node if node.op_type == "Cast"}
    return {stored[node.input[1]]: node.input[0] for node in graph.node if node.op_type == "Conv"}


def _is_rounded(stage: str, weight: str) -> bool:
    """Of DDStereo, only the trunk: the rest turns correlation into metres, which needs more than 8 bits."""
    return stage != "detect" or weight.startswith("trunk.")
