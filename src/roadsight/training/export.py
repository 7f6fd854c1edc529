"""A model as one ONNX file, whose float16 weights both the runtime and the trainer load."""

import copy
import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import compose, helper, numpy_helper
from torch import Tensor, nn

from roadsight.errors import InputError, about
from roadsight.files import write_bytes
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import FORMAT_VERSION, METADATA_KEY, WEIGHT, ModelFile, Ranges
from roadsight.training.checkpoint import SUFFIX, Checkpoint
from roadsight.training.data.frames import Frame
from roadsight.training.models import Model, build, example_inputs
from roadsight.training.presets import preset_of
from roadsight.training.ranges import activation_ranges, carried_ranges, cosine_ranges

_OPSET = 18
_TOLERANCE = 0.01
_RANGE_FRAMES = 32


class _Stage(nn.Module):
    def __init__(self, model: Model, name: str) -> None:
        super().__init__()
        self.model, self.name = model, name

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return getattr(self.model, self.name)(*inputs)


def export(model: Model, path: Path, frames: Sequence[Frame] = (), like: Path | None = None) -> None:
    """Write `model` to `path`, once the file is seen to answer as PyTorch does.

    It runs in int8 if there are pairs to measure its ranges on, or a model that it was fine-tuned from.
    """
    model = copy.deepcopy(model).eval()
    for name, value in _weights(model).items():
        if not value.copy_(value.half()).isfinite().all():
            raise InputError(f"the weight {name} does not fit in float16, so the training has diverged")
    graph = _trace(model)
    with TemporaryDirectory() as folder:
        _write(model, draft := Path(folder) / "draft.onnx", graph, {})
        _compare(model, ModelFile(draft))
        ranges = carried_ranges(ModelFile(like), ModelFile(draft)) if like else {}
        if frames:
            ranges = activation_ranges(draft, frames[:: max(1, len(frames) // _RANGE_FRAMES)])
    _write(model, path, graph, ranges and ranges | cosine_ranges(graph.graph))


def load(path: Path) -> Model:
    """The model in an exported file, in a checkpoint, or in the newest checkpoint of a run's folder."""
    if path.is_dir():
        if not (checkpoints := list(path.glob(f"*{SUFFIX}"))):
            raise InputError(f"{path}: there is no checkpoint here")
        path = max(checkpoints, key=lambda file: file.stat().st_mtime)
    if path.suffix == SUFFIX:
        checkpoint = Checkpoint.load(path)
        values, weights = checkpoint.settings.get("preset", {}), checkpoint.tensors.get("model", {})
    else:
        file = ModelFile(path)
        stored = (tensor for tensor in file.proto.graph.initializer if tensor.name.startswith(WEIGHT))
        values, weights = (
            file.preset,
            {t.name.removeprefix(WEIGHT): torch.tensor(numpy_helper.to_array(t)) for t in stored},
        )
    with about(path):
        model = build(preset_of(values))
    load_weights(model, weights, path)
    return model.eval()


def load_weights(model: Model, weights: Mapping[str, Tensor], source: Path) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        raise InputError(f"{source}: its weights do not have the shapes of the preset {model.preset.name}") from None


def _compare(model: Model, file: ModelFile) -> None:
    backend = Engine(file, device="cpu").backend
    for stage, inputs in example_inputs(model, (352, 96), (352, 96)).items():
        with torch.no_grad():
            expected = getattr(model, stage)(*inputs)
        run = backend.compile_graph(file.stage(stage, tuple(x.shape for x in inputs)))
        for ours, theirs in zip(run([x.numpy() for x in inputs]), expected, strict=True):
            if not np.allclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE):
                error = np.abs(ours - theirs.numpy()).max()
                raise InputError(
                    f"the exported stage {stage} differs from PyTorch by {error:.3g}, so nothing was written"
                )


def _weights(model: Model) -> dict[str, Tensor]:
    return {name: value for name, value in model.state_dict().items() if value.is_floating_point()}


def _trace(model: Model) -> onnx.ModelProto:
    """The stages side by side in one graph, each under its own prefix, with batch norm left unfused."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of each operator of torchvision that it lacks
    weights = _weights(model)
    merged = helper.make_graph([], model.preset.name, [], [])
    for name, inputs in example_inputs(model).items():
        axes = {"decode": (2, 3), "fit": (), "inspect": (), "detect": ()}.get(name, (1, 2))
        free = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _ in inputs)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about PyTorch's own internals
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
                    helper.make_node("Cast", [WEIGHT + own_name], [tensor.name], to=onnx.TensorProto.FLOAT)
                )
            elif tensor.name in used:
                merged.initializer.append(tensor)
        merged.node.extend(graph.node)
        merged.input.extend(graph.input)
        merged.output.extend(graph.output)
    return helper.make_model(merged, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=9)


def _write(model: Model, path: Path, graph: onnx.ModelProto, ranges: Ranges) -> None:
    proto = copy.deepcopy(graph)
    for name, value in _weights(model).items():
        proto.graph.initializer.append(numpy_helper.from_array(value.half().contiguous().numpy(), WEIGHT + name))
    metadata = {"format": FORMAT_VERSION, "preset": asdict(model.preset), "ranges": ranges}
    helper.set_model_props(proto, {METADATA_KEY: json.dumps(metadata)})
    onnx.checker.check_model(proto)
    write_bytes(path, proto.SerializeToString())
