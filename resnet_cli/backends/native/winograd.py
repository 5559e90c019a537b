"""Winograd's F(4x4, 3x3) (Lavin and Gray, 2016): 36 products for a tile of 16 pixels in place of 144.

With the points 0, 1, -1, 2, -2 and infinity, a tile of the product is A'[(G w G') * (B' d B)]A, where d is its
6x6 window. The outer product reuses the transformed window: G'[(B' d B) * (A p A')]G for a partner tile p.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from resnet_cli.backends.native.algorithm import LINE, Algorithm, Block, Region, spread
from resnet_cli.backends.native.multiply import Tile, row_blocks
from resnet_cli.backends.native.sweep import Sweep
from resnet_cli.backends.native.target import round_up
from resnet_cli.backends.native.trace import Index, Pointer, Trace, Value

TRANSFORM_CYCLES = 110  # for one vector of a tile


def window_in(d0: Value, d1: Value, d2: Value, d3: Value, d4: Value, d5: Value) -> list[Value]:
    """B' d."""
    even1, odd1, even2, odd2 = d4 - 4 * d2, d3 - 4 * d1, d4 - d2, d3 - d1
    ends = 4 * (d0 - d2) + even2, (d5 - d3) - 4 * odd2
    return [ends[0], even1 + odd1, even1 - odd1, even2 + 2 * odd2, even2 - 2 * odd2, ends[1]]


def product_out(m0: Value, m1: Value, m2: Value, m3: Value, m4: Value, m5: Value) -> list[Value]:
    """A' m."""
    even1, odd1, even2, odd2 = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return [m0 + even1 + even2, odd1 + 2 * odd2, even1 + 4 * even2, odd1 + 8 * odd2 + m5]


def partner_in(p0: Value, p1: Value, p2: Value, p3: Value) -> list[Value]:
    """A p."""
    even1, odd1, even2, odd2 = p0 + p2, p1 + p3, p0 + 4 * p2, p1 + 4 * p3
    return [p0, even1 + odd1, even1 - odd1, even2 + 2 * odd2, even2 - 2 * odd2, p3]


def weights_in(w0: Value, w1: Value, w2: Value) -> list[Value]:
    """G w."""
    even1, even2 = (w0 + w2) * (-1 / 6), (w0 + 4 * w2) * (1 / 24)
    return [
        w0 * (1 / 4),
        even1 - w1 * (1 / 6),
        even1 + w1 * (1 / 6),
        even2 + w1 * (1 / 12),
        even2 - w1 * (1 / 12),
        w2,
    ]


def outer_out(m0: Value, m1: Value, m2: Value, m3: Value, m4: Value, m5: Value) -> list[Value]:
    """G' m."""
    even1, even2 = (m1 + m2) * (-1 / 6), (m3 + m4) * (1 / 24)
    return [m0 * (1 / 4) + even1 + even2, (m2 - m1) * (1 / 6) + (m3 - m4) * (1 / 12), even1 + 4 * even2 + m5]


def both_axes(
    transform: Callable[..., list[Value]], side: int, load: Callable[[int, int], Value]
) -> Iterator[Value]:
    """Transform the columns of a square, then its rows. Lazy, so that few values are live at once."""
    columns = [transform(*(load(row, column) for row in range(side))) for column in range(side)]
    for row in zip(*columns, strict=True):
        yield from transform(*row)


@dataclass(frozen=True)
class Winograd(Algorithm):
    """The workspace holds two arrays of (36 planes, tiles, channels): windows, and products or partners."""

    name = "winograd"
    unit = 4

    @staticmethod
    def suits(sweep: Sweep) -> bool:
        return all((axis.kernel, axis.stride, axis.dilation) == (3, 1, 1) for axis in (sweep.y, sweep.x))

    @property
    def planes(self) -> int:
        return 36

    @property
    def tiles(self) -> int:
        return self.cells // 16

    @property
    def source_pitch(self) -> int:
        return spread(round_up(self.sweep.depth, self.target.lanes))

    @property
    def workspace_floats(self) -> int:
        return 36 * (self._plane(self.source) + self._plane(self.grid))

    @property
    def block_cycles(self) -> float:
        vectors = self.target.vectors(self.sweep.depth) + self.passes * self.target.vectors(self.slice_width)
        products = self.tiles * self.slice_floats / self.target.lanes / 2
        short_tiles = max(1, 8 / (min(self.tiles, self.tile[0]) * self.tile[1]))
        products *= self.sweep.product * short_tiles + self.sweep.outer * (1 + 4 / self.tiles)
        return products + self.tiles * vectors * TRANSFORM_CYCLES

    def pack(self, taps: Sequence[Value]) -> Sequence[Value]:
        return list(both_axes(weights_in, 3, lambda row, column: taps[3 * row + column]))

    def unpack(self, planes: Sequence[Value]) -> Sequence[Value]:
        return list(both_axes(outer_out, 6, lambda row, column: planes[6 * row + column]))

    def compute(self, t: Trace, block: Block) -> None:
        windows, results = block.workspace, block.workspace + 36 * self._plane(self.source)
        self._transform_in(t, window_in, 6, self.source, self.sweep.depth, block.source, windows)
        if self.sweep.outer:
            self._transform_in(t, partner_in, 4, self.grid, self.slice_width, block.grid, results)
        for plane in t.range(0, 36):
            for panel in t.range(0, self.slice_panels):
                left = windows + plane * self._plane(self.source)
                right = results + plane * self._plane(self.grid) + panel * self.panel_width
                matrix = panel * self.panel_floats + plane * self.plane_floats
                if self.sweep.outer:
                    self._add_outer(t, left, right, block.outer + matrix, block.resume)
                if self.sweep.product:
                    self._multiply(t, left, block.weights + matrix, right)
        if self.sweep.product:
            self._transform_out(t, results, block.grid)

    def _multiply(self, t: Trace, windows: Pointer, weights: Pointer, products: Pointer) -> None:
        for first, rows in row_blocks(t, self.tiles, self.tile[0]):
            out, left = products + first * self.grid.pitch, windows + first * self.source.pitch
            tile = Tile(t, [out + row * self.grid.pitch for row in range(rows)], self.tile[1])
            for base, k in t.unrolled(self.sweep.depth, 4):
                column, weight_row = left + base, weights + base * self.panel_width + k * self.panel_width
                tile.add_outer([column + (row * self.source.pitch + k) for row in range(rows)], weight_row)
            tile.store()

    def _add_outer(
        self, t: Trace, windows: Pointer, partners: Pointer, outer: Pointer, resume: Value
    ) -> None:
        for k, rows in row_blocks(t, self.sweep.depth, self.tile[0]):
            sums = outer + k * self.panel_width
            tile = Tile(t, [sums + row * self.panel_width for row in range(rows)], self.tile[1], resume)
            for base, index in t.unrolled(self.tiles, 2):
                column = windows + k + base * self.source.pitch
                partner = partners + base * self.grid.pitch + index * self.grid.pitch
                tile.add_outer([column + (index * self.source.pitch + row) for row in range(rows)], partner)
            tile.store()

    def _transform_in(
        self,
        t: Trace,
        transform: Callable[..., list[Value]],
        side: int,
        region: Region,
        channels: int,
        pixels: Pointer,
        planes: Pointer,
    ) -> None:
        for corner, place in self._tile_vectors(t, region, channels):
            square, first = pixels + corner, planes + place
            values = both_axes(transform, side, lambda y, x, square=square: square[region.offset(0, y, x)])  # type: ignore[misc]
            for plane, value in enumerate(values):
                first[plane * self._plane(region)] = value

    def _transform_out(self, t: Trace, planes: Pointer, pixels: Pointer) -> None:
        for corner, place in self._tile_vectors(t, self.grid, self.slice_width):
            square, first = pixels + corner, planes + place
            values = both_axes(
                product_out, 6, lambda y, x, first=first: first[(6 * y + x) * self._plane(self.grid)]
            )  # type: ignore[misc]
            for pixel, value in enumerate(values):
                square[self.grid.offset(0, *divmod(pixel, 4))] = value

    def _tile_vectors(self, t: Trace, region: Region, channels: int) -> Iterator[tuple[Index, Index]]:
        """For each vector of each tile, its offsets in the region and in a plane."""
        rows, columns = self.rows // 4, self.columns // 4
        for strip in t.range(0, self.images * rows):
            for column in t.range(0, columns):
                corner = region.offset(strip // rows, strip % rows * 4, column * 4)
                for channel in t.range(0, channels, t.lanes):
                    yield corner + channel, (strip * columns + column) * region.pitch + channel

    def _plane(self, region: Region) -> int:
        """An odd number of cache lines, so that the 36 planes fall into different sets."""
        return round_up(self.tiles * region.pitch, 2 * LINE) + LINE
