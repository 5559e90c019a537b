"""A net's features: what its last layer makes the class scores from."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.data.feeds.other_set import open_other_set
from resnet_cli.data.sources.source import Source
from resnet_cli.engine.net import Net
from resnet_cli.layer_types.scores import class_scores

Rows = NDArray[np.float32]  # (images, values)


def head_of(definition: pb.NetParameter) -> pb.LayerParameter | None:
    """The last InnerProduct or Convolution on the way to the class scores, or to the net's last top."""
    blob = class_scores(definition)
    for layer in reversed(definition.layer):
        if layer.bottom and layer.top and blob in (None, *layer.top):
            if layer.type in ("InnerProduct", "Convolution"):
                return layer
            blob = layer.bottom[0]
    return None


def read_features(net: Net, head: pb.LayerParameter, batch: int) -> Rows:
    """Those of the last pass of a net that keeps the head's bottom. A convolution's map is averaged."""
    values = np.array(net.backend.to_host(net.kept[head.bottom[0]]))
    if head.type == "Convolution":
        values = values.reshape(*values.shape[:2], -1).mean(axis=2)
    return values.reshape(batch, -1)


def passes_over(source: Source, net: Net, image: str, preprocessing: pb.Preprocessing) -> Iterator[int]:
    """Run the net on each batch of `source` as the input `image`, and yield how many of its rows count."""
    batch, backend = len(net.inputs[image]), net.backend
    layer = pb.LayerParameter(type="ImageData", top=[image], transform_param=preprocessing.transform)
    layer.image_data_param.batch_size = batch
    with closing(open_other_set(layer, source, preprocessing, backend.xp, backend.threads)) as feed:
        for position in range(0, source.size, batch):
            feed.fill(position, [net.inputs[image]])
            net.forward(same_weights=position > 0)
            yield min(batch, source.size - position)


def unit_length(rows: Rows) -> Rows:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))
