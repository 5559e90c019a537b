"""Ops as ONNX nodes. Layers are already lowered to ops, so no layer's meaning is repeated here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, singledispatch
from typing import Any

import numpy as np

from resnet_cli.errors import ResnetError
from resnet_cli.exports.onnx_graph import Graph, Value, floats, integers, is_open
from resnet_cli.ops import indexing, layout
from resnet_cli.ops.classes import Softmax, TopK
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.damped import Standardize
from resnet_cli.ops.formula import evaluate
from resnet_cli.ops.graph import Node, Op, Tensor, ancestors
from resnet_cli.ops.pointwise import Moments, PixelSum, Pointwise
from resnet_cli.ops.pooling import Pooling
from resnet_cli.ops.window import Pair, Window

# The functions of formulas, which have NumPy's names.
FUNCTIONS = {
    "abs": "Abs",
    "add": "Add",
    "divide": "Div",
    "erf": "Erf",
    "exp": "Exp",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "log": "Log",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "power": "Pow",
    "sigmoid": "Sigmoid",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tanh": "Tanh",
    "where": "Where",
}


def translate(graph: Graph, outputs: Sequence[Tensor], leaves: Mapping[Tensor, Value]) -> list[Value]:
    """Add the nodes behind `outputs`. What depends on the weights alone is computed now."""
    values = dict(leaves)
    for node in ancestors(outputs):
        graph.scope = node.layer
        inputs = [values[x] for x in node.inputs]
        if any(isinstance(x, str) for x in inputs) or any(is_open(y.size) for y in node.outputs):
            results = _nodes_for(node.op, graph, node, *inputs)
        else:
            results = _folded(node, inputs)
        values.update(zip(node.outputs, results, strict=False))
    return [values[y] for y in outputs]


def _folded(node: Node, inputs: Sequence[Value]) -> list[Value]:
    with np.errstate(all="ignore"):  # `where` computes the branch that it then drops
        results = node.op.forward(np, *inputs)
    arrays = results if isinstance(results, tuple) else [results]
    return [np.broadcast_to(floats(array), y.shape) for array, y in zip(arrays, node.outputs, strict=True)]


@singledispatch
def _nodes_for(op: Op, graph: Graph, node: Node, *inputs: Value) -> Sequence[Value]:
    raise ResnetError(
        f"Layer '{node.layer}' cannot be exported: it serves training ({type(op).__name__}). "
        "Export a net without it."
    )


@_nodes_for.register
def _pointwise(op: Pointwise, graph: Graph, node: Node, *inputs: Value) -> Sequence[Value]:
    is_vector = len(op.shape) == 1  # OpenCV 4 gets arithmetic on those wrong, so they become columns

    def load(index: int) -> Value:
        x = node.inputs[index]
        if is_vector:
            return graph.reshape(inputs[index], (x.size, 1))
        if len(x.shape) == len(op.shape):
            return inputs[index]
        if x.size == 1 and not isinstance(inputs[index], str):
            return graph.reshape(inputs[index], ())
        return graph.reshape(inputs[index], (x.size, *[1] * (len(op.shape) - 2)))

    results: list[Value] = evaluate(op.exprs, load, partial(_function, graph))
    if is_vector:
        results = [graph.reshape(y, (-1,)) for y in results]
    if any(x.shape == op.shape for x in node.inputs):
        return results
    return [graph.expand(y, op.shape) for y in results]


def _function(graph: Graph, name: str, *args: Any) -> Value:
    if name == "constant":
        return floats(args[0])
    # Runtimes fold a Relu, and an Add or Mul of constants, into the convolution before it; not a Max or Sub.
    if isinstance(last := args[-1], np.ndarray):
        if name == "maximum" and last.shape == () and last == 0:
            return graph.add("Relu", args[0])
        if name == "subtract":
            return graph.add("Add", args[0], floats(-last))
    if name == "log":  # OpenCV takes any log(exp(a) + b) for a softplus, unless something comes between
        return graph.add("Log", graph.add("Mul", args[0], floats(1)))
    return graph.add(FUNCTIONS[name], *args)


def _placing(window: Window) -> dict[str, Any]:
    return dict(kernel_shape=window.kernel, strides=window.stride, pads=window.pad * 2)


@_nodes_for.register
def _convolution(op: Convolution, graph: Graph, node: Node, x: Value, w: Value) -> Sequence[Value]:
    if len(node.inputs[0].shape) == 2:
        return [graph.add("Gemm", x, w, transB=1)]
    return [graph.add("Conv", x, w, **_placing(op.window), dilations=op.window.dilation, group=op.groups)]


@_nodes_for.register
def _deconvolution(op: ConvolutionBackward, graph: Graph, node: Node, x: Value, w: Value) -> Sequence[Value]:
    """OpenCV 4 ignores the dilation here, so the kernel's taps are spread out among zeros."""
    assert isinstance(w, np.ndarray)
    window = op.convolution.window
    spread = replace(window, kernel=(window.reach(0, 1), window.reach(1, 1)), dilation=(1, 1))
    taps = np.zeros((*w.shape[:2], *spread.kernel), np.float32)
    taps[..., :: window.dilation[0], :: window.dilation[1]] = w
    return [graph.add("ConvTranspose", x, taps, **_placing(spread), group=op.convolution.groups)]


@_nodes_for.register
def _pooling(op: Pooling, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    """A last window that overhangs the image gets more padding, and an average its own divisor."""
    window, shape = op.window, node.inputs[0].shape
    if window.kernel == shape[2:] and window.pad == (0, 0):
        return [graph.add("GlobalAveragePool" if op.average else "GlobalMaxPool", x)]
    if any(map(is_open, shape[2:])):
        return [_pooling_of_any_size(op, graph, x)]
    needed = [window.reach(a, op.positions[a]) - shape[2 + a] - window.pad[a] for a in (0, 1)]
    ends = window.pad if window.positions(shape[2:]) == op.positions else [max(0, end) for end in needed]
    placing = dict(_placing(window), pads=(*window.pad, *ends))
    if not op.average:
        return [graph.add("MaxPool", x, **placing)]
    y = graph.add("AveragePool", x, **placing)  # divides by the pixels inside: OpenCV 4 knows no other way
    inside = replace(op, counts_pad=False).areas(np, shape, np.float32)
    correction = floats(inside / op.areas(np, shape, np.float32))[None, None, :, :, 0]
    return [y if (correction == 1).all() else graph.add("Mul", y, correction)]


def _pooling_of_any_size(op: Pooling, graph: Graph, x: Value) -> Value:
    """An average is the mean over a map padded with zeros, divided by the share of the window that counts."""
    window = op.window
    if any(map(is_open, window.kernel)):
        raise ResnetError("A window that follows the image's size needs a fixed size.")
    ends = [min(window.pad[a] + op.overhang[a], window.kernel[a] - 1) for a in (0, 1)]
    if not op.average:
        return graph.add("MaxPool", x, **dict(_placing(window), pads=(*window.pad, *ends)))

    def means(x: Value, present: Pair) -> str:
        """`x` has so much of the padding already."""
        before, after = np.subtract(window.pad, present), np.subtract(ends, present)
        padded = graph.add("Pad", x, integers(0, 0, *before, 0, 0, *after)) if any([*before, *after]) else x
        return graph.add("AveragePool", padded, kernel_shape=window.kernel, strides=window.stride)

    if tuple(ends) == window.pad == op.counted_pad:
        return means(x, (0, 0))
    ones = graph.add("Pow", x, floats(0))  # OpenCV 4 refuses an Expand to a size that is left open
    if any(op.counted_pad):
        ones = graph.add("Pad", ones, integers(0, 0, *op.counted_pad, 0, 0, *op.counted_pad), floats(1))
    return graph.add("Div", means(x, (0, 0)), means(ones, op.counted_pad))


def _mean(graph: Graph, x: Value, axes: Sequence[int]) -> Value:
    """Axis by axis, since OpenCV 4 gets three neighbouring ones wrong."""
    for axis in reversed(axes):
        x = graph.add("ReduceMean", x, integers(axis))
    return x


@_nodes_for.register
def _moments(op: Moments, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    pixels = range(2, len(node.inputs[0].shape))
    axes = pixels if op.by_sample else (0, *pixels)
    mean = _mean(graph, x, axes)
    deviations = graph.add("Sub", x, mean)
    variance = _mean(graph, graph.add("Mul", deviations, deviations), axes)
    return [graph.reshape(y, node.outputs[0].shape) for y in (mean, variance)]


@_nodes_for.register
def _pixel_sum(op: PixelSum, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    return [graph.add("ReduceSum", x, integers(1))]


@_nodes_for.register
def _group_sum(op: layout.GroupSum, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    batch, channels, *rest = shape = node.inputs[0].shape
    grouped = (batch, channels // op.size, op.size, math.prod(rest))
    sums = graph.add("ReduceSum", graph.reshape(x, grouped), integers(2))
    return [graph.reshape(graph.expand(sums, grouped), shape)]


@_nodes_for.register
def _softmax(op: Softmax, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    return [graph.add("Softmax", x, axis=op.axis)]


@_nodes_for.register
def _top_k(op: TopK, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    """ONNX gives a tie to the lower index, so the classes are searched in reverse."""
    last = node.inputs[0].shape[op.axis] - 1
    reverse = graph.add("Gather", x, integers(*range(last, -1, -1)), axis=op.axis)
    values, places = graph.add_many("TopK", 2, reverse, integers(op.count), axis=op.axis)
    return [graph.add("Sub", floats(last), graph.cast(places, np.float32)), values]


@_nodes_for.register
def _detach(op: layout.Detach, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    return [x]


@_nodes_for.register
def _reshape(op: layout.Reshape, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    return [graph.reshape(x, op.shape)]


@_nodes_for.register
def _transpose(op: layout.Transpose, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    return [graph.add("Transpose", x, perm=op.order)]


@_nodes_for.register
def _concat(op: layout.Concat, graph: Graph, node: Node, *parts: Value) -> Sequence[Value]:
    return [graph.add("Concat", *parts, axis=op.axis)]


@_nodes_for.register
def _slice(op: layout.Slice, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    return graph.add_many("Split", len(op.sizes), x, graph.sizes(op.sizes), axis=op.axis)


@_nodes_for.register
def _broadcast(op: layout.Broadcast, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    shape = node.inputs[0].shape
    aligned = graph.reshape(x, shape + (1,) * (len(op.shape) - op.axis - len(shape)))
    return [graph.expand(aligned, op.shape)]


@_nodes_for.register
def _sum(op: layout.Sum, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    """One axis always stays, since a sum over all of them crashes OpenCV 4."""
    shape = node.inputs[0].shape
    parts = [math.prod(axes) for axes in (shape[: op.start], shape[op.start : op.stop], shape[op.stop :])]
    sums = graph.add("ReduceSum", graph.reshape(x, parts), integers(0, 2))
    return [graph.reshape(sums, node.outputs[0].shape)]


@_nodes_for.register
def _channel_shuffle(op: layout.ChannelShuffle, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    order = op.forward(np, np.arange(node.inputs[0].shape[1], dtype=np.int64).reshape(1, -1, 1, 1))
    return [graph.add("Gather", x, order.ravel(), axis=1)]


@_nodes_for.register
def _neighbour_sum(op: layout.NeighbourSum, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    """The channels become the rows of one image, for a column of ones to slide down."""
    batch, channels, *rest = shape = node.inputs[0].shape
    rows = graph.reshape(x, (batch, 1, channels, math.prod(rest)))
    ones = np.ones((1, 1, 2 * op.radius + 1, 1), np.float32)
    return [graph.reshape(graph.add("Conv", rows, ones, pads=(op.radius, 0) * 2), shape)]


@_nodes_for.register
def _crop(op: indexing.Crop, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    ends = [start + size for start, size in zip(op.starts, op.shape, strict=True)]
    return [graph.add("Slice", x, integers(*op.starts), graph.sizes(ends))]


@_nodes_for.register
def _tile(op: indexing.Tile, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    ones = (1,) * len(node.inputs[0].shape)
    return [graph.add("Tile", x, integers(*layout.with_axis(ones, op.axis, op.count)))]


@_nodes_for.register
def _take(op: indexing.Take, graph: Graph, node: Node, table: Value, indices: Value) -> Sequence[Value]:
    return [graph.add("Gather", table, graph.cast(indices, np.int64), axis=0)]


@_nodes_for.register
def _max_places(op: indexing.MaxPlaces, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    """ONNX counts places from the start of the batch. More padding rounds up, and the extra windows go."""
    window, (*_, height, width) = op.pooling.window, node.inputs[0].shape
    placing = dict(_placing(window), pads=(*window.pad, *(kernel - 1 for kernel in window.kernel)))
    _, places = graph.add_many("MaxPool", 2, x, **placing)
    places = graph.add("Slice", places, integers(0, 0), graph.sizes(op.pooling.positions), integers(2, 3))
    return [graph.cast(graph.add("Mod", places, graph.sizes([height * width])), np.float32)]


@_nodes_for.register
def _standardize(op: Standardize, graph: Graph, node: Node, x: Value) -> Sequence[Value]:
    centred = graph.add("Sub", x, _mean(graph, x, op.axes))
    if not op.scales:
        return [centred]
    deviation = graph.add("Sqrt", _mean(graph, graph.add("Mul", centred, centred), op.axes))
    return [graph.add("Div", centred, graph.add("Add", deviation, floats(op.eps)))]
