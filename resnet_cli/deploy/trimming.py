"""From any definition of a classifier to the layers that lead from an image to its probabilities."""

from collections.abc import Sequence

from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.data import FEED_TYPES

INPUT_TYPES = (*FEED_TYPES, "Input", "MemoryData")

# Layers that read class scores, and what turns those scores into probabilities.
_READERS = {
    "Accuracy": "Softmax",
    "ArgMax": "Softmax",
    "HingeLoss": "Softmax",
    "SoftmaxWithLoss": "Softmax",
    "SigmoidCrossEntropyLoss": "Sigmoid",
}


def trimmed(definition: pb.NetParameter) -> pb.NetParameter:
    """A net that starts with an Input of no shape, and ends with the probabilities."""
    layers = [layer for layer in definition.layer if layer.type not in INPUT_TYPES]
    readers = [layer for layer in layers if layer.type in _READERS and layer.bottom]
    makers = [layer for layer in layers if layer.top]
    if readers:  # the last one, since auxiliary classifiers come earlier
        scores, activation = readers[-1].bottom[0], _READERS[readers[-1].type]
    elif makers and not makers[-1].type.endswith("Loss"):
        scores, activation = makers[-1].top[0], "Softmax"
    else:
        raise error_at(
            definition, "the net is no classifier: it ends with neither class scores nor their loss."
        )

    kept, inputs = _behind(scores, layers)
    if len(inputs) != 1 or not kept:
        found = ", ".join(f"'{name}'" for name in sorted(inputs)) or "no input"
        raise error_at(definition, f"'{scores}' must be computed from one image alone, but it needs {found}.")
    net = pb.NetParameter(name=definition.name, origin=definition.origin)
    net.layer.add(name="input", type="Input", top=inputs)
    net.layer.extend(kept)
    if kept[-1].type not in _READERS.values():
        net.layer.add(name="probabilities", type=activation, bottom=[scores], top=[scores])
    return net


def _behind(blob: str, layers: Sequence[pb.LayerParameter]) -> tuple[list[pb.LayerParameter], set[str]]:
    """The layers that `blob` depends on, and the blobs that they need from elsewhere."""
    kept, needed = [], {blob}
    for layer in reversed(layers):
        if needed.intersection(layer.top):
            kept.append(layer)
            needed = needed.difference(layer.top).union(layer.bottom)
    return kept[::-1], needed
