"""The convolution kernel: for each block, stage the operands, run the algorithm and finish the product."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.fusion import Recipe
from resnet_cli.backends.native.algorithm import Algorithm, Block, Region
from resnet_cli.backends.native.compiler import Kernel
from resnet_cli.backends.native.direct import Depthwise, Direct
from resnet_cli.backends.native.formulas import Channels, Column, Finisher, columns
from resnet_cli.backends.native.look_ahead import LookAhead
from resnet_cli.backends.native.sweep import Axis, Sweep
from resnet_cli.backends.native.target import Target
from resnet_cli.backends.native.trace import Index, Pointer, Trace, Value
from resnet_cli.backends.native.winograd import Winograd
from resnet_cli.ops.formula import Expr


@cache
def fastest_algorithm(sweep: Sweep, target: Target, threads: int) -> Algorithm:
    kinds: list[type[Algorithm]] = [Direct, Winograd, Depthwise]
    choices = (choice for kind in kinds for choice in kind.choices(sweep, target, threads))
    return min(choices, key=lambda choice: choice.cycles(threads))


@dataclass(frozen=True)
class Convolve(Kernel):
    """Arguments: the recipe's, then the sums, scratch space, packed weights and the parts' outer products."""

    recipe: Recipe  # its sources are the sweep's source and, for an outer product, its partner
    algorithm: Algorithm

    @property
    def tasks(self) -> int:
        return self.algorithm.tasks

    @property
    def parts(self) -> int:
        return self.algorithm.parts

    def trace(self, t: Trace) -> None:
        algorithm, sweep = self.algorithm, self.algorithm.sweep
        scratch, weights, outer = (t.argument(self.recipe.arguments + place) for place in (1, 2, 3))
        part, piece = t.task % self.parts, t.task // self.parts
        source_channels, channels = self._channels(t, piece)
        finisher = Finisher(t, self.recipe, channels, part)
        source = scratch + t.thread * algorithm.scratch_floats
        grid = source + algorithm.source.floats
        weights += piece * algorithm.slice_floats
        outer += piece * algorithm.slice_floats + part * algorithm.packed_floats

        start, stop = part * algorithm.blocks // self.parts, (part + 1) * algorithm.blocks // self.parts
        for index in map(t.integer, t.range(start, stop)):
            image, cell = (
                index // algorithm.bands * algorithm.images,
                index % algorithm.bands * algorithm.rows,
            )
            staging = _Staging(t, sweep.batch, image, cell * (sweep.y.step * sweep.y.skip), sweep.y, sweep.x)
            staging.fill(source, algorithm.source, self.recipe.sources[0], source_channels)
            if sweep.outer:
                y, x = Axis(sweep.y.grid, sweep.y.grid), Axis(sweep.x.grid, sweep.x.grid)
                staging = _Staging(t, sweep.batch, image, cell * sweep.y.phases, y, x)
                staging.fill(grid, algorithm.grid, self.recipe.sources[1], channels)
            look_ahead = LookAhead(t, self.recipe, algorithm, index)
            algorithm.compute(
                t,
                Block(source, grid, grid + algorithm.grid.floats, weights, outer, index > start, look_ahead),
            )
            if sweep.product:
                self._finish(t, finisher, grid, image, cell * sweep.y.phases)

    def _channels(self, t: Trace, piece: Value) -> tuple[Channels, Channels]:
        """The channels of the source and of the grid for one slice of one group."""
        algorithm, depth, width = self.algorithm, self.algorithm.sweep.depth, self.algorithm.width
        group, first = piece // algorithm.slices, piece % algorithm.slices * algorithm.slice_width
        count: Index = width // algorithm.slices
        if algorithm.slices > 1 and width % algorithm.slice_width:
            count = t.minimum(width - first, algorithm.slice_width)
        grid = Channels(algorithm.groups * width, group * width + first, count, width % t.lanes > 0)
        if isinstance(algorithm, Depthwise):
            return grid, grid
        return Channels(algorithm.groups * depth, group * depth, depth, depth % t.lanes > 0), grid

    def _finish(self, t: Trace, finisher: Finisher, grid: Pointer, first_image: Value, top: Value) -> None:
        sweep, region = self.algorithm.sweep, self.algorithm.grid

        def product(line: Pointer, x: Index, column: Column) -> list[Value]:
            return [(line + column.offset)[x * region.pitch]]

        for image in t.range(0, t.minimum(sweep.batch - first_image, region.images)):
            for row in t.range(0, t.minimum(sweep.y.grid - top, region.rows)):
                pixel = ((first_image + image) * sweep.y.grid + top + row) * sweep.x.grid
                finisher.row(pixel, sweep.x.grid, partial(product, grid + region.offset(image, row, 0)))


@dataclass(frozen=True)
class _Staging:
    """Computes a block of a map into scratch space, with zeros wherever the block lies outside the map."""

    t: Trace
    batch: int
    first_image: Value
    top: Value  # the block's first row, less the axis's origin
    y: Axis
    x: Axis

    def fill(self, scratch: Pointer, region: Region, expr: Expr, channels: Channels) -> None:
        t, y, x = self.t, self.y, self.x
        left = min(region.columns, max(0, ceil_div(-x.origin, x.skip)))
        right = max(left, min(region.columns, ceil_div(x.source - x.origin, x.skip)))
        for image in t.range(0, region.images):
            for row in t.range(0, region.rows):
                line = scratch + region.offset(image, row, 0)
                n, at = self.first_image + image, self.top + y.origin + row * y.skip
                inside = (n < self.batch) & (at >= 0) & (at < y.source)
                # Stores are whole vectors, so they go in rising order: each covers the last one's overshoot.
                self._clear(line, 0, t.where(inside, left * region.pitch, region.columns * region.pitch))
                with t.when(inside):
                    first = (n * y.source + at) * x.source + (x.origin + left * x.skip)
                    for column, run in columns(t, [expr], channels, right - left):
                        for pixel in run:
                            (value,) = column.at(first + pixel * x.skip)
                            value = t.where(column.mask, value, 0) if column.mask else value
                            (line + left * region.pitch + column.offset)[pixel * region.pitch] = value
                    self._clear(line, right * region.pitch, region.columns * region.pitch)

    def _clear(self, line: Pointer, start: Index, stop: Index) -> None:
        for offset in self.t.range(start, stop, self.t.lanes):
            line[offset] = self.t.constant(0)
