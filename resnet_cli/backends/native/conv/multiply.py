"""The register-tiled multiplication under every convolution."""

from collections.abc import Iterator, Sequence
from functools import cache

from resnet_cli.backends.base import ceil_div, round_up
from resnet_cli.backends.native.jit.target import Target
from resnet_cli.backends.native.jit.trace import Index, Pointer, Trace, Value, Variable


@cache
def tile_shape(target: Target, width: int) -> tuple[int, int]:
    """The (rows, vectors) of accumulators that suit a result `width` floats wide."""

    def rows(vectors: int) -> int:
        return min(12, (target.registers - vectors - 1) // vectors)

    def cycles(vectors: int) -> float:  # per row; loads cost little until they outnumber the products
        products, loads = rows(vectors) * vectors, rows(vectors) + vectors
        return round_up(target.vectors(width), vectors) * (max(products, loads) + loads / 8) / products

    vectors = min(range(1, target.registers // 8 + 2), key=cycles)
    return rows(vectors), vectors


def row_blocks(t: Trace, count: int, most: int) -> Iterator[tuple[Index, int]]:
    """Cover `count` rows with (first, rows) blocks of at most two, nearly equal, heights."""
    blocks = ceil_div(count, most)
    height, taller = divmod(count, blocks)
    split = taller * (height + 1)
    yield from ((first, height + 1) for first in t.range(0, split, height + 1))
    yield from ((first, height) for first in t.range(split, count, height))


class Tile:
    """Rows of accumulators in registers, each `vectors` wide and bound for its own address."""

    def __init__(self, t: Trace, rows: Sequence[Pointer], vectors: int, resume: Value | None = None) -> None:
        """They start at zero, or from memory where `resume` holds; otherwise that is never read."""
        t.vacate_registers()  # or LLVM may keep some constant in one, and spill an accumulator instead
        self.rows, self.offsets = rows, range(0, vectors * t.lanes, t.lanes)
        self.cells = [[Variable(t.constant(0)) for _ in self.offsets] for _ in rows]
        self.size = len(rows) * vectors
        if resume:
            with t.when(resume):
                for address, cell in self._places():
                    cell.value = address.load()

    def add_outer(self, column: Sequence[Pointer], row: Pointer) -> None:
        """Add the outer product of one float for each of the tile's rows with a row of vectors."""
        vectors = [row[offset] for offset in self.offsets]
        for cells, address in zip(self.cells, column, strict=True):
            scalar = address.broadcast()
            for cell, vector in zip(cells, vectors, strict=True):
                cell.value += scalar * vector

    def store(self) -> None:
        for address, cell in self._places():
            address.store(cell.value)

    def _places(self) -> Iterator[tuple[Pointer, Variable]]:
        for row, cells in zip(self.rows, self.cells, strict=True):
            yield from ((row + offset, cell) for offset, cell in zip(self.offsets, cells, strict=True))
