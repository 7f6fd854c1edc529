"""Someone else's ONNX model, given as a file or as hf:OWNER/NAME/FILE."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from roadsight.errors import InputError, about
from roadsight.files import read_bytes
from roadsight.hub import download
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import Ranges, Shapes
from roadsight.runtime.onnx_file import parse_onnx, with_shapes

_LARGEST_BYTES = 2047 << 20  # all that ONNX holds in one piece


class Port(NamedTuple):
    name: str
    dtype: np.dtype
    shape: tuple[int | None, ...]  # None where any size will do

    def __str__(self) -> str:
        return f"{self.name[:40]} {self.dtype}[{', '.join(str(side or '?') for side in self.shape)}]"


class ForeignModel:
    """The whole graph is one stage."""

    def __init__(self, source: str | Path) -> None:
        self.name = str(source)
        self.ranges: Ranges = {}
        path = _fetched(self.name) if self.name.startswith("hf:") else Path(source)
        content = read_bytes(path, _LARGEST_BYTES)
        with about(self.name):
            self._proto = parse_onnx(content, beside=path.parent)
            graph = self._proto.graph
            stored = {tensor.name for tensor in graph.initializer}
            free = [value for value in graph.input if value.name not in stored]
            self.inputs, self.outputs = [_port(value) for value in free], [_port(value) for value in graph.output]
        del graph.input[:]
        graph.input.extend(free)
        self.digest = hashlib.sha256(self._proto.SerializeToString()).hexdigest()
        self.metadata = {entry.key: entry.value for entry in self._proto.metadata_props}

    @property
    def signature(self) -> str:
        return " -> ".join(
            ", ".join(map(str, ports[:4])) + ", …" * (len(ports) > 4) for ports in (self.inputs, self.outputs)
        )

    def stage(self, name: str, shapes: Shapes) -> onnx.ModelProto:
        return with_shapes(copy.deepcopy(self._proto), shapes)


@contextmanager
def running(engine: Engine[ForeignModel]) -> Iterator[None]:
    """A model that the runtime cannot run is refused by name."""
    try:
        yield
    except engine.backend.ERRORS as error:
        cause = " ".join(str(error).split())[-200:]
        other = "" if engine.runtime == "onnxruntime" else ". Try --runtime onnxruntime"
        raise InputError(f"{engine.model.name}: {engine.runtime} cannot run this model ({cause}){other}") from None


def _fetched(name: str) -> Path:
    parts = name.removeprefix("hf:").split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise InputError(f"{name}: a model on the Hugging Face Hub is written hf:OWNER/NAME/FILE.onnx")
    return download("/".join(parts[:2]), parts[2])


def _port(value: onnx.ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    if tensor.elem_type not in onnx.helper.get_all_tensor_dtypes():
        raise InputError(f"{value.name[:40]} is no tensor")
    shape = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
    return Port(value.name, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape)
