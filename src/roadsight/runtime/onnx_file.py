"""Reading an ONNX file from anyone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from roadsight.errors import InputError


def parse_onnx(content: bytes, beside: Path | None = None) -> onnx.ModelProto:
    """The model. It may refer to no other file, which a runtime would read in as weights, but those `beside` it."""
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError:
        raise InputError("this is not an ONNX model, or it is cut short") from None
    if not proto.graph.node:
        raise InputError("this is not an ONNX model: it holds no operators")
    if beside:
        try:
            onnx.load_external_data_for_model(proto, str(beside))
        except onnx.checker.ValidationError, OSError, ValueError:
            raise InputError("its weights are in another file, which must lie in the same folder") from None
    if any(tensor.external_data for tensor in _tensors(proto)):
        raise InputError("its weights are in another file. Save it as one file, with onnx.save_model")
    return proto


def with_shapes(model: onnx.ModelProto, shapes: Sequence[Sequence[int]]) -> onnx.ModelProto:
    """The same model, with the shapes of its inputs fixed."""
    for value, shape in zip(model.graph.input, shapes, strict=True):
        for axis, extent in zip(value.type.tensor_type.shape.dim, shape, strict=True):
            axis.dim_value = extent
    return model


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
    elif not isinstance(message, onnx.ValueInfoProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if isinstance(value, Message) else value:
                    yield from _tensors(part)
