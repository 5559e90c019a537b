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
    x: Value = graph.add("Transpose", image.name, perm=(0, 3, 1, 2))
    if pixel_range := pixel_range_of(param):
        x = _to_bytes(graph, x, *pixel_range)
    resize = partial(_resize, bicubic=param.interpolation == param.BICUBIC)
    if preprocessing.height:
        stretch = resize if preprocessing.antialias else _resize_like_opencv
        x = stretch(graph, x, integers(preprocessing.height, preprocessing.width))
    if param.resize:
        size = graph.lengths(x, 2, 3)
        scaled = graph.add("Mul", size, integers(param.resize))
        x = resize(graph, x, graph.add("Div", scaled, graph.add("ReduceMin", size)))
    if channels == 3 and param.channel_order == pb.BGR:
        x = graph.add("Gather", x, integers(2, 1, 0), axis=1)
    x = graph.cast(x, np.float32)
    if reference.mean is not None:
        x = graph.add("Sub", x, floats(reference.mean.transpose(2, 0, 1)))
    if param.crop_size:
        slack = graph.add("Sub", graph.lengths(x, 2, 3), integers(height, width))
        if param.round_centre:  # half of the slack, rounded to even
            quarters = (graph.add("Div", graph.add("Add", slack, integers(n)), integers(4)) for n in (1, 2))
            start = graph.add("Add", *quarters)
        else:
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


def _resize(graph: Graph, x: Value, size: Value, bicubic: bool) -> Value:
    """Pillow's antialiased resize, as two matrix products: OpenCV 5 ignores `antialias` in a Resize."""
    old, x = graph.lengths(x, 2, 3), graph.cast(x, np.float32)
    for axis in 1, 0:  # Pillow does the rows first, and rounds to bytes after each pass
        lengths = (
            graph.cast(graph.add("Gather", each, np.array(axis, np.int64)), np.float32)
            for each in (old, size)
        )
        weights = _filter_weights(graph, *lengths, bicubic=bicubic)
        factors = (x, graph.add("Transpose", weights, perm=(1, 0))) if axis == 1 else (weights, x)
        rounded = graph.add("Floor", graph.add("Add", graph.add("MatMul", *factors), floats(0.5)))
        x = graph.add("Clip", rounded, floats(0), floats(255))
    return x


def _filter_weights(graph: Graph, old: Value, new: Value, *, bicubic: bool) -> str:
    """(new, old): the share of each old pixel in each new one. The filter widens when the image shrinks."""

    def centres(count: Value, *shape: int) -> Value:
        return graph.reshape(graph.add("Range", floats(0.5), count, floats(1)), shape)

    step = graph.add("Div", old, new)
    offsets = graph.add("Sub", graph.add("Mul", centres(new, -1, 1), step), centres(old, 1, -1))
    distances = graph.add("Div", graph.add("Abs", offsets), graph.add("Max", step, floats(1)))
    weights = near = graph.add("Relu", graph.add("Sub", floats(1), distances))
    if bicubic:  # Keys' kernel for a = -1/2, doubled: far³ - far² - 4 near³ + 2 near²
        far = graph.add("Relu", graph.add("Sub", floats(2), distances))
        outer = graph.add("Mul", graph.add("Mul", far, far), graph.add("Sub", far, floats(1)))
        inner = graph.add(
            "Mul",
            graph.add("Mul", near, near),
            graph.add("Sub", graph.add("Mul", near, floats(4)), floats(2)),
        )
        weights = graph.add("Sub", outer, inner)
    return graph.add("Div", weights, graph.add("ReduceSum", weights, integers(1)))


def _resize_like_opencv(graph: Graph, x: Value, size: NDArray[np.int64]) -> str:
    """The fixed-point steps of `data.images.resize_like_opencv`. ONNX's own Resize rounds differently."""

    def divided(x: Value, divisor: int) -> str:
        return graph.add("Div", x, np.array(divisor, np.int32))

    def weighted_pairs(x: Value, axis: int) -> str:
        """In place of `axis`, (2, new): the two old pixels around each new one, times their 2048ths."""
        new, old = size[axis - 2], graph.lengths(x, axis)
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
