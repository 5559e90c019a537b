"""A model's layers, shapes and costs, found without weights, data or allocation."""

from collections import Counter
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
