"""From any definition of a classifier to the layers that lead from an image to its probabilities."""

from collections.abc import Sequence

from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.layer_types.inputs import INPUT_TYPES
from resnet_cli.layer_types.scores import class_scores, task_of


def trimmed(definition: pb.NetParameter) -> pb.NetParameter:
    """A net that starts with an Input of no shape, and ends with the probabilities or the measurements."""
    layers = [layer for layer in definition.layer if not is_source(layer)]
    scores = class_scores(definition) or _last_result(definition, layers)
    readers = {layer.type for layer in layers if scores in layer.bottom}
    activation = "Sigmoid" if "SigmoidCrossEntropyLoss" in readers else "Softmax"
    kept, inputs = layers_behind([scores], layers)
    if len(inputs) != 1 or not kept:
        found = ", ".join(f"'{name}'" for name in sorted(inputs)) or "no input"
        raise error_at(definition, f"'{scores}' must be computed from one image alone, but it needs {found}.")
    net = pb.NetParameter(name=definition.name, origin=definition.origin)
    net.layer.add(name="input", type="Input", top=inputs)
    net.layer.extend(kept)
    if task_of(definition) != pb.NUMBER and kept[-1].type not in ("Softmax", "Sigmoid", "Rescale"):
        net.layer.add(name="probabilities", type=activation, bottom=[scores], top=[scores])
    return net


def is_source(layer: pb.LayerParameter) -> bool:
    """Whether the layer brings data in."""
    return layer.type in INPUT_TYPES or (layer.type == "Python" and not layer.bottom)


def _last_result(definition: pb.NetParameter, layers: Sequence[pb.LayerParameter]) -> str:
    """What a deploy net ends with, short of an ArgMax."""
    makers = [layer for layer in layers if layer.top]
    if not makers or makers[-1].type.endswith("Loss"):
        raise error_at(
            definition,
            "the net is no classifier: it ends with neither class scores nor their loss. "
            "`resnet export -raw` and resnet_cli.caffe take any net.",
        )
    last = makers[-1]
    return last.bottom[0] if last.type == "ArgMax" and last.bottom else last.top[0]


def layers_behind(
    blobs: Sequence[str], layers: Sequence[pb.LayerParameter]
) -> tuple[list[pb.LayerParameter], set[str]]:
    """The layers that `blobs` depend on, and the blobs that they need from elsewhere."""
    kept, needed = [], set(blobs)
    for layer in reversed(layers):
        if needed.intersection(layer.top):
            kept.append(layer)
            needed = needed.difference(layer.top).union(layer.bottom)
    return kept[::-1], needed
