"""Fusion: group nodes so that as few tensors as possible travel through memory.

A group is one pass over a tensor's elements, and becomes one kernel. It may have an anchor, such as a
convolution. The prologue computes the anchor's inputs as they are loaded; the epilogue works on its results
while they are in cache, and ends in stores and sums over pixels. A pointwise node is either inlined, and so
computed again by each of its readers, or joins the epilogue of the group that makes its last operand.
docs/architecture.md has a worked example.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import mul
from typing import Literal, NamedTuple

from resnet_cli.backends.base import rows_of
from resnet_cli.ops.formula import Expr, as_expr, maximum, operand, operand_keys, substitute, terms
from resnet_cli.ops.graph import Node, Shape, Tensor
from resnet_cli.ops.layout import Reshape
from resnet_cli.ops.pointwise import ChannelSum, Moments, Pointwise, SampleSum
from resnet_cli.ops.pooling import Pooling

MOST_INLINED_TERMS = 40
MOST_GROUP_NODES = 24  # like the limit above, it keeps a kernel small


class Fusible(NamedTuple):
    """What a back end's kernel for an anchor can fuse."""

    inputs: Sequence[int] = ()  # those that a prologue may compute
    outputs: int = 0  # how many of the first ones an epilogue may take


class Slot(NamedTuple):
    """An operand in `Formulas`: one of the group's tensors, or one of its anchor's results, by number.

    A "sample" has a value for each channel, and a "pixel" one for all. Either changes every `repeat` pixels.
    """

    span: Literal["element", "channel", "single", "sample", "pixel", "result"]
    place: int
    repeat: int = 1


class Reduction(NamedTuple):
    """The per-channel sum of `expr`, or of its square taken in float64."""

    expr: Expr
    squared: bool = False
    samples: int = 1  # how many have a sum of their own; 1 for one over the whole batch


@dataclass(frozen=True)
class Formulas:
    """A group's formulas without its tensors, so that equal groups share one kernel."""

    shape: Shape
    operands: int  # the number of tensors that it loads or stores
    prologue: tuple[Expr, ...]
    stores: tuple[tuple[int, Expr], ...]  # (place, value)
    sums: tuple[Reduction, ...]

    @property
    def epilogue(self) -> list[Expr]:
        """The values to store, then those to sum."""
        return [expr for _, expr in self.stores] + [total.expr for total in self.sums]

    @property
    def samples(self) -> int:
        """The batch size if any sum is per sample, else 1."""
        return max((total.samples for total in self.sums), default=1)


@dataclass(eq=False)
class FusedGroup:
    shape: Shape
    position: tuple[int, int]  # its place in the running order; (n, 0) comes before the (n, k) that follow it
    anchor: Node | None = None
    results: list[Tensor | Reduction] = field(default_factory=list)  # reach the epilogue in registers
    prologue: list[Expr] = field(default_factory=list)
    stores: dict[Tensor, Expr] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    prologue_shapes: list[Shape] = field(default_factory=list)
    totals: dict[Shape, FusedGroup] = field(default_factory=dict)  # the groups whose results are its sums

    @property
    def summed(self) -> list[Reduction]:
        """For a group of totals, the sums that it receives."""
        return [x for x in self.results if isinstance(x, Reduction)]

    @property
    def sums(self) -> list[Reduction]:
        return [total for totals in self.totals.values() for total in totals.summed]

    @property
    def reads(self) -> list[Tensor]:
        """The tensors that its formulas load."""
        exprs = [*self.prologue, *self.stores.values(), *(total.expr for total in self.sums)]
        return [key for key in operand_keys(exprs) if key not in self.results]

    @cached_property
    def tensors(self) -> list[Tensor]:
        """Of a finished group: what the slots of its `formulas` stand for."""
        return [*self.reads, *self.stores]

    @cached_property
    def formulas(self) -> Formulas:
        values = self._with_slots(self.stores.values(), self.shape)
        stores = zip(map(self.tensors.index, self.stores), values, strict=True)
        sums = (total._replace(expr=self._with_slots([total.expr], self.shape)[0]) for total in self.sums)
        inputs = zip(self.prologue, self.prologue_shapes, strict=True)
        prologue = (self._with_slots([expr], shape)[0] for expr, shape in inputs)
        return Formulas(self.shape, len(self.tensors), tuple(prologue), tuple(stores), tuple(sums))

    def _with_slots(self, exprs: Iterable[Expr], shape: Shape) -> list[Expr]:
        return substitute(exprs, lambda key: operand(self._slot(key, shape)))

    def _slot(self, key: Tensor, shape: Shape) -> Slot:
        """How a formula whose result has `shape` finds an operand's values."""
        if key in self.results:
            return Slot("result", self.results.index(key))
        place = self.tensors.index(key)
        if key.size == 1:
            return Slot("single", place)
        if len(key.shape) == 1:
            return Slot("channel", place)
        if key.size == math.prod(shape):
            return Slot("element", place)
        repeat = rows_of(shape)[0] // rows_of(key.shape)[0]
        return Slot("sample" if key.shape[1] == shape[1] else "pixel", place, repeat)


def fuse(
    nodes: Sequence[Node], kept: Set[Tensor], functions: Set[str], fusible: Callable[[Node], Fusible]
) -> list[FusedGroup]:
    """Groups in running order, for a back end that compiles the formula `functions`.

    Any other node is the anchor of a group, alone unless `fusible` allows it a prologue or an epilogue.
    """
    fuser = _Fuser(nodes, kept, functions, fusible)
    for node in nodes:
        fuser.add(node)
    groups = sorted(fuser.groups, key=lambda group: group.position)
    needed = set(kept)
    for group in reversed(groups):
        group.stores = {y: expr for y, expr in group.stores.items() if y in needed}
        needed.update(group.reads, _loaded_whole(group.anchor, fusible) if group.anchor else ())
    return groups


def _loaded_whole(node: Node, fusible: Callable[[Node], Fusible]) -> list[Tensor]:
    return [x for index, x in enumerate(node.inputs) if index not in fusible(node).inputs]


class _Fuser:
    def __init__(
        self,
        nodes: Sequence[Node],
        kept: Set[Tensor],
        functions: Set[str],
        fusible: Callable[[Node], Fusible],
    ) -> None:
        self.kept, self.fusible = kept, fusible
        self.traced = {node for node in nodes if _is_traceable(node, functions)}
        self.stored = set(kept).union(*(_loaded_whole(n, fusible) for n in nodes if n not in self.traced))
        self.readers: dict[Tensor, list[Node]] = defaultdict(list)
        for node in nodes:
            for x in node.inputs:
                self.readers[x].append(node)
        self.groups: list[FusedGroup] = []
        self.inlined: dict[Tensor, Expr] = {}
        self.maker: dict[Tensor, FusedGroup] = {}
        self.last_reader: dict[Tensor, FusedGroup] = {}
        self.last_pass: FusedGroup | None = None
        self.clock = itertools.count(1)

    def add(self, node: Node) -> None:
        values = [self.inlined.get(x, operand(x)) for x in node.inputs]
        if node not in self.traced:
            group = self._add_anchor(node, values)
        elif _is_reduction(node):
            group = self._add_reduction(node, values[0])
        else:
            exprs = (
                substitute(node.op.exprs, values.__getitem__) if isinstance(node.op, Pointwise) else values
            )
            if self._is_inlined(node, exprs):
                self.inlined[node.outputs[0]] = exprs[0]
                return
            group = self._place(node, node.outputs[0].shape, exprs)
            group.stores.update(zip(node.outputs, _within(group, exprs), strict=True))
        group.nodes.append(node)
        self.maker.update(dict.fromkeys(node.outputs, group))
        for x in operand_keys(values):
            self.last_reader[x] = _latest([self.last_reader.get(x), group]) or group

    def _add_anchor(self, node: Node, values: Sequence[Expr]) -> FusedGroup:
        inputs, outputs = self.fusible(node)
        group, self.last_pass = self._new(node.outputs[0].shape), None
        group.anchor, group.prologue = node, [values[index] for index in inputs]
        group.prologue_shapes = [node.inputs[index].shape for index in inputs]
        group.results += node.outputs[:outputs]
        group.stores = {y: operand(y) for y in node.outputs[:outputs]}
        return group

    def _add_reduction(self, node: Node, value: Expr) -> FusedGroup:
        (x,), (result, *_) = node.inputs, node.outputs
        group = self._place(node, x.shape, [value])
        if result.shape not in group.totals:
            group.totals[result.shape] = self._new(result.shape, after=group.position[0])
        totals, samples = group.totals[result.shape], rows_of(result.shape)[0]
        (value,) = _within(group, [value])

        def total(expr: Expr, squared: bool = False) -> Expr:
            reduction = Reduction(expr, squared, samples)
            if reduction not in totals.results:
                totals.results.append(reduction)
            return operand(reduction)

        def varies(expr: Expr) -> bool:
            return any(rows_of(x.shape)[0] > samples or x in group.results for x in operand_keys([expr]))

        if isinstance(node.op, Moments):
            mean, mean_square = (total(value, squared) * (result.size / x.size) for squared in (False, True))
            results = [mean, maximum(mean_square - mean * mean, 0)]
        elif isinstance(node.op, Pooling):
            results = [total(value) * (result.size / x.size)]
        else:  # with per-channel factors taken out, BatchNorm's gradient and Scale's share their sums
            inside = [factor for factor in _factors(value) if varies(factor)]
            outside = [factor for factor in _factors(value) if factor not in inside]
            results = [reduce(mul, outside, total(reduce(mul, inside) if inside else as_expr(1)))]
        totals.stores.update(zip(node.outputs, results, strict=True))
        if group.anchor is None:
            group.nodes.append(node)
        return totals

    def _is_inlined(self, node: Node, exprs: Sequence[Expr]) -> bool:
        y, *others = node.outputs
        if others or y in self.stored or len(y.shape) < 2 or len(terms(exprs)) > MOST_INLINED_TERMS:
            return False
        if any(isinstance(r.op, Pointwise) and r.outputs[0].size > y.size for r in self.readers[y]):
            return False  # a gate would be computed again for each value that it scales
        maps = [x for x in operand_keys(exprs) if len(x.shape) >= 2 and x.size == y.size]
        if len(maps) <= 1:  # recomputing it loads no more than reading it would
            return True
        reader, *more = self.readers[y]
        return not more and (reader in self.traced or not self._open_group(y.shape, exprs))

    def _open_group(
        self, shape: Shape, exprs: Sequence[Expr], other: FusedGroup | None = None
    ) -> FusedGroup | None:
        """The group that makes the last operand of `exprs`, or a later `other`, if it can compute them."""
        operands = operand_keys(exprs)
        group = _latest([*map(self.maker.get, operands), other])
        if group is None or not _same_layout(group.shape, shape) or len(group.nodes) >= MOST_GROUP_NODES:
            return None
        in_registers = all(x in group.stores for x in operands if self.maker.get(x) is group)
        return group if in_registers else None

    def _place(self, node: Node, shape: Shape, exprs: Sequence[Expr]) -> FusedGroup:
        group = self._open_group(shape, exprs)
        if len(shape) >= 2:
            if group and group.summed and _is_reduction(node):  # totals have no sums of their own
                return self._new(shape)
            if group is None:  # neighbouring passes usually read the same maps
                group = self.last_pass = self._open_group(shape, exprs, self.last_pass) or self._new(shape)
            return group
        # Vectors are computed early, so that they never keep a map out of its anchor's group. But one that is
        # kept may overwrite an operand, and so waits for that operand's other readers.
        operands = operand_keys(exprs)
        readers = map(self.last_reader.get, operands) if self.kept & set(node.outputs) else ()
        earliest = _latest([*map(self.maker.get, operands), *readers])
        if group and group is earliest:
            return group
        return self._new(shape, after=earliest.position[0] if earliest else 0)

    def _new(self, shape: Shape, after: int | None = None) -> FusedGroup:
        time = next(self.clock)
        self.groups.append(FusedGroup(shape, (time, 0) if after is None else (after, time)))
        return self.groups[-1]


def _is_traceable(node: Node, functions: Set[str]) -> bool:
    if isinstance(node.op, Pointwise):
        return all(term.function in functions for term in terms(node.op.exprs) if term.children)
    if isinstance(node.op, Reshape):  # one that moves nothing is the formula y = x
        return _same_layout(node.inputs[0].shape, node.op.shape)
    return _is_reduction(node)


def _is_reduction(node: Node) -> bool:
    if isinstance(node.op, Pooling):
        return node.op.is_global_average(node.inputs[0].shape)
    return isinstance(node.op, ChannelSum | SampleSum | Moments)


def _same_layout(a: Shape, b: Shape) -> bool:
    """Whether the shapes differ only in how they cut the pixels into axes, like (N, C) and (N, C, 1, 1)."""
    return a[:2] == b[:2] and math.prod(a) == math.prod(b)


def _latest(groups: Iterable[FusedGroup | None]) -> FusedGroup | None:
    return max(filter(None, groups), key=lambda group: group.position, default=None)


def _within(group: FusedGroup, exprs: Sequence[Expr]) -> list[Expr]:
    """`exprs` with the group's own results taken from registers."""
    return substitute(exprs, lambda x: group.stores.get(x, operand(x)))


def _factors(expr: Expr) -> list[Expr]:
    if expr.function not in ("multiply", "negative"):
        return [expr]
    minus = [as_expr(-1)] if expr.function == "negative" else []
    return minus + [factor for child in expr.children for factor in _factors(child)]
