"""Concat and Slice along the channels, which copy a part of every pixel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from resnet_cli.backends.base import ceil_div, rows_of
from resnet_cli.backends.fusion import Recipe
from resnet_cli.backends.native.compiler import Kernel
from resnet_cli.backends.native.formulas import Channels, columns
from resnet_cli.backends.native.pointwise import tasks_for
from resnet_cli.backends.native.trace import Index, Pointer, Trace
from resnet_cli.ops.formula import Expr

BAND_FLOATS = 1 << 12  # of the whole map; all parts go through one band while it is in cache


@dataclass(frozen=True)
class Regroup(Kernel):
    """Joins the recipe's sources, or splits its only one. Arguments: the recipe's, then the results."""

    recipe: Recipe
    threads: int
    widths: tuple[int, ...]  # of the parts

    @property
    def tasks(self) -> int:
        floats = rows_of(self.recipe.shape)[0] * sum(self.widths)
        return tasks_for(floats, self.threads)

    def trace(self, t: Trace) -> None:
        pixels, band = rows_of(self.recipe.shape)[0], ceil_div(BAND_FLOATS, sum(self.widths))
        stop = (t.task + 1) * pixels // self.tasks
        for start in t.range(t.task * pixels // self.tasks, stop, band):
            count: Index = t.minimum(stop - start, band)
            for source, channels, result, pitch in self._copies(t):
                for column, run in columns(t, [source], channels, count):
                    for pixel in (start + step for step in run):
                        (result + column.offset + pixel * pitch).store(column.at(pixel)[0], column.mask)

    def _copies(self, t: Trace) -> Iterator[tuple[Expr, Channels, Pointer, int]]:
        """For each part: its formula and the channels to take, and the address and pitch that they go to."""
        sources, results, total = self.recipe.sources, self.recipe.arguments, sum(self.widths)
        for part, (width, stop) in enumerate(zip(self.widths, accumulate(self.widths), strict=True)):
            first, ragged = stop - width, width % t.lanes > 0
            if len(sources) > 1:
                yield sources[part], Channels(width, 0, width, ragged), t.argument(results) + first, total
            else:
                yield sources[0], Channels(total, first, width, ragged), t.argument(results + part), width
