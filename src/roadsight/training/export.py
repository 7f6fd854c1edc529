"""A model as one ONNX file, whose float16 weights both the runtime and the trainer load."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import compose, helper, numpy_helper
from torch import Tensor, nn

from roadsight.files import write_bytes
from roadsight.perception.detector import FITTED_AT_ONCE
from roadsight.perception.patches import CHANNELS, SIDE
from roadsight.perception.relief import RELIEF_CHANNELS
from roadsight.runtime.model_file import FORMAT_VERSION, METADATA_KEY, ModelFile, Ranges
from roadsight.training.networks.compact import Compact
from roadsight.training.presets import Preset

_OPSET = 18
_WEIGHT = "weight:"  # in front of a parameter's own name


class _Stage(nn.Module):
    def __init__(self, model: Compact, name: str) -> None:
        super().__init__()
        self.model, self.name = model, name

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return getattr(self.model, self.name)(*inputs)


def example_inputs(model: Compact, rows: int = 128, columns: int = 448) -> dict[str, tuple[Tensor, ...]]:
    """Random inputs for each stage."""
    generator = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return torch.randint(0, 256, shape, dtype=torch.uint8, generator=generator)

    image, relief = noise(1, rows, columns, 3), noise(1, rows // 2, columns // 2, RELIEF_CHANNELS)
    with torch.no_grad():
        maps = tuple(x.contiguous() for x in (*model.look(image), *model.feel(relief)))
    patches = noise(FITTED_AT_ONCE, SIDE, SIDE, CHANNELS)
    return {
        "match": (noise(2, rows, columns, 2),),
        "look": (image,),
        "feel": (relief,),
        "decode": maps,
        "fit": (patches,),
    }


def _weights(model: Compact) -> dict[str, Tensor]:
    return {name: value for name, value in model.state_dict().items() if value.is_floating_point()}


def trace(model: Compact) -> onnx.ModelProto:
    """The stages side by side in one graph, each under its own prefix, with batch norm left unfused."""
    weights = _weights(model.eval())
    merged = helper.make_graph([], model.preset.name, [], [])
    for name, inputs in example_inputs(model).items():
        axes = {"decode": (2, 3), "fit": ()}.get(name, (1, 2))
        free = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _ in inputs)
        program = torch.onnx.export(
            _Stage(model, name).eval(),
            (inputs,),
            dynamic_shapes=(free,),
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        graph = compose.add_prefix_graph(program.model_proto.graph, f"{name}/")
        used = {value for node in graph.node for value in node.input}
        for node in graph.node:  # the exporter notes the source line of each, with its path
            del node.metadata_props[:]
        for value in (*graph.input, *graph.output):
            del value.metadata_props[:]
        for tensor in graph.initializer:
            own_name = tensor.name.removeprefix(f"{name}/model.")
            if tensor.name in used and own_name in weights:
                merged.node.append(
                    helper.make_node("Cast", [_WEIGHT + own_name], [tensor.name], to=onnx.TensorProto.FLOAT)
                )
            elif tensor.name in used:
                merged.initializer.append(tensor)
        merged.node.extend(graph.node)
        merged.input.extend(graph.input)
        merged.output.extend(graph.output)
    return helper.make_model(merged, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=9)


def export(model: Compact, path: Path, graph: onnx.ModelProto | None = None, ranges: Ranges | None = None) -> None:
    """Write `model` to `path`. A `graph` from `trace` saves tracing it again."""
    proto = onnx.ModelProto()
    proto.CopyFrom(graph or trace(model))
    for name, value in _weights(model).items():
        half = value.half().contiguous().numpy()
        if not np.isfinite(half).all():
            raise ValueError(f"{name} does not fit in float16")
        proto.graph.initializer.append(numpy_helper.from_array(half, _WEIGHT + name))
    helper.set_model_props(
        proto,
        {METADATA_KEY: json.dumps({"format": FORMAT_VERSION, "preset": asdict(model.preset), "ranges": ranges or {}})},
    )
    onnx.checker.check_model(proto)
    write_bytes(path, proto.SerializeToString())


def load(path: Path) -> Compact:
    """The model in an exported file, ready to train on."""
    file = ModelFile(path)
    settings: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in file.preset.items()}
    model = Compact(Preset(**settings))
    stored = {t.name.removeprefix(_WEIGHT): t for t in file.proto.graph.initializer if t.name.startswith(_WEIGHT)}
    model.load_state_dict(
        {name: torch.tensor(numpy_helper.to_array(tensor)).float() for name, tensor in stored.items()}
    )
    return model
