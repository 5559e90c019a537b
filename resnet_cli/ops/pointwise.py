"""Elementwise maths and sums: all that normalisations, gates, activations and update rules need."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from resnet_cli.ops.formula import (
    Expr,
    Term,
    as_expr,
    derivatives,
    evaluate,
    operand,
    operand_keys,
    substitute,
)
from resnet_cli.ops.graph import Array, Gradients, Namespace, Node, Op, Shape, Tensor

_FORMULAS_KEPT = 1024  # deep and unrolled nets repeat a few formulas thousands of times


def pointwise(formula: Callable[..., Term], *inputs: Tensor, shape: Shape | None = None) -> Tensor:
    """`formula` of each element of a result of shape (N, C, H, W), or with any other axes after C.

    An input has that shape, or one value, or a value for each channel (C,), each sample (N, 1, 1, 1),
    each sample and channel (N, C, 1, 1) or each pixel (N, 1, H, W).
    """
    return pointwise_many(lambda *operands: [formula(*operands)], *inputs, shape=shape)[0]


def pointwise_many(
    formula: Callable[..., Sequence[Term]], *inputs: Tensor, shape: Shape | None = None
) -> tuple[Tensor, ...]:
    """Several results in one pass. All inputs are read first, so a result may share an input's storage."""
    if shape is None:
        shape = max((x.shape for x in inputs), key=lambda shape: (math.prod(shape), len(shape)))
    operands = (operand(inputs.index(x)) for x in inputs)
    return _from_exprs(tuple(map(as_expr, formula(*operands))), inputs, shape)


def filled(shape: Shape, value: float) -> Tensor:
    return pointwise(lambda: value, shape=shape)


def per_sample(shape: Shape) -> Shape:
    """(N, C, H, W) as (N, C, 1, 1)."""
    return shape[:2] + (1,) * len(shape[2:])


def per_pixel(shape: Shape) -> Shape:
    """(N, C, H, W) as (N, 1, H, W)."""
    return (shape[0], 1, *shape[2:]) if len(shape) >= 2 else shape


def broadcasts(part: Shape, whole: Shape) -> bool:
    """Whether a formula whose result has the shape `whole` can have an operand of the shape `part`."""
    spans = whole, whole[1:2], per_sample(whole), per_pixel(whole), per_pixel(per_sample(whole))
    return part in spans or math.prod(part) == 1


def total_of_rows(rows: Tensor) -> Tensor:
    """The sum of a matrix. Summing the columns first lets a back end spread the work over its threads."""
    return Total()(ChannelSum()(rows))


def _from_exprs(exprs: tuple[Expr, ...], tensors: Sequence[Tensor], shape: Shape) -> tuple[Tensor, ...]:
    """A node for expressions whose operand k is `tensors[k]`. Only those that it reads become its inputs."""
    op, places = _op_for(exprs, shape)
    return op.apply(*(tensors[place] for place in places))


@lru_cache(_FORMULAS_KEPT)
def _op_for(exprs: tuple[Expr, ...], shape: Shape) -> tuple["Pointwise", list[int]]:
    places = operand_keys(exprs)
    return Pointwise(tuple(substitute(exprs, lambda place: operand(places.index(place)))), shape), places


@lru_cache(_FORMULAS_KEPT)
def _shares(exprs: tuple[Expr, ...], inputs: int, flowing: tuple[int, ...]) -> dict[int, Expr]:
    """Each input's gradient, from those of the `flowing` outputs.

    The operands are the inputs, then all outputs, then the gradients of the flowing ones.
    """
    shares: dict[int, Expr] = {}
    for dy, output in enumerate(flowing, inputs + len(exprs)):
        for place, share in derivatives(exprs[output], operand(inputs + output), operand(dy)):
            shares[place] = shares[place] + share if place in shares else share
    return shares


@dataclass(frozen=True)
class Pointwise(Op):
    exprs: tuple[Expr, ...]  # operand k is input k
    shape: Shape

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        for shape in inputs:
            if not broadcasts(shape, self.shape):
                raise ValueError(f"an operand of shape {shape} does not broadcast to {self.shape}")
        return [self.shape] * len(self.exprs)

    def forward(self, xp: Namespace, *inputs: Array) -> tuple[Array, ...]:
        def load(index: int) -> Array:
            x = inputs[index]
            if x.ndim == len(self.shape):
                return x
            return x.reshape(()) if x.size == 1 else x.reshape(-1, *[1] * (len(self.shape) - 2))

        def apply(function: str, *args: Array) -> Array:
            if function == "erf":  # NumPy lacks this one and the next
                return xp.vectorize(math.erf, otypes=[xp.result_type(*args)])(*args)
            if function == "sigmoid":
                return 1 / (1 + xp.exp(-args[0]))
            return args[0] if function == "constant" else getattr(xp, function)(*args)

        return tuple(evaluate(self.exprs, load, apply))

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        shares = _shares(self.exprs, len(node.inputs), tuple(output for output, dy in enumerate(dys) if dy))
        tensors = [*node.inputs, *node.outputs, *filter(None, dys)]
        return [
            self._summed(shares[place], tensors, x.shape) if wanted[place] and place in shares else None
            for place, x in enumerate(node.inputs)
        ]

    def _summed(self, share: Expr, tensors: Sequence[Tensor], shape: Shape) -> Tensor:
        """`share` as a tensor, summed over the axes along which an operand of `shape` was broadcast."""
        is_plain = share.function == "operand"
        full: Tensor = tensors[share.args[0]] if is_plain else _from_exprs((share,), tensors, self.shape)[0]
        if shape == self.shape:
            return full
        if shape == self.shape[1:2] and shape:
            return ChannelSum()(full)
        if math.prod(shape) == 1:
            return Total(shape)(full)
        if shape[2:] != self.shape[2:]:
            full = SampleSum()(full)
        return full if shape == full.shape else PixelSum()(full)


@dataclass(frozen=True)
class Total(Op):
    """The sum of all values, in a tensor of one element."""

    shape: Shape = ()

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return x.sum()

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        return [dys[0] and pointwise(lambda dy: dy, dys[0], shape=node.inputs[0].shape)]


def _all_but_channels(x: Array) -> tuple[int, ...]:
    return (0, *range(2, x.ndim))


@dataclass(frozen=True)
class ChannelSum(Total):
    """(N, C, ...) to (C,)."""

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [inputs[0][1:2]]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return x.sum(axis=_all_but_channels(x), dtype=xp.float64)


@dataclass(frozen=True)
class SampleSum(Total):
    """(N, C, H, W) to (N, C, 1, 1)."""

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [per_sample(inputs[0])]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return x.sum(axis=tuple(range(2, x.ndim)), dtype=xp.float64, keepdims=True)


@dataclass(frozen=True)
class PixelSum(Total):
    """(N, C, H, W) to (N, 1, H, W)."""

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [per_pixel(inputs[0])]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return x.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Moments(Op):
    """(N, C, H, W) to each channel's mean and biased variance, summed in float64 to survive a large mean."""

    by_sample: bool = False  # whether they are (N, C, 1, 1), and not (C,)

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [per_sample(inputs[0]) if self.by_sample else inputs[0][1:2]] * 2

    def forward(self, xp: Namespace, x: Array) -> tuple[Array, Array]:
        axes = tuple(range(2, x.ndim)) if self.by_sample else _all_but_channels(x)
        settings = dict(axis=axes, dtype=xp.float64, keepdims=self.by_sample)
        return x.mean(**settings), x.var(**settings)

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        (x,), (mean, _) = node.inputs, node.outputs
        count = x.size // mean.size
        dmean, dvariance = (dy or filled(mean.shape, 0) for dy in dys)
        offset, slope = pointwise_many(lambda dm, dv: (dm / count, dv * (2 / count)), dmean, dvariance)
        return [pointwise(lambda x, mean, offset, slope: (x - mean) * slope + offset, x, mean, offset, slope)]
