"""Convolution with one group per channel. The groups take the place of n, so vectors run across them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from resnet_cli.backends.native.conv.algorithm import Algorithm, Block, Work, padded_pitch
from resnet_cli.backends.native.conv.multiply import row_blocks
from resnet_cli.backends.native.conv.sweep import Sweep
from resnet_cli.backends.native.jit.trace import Index, Pointer, Trace, Value, Variable

WIDEST_KERNEL, MOST_PHASES = 11, 4  # a row of taps is unrolled


class _Strip(NamedTuple):
    """Neighbouring cells of one row, for one vector of channels."""

    cells: int
    window: Pointer  # of the first cell
    pixel: Pointer
    panel: Index  # the offset of the vector's weights


@dataclass(frozen=True)
class Depthwise(Algorithm):
    """A strip of cells shares its loads of the source, each of which serves a whole row of taps."""

    name = "depthwise"
    bundle = groups = depth = 1

    @staticmethod
    def units(sweep: Sweep) -> Sequence[int]:
        is_small = sweep.x.kernel <= WIDEST_KERNEL and max(sweep.y.phases, sweep.x.phases) <= MOST_PHASES
        return [1] if sweep.depth == sweep.width == 1 and is_small else []

    @cached_property
    def width(self) -> int:
        return self.sweep.groups

    @property
    def source_channels(self) -> int:
        return self.slice_width

    @property
    def source_pitch(self) -> int:
        return padded_pitch(self.slice_width)

    @cached_property
    def tile(self) -> tuple[int, int]:
        spare = self.target.registers - self.sweep.x.kernel - 2
        return max(1, min(8, spare) // self.sweep.x.phases), 1

    @property
    def block_work(self) -> Work:
        count = self.cells * self.slice_panels * self.planes
        products, gradients = count * self.sweep.product, count * self.sweep.gradient
        return Work(products=products, gradients=gradients, gradient_tiles=gradients / self.tile[0])

    def compute(self, t: Trace, block: Block) -> None:
        if self.sweep.gradient:
            for offset in t.range(0, t.where(block.resume, 0, self.slice_floats), t.lanes):
                block.gradient[offset] = t.constant(0)
        for strip in self._strips(t, block):
            block.prefetch.advance(strip.cells * self.planes * self.passes)
            for phase in range(self.sweep.y.phases):
                pixels = strip.pixel + self.grid.offset(0, phase, 0)
                if self.sweep.gradient:
                    self._add_gradient(t, strip, phase, pixels, block.gradient + strip.panel)
                if self.sweep.product:
                    self._multiply(t, strip, phase, pixels, block.weights + strip.panel)

    def _strips(self, t: Trace, block: Block) -> Iterator[_Strip]:
        y, x = self.sweep.y, self.sweep.x
        for line in t.range(0, self.images * self.rows):
            image, row = line // self.rows, line % self.rows
            for first, cells in row_blocks(t, self.columns, self.tile[0]):
                window = block.source + self.source.offset(image, row * y.step, first * x.step)
                pixel = block.grid + self.grid.offset(image, row * y.phases, first * x.phases)
                for panel in t.range(0, self.slice_panels):
                    n = panel * t.lanes
                    yield _Strip(cells, window + n, pixel + n, panel * self.panel_floats)

    def _tap_rows(self, t: Trace, strip: _Strip, phase: int) -> Iterator[tuple[list[list[Value]], Index]]:
        """For each row of taps: what each tap meets in each cell, and the offset of the row's weights."""
        y, x = self.sweep.y, self.sweep.x
        first, stop = (sum(tap.phase < each for tap in y.taps) for each in (phase, phase + 1))
        offsets = t.table([self.source.offset(0, tap.offset, 0) for tap in y.taps])
        for row in t.range(first, stop):
            line = strip.window + offsets(row)
            load = cache(lambda column, line=line: line[column * self.source.pitch])
            values = [[load(cell * x.step + tap.offset) for cell in range(strip.cells)] for tap in x.taps]
            yield values, row * (x.kernel * t.lanes)

    def _multiply(self, t: Trace, strip: _Strip, phase: int, pixels: Pointer, weights: Pointer) -> None:
        x = self.sweep.x
        totals = [Variable(t.constant(0)) for _ in range(strip.cells * x.phases)]
        for values, row in self._tap_rows(t, strip, phase):
            factors = [(weights + row)[place * t.lanes] for place in range(x.kernel)]
            for cell in range(strip.cells):
                for tap, met, factor in zip(x.taps, values, factors, strict=True):
                    totals[cell * x.phases + tap.phase].value += met[cell] * factor
        for column, total in enumerate(totals):
            pixels[column * self.grid.pitch] = total.value

    def _add_gradient(self, t: Trace, strip: _Strip, phase: int, pixels: Pointer, gradient: Pointer) -> None:
        x = self.sweep.x
        grid_map = [pixels[column * self.grid.pitch] for column in range(strip.cells * x.phases)]
        for values, row in self._tap_rows(t, strip, phase):
            totals = [t.constant(0) for _ in x.taps]
            for cell in range(strip.cells):
                for place, tap in enumerate(x.taps):
                    totals[place] += values[place][cell] * grid_map[cell * x.phases + tap.phase]
            for place, total in enumerate(totals):
                (gradient + row)[place * t.lanes] += total
