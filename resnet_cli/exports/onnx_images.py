"""A test's preprocessing as ONNX nodes: from RGB or grey bytes of any size to the net's input."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.data import Preprocessor
from resnet_cli.data.transforms.preprocessor import pixel_range_of
from resnet_cli.exports.onnx_graph import Graph, Port, Value, floats, integers


def image_port(preprocessing: pb.Preprocessing, batch: int) -> Port:
    """A net that was trained on deep images takes their own values."""
    kind = np.float32 if preprocessing.transform.HasField("pixel_range") else np.uint8
    return Port("image", (batch, "height", "width", preprocessing.channels), kind)


def preprocess(graph: Graph, image: Port, preprocessing: pb.Preprocessing) -> Value:
    """(N, H, W, C) of pixels to (N, C, h, w) of float32."""
    param, reference = preprocessing.transform, Preprocessor(preprocessing)
    channels, height, width = reference.shape
    x = graph.add("Transpose", image.name, perm=(0, 3, 1, 2))
    if pixel_range := pixel_range_of(param):
        x = _to_bytes(graph, x, *pixel_range)
    resize = partial(_resize, bicubic=param.interpolation == param.BICUBIC)
    if preprocessing.height:
        stretch = resize if preprocessing.antialias else _resize_like_opencv
        x = stretch(graph, x, integers(preprocessing.height, preprocessing.width))
    if param.resize:
        size = graph.add("Shape", x, start=2)
        scaled = graph.add("Mul", size, integers(param.resize))
        x = resize(graph, x, graph.add("Div", scaled, graph.add("ReduceMin", size)))
    if channels == 3 and param.channel_order == pb.BGR:
        x = graph.add("Gather", x, integers(2, 1, 0), axis=1)
    x = graph.cast(x, np.float32)
    if reference.mean is not None:
        x = graph.add("Sub", x, floats(reference.mean.transpose(2, 0, 1)))
    if param.crop_size:
        slack = graph.add("Sub", graph.add("Shape", x, start=2), integers(height, width))
        start = graph.add("Div", slack, integers(2))
        x = graph.add("Slice", x, start, graph.add("Add", start, integers(height, width)), integers(2, 3))
    if param.mean_value:
        x = graph.add("Sub", x, floats(param.mean_value).reshape(-1, 1, 1))
    x = graph.add("Mul", x, floats(param.scale / np.array(param.std_value or [1])).reshape(-1, 1, 1))
    # A size of 0 is copied, so an image that is too small to crop fails here.
    return graph.add("Reshape", x, integers(0, channels, height, width))


def _to_bytes(graph: Graph, x: Value, low: float, high: float) -> str:
    """The steps of `data.pictures.to_bytes`."""
    scaled = graph.add("Mul", graph.add("Sub", x, floats(low)), floats(255) / (floats(high) - floats(low)))
    known = graph.add("Where", graph.add("IsNaN", scaled), floats(0), scaled)
    return graph.cast(graph.add("Round", graph.add("Clip", known, floats(0), floats(255))), np.uint8)


def _resize(graph: Graph, x: Value, size: Value, bicubic: bool) -> str:
    """Pillow's antialiased resize. In ONNX Runtime, a few values differ from it by one level."""
    sizes = graph.add("Concat", graph.add("Shape", x, end=2), size, axis=0)
    method = dict(mode="cubic", cubic_coeff_a=-0.5) if bicubic else dict(mode="linear")
    return graph.add("Resize", x, "", "", sizes, antialias=1, exclude_outside=1, **method)


def _resize_like_opencv(graph: Graph, x: Value, size: NDArray[np.int64]) -> str:
    """The fixed-point steps of `data.images.resize_like_opencv`. ONNX's own Resize rounds differently."""

    def divided(x: Value, divisor: int) -> str:
        return graph.add("Div", x, np.array(divisor, np.int32))

    def weighted_pairs(x: Value, axis: int) -> str:
        """In place of `axis`, (2, new): the two old pixels around each new one, times their 2048ths."""
        new, old = size[axis - 2], graph.add("Shape", x, start=axis, end=axis + 1)
        step = graph.add("Div", graph.cast(old, np.float64), np.array(new, np.float64))
        centres = graph.add("Sub", graph.add("Mul", np.arange(new) + 0.5, step), np.array(0.5))
        centres = graph.cast(centres, np.float32)
        places = graph.add("Add", graph.add("Floor", centres), floats([[0], [1]]))
        shares = graph.add("Sub", floats(1), graph.add("Abs", graph.add("Sub", centres, places)))
        weights = graph.cast(graph.add("Round", graph.add("Mul", shares, floats(2048))), np.int32)
        inside = graph.add("Max", graph.cast(places, np.int64), integers(0))
        last = graph.add("Sub", old, integers(1))
        pairs = graph.add("Gather", x, graph.add("Min", inside, last), axis=axis)
        return graph.add("Mul", graph.cast(pairs, np.int32), graph.reshape(weights, (2, new, 1)[: 5 - axis]))

    rows = divided(graph.add("ReduceSum", weighted_pairs(x, 3), integers(3), keepdims=0), 1 << 4)
    total = graph.add("ReduceSum", divided(weighted_pairs(rows, 2), 1 << 16), integers(2), keepdims=0)
    return graph.cast(divided(graph.add("Add", total, np.array(2, np.int32)), 4), np.uint8)
