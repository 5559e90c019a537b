"""Concat and Slice along the channels, which copy a part of every pixel."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from resnet_cli.backends.base import ceil_div, rows_of
from resnet_cli.backends.fusion import Formulas
from resnet_cli.backends.native.jit.compiler import Kernel
from resnet_cli.backends.native.jit.trace import Index, Pointer, Trace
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
                for column, run in columns(t, [source], channels, count):
                    for pixel in (start + step for step in run):
                        (result + column.offset + pixel * pitch).store(column.at(pixel)[0], column.mask)

    def _copies(self, t: Trace) -> Iterator[tuple[Expr, Channels, Pointer, int]]:
        """For each part: its formula and the channels to take, and the address and pitch that they go to."""
        prologue, total = self.formulas.prologue, sum(self.widths)
        for part, (width, stop) in enumerate(zip(self.widths, accumulate(self.widths), strict=True)):
            first, ragged = stop - width, width % t.lanes > 0
            if len(prologue) > 1:
                yield prologue[part], Channels(width, 0, width, ragged), t.argument("whole") + first, total
            else:
                yield prologue[0], Channels(total, first, width, ragged), t.argument(f"part{part}"), width
