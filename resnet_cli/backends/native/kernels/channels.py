"""Concat, Slice and ShuffleChannel, which move channels within each pixel."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from resnet_cli.backends.base import ceil_div, rows_of
from resnet_cli.backends.fusion import Formulas
from resnet_cli.backends.native.jit.compiler import Kernel
from resnet_cli.backends.native.jit.trace import Index, Pointer, Trace, Value
from resnet_cli.backends.native.kernels.formulas import Channels, columns
from resnet_cli.backends.native.kernels.pointwise import tasks_for
from resnet_cli.ops.formula import Expr

BAND_FLOATS = 1 << 12  # of the whole map; all parts go through one band while it is in cache


@dataclass(frozen=True)
class Regroup(Kernel):
    """Joins the maps that its prologue computes, or splits the only one."""

    formulas: Formulas
    threads: int
    widths: tuple[int, ...]  # of the parts

    name = "channels"

    @property
    def arguments(self) -> list[str]:
        joins = len(self.formulas.prologue) > 1
        return ["whole"] if joins else [f"part{index}" for index in range(len(self.widths))]

    @property
    def tasks(self) -> int:
        floats = rows_of(self.formulas.shape)[0] * sum(self.widths)
        return tasks_for(floats, self.threads)

    def trace(self, t: Trace) -> None:
        pixels, band = rows_of(self.formulas.shape)[0], ceil_div(BAND_FLOATS, sum(self.widths))
        stop = (t.task + 1) * pixels // self.tasks
        for start in t.range(t.task * pixels // self.tasks, stop, band):
            count: Index = t.minimum(stop - start, band)
            for source, channels, result, pitch in self._copies(t):
                for column, run in columns(t, [source], channels, start, count):
                    first = result + column.offset + start * pitch
                    for pixel in run:
                        column.prefetch(pixel)
                        (first + pixel * pitch).store(column.at(pixel)[0], column.mask)

    def _copies(self, t: Trace) -> Iterator[tuple[Expr, Channels, Pointer, int]]:
        """For each part: its formula and the channels to take, and the address and pitch that they go to."""
        prologue, total = self.formulas.prologue, sum(self.widths)
        for part, (width, stop) in enumerate(zip(self.widths, accumulate(self.widths), strict=True)):
            first, ragged = stop - width, width % t.lanes > 0
            if len(prologue) > 1:
                yield prologue[part], Channels(width, 0, width, ragged), t.argument("whole") + first, total
            else:
                yield prologue[0], Channels(total, first, width, ragged), t.argument(f"part{part}"), width


@dataclass(frozen=True)
class Shuffle(Kernel):
    """Deals out the channels of `groups`. Each vector is picked from the few that hold its lanes."""

    pixels: int
    channels: int
    groups: int
    threads: int

    name = "shuffle"
    arguments = ("source", "result")

    @property
    def tasks(self) -> int:
        return tasks_for(self.pixels * self.channels, self.threads)

    def trace(self, t: Trace) -> None:
        size = self.channels // self.groups
        origins = [channel % self.groups * size + channel // self.groups for channel in range(self.channels)]
        for pixel in t.range(t.task * self.pixels // self.tasks, (t.task + 1) * self.pixels // self.tasks):
            source, result = (t.argument(name) + pixel * self.channels for name in self.arguments)
            for first in range(0, self.channels, t.lanes):
                picked = self._pick(t, source, origins[first : first + t.lanes])
                (result + first).store(picked, self._mask(t, first))

    def _pick(self, t: Trace, source: Pointer, origins: list[int]) -> Value:
        picked, stop = t.constant(0), 0
        for start in sorted(origins):
            if start >= stop:  # no vector so far holds it
                stop, lanes = start + t.lanes, list(range(t.lanes))
                for lane, origin in enumerate(origins):
                    if start <= origin < stop:
                        lanes[lane] = t.lanes + origin - start
                picked = t.shuffle(picked, (source + start).load(self._mask(t, start)), lanes)
        return picked

    def _mask(self, t: Trace, first: int) -> Value | None:
        return t.lanes_between(0, self.channels - first) if first + t.lanes > self.channels else None
