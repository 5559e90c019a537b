"""The convolution kernel: for each block, stage the operands, run the algorithm and finish the product."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.fusion import Formulas
from resnet_cli.backends.native.conv.algorithm import Algorithm, Block, Region
from resnet_cli.backends.native.conv.depthwise import Depthwise
from resnet_cli.backends.native.conv.prefetch import STAGING_SLOTS, Prefetcher
from resnet_cli.backends.native.conv.sweep import Axis
from resnet_cli.backends.native.jit.compiler import Kernel
from resnet_cli.backends.native.jit.trace import Index, Pointer, Trace, Value
from resnet_cli.backends.native.kernels.formulas import Channels, Column, Epilogue, columns, run_length
from resnet_cli.ops.formula import Expr, operand_keys


@dataclass(frozen=True)
class Convolve(Kernel):
    """The argument "panels" holds the packed weights. "gradient" has their layout, once for each part."""

    formulas: Formulas  # the prologue gives the sweep's source and, for a weight gradient, its grid map
    algorithm: Algorithm

    @property
    def name(self) -> str:
        return self.algorithm.name

    @property
    def arguments(self) -> list[str]:
        used = {"panels": self.algorithm.sweep.product, "gradient": self.algorithm.sweep.gradient}
        return ["sums", "scratch", *(name for name in used if used[name])]

    @property
    def tasks(self) -> int:
        return self.algorithm.tasks

    @property
    def parts(self) -> int:
        return self.algorithm.parts

    def trace(self, t: Trace) -> None:
        algorithm, sweep = self.algorithm, self.algorithm.sweep
        part, piece = t.task % self.parts, t.task // self.parts
        source_channels, channels = self._channels(t, piece)
        epilogue = Epilogue(t, self.formulas, channels, part, prefetches=not algorithm.prefetches_grid)
        source = t.argument("scratch") + t.thread * algorithm.scratch_floats
        grid = source + algorithm.source.floats
        workspace, first_panel = grid + algorithm.grid.floats, piece * algorithm.slice_floats
        weights = gradient = workspace  # an algorithm touches only those that its sweep has
        if sweep.product:
            weights = t.argument("panels") + first_panel
        if sweep.gradient:
            gradient = t.argument("gradient") + first_panel + part * algorithm.packed_floats

        start, stop = part * algorithm.blocks // self.parts, (part + 1) * algorithm.blocks // self.parts
        for index in map(t.integer, t.range(start, stop)):
            prefetch = self._prefetcher(t, index)
            image = index // algorithm.bands * algorithm.images
            cell = index % algorithm.bands * algorithm.rows
            staging = _Staging(
                t, prefetch, sweep.batch, image, cell * (sweep.y.step * sweep.y.skip), sweep.y, sweep.x
            )
            staging.fill(
                source,
                algorithm.source,
                self.formulas.prologue[0],
                source_channels,
                algorithm.prefetches_source,
            )
            if sweep.gradient:
                y, x = Axis(sweep.y.grid, sweep.y.grid), Axis(sweep.x.grid, sweep.x.grid)
                staging = _Staging(t, prefetch, sweep.batch, image, cell * sweep.y.phases, y, x)
                staging.fill(
                    grid, algorithm.grid, self.formulas.prologue[1], channels, algorithm.prefetches_grid
                )
            algorithm.compute(t, Block(source, grid, workspace, weights, gradient, index > start, prefetch))
            if sweep.product:
                self._finish(t, epilogue, grid, image, cell * sweep.y.phases)

    def _channels(self, t: Trace, piece: Value) -> tuple[Channels, Channels]:
        """The channels of the source and of the grid for one task."""
        algorithm, depth, width = self.algorithm, self.algorithm.depth, self.algorithm.width
        group = piece // algorithm.slices * algorithm.span
        first = piece % algorithm.slices * algorithm.slice_width
        count: Index = width * algorithm.span // algorithm.slices
        if algorithm.slices > 1 and width % algorithm.slice_width:
            count = t.minimum(width - first, algorithm.slice_width)
        grid = Channels(algorithm.groups * width, group * width + first, count, width % t.lanes > 0)
        if isinstance(algorithm, Depthwise):
            return grid, grid
        count = algorithm.source_channels
        return Channels(algorithm.groups * depth, group * depth, count, count % t.lanes > 0), grid

    def _prefetcher(self, t: Trace, block: Value) -> Prefetcher:
        """For what finishing `block`, and staging the next one, will touch."""
        algorithm, sweep, y = self.algorithm, self.algorithm.sweep, self.algorithm.sweep.y
        prefetch, slots = Prefetcher(t), algorithm.block_slots + self._staged_vectors * STAGING_SLOTS

        def starts(places: set[int], block: Value, height: int, band: int, row_floats: int) -> list[Pointer]:
            row = block // algorithm.bands * (algorithm.images * height) + block % algorithm.bands * band
            return [t.operand(place) + row * row_floats for place in sorted(places)]

        if algorithm.prefetches_source:
            band, row = algorithm.rows * y.step, sweep.x.source * sweep.groups * sweep.depth
            shared = max(0, algorithm.source.rows + y.origin - band) if algorithm.bands > 1 else 0
            sources = starts(_maps(self.formulas.prologue[:1]), block + 1, y.source, band, row)
            floats = algorithm.images * min(band, y.source) * row
            prefetch = prefetch.also([start + shared * row for start in sources], floats, slots)
        if algorithm.prefetches_grid:
            band, row = algorithm.grid.rows, sweep.x.grid * sweep.groups * sweep.width
            staged = _maps(self.formulas.prologue[1:])
            finished = _maps(self.formulas.epilogue) - staged | {place for place, _ in self.formulas.stores}
            grids = starts(finished, block, y.grid, band, row) + starts(staged, block + 1, y.grid, band, row)
            prefetch = prefetch.also(grids, algorithm.images * min(band, y.grid) * row, slots)
        return prefetch

    @property
    def _staged_vectors(self) -> int:
        """Of a block, without its padding."""
        algorithm, y, x = self.algorithm, self.algorithm.sweep.y, self.algorithm.sweep.x
        pixels = min(algorithm.source.rows, y.source // y.skip) * min(
            algorithm.source.columns, x.source // x.skip
        )
        vectors = pixels * algorithm.target.vectors(algorithm.source_channels)
        if algorithm.sweep.gradient:
            vectors += (
                min(algorithm.grid.rows, y.grid) * x.grid * algorithm.target.vectors(algorithm.slice_width)
            )
        return algorithm.images * vectors

    def _finish(self, t: Trace, epilogue: Epilogue, grid: Pointer, first_image: Value, top: Value) -> None:
        sweep, region = self.algorithm.sweep, self.algorithm.grid

        def product(line: Pointer, x: Index, column: Column) -> list[Value]:
            return [(line + column.offset)[x * region.pitch]]

        for image in t.range(0, t.minimum(sweep.batch - first_image, region.images)):
            for row in t.range(0, t.minimum(sweep.y.grid - top, region.rows)):
                pixel = ((first_image + image) * sweep.y.grid + top + row) * sweep.x.grid
                epilogue.row(pixel, sweep.x.grid, partial(product, grid + region.offset(image, row, 0)))


@dataclass(frozen=True)
class _Staging:
    """Computes a block of a map into scratch space, with zeros wherever the block lies outside the map."""

    t: Trace
    prefetch: Prefetcher
    batch: int
    first_image: Value
    top: Value  # the block's first row, less the axis's origin
    y: Axis
    x: Axis

    def fill(
        self, scratch: Pointer, region: Region, expr: Expr, channels: Channels, is_prefetched: bool
    ) -> None:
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
                    for column, run in columns(t, [expr], channels, first, right - left):
                        self.prefetch.advance(min(run_length(channels), right - left) * STAGING_SLOTS)
                        staged = line + left * region.pitch + column.offset
                        for pixel in run:
                            if not is_prefetched:
                                column.prefetch(pixel * x.skip)
                            (value,) = column.at(pixel * x.skip)
                            value = t.where(column.mask, value, 0) if column.mask else value
                            staged[pixel * region.pitch] = value
                    self._clear(line, right * region.pitch, region.columns * region.pitch)

    def _clear(self, line: Pointer, start: Index, stop: Index) -> None:
        for offset in self.t.range(start, stop, self.t.lanes):
            line[offset] = self.t.constant(0)


def _maps(exprs: Iterable[Expr]) -> set[int]:
    return {slot.place for slot in operand_keys(exprs) if slot.span == "element"}
