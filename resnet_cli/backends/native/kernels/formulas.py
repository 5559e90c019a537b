"""Tracing a group's fused formulas: its prologue and its epilogue."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from resnet_cli.backends.fusion import Formulas, Slot
from resnet_cli.backends.lowering import sum_pitch
from resnet_cli.backends.native.jit import elementary
from resnet_cli.backends.native.jit.trace import F32, F64, Index, Mask, Pointer, Trace, Value, Variable
from resnet_cli.ops.formula import Expr, evaluate, operand_keys

FUNCTIONS: Mapping[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "negative": lambda x: x * -1,
    "abs": elementary.absolute,
    "sqrt": elementary.sqrt,
    "exp": elementary.exp,
    "log": elementary.log,
    "power": elementary.power,
    "tanh": elementary.tanh,
    "erf": elementary.erf,
    "where": lambda condition, a, b: a.trace.where(condition, a, b),
    "maximum": lambda a, b: a.trace.maximum(a, b),
    "minimum": lambda a, b: a.trace.minimum(a, b),
}


@dataclass(frozen=True)
class Channels:
    """The channels that a task works on, out of a tensor's `total`."""

    total: int
    first: Index
    count: Index
    ragged: bool  # whether `count` may end in a partial vector


class Column:
    """One vector of channels, with its per-channel operands loaded, ready to be computed at any pixel."""

    def __init__(
        self, t: Trace, exprs: Sequence[Expr], channels: Channels, offset: Index, mask: Mask
    ) -> None:
        self.t, self.exprs, self.offset, self.mask = t, exprs, offset, mask
        self.channel, self.pitch = channels.first + offset, channels.total
        slots = operand_keys(exprs)
        self.fixed = {slot: t.operand(slot.place).broadcast() for slot in slots if slot.span == "single"}
        self.fixed |= {
            slot: self.address(slot.place, 0).load(mask) for slot in slots if slot.span == "channel"
        }

    def address(self, place: int, pixel: Index) -> Pointer:
        return self.t.operand(place) + self.channel + pixel * self.pitch

    def at(self, pixel: Index, results: Sequence[Value] = ()) -> list[Value]:
        def load(slot: Slot) -> Value:
            if slot.span == "element":
                return self.address(slot.place, pixel).load(self.mask)
            return results[slot.place] if slot.span == "result" else self.fixed[slot]

        # Sums arrive in float64, and a variance needs its constants to match.
        element = results[0].ir.type.element if results else F32

        def apply(function: str, *args: Any) -> Value:
            return self.t.constant(args[0], element) if function == "constant" else FUNCTIONS[function](*args)

        return evaluate(self.exprs, load, apply)


def columns(
    t: Trace, exprs: Sequence[Expr], channels: Channels, pixels: Index
) -> Iterator[tuple[Column, Iterator[Index]]]:
    """Cover `pixels` neighbouring pixels: short runs of them, one column of channels at a time.

    Per-channel operands and sums stay in registers for a run, but a long one would defeat the prefetcher.
    """
    run = min(max(256 // channels.total, 4), 16)
    for start in t.range(0, pixels, run):
        stop = pixels if isinstance(start, int) else t.minimum(start + run, pixels)
        for offset, mask in t.vectors(channels.count, channels.ragged):
            yield Column(t, exprs, channels, offset, mask), t.range(start, stop)


class Epilogue:
    """A task's stores and sums. Each `part` of the pixels has sums of its own, which `Totals` adds up."""

    def __init__(self, t: Trace, formulas: Formulas, channels: Channels, part: Index) -> None:
        self.t, self.formulas, self.channels = t, formulas, channels
        pitch = sum_pitch(channels.total)
        first = part * (len(formulas.sums) * pitch) + channels.first * 2
        self.sums = [t.argument("sums") + first + index * pitch for index in range(len(formulas.sums))]
        for total in self.sums:
            for offset, mask in t.vectors(channels.count, channels.ragged):
                (total + offset * 2).store(t.constant(0, F64), mask)

    def row(self, first: Index, pixels: Index, results: Callable[[Index, Column], Sequence[Value]]) -> None:
        """Finish `pixels` pixels from `first` on. `results(x, column)` gives the anchor's at each."""
        t, stores, sums = self.t, self.formulas.stores, self.formulas.sums
        squared = {total.expr for total in sums if total.squared}
        elements = [F64 if total.expr in squared else F32 for total in sums]
        for column, run in columns(t, self.formulas.epilogue, self.channels, pixels):
            running = [Variable(t.constant(0, element)) for element in elements]
            for x in run:
                values = column.at(first + x, results(x, column))
                for (place, _), value in zip(stores, values, strict=False):
                    column.address(place, first + x).store(value.to(F32), column.mask)
                for total, variable, value in zip(sums, running, values[len(stores) :], strict=True):
                    variable.value += value.to(F64) * value.to(F64) if total.squared else value
            for base, variable in zip(self.sums, running, strict=True):
                address = base + column.offset * 2
                address.store(address.load(column.mask, F64) + variable.value, column.mask)
