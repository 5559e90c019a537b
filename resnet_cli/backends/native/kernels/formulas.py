"""Tracing a group's fused formulas: its prologue and its epilogue."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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

PREFETCHED_PIXELS, PREFETCHED_FLOATS = 8, 1024  # how far a pass looks ahead: the longer of the two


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
    """One vector of channels, with its per-channel operands loaded, ready to be computed at any pixel.

    Pixels count from `first`, so that all but one term of an address is known before a loop starts.
    """

    def __init__(
        self, t: Trace, exprs: Sequence[Expr], channels: Channels, offset: Index, mask: Mask, first: Index = 0
    ) -> None:
        self.t, self.exprs, self.offset, self.mask, self.first = t, exprs, offset, mask, first
        self.channel, self.pitch = channels.first + offset, channels.total
        self._start, slots = self.channel + first * self.pitch, operand_keys(exprs)
        self.maps = [slot.place for slot in slots if slot.span == "element"]
        self.fixed = {slot: t.operand(slot.place).broadcast() for slot in slots if slot.span == "single"}
        self.fixed |= {
            slot: (t.operand(slot.place) + self.channel).load(mask)
            for slot in slots
            if slot.span == "channel"
        }

    def address(self, place: int, pixel: Index) -> Pointer:
        return self.t.operand(place) + self._start + pixel * self.pitch

    def prefetch(self, pixel: Index, others: Iterable[int] = ()) -> None:
        """A later pixel of its maps and of the `others`. Column order defeats the processor's prefetching."""
        ahead = max(PREFETCHED_PIXELS, PREFETCHED_FLOATS // self.pitch)
        for place in (*self.maps, *others):
            (self.address(place, pixel) + ahead * self.pitch).prefetch(self.t.lanes)

    def at(self, pixel: Index, results: Sequence[Value] = ()) -> list[Value]:
        def load(slot: Slot) -> Value:
            if slot.span == "element":
                return self.address(slot.place, pixel).load(self.mask)
            if slot.span in ("sample", "pixel"):
                base, row = self.t.operand(slot.place), (self.first + pixel) // slot.repeat
                if slot.span == "pixel":
                    return (base + row).broadcast()
                return (base + self.channel + row * self.pitch).load(self.mask)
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
    t: Trace, exprs: Sequence[Expr], channels: Channels, first: Index, pixels: Index
) -> Iterator[tuple[Column, Iterator[Index]]]:
    """Cover `pixels` pixels from `first` on: short runs of them, one column of channels at a time."""
    run = run_length(channels)
    for start in t.range(0, pixels, run):
        stop = pixels if isinstance(start, int) else t.minimum(start + run, pixels)
        for offset, mask in t.vectors(channels.count, channels.ragged):
            yield Column(t, exprs, channels, offset, mask, first), t.range(start, stop)


def sum_offsets(samples: Sequence[int], channels: int, part: Index) -> list[Index]:
    """Where each of a part's sums starts. One has a row of float64 for each of its `samples`."""
    *starts, size = accumulate((rows * sum_pitch(channels) for rows in samples), initial=0)
    return [part * size + start for start in starts]


class Epilogue:
    """A task's stores and sums. Each `part` of the pixels has sums of its own, which `Totals` adds up."""

    def __init__(
        self, t: Trace, formulas: Formulas, channels: Channels, part: Index, prefetches: bool = True
    ) -> None:
        self.t, self.formulas, self.channels = t, formulas, channels
        self._prefetches = prefetches and rows_of(formulas.shape)[0] > 1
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
            for column, run in columns(t, self.formulas.epilogue, self.channels, first + start, count):
                running = [Variable(t.constant(0, element)) for element in elements]
                for x in run:
                    if self._prefetches:
                        column.prefetch(x, [place for place, _ in stores])
                    values = column.at(x, results(start + x, column))
                    for (place, _), value in zip(stores, values, strict=False):
                        column.address(place, x).store(value.to(F32), column.mask)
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
