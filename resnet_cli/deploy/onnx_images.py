"""A test's preprocessing as ONNX nodes: from RGB or grey bytes of any size to the net's input."""

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data import Preprocessor
from resnet_cli.deploy.onnx_graph import Graph, Port, Value, floats, integers


def image_port(preprocessing: pb.Preprocessing, batch: int) -> Port:
    return Port("image", (batch, "height", "width", preprocessing.channels), np.uint8)


def preprocess(graph: Graph, image: Port, preprocessing: pb.Preprocessing) -> Value:
    """(N, H, W, C) of uint8 to (N, C, h, w) of float32."""
    param, reference = preprocessing.transform, Preprocessor(preprocessing)
    channels, height, width = reference.shape
    x = graph.add("Transpose", image.name, perm=(0, 3, 1, 2))
    if preprocessing.height:
        x = _resize(graph, x, integers(preprocessing.height, preprocessing.width), preprocessing.antialias)
    if param.resize:
        size = graph.add("Shape", x, start=2)
        scaled = graph.add("Mul", size, integers(param.resize))
        x = _resize(graph, x, graph.add("Div", scaled, graph.add("ReduceMin", size)), antialias=True)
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


def _resize(graph: Graph, x: Value, size: Value, antialias: bool) -> str:
    """Bilinear, on bytes: Pillow's if antialiased, else OpenCV's. Either may differ by one level."""
    sizes = graph.add("Concat", graph.add("Shape", x, end=2), size, axis=0)
    if antialias:
        return graph.add("Resize", x, "", "", sizes, mode="linear", antialias=1, exclude_outside=1)
    smooth = graph.add("Resize", graph.cast(x, np.float32), "", "", sizes, mode="linear")
    return graph.cast(graph.add("Round", smooth), np.uint8)
