"""Direct convolution, for any window: the register tile reads staged pixels through tables of offsets."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from resnet_cli.backends.base import ceil_div, round_up
from resnet_cli.backends.native.conv.algorithm import Algorithm, Block, Work, padded_pitch
from resnet_cli.backends.native.conv.multiply import Tile, row_blocks
from resnet_cli.backends.native.conv.prefetch import Prefetcher
from resnet_cli.backends.native.conv.sweep import Sweep, Tap
from resnet_cli.backends.native.jit.trace import Index, Pointer, Trace, Value

MOST_ROW_POINTERS = 8  # more would not fit x86's integer registers
CELLS_IN_FIRST_CACHE = 192


class _Cells:
    """Where each cell of a block lies in a region."""

    def __init__(self, t: Trace, offsets: Sequence[int]) -> None:
        steps = {after - before for before, after in itertools.pairwise(offsets)}
        self.step = max(steps, default=0) if len(steps) <= 1 else None  # if they are evenly spaced
        self._table = t.table(offsets) if self.step is None else None

    def at(self, base: Pointer, first: Index, count: int = 1) -> list[Pointer]:
        if self._table:
            return [base + self._table(first + cell) for cell in range(count)]
        assert self.step is not None
        start = base + first * self.step
        return [start + cell * self.step for cell in range(count)]


@dataclass(frozen=True)
class Phase:
    """One phase of a block. A run is the floats of one tap, or of a row of taps that lie side by side."""

    t: Trace
    first_run: Index
    last_run: Index
    run_offset: Callable[[Index], Value]
    source: Pointer
    windows: _Cells
    grid: Pointer
    pixels: _Cells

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
        return padded_pitch(self.source_channels)

    @cached_property
    def taps(self) -> list[tuple[Tap, Tap]]:
        """Ordered by phase."""
        pairs = itertools.product(self.sweep.y.taps, self.sweep.x.taps)
        return sorted(pairs, key=lambda pair: (pair[0].phase, pair[1].phase))

    @cached_property
    def run_taps(self) -> int:
        x = self.sweep.x
        return x.kernel if x.phases == x.dilation == 1 and self.source_pitch == self.depth else 1

    @property
    def run_floats(self) -> int:
        return self.run_taps * self.depth

    @property
    def block_work(self) -> Work:
        work = self.multiplying_work(self.cells, self.planes * self.depth // self._phase_count or 1)
        if self.source.floats * 8 > self.target.cache_bytes:  # every panel reads the source again
            return work._replace(
                rereads=self.passes * self.slice_panels // self.span * self.source.floats / self.target.lanes
            )
        return work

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
                k, n, matrix = self.first_channel(panel), panel * self.panel_width, panel * self.panel_floats
                following = (panel + 1) % self.slice_panels * self.panel_floats
                slots = self.block_slots / self.slice_panels
                prefetch = block.prefetch
                if self._phase_count == 1:
                    prefetch = self.prefetching_weights(block, following, self.panel_floats, slots)
                if self.sweep.gradient:
                    self._add_gradient(t, prefetch, phase, k, n, block.gradient + matrix, block.resume)
                if self.sweep.product:
                    self._multiply(t, prefetch, phase, k, n, block.weights + matrix)

    def _phases(self, t: Trace, block: Block) -> Iterator[Phase]:
        y, x = self.sweep.y, self.sweep.x
        cells = list(itertools.product(range(self.images), range(self.rows), range(self.columns)))
        windows = _Cells(t, [self.source.offset(n, row * y.step, at * x.step) for n, row, at in cells])
        pixels = _Cells(t, [self.grid.offset(n, row * y.phases, at * x.phases) for n, row, at in cells])
        runs = self.taps[:: self.run_taps]
        offsets = t.table([self.source.offset(0, row.offset, column.offset) for row, column in runs])
        phases = [row.phase * x.phases + column.phase for row, column in runs]
        starts = t.table([sum(other < phase for other in phases) for phase in range(self._phase_count + 1)])

        for phase in t.range(0, self._phase_count):
            grid = block.grid + self.grid.offset(0, phase // x.phases, phase % x.phases)
            first, last = (0, len(runs)) if isinstance(phase, int) else (starts(phase), starts(phase + 1))
            yield Phase(t, first, last, offsets, block.source, windows, grid, pixels)

    def _multiply(
        self, t: Trace, prefetch: Prefetcher, phase: Phase, first_k: Index, n: Index, weights: Pointer
    ) -> None:
        height = self.tile[0] if phase.windows.step else min(self.tile[0], MOST_ROW_POINTERS)
        for first, rows in row_blocks(t, self.cells, height):
            tile = Tile(t, phase.pixels.at(phase.grid + n, first, rows), self.tile[1])
            windows = phase.windows.at(phase.source + first_k, first, rows)
            for run, offset in phase.runs():
                run_weights = weights + run * (self.run_floats * self.panel_width)
                for base, k in prefetch.unrolled(self.run_floats, 4, tile.size):
                    column = [window + (offset + base) + k for window in windows]
                    tile.add_outer(column, run_weights + base * self.panel_width + k * self.panel_width)
            tile.store()

    def _add_gradient(
        self,
        t: Trace,
        prefetch: Prefetcher,
        phase: Phase,
        first_k: Index,
        n: Index,
        gradient: Pointer,
        resume: Value,
    ) -> None:
        across, grid_across = self.sweep.x.step * self.source.pitch, self.sweep.x.phases * self.grid.pitch
        for start in map(t.integer, t.range(0, self.cells, self._batch_cells)):
            stop = t.minimum(start + self._batch_cells, self.cells)
            for run, offset in phase.runs():
                for k, rows in row_blocks(t, self.run_floats, self.tile[0]):
                    sums = gradient + (run * self.run_floats + k) * self.panel_width
                    addresses = [sums + row * self.panel_width for row in range(rows)]
                    tile = Tile(t, addresses, self.tile[1], resume | (start > 0))
                    for first in t.range(start, stop, self.columns):  # a row of cells needs one lookup
                        (windows,) = phase.windows.at(phase.source + (offset + k + first_k), first)
                        (pixels,) = phase.pixels.at(phase.grid + n, first)
                        for base, x in prefetch.unrolled(self.columns, 4, tile.size):
                            window = windows + base * across + x * across
                            pixel = pixels + base * grid_across + x * grid_across
                            tile.add_outer([window + row for row in range(rows)], pixel)
                    tile.store()
