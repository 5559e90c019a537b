"""Ops that pick or repeat values by their place."""

from collections.abc import Sequence
from dataclasses import dataclass

from resnet_cli.ops.graph import Array, ArrayOp, Gradients, Namespace, Node, Op, Shape
from resnet_cli.ops.layout import with_axis
from resnet_cli.ops.pooling import Pooling


def _box(starts: Shape, shape: Shape) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(starts, shape, strict=True))


@dataclass(frozen=True)
class Crop(Op):
    """The part of `shape` that begins at `starts`."""

    starts: Shape
    shape: Shape

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return x[_box(self.starts, self.shape)]

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        return [dys[0] and Uncrop(self.starts, node.inputs[0].shape)(dys[0])]


@dataclass(frozen=True)
class Uncrop(Op):
    """Zeros of `shape`, with the input laid in at `starts`."""

    starts: Shape
    shape: Shape

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, x: Array) -> Array:
        whole = xp.zeros_like(x, shape=self.shape)
        whole[_box(self.starts, x.shape)] = x
        return whole


@dataclass(frozen=True)
class Tile(ArrayOp):
    """`count` copies of the input, one after another along `axis`."""

    axis: int
    count: int

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [with_axis(inputs[0], self.axis, inputs[0][self.axis] * self.count)]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return xp.tile(x, with_axis((1,) * x.ndim, self.axis, self.count))

    def backward(self, xp: Namespace, dy: Array, x: Array, y: Array) -> Array:
        return dy.reshape(*x.shape[: self.axis], self.count, *x.shape[self.axis :]).sum(self.axis)


@dataclass(frozen=True)
class Take(ArrayOp):
    """table[indices]. An index outside the table gives NaN, so that it cannot pass unnoticed."""

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        table, indices = inputs
        return [(*indices, *table[1:])]

    def forward(self, xp: Namespace, table: Array, indices: Array) -> Array:
        inside = ((indices >= 0) & (indices < len(table))).reshape(indices.shape + (1,) * (table.ndim - 1))
        return xp.where(inside, table[self._rows(xp, table, indices)], xp.nan)

    def backward(self, xp: Namespace, dy: Array, table: Array, indices: Array, y: Array) -> Array:
        total = xp.zeros(table.shape, dy.dtype)
        xp.add.at(total, self._rows(xp, table, indices), dy)
        return total

    @staticmethod
    def _rows(xp: Namespace, table: Array, indices: Array) -> Array:
        return xp.clip(indices.astype(xp.int32), 0, len(table) - 1)


@dataclass(frozen=True)
class MaxPlaces(Op):
    """Where each maximum of a pooling lies in its channel of the input, as row * width + column."""

    pooling: Pooling

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return self.pooling.shapes(*inputs)[:1]

    def forward(self, xp: Namespace, x: Array) -> Array:
        window, (_, taps) = self.pooling.window, self.pooling.forward(xp, x)
        top, left = (xp.arange(taps.shape[2 + a]) * window.stride[a] - window.pad[a] for a in (0, 1))
        return (top[:, None] + taps // window.kernel[1]) * x.shape[3] + left + taps % window.kernel[1]
