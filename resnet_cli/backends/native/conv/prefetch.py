"""Prefetching: a block's arithmetic hides the time that memory needs to deliver the next block."""

from collections.abc import Iterable

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.fusion import Formulas
from resnet_cli.backends.native.conv.algorithm import Algorithm
from resnet_cli.backends.native.jit.trace import Pointer, Trace, Value, Variable
from resnet_cli.ops.formula import Expr, operand_keys


class Prefetcher:
    """Each call asks for a few more lines of what finishing `block`, and staging the next one, will touch."""

    def __init__(self, t: Trace, formulas: Formulas, algorithm: Algorithm, block: Value) -> None:
        self.t, self.algorithm, self.calls = t, algorithm, Variable(t.integer(0))
        self.streams: list[tuple[Pointer, int]] = []  # where each map's rows start, and the floats per call
        sweep, y = algorithm.sweep, algorithm.sweep.y
        if algorithm.groups * algorithm.slices == 1:  # else a task needs only a part of each pixel
            source, grid_map = _maps(formulas.prologue[:1]), _maps(formulas.prologue[1:])
            finished = _maps(formulas.epilogue) - grid_map | {place for place, _ in formulas.stores}
            row = sweep.x.grid * sweep.groups * sweep.width
            self._add(finished, block, y.grid, algorithm.grid.rows, algorithm.grid.rows, row)
            self._add(grid_map, block + 1, y.grid, algorithm.grid.rows, algorithm.grid.rows, row)
            if y.skip == 1:
                row = sweep.x.source * sweep.groups * sweep.depth
                band, rows = algorithm.rows * y.step, algorithm.source.rows + y.origin
                self._add(source, block + 1, y.source, band, rows, row)

    def __call__(self) -> None:
        for start, share in self.streams:
            (start + self.calls.value * share).prefetch(share)
        self.calls.value += 1

    def _add(
        self, places: set[int], block: Value, height: int, band: int, rows: int, row_floats: int
    ) -> None:
        images, bands = self.algorithm.images, self.algorithm.bands
        first = block // bands * (images * height) + block % bands * band
        share = ceil_div(images * min(rows, height) * row_floats, self.algorithm.register_tiles)
        self.streams += [(self.t.operand(place) + first * row_floats, share) for place in sorted(places)]


def _maps(exprs: Iterable[Expr]) -> set[int]:
    return {slot.place for slot in operand_keys(exprs) if slot.span == "element"}
