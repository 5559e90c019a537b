"""Starting from the weights of a run that had other classes."""

import logging
from collections.abc import Sequence

import numpy as np

from resnet_cli.config import array_to_blob, blob_shape, blob_to_array
from resnet_cli.config import schema as pb
from resnet_cli.data.sources.classes import loosely
from resnet_cli.engine.net import Net
from resnet_cli.engine.weights import listed
from resnet_cli.layer_types.scores import class_scores

logger = logging.getLogger(__name__)


def match_classes(stored: pb.NetParameter, net: Net, names: Sequence[str]) -> None:
    """Rewrite the classifier in `stored` for the classes `names`, whose labels are those of `net`.

    A known class keeps its row of weights, and a new one gets the row that `net` was filled with.
    """
    old_names, classifier = list(stored.record.class_names), _classifier(net)
    layer = next((layer for layer in stored.layer if layer.name == classifier and layer.blobs), None)
    if not layer or not old_names or not names or old_names == list(names):
        return
    old_shapes, arrays = list(map(blob_shape, layer.blobs)), net.params[layer.name]
    if [shape[1:] for shape in old_shapes] != [array.shape[1:] for array in arrays]:
        return  # the nets differ in more than their classes, which loading reports
    old_rows = {loosely(name): row for row, name in enumerate(old_names[: old_shapes[0][0]])}
    keys = list(map(loosely, names[: len(arrays[0])]))
    rows = {row: old_rows[key] for row, key in enumerate(keys) if key in old_rows}
    if not rows and old_shapes[0][0] == len(arrays[0]):
        return  # the classes may only have been renamed
    for blob, array in zip(layer.blobs, arrays, strict=True):
        values = np.array(net.backend.to_host(array))
        values[list(rows)] = blob_to_array(blob)[list(rows.values())]
        blob.CopyFrom(array_to_blob(values))
    new = [name for row, name in enumerate(names) if row not in rows]
    logger.info("%d known classes keep their weights. New: %s.", len(rows), listed(new) or "none")


def _classifier(net: Net) -> str | None:
    """The last layer with weights on the way to the scores."""
    blob = class_scores(net.definition)
    for layer in reversed(net.definition.layer):
        if blob in layer.top and layer.bottom:
            if layer.name in net.params:
                return layer.name
            blob = layer.bottom[0]
    return None
