"""Roadsight's model file: one ONNX graph whose stages are run apart."""

import hashlib
import json
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from roadsight.errors import InputError
from roadsight.files import read_bytes

BUILTIN = Path(__file__).parent.parent / "weights" / "compact.onnx"
FORMAT_VERSION = 1
METADATA_KEY = "roadsight"
_LARGEST_BYTES = 1 << 30

Ranges = dict[str, list[float]]  # the least and greatest value of each tensor that may be rounded to 8 bits
Shapes = tuple[tuple[int, ...], ...]


class ModelFile:
    def __init__(self, path: Path = BUILTIN) -> None:
        content = read_bytes(path, _LARGEST_BYTES)
        self.digest = hashlib.sha256(content).hexdigest()
        try:
            self.proto = onnx.load_model_from_string(content)
            metadata = json.loads({entry.key: entry.value for entry in self.proto.metadata_props}[METADATA_KEY])
            version = metadata["format"]
        except (DecodeError, KeyError, ValueError):
            raise InputError(f"{path}: this is not a model file that `roadsight train` wrote") from None
        if version != FORMAT_VERSION:
            raise InputError(f"{path}: model format {version} needs a newer Roadsight")
        self.preset: dict[str, Any] = metadata["preset"]
        self.ranges: Ranges = metadata["ranges"]

    def stage(self, name: str, shapes: Shapes) -> onnx.ModelProto:
        """The part of the graph whose inputs and outputs have the prefix `name/`, for inputs of these shapes."""
        graph = self.proto.graph
        inputs, outputs = (
            [v for v in values if v.name.startswith(f"{name}/")] for values in (graph.input, graph.output)
        )
        nodes = [node for node in graph.node if node.output[0].startswith(f"{name}/")]
        used = {value for node in nodes for value in node.input}
        part = onnx.helper.make_graph(nodes, name, inputs, outputs, [t for t in graph.initializer if t.name in used])
        for value, shape in zip(part.input, shapes, strict=True):
            for axis, extent in zip(value.type.tensor_type.shape.dim, shape, strict=True):
                axis.dim_value = extent
        return onnx.helper.make_model(part, opset_imports=self.proto.opset_import, ir_version=self.proto.ir_version)
