"""Max and average pooling. The caller chooses the number of windows, so the last may overhang the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from resnet_cli.ops.graph import Array, Gradients, Namespace, Node, Op, Shape
from resnet_cli.ops.pointwise import pointwise
from resnet_cli.ops.window import Pair, Window, from_map, map_shape, to_map

LOWEST = -3.4028234663852886e38  # -FLT_MAX


@dataclass(frozen=True)
class Pooling(Op):
    """(N, C, H, W) to (N, C, *positions). MAX has a second output: which tap held the first maximum."""

    window: Window
    positions: Pair
    average: bool = False
    counts_pad: bool = True  # in an average's divisor
    overhang: Pair = field(default=(0, 0), compare=False)  # the most that rounding up can add to the padding

    def is_global_average(self, input_shape: Shape) -> bool:
        return self.average and self.window == Window((input_shape[2], input_shape[3]))

    @property
    def counted_pad(self) -> Pair:
        return self.window.pad if self.counts_pad else (0, 0)

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [(*inputs[0][:2], *self.positions)] * (1 if self.average else 2)

    def forward(self, xp: Namespace, x: Array) -> tuple[Array, ...]:
        if self.average:
            total = sum(self.window.taps_of(xp, to_map(x), self.positions))
            return (from_map(total / self.areas(xp, x.shape, x.dtype)),)
        best = xp.full(map_shape(self.shapes(x.shape)[0]), LOWEST, x.dtype)
        chosen = xp.full_like(best, -1)
        for index, tap in enumerate(self.window.taps_of(xp, to_map(x), self.positions, LOWEST)):
            better = tap > best
            best, chosen = xp.where(better, tap, best), xp.where(better, index, chosen)
        return from_map(best), from_map(chosen)

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        dy, shape = dys[0], node.inputs[0].shape
        if self.is_global_average(shape):
            return [dy and pointwise(lambda dy: dy / math.prod(shape[2:]), dy, shape=shape)]
        return [dy and PoolingBackward(self, shape)(dy, *node.outputs[1:])]

    def areas(self, xp: Namespace, input_shape: Shape, dtype: object) -> Array:
        """AVE's divisors, (H', W', 1). A window's overhang past the padding never counts."""
        window, lengths = self.window, []
        for axis, pad in enumerate(self.counted_pad):
            starts = xp.arange(self.positions[axis], dtype=dtype) * window.stride[axis] - window.pad[axis]
            stops = xp.minimum(starts + window.kernel[axis], input_shape[2 + axis] + pad)
            lengths.append(stops - xp.maximum(starts, -pad))
        return lengths[0][:, None, None] * lengths[1][:, None]


@dataclass(frozen=True)
class PoolingBackward(Op):
    """dy, and for MAX the chosen taps, give dx."""

    pooling: Pooling
    input_shape: Shape

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.input_shape]

    def forward(self, xp: Namespace, dy: Array, chosen: Array = None) -> Array:
        pooling = self.pooling
        share = to_map(dy) / pooling.areas(xp, self.input_shape, dy.dtype) if pooling.average else to_map(dy)
        padded, dx = pooling.window.canvas(xp, map_shape(self.input_shape), pooling.positions, dy.dtype)
        for index, tap in enumerate(pooling.window.taps(padded, pooling.positions)):
            tap += share if pooling.average else xp.where(to_map(chosen) == index, share, 0)
        return from_map(dx)
