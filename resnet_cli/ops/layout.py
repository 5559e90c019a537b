"""Ops that move, repeat or add up values. Each is linear, and its gradient is another op of this file."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from resnet_cli.ops.graph import Array, Gradients, Namespace, Node, Op, Shape, Tensor, laid_out
from resnet_cli.ops.pointwise import filled
from resnet_cli.ops.window import from_map, to_map


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x if x.shape == tuple(shape) else Reshape(tuple(shape))(x)


def detach(x: Tensor) -> Tensor:
    """The same values, through which no gradient flows. A leaf here is an input, which gets none anyway."""
    return Detach()(x) if x.node else x


def with_axis(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


@dataclass(frozen=True)
class Detach(Op):
    def forward(self, xp: Namespace, x: Array) -> Array:
        return x


@dataclass(frozen=True)
class Reshape(Op):
    """Keeps the values in Caffe's row-major order, which in general moves them in memory."""

    shape: Shape

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return x.reshape(self.shape)

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        return [dys[0] and reshape(dys[0], node.inputs[0].shape)]


@dataclass(frozen=True)
class Transpose(Op):
    order: tuple[int, ...]

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [tuple(inputs[0][axis] for axis in self.order)]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return x.transpose(self.order)

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        inverse = tuple(map(self.order.index, range(len(self.order))))
        return [dys[0] and Transpose(inverse)(dys[0])]


@dataclass(frozen=True)
class Concat(Op):
    axis: int

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [with_axis(inputs[0], self.axis, sum(shape[self.axis] for shape in inputs))]

    def forward(self, xp: Namespace, *parts: Array) -> Array:
        """CuPy's concatenate can upload a table of pointers, which a CUDA graph cannot capture."""
        (shape,) = self.shapes(*(part.shape for part in parts))
        whole = laid_out(xp.empty(math.prod(shape), parts[0].dtype), shape)
        places = Slice(self.axis, tuple(part.shape[self.axis] for part in parts)).forward(xp, whole)
        for place, part in zip(places, parts, strict=True):
            place[...] = part
        return whole

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        assert dys[0]
        return Slice(self.axis, tuple(x.shape[self.axis] for x in node.inputs)).apply(dys[0])


@dataclass(frozen=True)
class Slice(Op):
    """One output for each of `sizes`, which add up to the length of `axis`."""

    axis: int
    sizes: tuple[int, ...]

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [with_axis(inputs[0], self.axis, size) for size in self.sizes]

    def forward(self, xp: Namespace, x: Array) -> tuple[Array, ...]:
        return tuple(xp.split(x, list(itertools.accumulate(self.sizes[:-1])), self.axis))

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        parts = (dy or filled(y.shape, 0) for y, dy in zip(node.outputs, dys, strict=True))
        return [Concat(self.axis)(*parts)]


@dataclass(frozen=True)
class Broadcast(Op):
    """Repeats an input whose axes are those of `shape` from `axis` on, as far as they go."""

    shape: Shape
    axis: int

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, x: Array) -> Array:
        trailing = len(self.shape) - self.axis - x.ndim
        return xp.broadcast_to(x.reshape(x.shape + (1,) * trailing), self.shape)

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        return [dys[0] and Sum(self.axis, self.axis + len(node.inputs[0].shape))(dys[0])]


@dataclass(frozen=True)
class Sum(Op):
    """Keeps the axes from `start` up to `stop`, and adds along all others."""

    start: int
    stop: int

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [inputs[0][self.start : self.stop]]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return x.sum(axis=(*range(self.start), *range(self.stop, x.ndim)))

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        return [dys[0] and Broadcast(node.inputs[0].shape, self.start)(dys[0])]


@dataclass(frozen=True)
class ChannelShuffle(Op):
    """Deals the channels of (N, C, H, W) out so that neighbours come from different groups."""

    groups: int

    def forward(self, xp: Namespace, x: Array) -> Array:
        image = to_map(x)
        by_group = image.reshape(-1, self.groups, x.shape[1] // self.groups)
        return from_map(by_group.swapaxes(1, 2).reshape(image.shape))

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        return [dys[0] and ChannelShuffle(node.inputs[0].shape[1] // self.groups)(dys[0])]


@dataclass(frozen=True)
class GroupSum(Op):
    """Gives each channel the sum of its group, a run of `size` channels."""

    size: int

    def forward(self, xp: Namespace, x: Array) -> Array:
        groups = x.reshape(x.shape[0], -1, self.size, *x.shape[2:])
        return xp.broadcast_to(groups.sum(axis=2, keepdims=True), groups.shape).reshape(x.shape)

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        return [dys[0] and self(dys[0])]


@dataclass(frozen=True)
class NeighbourSum(Op):
    """Adds to each channel those within `radius` of it."""

    radius: int

    def forward(self, xp: Namespace, x: Array) -> Array:
        total = x.copy(order="K")
        for distance in range(1, min(self.radius + 1, x.shape[1])):
            total[:, distance:] += x[:, :-distance]
            total[:, :-distance] += x[:, distance:]
        return total

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        return [dys[0] and self(dys[0])]
