"""A single-assignment graph: calling an op on tensors makes a node and returns its output."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Shape: TypeAlias = tuple[int, ...]
Array: TypeAlias = Any  # NumPy's or CuPy's, with its axes in Caffe's order
Namespace: TypeAlias = Any  # the numpy or cupy module
Gradients: TypeAlias = Sequence["Tensor | None"]

_serials = itertools.count()


@dataclass(eq=False)
class Tensor:
    """A value that is written once. A leaf (an input or a parameter) has no node."""

    shape: Shape
    node: Node | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(eq=False)
class Node:
    op: Op
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...] = ()
    layer: str = ""  # the layer that it came from, for timings and messages
    backward: bool = False
    serial: int = field(default_factory=lambda: next(_serials))


class Op(ABC):
    """A pure function of tensors. Subclasses are frozen dataclasses that hold its settings."""

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        """The shape of each output. By default there is one, shaped like the first input."""
        return inputs[:1]

    @abstractmethod
    def forward(self, xp: Namespace, /, *args: Any, **kwargs: Any) -> Array | tuple[Array, ...]:
        """The reference result for one array per input, which it must not change."""

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        """From a gradient per output (None for zero), add nodes for one per input. By default none flows."""
        return [None] * len(node.inputs)

    def flops(self, node: Node) -> int:
        """Multiplications and additions of the textbook method; counted for products of matrices only."""
        return 0

    def apply(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        node = Node(self, inputs)
        node.outputs = tuple(Tensor(tuple(shape), node) for shape in self.shapes(*(x.shape for x in inputs)))
        return node.outputs

    def __call__(self, *inputs: Tensor) -> Tensor:
        """The first output, which for most ops is the only one."""
        return self.apply(*inputs)[0]


class ArrayOp(Op):
    """An op whose first output has a gradient that is array code too."""

    @abstractmethod
    def backward(self, xp: Namespace, /, *args: Any, **kwargs: Any) -> Array:
        """The first input's gradient, from the first output's gradient, the inputs and then the outputs."""

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        dx = dys[0] and Backward(self)(dys[0], *node.inputs, *node.outputs)
        return [dx] + [None] * (len(node.inputs) - 1)


@dataclass(frozen=True)
class Backward(Op):
    op: ArrayOp

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [inputs[1]]

    def forward(self, xp: Namespace, *arrays: Array) -> Array:
        return self.op.backward(xp, *arrays)


def ancestors(tensors: Iterable[Tensor], unlabelled: bool = False) -> list[Node]:
    """The nodes that `tensors` depend on, in the order in which they were made."""
    found: set[Node] = set()
    pending = list(tensors)
    while pending:
        node = pending.pop().node
        if node and node not in found and not (unlabelled and node.layer):
            found.add(node)
            pending += node.inputs
    return sorted(found, key=lambda node: node.serial)


def label(tensors: Iterable[Tensor], layer: str, backward: bool = False) -> None:
    """Credit `layer` with the nodes behind `tensors` that no earlier layer has claimed."""
    for node in ancestors(tensors, unlabelled=True):
        node.layer, node.backward = layer or "(unnamed)", backward


def laid_out(flat: Array, shape: Shape) -> Array:
    """View `flat` in Caffe's axis order, with axis 1 (the channels) innermost in memory."""
    if len(shape) < 3:
        return flat.reshape(shape)
    last = len(shape) - 1
    return flat.reshape(shape[0], *shape[2:], shape[1]).transpose(0, last, *range(1, last))
