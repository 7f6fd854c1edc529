"""Roadsight's model file: one ONNX graph whose stages are run apart."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadsight.errors import InputError
from roadsight.files import read_bytes
from roadsight.runtime.cache import cached

if TYPE_CHECKING:
    import onnx  # it takes over half a second to import, and a warm cache does without it

BUILTIN = Path(__file__).parent.parent / "weights" / "compact.onnx"
FORMAT_VERSION = 1
METADATA_KEY = "roadsight"
WEIGHT = "weight:"  # in front of a parameter's own name
_NEEDED = {
    "compact": ("classes", "focal_px"),
    "ddstereo": ("classes", "size", "top_share", "rig", "anomaly", "threshold"),
}
_LARGEST_BYTES = 1 << 30

Ranges = dict[str, list[float]]  # the least and greatest value of each tensor that may be rounded to 8 bits
Shapes = tuple[tuple[int, ...], ...]


def model_path(name: str | Path) -> Path:
    return BUILTIN if name == "builtin" else Path(name)


def completed(preset: dict[str, Any]) -> dict[str, Any]:
    """A stored preset, with the values that held before their fields were recorded."""
    if preset.get("architecture", "compact") != "compact":
        return preset
    return {"architecture": "compact", "patch_channels": 8, "fitter_widths": (32, 32, 64, 64, 64, 128)} | preset


class ModelFile:
    def __init__(self, path: Path = BUILTIN) -> None:
        self._content = read_bytes(path, _LARGEST_BYTES)
        self.digest = hashlib.sha256(self._content).hexdigest()
        try:
            metadata = json.loads(cached("metadata", self.digest, self._metadata))
            if (version := metadata["format"]) == FORMAT_VERSION:
                self.preset: dict[str, Any] = completed(metadata["preset"])
                self.ranges: Ranges = metadata["ranges"]
                self.architecture: str = self.preset["architecture"]
                if any(self.preset[name] is None for name in _NEEDED[self.architecture]):
                    raise KeyError
        except AttributeError, KeyError, TypeError, ValueError:
            raise InputError(f"{path}: this is not a model file that `roadsight train` wrote") from None
        if version != FORMAT_VERSION:
            raise InputError(f"{path}: model format {version} needs a newer Roadsight")

    @cached_property
    def proto(self) -> onnx.ModelProto:
        from roadsight.runtime.onnx_file import parse_onnx

        return parse_onnx(self._content)

    def stage(self, name: str, shapes: Shapes) -> onnx.ModelProto:
        """The part of the graph whose inputs and outputs have the prefix `name/`, for inputs of these shapes."""
        from onnx import helper

        from roadsight.runtime.onnx_file import with_shapes

        graph, prefix = self.proto.graph, f"{name}/"
        inputs, outputs = ([v for v in values if v.name.startswith(prefix)] for values in (graph.input, graph.output))
        nodes = [node for node in graph.node if node.output[0].startswith(prefix)]
        used = {value for node in nodes for value in node.input}
        part = helper.make_graph(nodes, name, inputs, outputs, [t for t in graph.initializer if t.name in used])
        model = helper.make_model(part, opset_imports=self.proto.opset_import, ir_version=self.proto.ir_version)
        return with_shapes(model, shapes)

    def _metadata(self) -> bytes:
        return {entry.key: entry.value for entry in self.proto.metadata_props}[METADATA_KEY].encode()
