"""Reading an ONNX file from anyone."""

from collections.abc import Iterator

import onnx
from google.protobuf.message import DecodeError, Message

from roadsight.errors import InputError


def parse_onnx(content: bytes) -> onnx.ModelProto:
    """The model, which may not refer to other files: a runtime would read those in as weights."""
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError:
        raise InputError("this is not an ONNX model, or it is cut short") from None
    if not proto.graph.node:
        raise InputError("this is not an ONNX model: it holds no operators")
    if any(tensor.external_data for tensor in _tensors(proto)):
        raise InputError("its weights are in another file. Save it as one file, with onnx.save_model")
    return proto


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
    elif not isinstance(message, onnx.ValueInfoProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if isinstance(value, Message) else value:
                    yield from _tensors(part)
