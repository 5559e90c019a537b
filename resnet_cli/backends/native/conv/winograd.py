"""Winograd's convolution (Lavin and Gray, 2016): for 3x3 taps, 36 products per 4x4 tile in place of 144.

With B, G and A from `toom_cook`, a tile of the product is A'[(G w G') * (B d B')]A, where d is its window.
The weight gradient reuses the transformed window: G'[(B d B') * (A p A')]G for the grid map's tile p. Each
element of the middle square is a plane, in which the sum over k is a product of matrices.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from resnet_cli.backends.base import round_up
from resnet_cli.backends.native.conv.algorithm import Algorithm, Block, Region, Work, padded_pitch
from resnet_cli.backends.native.conv.multiply import Tile, row_blocks
from resnet_cli.backends.native.conv.prefetch import TRANSFORM_SLOTS, Prefetcher
from resnet_cli.backends.native.conv.sweep import Sweep
from resnet_cli.backends.native.conv.toom_cook import POINTS, Matrices, matrices, strands, transform
from resnet_cli.backends.native.jit.trace import LINE, Index, Pointer, Trace, Value
from resnet_cli.ops.graph import Array

MOST_PLANES = 128  # bounds the size of the unrolled transforms


@dataclass(frozen=True)
class Winograd(Algorithm):
    """A tile is `unit` x `unit` cells. The workspace holds two arrays of (planes, tiles, channels)."""

    name = "winograd"

    @staticmethod
    def units(sweep: Sweep) -> Sequence[int]:
        axes = sweep.y, sweep.x
        if sweep.taps == 1 or any(axis.dilation > 1 or axis.kernel < axis.stride for axis in axes):
            return []
        longest = max(len(taps) for axis in axes for taps in strands(axis))
        units = range(2, len(POINTS) + 3 - max(longest, 3))
        planes = {unit: math.prod(len(matrices(axis, unit).window) for axis in axes) for unit in units}
        return [unit for unit in units if planes[unit] <= MOST_PLANES]

    @cached_property
    def _axes(self) -> tuple[Matrices, Matrices]:
        return matrices(self.sweep.y, self.unit), matrices(self.sweep.x, self.unit)

    @property
    def planes(self) -> int:
        return len(self._axes[0].window) * len(self._axes[1].window)

    @property
    def plane_floats(self) -> int:
        return padded_pitch(super().plane_floats)

    @property
    def tiles(self) -> int:
        return self.cells // self.unit**2

    @property
    def source_pitch(self) -> int:
        return padded_pitch(round_up(self.source_channels, self.target.lanes))

    @property
    def workspace_floats(self) -> int:
        return self.planes * (self._plane(self.source) + self._plane(self.grid))

    @property
    def block_work(self) -> Work:
        y, x = self._axes
        windows = self.target.vectors(self.source_channels) * self._moves(y.window, x.window)
        results = self.passes * self.target.vectors(self.slice_width) * self._moves(y.results, x.results)
        work = self.multiplying_work(self.tiles, self.depth)
        return work._replace(transforms=self.tiles * (windows + results))

    def _moves(self, rows: Array, columns: Array) -> int:
        """The loads and stores of one transform, spills included."""
        return int(self.planes + (len(rows) + rows.shape[1]) * columns.shape[1])

    def pack(self, taps: Sequence[Value]) -> Sequence[Value]:
        y, x = self._axes
        return _transformed(y.weights, x.weights, taps)

    def unpack(self, planes: Sequence[Value]) -> Sequence[Value]:
        y, x = self._axes
        return _transformed(y.weights.T, x.weights.T, planes)

    def compute(self, t: Trace, block: Block) -> None:
        (y, x), sweep = self._axes, self.sweep
        windows, results = block.workspace, block.workspace + self.planes * self._plane(self.source)
        for pixels, planes in self._squares(t, self.source, self.source_channels, block.source, windows):
            block.prefetch.advance(self._moves(y.window, x.window) * TRANSFORM_SLOTS)
            transform(y.window, x.window, pixels.load, planes.store)
        if sweep.gradient:
            for pixels, planes in self._squares(t, self.grid, self.slice_width, block.grid, results):
                block.prefetch.advance(self._moves(y.results, x.results) * TRANSFORM_SLOTS)
                transform(y.results, x.results, pixels.load, planes.store)
        for index in t.range(0, self.planes * self.slice_panels):
            plane, panel = index // self.slice_panels, index % self.slice_panels
            left = windows + plane * self._plane(self.source) + self.first_channel(panel)
            right = results + plane * self._plane(self.grid) + panel * self.panel_width
            slots = self.passes * self.tiles * self.depth * self.tile[1]
            prefetch = self.prefetching_weights(block, self._matrix(index + 1), self.plane_floats, slots)
            if sweep.gradient:
                self._add_gradient(
                    t, prefetch, left, right, block.gradient + self._matrix(index), block.resume
                )
            if sweep.product:
                self._multiply(t, prefetch, left, block.weights + self._matrix(index), right)
        if sweep.product:
            for pixels, planes in self._squares(t, self.grid, self.slice_width, block.grid, results):
                block.prefetch.advance(self._moves(y.results, x.results) * TRANSFORM_SLOTS)
                transform(y.results.T, x.results.T, planes.load, pixels.store)

    def _matrix(self, index: Index) -> Index:
        """Where the weights are for the `index`-th product. The panels of one plane come in a row."""
        return index % self.slice_panels * self.panel_floats + index // self.slice_panels * self.plane_floats

    def _multiply(
        self, t: Trace, prefetch: Prefetcher, windows: Pointer, weights: Pointer, products: Pointer
    ) -> None:
        for first, rows in row_blocks(t, self.tiles, self.tile[0]):
            out, left = products + first * self.grid.pitch, windows + first * self.source.pitch
            tile = Tile(t, [out + row * self.grid.pitch for row in range(rows)], self.tile[1])
            for base, k in prefetch.unrolled(self.depth, 4, tile.size):
                column, weight_row = left + base, weights + base * self.panel_width + k * self.panel_width
                tile.add_outer([column + (row * self.source.pitch + k) for row in range(rows)], weight_row)
            tile.store()

    def _add_gradient(
        self,
        t: Trace,
        prefetch: Prefetcher,
        windows: Pointer,
        maps: Pointer,
        gradient: Pointer,
        resume: Value,
    ) -> None:
        for k, rows in row_blocks(t, self.depth, self.tile[0]):
            sums = gradient + k * self.panel_width
            tile = Tile(t, [sums + row * self.panel_width for row in range(rows)], self.tile[1], resume)
            for base, index in prefetch.unrolled(self.tiles, 2, tile.size):
                column = windows + k + base * self.source.pitch
                pixels = maps + base * self.grid.pitch + index * self.grid.pitch
                tile.add_outer([column + (index * self.source.pitch + row) for row in range(rows)], pixels)
            tile.store()

    def _squares(
        self, t: Trace, region: Region, channels: int, pixels: Pointer, planes: Pointer
    ) -> Iterator[tuple[_Square, _Square]]:
        """For each vector of each tile: its square of pixels in `region`, and its square of planes."""
        axes = self.sweep.y, self.sweep.x
        height, width = (self.unit * (axis.step if region is self.source else axis.phases) for axis in axes)
        rows, columns, plane = self.rows // self.unit, self.columns // self.unit, self._plane(region)
        for strip in t.range(0, self.images * rows):
            for column in t.range(0, columns):
                corner = pixels + region.offset(strip // rows, strip % rows * height, column * width)
                first = planes + (strip * columns + column) * region.pitch
                for channel in t.range(0, channels, t.lanes):
                    yield (
                        _Square(corner + channel, region.columns * region.pitch, region.pitch),
                        _Square(first + channel, len(self._axes[1].window) * plane, plane),
                    )

    def _plane(self, region: Region) -> int:
        """An odd number of cache lines, so that the planes fall into different sets."""
        return round_up(self.tiles * region.pitch, 2 * LINE) + LINE


class _Square(NamedTuple):
    corner: Pointer
    down: int
    across: int

    def load(self, y: int, x: int) -> Value:
        return self.corner[y * self.down + x * self.across]

    def store(self, y: int, x: int, value: Value) -> None:
        self.corner[y * self.down + x * self.across] = value


def _transformed(rows: Array, columns: Array, values: Sequence[Value]) -> list[Value]:
    results: list[Value] = []
    width = columns.shape[1]
    transform(rows, columns, lambda y, x: values[y * width + x], lambda y, x, value: results.append(value))
    return results
