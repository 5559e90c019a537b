"""A model's layers, shapes and costs, found without weights, data or allocation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from resnet_cli.engine.model import Model
from resnet_cli.ops.graph import Shape, ancestors


@dataclass(frozen=True)
class LayerSummary:
    name: str
    type: str
    bottoms: list[str]
    tops: dict[str, Shape]
    parameters: int  # learned values: BatchNorm's sums are left out, and shared blobs count for their owner
    flops: int  # of convolutions and inner products, for one batch; a multiply-add is two


def summarize(model: Model) -> list[LayerSummary]:
    flops: Counter[str] = Counter()
    for node in ancestors(top for layer in model.layers for top in layer.tops):
        flops[node.layer] += node.op.flops(node)
    return [
        LayerSummary(
            layer.name,
            layer.definition.type,
            list(layer.definition.bottom),
            {name: top.shape for name, top in zip(layer.definition.top, layer.tops, strict=False)},
            sum(p.tensor.size for p in set(layer.parameters) if p.layer == layer.name and not p.is_statistic),
            flops[layer.name] if layer.parameters else 0,
        )
        for layer in model.layers
    ]


def blocks(layers: Sequence[LayerSummary], end: str) -> list[list[LayerSummary]]:
    """The layers that lead from the inputs to the blob `end`, cut wherever all paths meet in one blob.

    So a residual unit is one block, and a layer of a plain chain is one too.
    """
    found: list[list[LayerSummary]] = []
    needed = {end}
    for layer in reversed(layers):
        if layer.bottoms and needed.intersection(layer.tops):
            if len(needed) == 1:
                found.append([])
            found[-1].append(layer)
            needed = needed.difference(layer.tops).union(layer.bottoms)
    return [block[::-1] for block in reversed(found)]
