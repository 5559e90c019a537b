"""Direct convolution, for any window: the register tile reads staged pixels through tables of offsets."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from resnet_cli.backends.base import ceil_div, round_up
from resnet_cli.backends.native.conv.algorithm import Algorithm, Block, Work, padded_pitch
from resnet_cli.backends.native.conv.multiply import Tile, row_blocks
from resnet_cli.backends.native.conv.sweep import Sweep
from resnet_cli.backends.native.jit.trace import Index, Pointer, Trace, Value

MOST_ROW_POINTERS = 8  # more would not fit x86's integer registers
CELLS_IN_FIRST_CACHE = 192


@dataclass(frozen=True)
class Phase:
    """One phase of a block. A run is the floats of one tap, or of a row of taps that lie side by side."""

    t: Trace
    first_run: Index
    last_run: Index
    run_offset: Callable[[Index], Value]
    window: Callable[[Index], Pointer]  # of a cell, in the staged source
    pixel: Callable[[Index], Pointer]  # of a cell, in the grid

    def runs(self) -> Iterator[tuple[Index, Value]]:
        return ((run, self.run_offset(run)) for run in self.t.range(self.first_run, self.last_run))


@dataclass(frozen=True)
class Direct(Algorithm):
    name = "direct"

    @staticmethod
    def units(sweep: Sweep) -> Sequence[int]:
        return [1]

    @property
    def source_pitch(self) -> int:
        return padded_pitch(self.sweep.depth)

    @cached_property
    def run_taps(self) -> int:
        x = self.sweep.x
        return x.kernel if x.phases == x.dilation == 1 and self.source_pitch == self.sweep.depth else 1

    @property
    def run_floats(self) -> int:
        return self.run_taps * self.sweep.depth

    @property
    def block_work(self) -> Work:
        work = self.multiplying_work(self.cells, self.planes * self.sweep.depth // self._phase_count or 1)
        if self.source.floats * 8 > self.target.cache_bytes:  # every panel reads the source again
            return work._replace(fetched=self.passes * self.slice_panels * self.source.floats / 4)
        return work

    @property
    def register_tiles(self) -> int:
        product = self._phase_count * ceil_div(self.cells, min(self.tile[0], MOST_ROW_POINTERS))
        return self.slice_panels * (self.sweep.product * product + self.sweep.gradient * self._gradient_tiles)

    @property
    def _gradient_tiles(self) -> int:
        runs = self.planes // self.run_taps
        return ceil_div(self.cells, self._batch_cells) * runs * ceil_div(self.run_floats, self.tile[0])

    @property
    def _batch_cells(self) -> int:
        """The weight gradient takes so many at a time, in whole rows."""
        return round_up(ceil_div(self.cells, ceil_div(self.cells, CELLS_IN_FIRST_CACHE)), self.columns)

    @property
    def _phase_count(self) -> int:
        return self.sweep.y.phases * self.sweep.x.phases

    def compute(self, t: Trace, block: Block) -> None:
        for phase in self._phases(t, block):
            for panel in t.range(0, self.slice_panels):
                n, matrix = panel * self.panel_width, panel * self.panel_floats
                if self.sweep.gradient:
                    self.add_gradient(t, block, phase, n, block.gradient + matrix)
                if self.sweep.product:
                    self._product(t, block, phase, n, block.weights + matrix)

    def _phases(self, t: Trace, block: Block) -> Iterator[Phase]:
        y, x = self.sweep.y, self.sweep.x
        cells = list(itertools.product(range(self.images), range(self.rows), range(self.columns)))
        windows = t.table([self.source.offset(n, row * y.step, column * x.step) for n, row, column in cells])
        pixels = t.table([self.grid.offset(n, row * y.phases, column * x.phases) for n, row, column in cells])
        runs = self.taps[:: self.run_taps]
        offsets = t.table([self.source.offset(0, row.offset, column.offset) for row, column in runs])
        phases = [row.phase * x.phases + column.phase for row, column in runs]
        starts = t.table([sum(other < phase for other in phases) for phase in range(self._phase_count + 1)])

        def lookup(base: Pointer, table: Callable[[Index], Value]) -> Callable[[Index], Pointer]:
            return lambda cell: base + table(cell)

        for phase in t.range(0, self._phase_count):
            grid = block.grid + self.grid.offset(0, phase // x.phases, phase % x.phases)
            first, last = (0, len(runs)) if isinstance(phase, int) else (starts(phase), starts(phase + 1))
            yield Phase(t, first, last, offsets, lookup(block.source, windows), lookup(grid, pixels))

    def _product(self, t: Trace, block: Block, phase: Phase, n: Index, weights: Pointer) -> None:
        for first, rows in row_blocks(t, self.cells, min(self.tile[0], MOST_ROW_POINTERS)):
            block.prefetch()
            tile = Tile(t, [phase.pixel(first + row) + n for row in range(rows)], self.tile[1])
            windows = [phase.window(first + row) for row in range(rows)]
            for run, offset in phase.runs():
                run_weights = weights + run * (self.run_floats * self.panel_width)
                self.add_run(t, tile, windows, offset, n, run_weights)
            tile.store()

    def add_run(
        self, t: Trace, tile: Tile, windows: Sequence[Pointer], offset: Value, n: Index, weights: Pointer
    ) -> None:
        for base, k in t.unrolled(self.run_floats, 4):
            column = [window + (offset + base) + k for window in windows]
            tile.add_outer(column, weights + base * self.panel_width + k * self.panel_width)

    def add_gradient(self, t: Trace, block: Block, phase: Phase, n: Index, gradient: Pointer) -> None:
        for start in map(t.integer, t.range(0, self.cells, self._batch_cells)):
            stop = t.minimum(start + self._batch_cells, self.cells)
            started = t.where(block.resume, t.integer(1), start) > 0
            for run, offset in phase.runs():
                for k, rows in row_blocks(t, self.run_floats, self.tile[0]):
                    block.prefetch()
                    sums = gradient + (run * self.run_floats + k) * self.panel_width
                    addresses = [sums + row * self.panel_width for row in range(rows)]
                    tile = Tile(t, addresses, self.tile[1], started)
                    for window, pixel in self._cells(t, phase, start, stop, offset + k, n):
                        tile.add_outer([window + row for row in range(rows)], pixel)
                    tile.store()

    def _cells(
        self, t: Trace, phase: Phase, start: Index, stop: Index, k: Index, n: Index
    ) -> Iterator[tuple[Pointer, Pointer]]:
        """Float `k` of the window and `n` of the pixel, for whole rows of cells. A row needs one lookup."""
        across, grid_across = self.sweep.x.step * self.source.pitch, self.sweep.x.phases * self.grid.pitch
        for first in t.range(start, stop, self.columns):
            windows, pixels = phase.window(first) + k, phase.pixel(first) + n
            for base, x in t.unrolled(self.columns, 4):
                yield windows + base * across + x * across, pixels + base * grid_across + x * grid_across


@dataclass(frozen=True)
class Depthwise(Direct):
    """One group per channel. The groups take the place of n, so that vectors run across them."""

    name = "depthwise"
    sliced_waits = 3  # even the source is then read in short pieces, which the processor does not prefetch

    @staticmethod
    def units(sweep: Sweep) -> Sequence[int]:
        return [1] if sweep.depth == sweep.width == 1 else []

    @property
    def groups(self) -> int:
        return 1

    @property
    def width(self) -> int:
        return self.sweep.groups

    @property
    def source_pitch(self) -> int:
        return padded_pitch(self.slice_width)

    @cached_property
    def tile(self) -> tuple[int, int]:
        """Wide, because the weight gradient has only one row of accumulators."""
        vectors = min(4, self.target.vectors(self.width))
        return 8 // vectors, vectors

    @property
    def block_work(self) -> Work:
        return Work(*(2 * count for count in super().block_work))  # every product needs loads of its own

    def add_run(
        self, t: Trace, tile: Tile, windows: Sequence[Pointer], offset: Value, n: Index, weights: Pointer
    ) -> None:
        tile.add_products([window + (offset + n) for window in windows], weights)

    def add_gradient(self, t: Trace, block: Block, phase: Phase, n: Index, gradient: Pointer) -> None:
        for run, offset in phase.runs():
            block.prefetch()
            tile = Tile(t, [gradient + run * self.panel_width], self.tile[1], block.resume)
            for window, pixel in self._cells(t, phase, 0, self.cells, offset + n, n):
                tile.add_products([window], pixel)
            tile.store()
