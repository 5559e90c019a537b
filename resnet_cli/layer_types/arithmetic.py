"""Layers that add, multiply or total blobs."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.fillers import checked_filler, factors
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.formula import Expr, maximum
from resnet_cli.ops.graph import Shape, Tensor
from resnet_cli.ops.layout import Broadcast, Sum, reshape
from resnet_cli.ops.pointwise import broadcasts, pointwise


@layer_type("Scale")
def scale(layer: Layer, x: Tensor, gain: Tensor | None = None) -> Tensor:
    settings = layer.definition.scale_param
    axis, shape = _matched_axes(layer, settings, x, gain)
    y = _along(operator.mul, x, gain or factors(layer, settings, shape, 1), axis)
    if not settings.bias_term:
        return y
    offset = layer.parameter(shape, checked_filler(layer, settings.bias_filler, "bias_filler", shape))
    return _along(operator.add, y, offset, axis)


@layer_type("Bias")
def bias(layer: Layer, x: Tensor, offset: Tensor | None = None) -> Tensor:
    settings = layer.definition.bias_param
    axis, shape = _matched_axes(layer, settings, x, offset)
    offset = offset or layer.parameter(shape, checked_filler(layer, settings.filler, "filler", shape))
    return _along(operator.add, x, offset, axis)


@layer_type("Axpy")
def axpy(layer: Layer, gain: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if len(x.shape) < 2 or gain.shape[:2] != x.shape[:2] or gain.size != math.prod(x.shape[:2]):
        raise layer.misfit(gain, 1, x, "the first must have one value for each sample and channel")
    if x.shape != y.shape:
        raise layer.error(
            f"{layer.describe(1, x)} and {layer.describe(2, y)} must have the same shape.", "bottom"
        )
    return pointwise(operator.add, _along(operator.mul, x, reshape(gain, x.shape[:2]), 0), y)


def _matched_axes(
    layer: Layer, settings: pb.ScaleParameter | pb.BiasParameter, x: Tensor, second: Tensor | None
) -> tuple[int, Shape]:
    """The first axis and the shape of the part of `x` that `second`, or else the parameter, spans."""
    if second and not second.shape:
        return 0, ()
    axis = layer.axis(x, settings.axis)
    if second:
        if x.shape[axis : axis + len(second.shape)] != second.shape:
            raise layer.misfit(x, 1, second, f"the second's axes must match the first's from axis {axis} on")
        return axis, second.shape
    count, most = settings.num_axes, len(x.shape) - axis
    layer.check(-1 <= count <= most, "num_axes", count, f"from -1 to {most} for {layer.describe(0, x)}")
    return axis, x.shape[axis:] if count == -1 else x.shape[axis : axis + count]


def _along(formula: Callable[[Expr, Expr], Expr], x: Tensor, other: Tensor, axis: int) -> Tensor:
    """`formula` of `x` and a tensor that spans some of its axes, from `axis` on."""
    per_channel = axis == 1 and len(other.shape) == 1
    aligned = (1,) * axis + other.shape + (1,) * (len(x.shape) - axis - len(other.shape))
    if not (per_channel or other.size == 1):
        other = reshape(other, aligned) if broadcasts(aligned, x.shape) else Broadcast(x.shape, axis)(other)
    return pointwise(formula, x, other, shape=x.shape)


@layer_type("Eltwise")
def eltwise(layer: Layer, first: Tensor, second: Tensor, *others: Tensor) -> Tensor:
    settings, bottoms = layer.definition.eltwise_param, [first, second, *others]
    for index, bottom in enumerate(bottoms):
        if bottom.shape != first.shape:
            raise layer.misfit(first, index, bottom, "Eltwise needs the same shape for all")
    layer.check_count("coeff", len(settings.coeff), len(bottoms), "bottom")
    if settings.operation == settings.MAX:
        # In Caffe the second wins a tie with the first, and no later one does.
        return reduce(lambda best, x: pointwise(maximum, x, best), [first, *others], second)
    if settings.operation == settings.PROD:
        layer.check(not settings.coeff, "operation", "PROD", "SUM to have a coeff")
        return reduce(partial(pointwise, operator.mul), bottoms)
    return weighted_sum(bottoms, list(settings.coeff) or [1] * len(bottoms))


def weighted_sum(terms: list[Tensor], weights: list[float]) -> Tensor:
    scaled = (
        term if weight == 1 else pointwise(partial(operator.mul, weight), term)
        for term, weight in zip(terms, weights, strict=True)
    )
    return reduce(partial(pointwise, operator.add), scaled)


@layer_type("Reduction")
def reduction(layer: Layer, x: Tensor) -> Tensor:
    """Totals over `axis` and all later axes."""
    settings = layer.definition.reduction_param
    axis, coeff = layer.axis(x, settings.axis), settings.coeff
    if settings.operation == settings.MEAN:
        coeff /= math.prod(x.shape[axis:])
    elif settings.operation != settings.SUM:
        x = pointwise(abs if settings.operation == settings.ASUM else lambda x: x * x, x)
    return weighted_sum([Sum(0, axis)(x)], [coeff])
