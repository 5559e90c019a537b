"""The table of layer types. Each is a function from a `Layer` and its bottoms to its tops."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from resnet_cli.config import suggest
from resnet_cli.layer_types.layer import Layer
from resnet_cli.ops.graph import Tensor

Lowering = TypeVar("Lowering", bound=Callable[..., Tensor | Sequence[Tensor]])
MAX_AXES = 32  # as in Caffe


@dataclass(frozen=True)
class LayerType:
    lowering: Callable[..., Tensor | Sequence[Tensor]]
    fewest_bottoms: int
    most_bottoms: float
    is_loss: bool  # its first top has loss weight 1, and needs no name


LAYER_TYPES: dict[str, LayerType] = {}

_USE_CAFFE = "Remove the layer, or run this net in Caffe."
# Caffe's other layer types, each with a way forward.
REFUSED = {
    "Filter": "Shapes are fixed before a net runs. Give the unwanted samples an ignore_label.",
    "HDF5Output": "Read the blobs from Python, through Net.blobs.",
    "Im2col": _USE_CAFFE,
    "LSTMUnit": "Use an LSTM layer.",
    "WindowData": "Cut the windows out beforehand, and read them with ImageData.",
}


def layer_type(*names: str, is_loss: bool = False) -> Callable[[Lowering], Lowering]:
    """Register a lowering. Its signature after `layer` says how many bottoms it takes."""

    def register(lowering: Lowering) -> Lowering:
        _, *bottoms = inspect.signature(lowering).parameters.values()
        named = [bottom for bottom in bottoms if bottom.kind != bottom.VAR_POSITIONAL]
        fewest = sum(bottom.default is bottom.empty for bottom in named)
        most = len(named) if named == bottoms else math.inf
        LAYER_TYPES.update(dict.fromkeys(names, LayerType(lowering, fewest, most, is_loss)))
        return lowering

    return register


def lower(layer: Layer, bottoms: Sequence[Tensor]) -> None:
    """Check `layer`, and give it its tops, loss weights and parameters."""
    definition, kind = layer.definition, _type_of(layer)
    if not kind.fewest_bottoms <= len(bottoms) <= kind.most_bottoms:
        few = len(bottoms) < kind.fewest_bottoms
        limit = f"at least {kind.fewest_bottoms}" if few else f"at most {kind.most_bottoms}"
        raise layer.error(
            f"{definition.type} takes {limit} bottom(s), but {len(bottoms)} are given.", "bottom"
        )

    made = kind.lowering(layer, *bottoms)
    layer.tops = [made] if isinstance(made, Tensor) else list(made)
    if len(definition.top) != len(layer.tops) and (definition.top or not kind.is_loss):
        found = f"{len(layer.tops)} top(s) here, but {len(definition.top)} are named"
        raise layer.error(f"{definition.type} makes {found}.", "top")
    for top in layer.tops:
        if len(top.shape) > MAX_AXES or min(top.shape, default=1) < 1:
            raise layer.error(
                f"a top would have shape {top.shape}; give it at most {MAX_AXES} axes, none empty."
            )
    for field in ("param", "blobs"):
        if (count := len(getattr(definition, field))) > len(layer.parameters):
            raise layer.error(
                f"it has {len(layer.parameters)} parameter blob(s), but {count} '{field}' entries. "
                "Remove the extra ones, or check bias_term.",
                field,
            )
    layer.loss_weights = list(definition.loss_weight) or [
        float(kind.is_loss and index == 0) for index in range(len(layer.tops))
    ]
    layer.check_count("loss_weight", len(layer.loss_weights), len(layer.tops), "top")


def _type_of(layer: Layer) -> LayerType:
    name = layer.definition.type
    if name in REFUSED:
        raise layer.error(f"the layer type '{name}' is not supported. {REFUSED[name]}", "type")
    if name not in LAYER_TYPES:
        hint = suggest(name, LAYER_TYPES) or f" The types are {', '.join(sorted(LAYER_TYPES))}."
        raise layer.error(f"there is no layer type '{name}'.{hint}", "type")
    return LAYER_TYPES[name]
