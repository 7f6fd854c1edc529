"""An int8 copy of a stage, made on load from its float16 weights and the activation ranges that the file records."""

from collections import Counter, defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

from roadsight.runtime.model_file import Ranges

_WEIGHT_LEVELS = 63  # without VNNI, sums of full 8-bit products overflow
_MOVING = ("Concat", "MaxPool", "Pad", "Reshape", "Slice", "Transpose")  # these make no new values
_TERM_REACH = 1.5  # of a signed term, over its sum's


def quantized(stage: onnx.ModelProto, ranges: Ranges, rounded: Ranges) -> onnx.ModelProto:
    """The stage with 8 bits for each tensor in `rounded`, and for the weights of the convolutions that read `ranges`.

    Weights have a scale a channel. Batch norm scales by channel too, so it can stay.
    """
    graph = stage.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {node.output[0]: stored.get(node.input[0]) for node in graph.node if node.op_type == "Cast"}
    nodes, constants = [], []

    def constant(name: str, value: np.ndarray) -> str:
        constants.append(numpy_helper.from_array(value, name))
        return name

    for original in graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        if node.op_type == "Conv" and node.input[0] in ranges and (tensor := stored.get(name := node.input[1])):
            weights = numpy_helper.to_array(tensor).astype(np.float32)
            step = np.maximum(np.abs(weights).max((1, 2, 3)), 1e-8) / np.float32(_WEIGHT_LEVELS)
            whole = _rounded(weights / step[:, None, None, None])
            node.input[1] = f"{name}:rounded"
            parts = [constant(f"{name}:int8", whole), constant(f"{name}:step", step)]
            nodes.append(helper.make_node("DequantizeLinear", parts, [node.input[1]], axis=0))
        nodes.append(node)
        if (name := node.output[0]) in rounded:
            low, high = rounded[name]
            size, zero = (high / 255, np.uint8(0)) if low >= 0 else (max(high, -low) / 127, np.int8(0))
            parts = [constant(f"{name}:step", np.array(size, np.float32)), constant(f"{name}:zero", np.array(zero))]
            node.output[0] = f"{name}:float"
            nodes.append(helper.make_node("QuantizeLinear", [node.output[0], *parts], [f"{name}:int8"]))
            nodes.append(helper.make_node("DequantizeLinear", [f"{name}:int8", *parts], [name]))
    result = helper.make_graph(nodes, graph.name, graph.input, graph.output, [*graph.initializer, *constants])
    return helper.make_model(result, opset_imports=stage.opset_import, ir_version=stage.ir_version)


def earliest(graph: onnx.GraphProto, ranges: Ranges) -> Ranges:
    """The ranges, moved up past what only moves values. The result is the same, and a quarter of the bytes move."""
    wanted, readers = dict(ranges), defaultdict(list)
    for node in graph.node:
        for name in node.input if node.op_type != "Shape" else ():
            readers[name].append(node)
    made = {node.output[0] for node in graph.node} - set(ranges) - {value.name for value in graph.output}
    for node in reversed(graph.node):
        sources = node.input if node.op_type == "Concat" else node.input[:1]
        own = wanted.get(node.output[0])
        alike = (
            reader.op_type in _MOVING and wanted.get(reader.output[0]) == own
            for name in sources
            for reader in readers[name]
        )
        # OpenVINO's convolutions give slightly wrong sums for signed values that were rounded further up.
        signed = own and own[0] < 0 and any(reader.op_type == "Conv" for reader in readers[node.output[0]])
        if own and not signed and made.issuperset(sources) and all(alike):
            wanted |= dict.fromkeys(sources, own)
    moved = (node for node in graph.node if node.op_type in _MOVING)
    passed = {node.output[0] for node in moved if node.input[0] in made and node.input[0] in wanted}
    return {name: own for name, own in wanted.items() if name not in passed}


def throughout(graph: onnx.GraphProto, ranges: Ranges) -> Ranges:
    """The ranges, and those that follow for what lies between convolutions, for a runtime that rounds every result.

    Two unsigned terms are no greater than their sum, so clipping them there loses nothing.
    """
    makers = {node.output[0]: node for node in graph.node}
    readers = Counter(name for node in graph.node for name in node.input)
    wanted = dict(ranges)

    def follow(name: str, high: float) -> None:
        node = makers.get(name)
        if node and node.op_type == "Relu":  # which rounding does by itself
            node = makers.get(node.input[0])
        if node is None or node.op_type not in ("Add", "MaxPool", "Resize"):
            return
        for source in node.input[: 2 if node.op_type == "Add" else 1]:
            if source in wanted or source not in makers or readers[source] > 1:
                continue
            if makers[source].op_type == "Conv":
                wanted[source] = [-_TERM_REACH * high, _TERM_REACH * high]
            elif makers[source].op_type in ("Relu", "Resize"):
                wanted[source] = [0, high]
                follow(source, high)

    for name, (low, high) in ranges.items():
        if low >= 0:
            follow(name, high)
    return wanted


def _rounded(weights: np.ndarray) -> np.ndarray:
    """Whole numbers that keep each kernel's sum, since neighbouring pixels are alike, and each filter's, since its
    inputs are mostly positive."""
    kernels = weights.reshape(-1, weights.shape[2] * weights.shape[3])
    below = np.floor(kernels)
    rank = np.argsort(np.argsort(below - kernels, axis=1), axis=1)
    wanted = (kernels - below).sum(1).reshape(weights.shape[:2])
    ups = np.rint(wanted)
    short = np.rint((wanted - ups).sum(1, keepdims=True))
    ups += np.sign(short) * (np.argsort(np.argsort(np.sign(short) * (ups - wanted), axis=1), axis=1) < np.abs(short))
    whole = below + (rank < ups.reshape(-1, 1))
    return whole.astype(np.int8).reshape(weights.shape)
