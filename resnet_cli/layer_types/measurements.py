"""Layers for nets that give measurements, in any units."""

import math
from collections.abc import Sequence

from resnet_cli.layer_types.fillers import constant
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.formula import Expr, minimum
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.layout import reshape
from resnet_cli.ops.pointwise import Total, pointwise


@layer_type("Rescale")
def rescale(layer: Layer, x: Tensor) -> Tensor:
    """x * scale + shift. Unlike a Scale layer's blobs, these never learn, and no weights replace them."""
    settings = layer.definition.rescale_param
    scale = _per_channel(layer, x, "scale", settings.scale, 1)
    shift = _per_channel(layer, x, "shift", settings.shift, 0)
    return pointwise(lambda x, scale, shift: x * scale + shift, x, scale, shift, shape=x.shape)


@layer_type("HuberLoss", is_loss=True)
def huber_loss(layer: Layer, x: Tensor, targets: Tensor) -> Tensor:
    """The mean of d² / 2 up to d = 1, and of d - 1/2 beyond, for errors d that are counted in `unit`s."""
    units = layer.definition.huber_param.unit
    layer.check(all(unit > 0 for unit in units), "unit", list(units), "above 0")
    unit = _per_channel(layer, x, "unit", units, 1)
    if targets.shape[:1] != x.shape[:1] or targets.size != x.size:
        raise layer.misfit(x, 1, targets, "they must have the same number of samples and of values")

    def cost(x: Expr, target: Expr, unit: Expr) -> Expr:
        distance = abs((x - target) / unit)
        near = minimum(distance, 1)
        return near * (distance - near / 2)

    costs = pointwise(cost, x, reshape(targets, x.shape), unit, shape=x.shape)
    return pointwise(lambda total: total / x.size, Total()(costs))


def _per_channel(layer: Layer, x: Tensor, field: str, values: Sequence[float], default: float) -> Tensor:
    layer.check_axes(x, 2)
    layer.check_count(field, len(values), x.shape[1], "channel")
    layer.check(all(map(math.isfinite, values)), field, list(values), "finite")
    return layer.generate((x.shape[1],), constant(list(values) or default))
