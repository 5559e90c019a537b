"""Tracing a group's fused formulas: its prologue and its epilogue."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

from resnet_cli.backends.base import rows_of
from resnet_cli.backends.fusion import Formulas, Slot
from resnet_cli.backends.lowering import sum_pitch
from resnet_cli.backends.native.jit import elementary
from resnet_cli.backends.native.jit.trace import F32, F64, Index, Mask, Pointer, Trace, Value, Variable
from resnet_cli.ops.formula import Expr, evaluate, operand_keys


def _extreme(choose: Callable[[Trace, Value, Value], Value], a: Value, b: Value) -> Value:
    """NaN if either is, as in NumPy. `choose` passes on only its first operand's, which is free."""
    t = a.trace
    if a.is_constant:
        return choose(t, b, a)
    return choose(t, a, b) if b.is_constant else t.where(b.equals(b), choose(t, a, b), b)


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
    "sigmoid": elementary.sigmoid,
    "erf": elementary.erf,
    "where": lambda condition, a, b: a.trace.where(condition, a, b),
    "maximum": partial(_extreme, Trace.maximum),
    "minimum": partial(_extreme, Trace.minimum),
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
            row = pixel // slot.repeat if slot.repeat > 1 else pixel
            if slot.span in ("element", "sample"):
                return self.address(slot.place, row).load(self.mask)
            if slot.span == "pixel":
                return (self.t.operand(slot.place) + row).broadcast()
            return results[slot.place] if slot.span == "result" else self.fixed[slot]

        # Sums arrive in float64, and a variance needs its constants to match.
        element = results[0].element if results else F32

        def apply(function: str, *args: Any) -> Value:
            return self.t.constant(args[0], element) if function == "constant" else FUNCTIONS[function](*args)

        return evaluate(self.exprs, load, apply)


def run_length(channels: Channels) -> int:
    """Per-channel operands and sums stay in registers for a run, but memory prefers short ones."""
    return min(max(256 // channels.total, 8), 16)


def columns(
    t: Trace, exprs: Sequence[Expr], channels: Channels, pixels: Index
) -> Iterator[tuple[Column, Iterator[Index]]]:
    """Cover `pixels` neighbouring pixels: short runs of them, one column of channels at a time."""
    run = run_length(channels)
    for start in t.range(0, pixels, run):
        stop = pixels if isinstance(start, int) else t.minimum(start + run, pixels)
        for offset, mask in t.vectors(channels.count, channels.ragged):
            yield Column(t, exprs, channels, offset, mask), t.range(start, stop)


def sum_offsets(samples: Sequence[int], channels: int, part: Index) -> list[Index]:
    """Where each of a part's sums starts. One has a row of float64 for each of its `samples`."""
    *starts, size = accumulate((rows * sum_pitch(channels) for rows in samples), initial=0)
    return [part * size + start for start in starts]


class Epilogue:
    """A task's stores and sums. Each `part` of the pixels has sums of its own, which `Totals` adds up."""

    def __init__(self, t: Trace, formulas: Formulas, channels: Channels, part: Index) -> None:
        self.t, self.formulas, self.channels = t, formulas, channels
        samples = [total.samples for total in formulas.sums]
        offsets = sum_offsets(samples, channels.total, part)
        self.sums = [t.argument("sums") + offset + channels.first * 2 for offset in offsets]
        for base, rows in zip(self.sums, samples, strict=True):
            for row in t.range(0, rows):
                for offset, mask in t.vectors(channels.count, channels.ragged):
                    (base + row * sum_pitch(channels.total) + offset * 2).store(t.constant(0, F64), mask)

    def row(self, first: Index, pixels: Index, results: Callable[[Index, Column], Sequence[Value]]) -> None:
        """Finish `pixels` pixels from `first` on. `results(x, column)` gives the anchor's at each."""
        t, stores, sums = self.t, self.formulas.stores, self.formulas.sums
        squared = {total.expr for total in sums if total.squared}
        elements = [F64 if total.expr in squared else F32 for total in sums]
        for sample, start, count in self._by_sample(first, pixels):
            for column, run in columns(t, self.formulas.epilogue, self.channels, count):
                running = [Variable(t.constant(0, element)) for element in elements]
                for x in (start + step for step in run):
                    values = column.at(first + x, results(x, column))
                    for (place, _), value in zip(stores, values, strict=False):
                        column.address(place, first + x).store(value.to(F32), column.mask)
                    for total, variable, value in zip(sums, running, values[len(stores) :], strict=True):
                        variable.value += value.to(F64) * value.to(F64) if total.squared else value
                for total, base, variable in zip(sums, self.sums, running, strict=True):
                    row = sample if total.samples > 1 else 0
                    address = base + row * sum_pitch(self.channels.total) + column.offset * 2
                    address.store(address.load(column.mask, F64) + variable.value, column.mask)

    def _by_sample(self, first: Index, pixels: Index) -> Iterator[tuple[Index, Index, Index]]:
        """Cut the pixels where the sums change rows: each piece's sample, start from `first`, and length."""
        t, samples = self.t, self.formulas.samples
        if samples == 1:
            yield 0, 0, pixels
            return
        area = rows_of(self.formulas.shape)[0] // samples
        for sample in t.range(first // area, (first + pixels + area - 1) // area):
            start = t.maximum(t.integer(sample * area - first), 0)
            yield sample, start, t.minimum(t.integer((sample + 1) * area - first), pixels) - start
