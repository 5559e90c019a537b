"""Kernels that pack weights into an algorithm's panels, and unpack their gradient from that layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.native.conv.algorithm import Algorithm
from resnet_cli.backends.native.conv.depthwise import Depthwise
from resnet_cli.backends.native.jit.compiler import Kernel
from resnet_cli.backends.native.jit.trace import LINE, Index, Mask, Pointer, Trace, Value, Variable
from resnet_cli.backends.native.kernels.pointwise import tasks_for


def transposed(t: Trace, rows: Sequence[Value]) -> Sequence[Value]:
    """Transpose a square of vectors by swapping ever smaller off-diagonal blocks."""
    rows, size = list(rows), t.lanes // 2
    while size:
        upper = [lane - size + t.lanes if lane & size else lane for lane in range(t.lanes)]
        lower = [lane + size for lane in upper]
        for row in (row for row in range(t.lanes) if not row & size):
            a, b = rows[row], rows[row + size]
            rows[row], rows[row + size] = t.shuffle(a, b, upper), t.shuffle(a, b, lower)
        size //= 2
    return rows


class Square(NamedTuple):
    """Up to lanes x lanes values of a group's (outputs, inputs), for every tap."""

    weights: Pointer  # the group's first row; the weights are (outputs, taps, inputs)
    row: Index
    column: Index
    packed: Index  # its first value in the first plane
    depth: Index


@dataclass(frozen=True)
class Repacking(Kernel):
    """Moves squares through a buffer of (taps, k, n), between "weights" (or their gradient) and "panels"."""

    algorithm: Algorithm
    threads: int

    arguments = ("weights", "panels")

    @property
    def tasks(self) -> int:
        return tasks_for(self.algorithm.packed_floats, self.threads)

    @property
    def n_is_inputs(self) -> bool:
        return self.algorithm.sweep.y.transposed and not isinstance(self.algorithm, Depthwise)

    @property
    def matrix(self) -> tuple[int, int]:
        """A group's (outputs, inputs)."""
        depth, width = self.algorithm.depth, self.algorithm.width
        return (depth, width) if self.n_is_inputs else (width, depth)

    @property
    def stored_inputs(self) -> int:
        """Those that a row of the weights has for one tap. A bundle's other inputs are zero."""
        return self.matrix[1] // self.algorithm.bundle

    def squares(self, t: Trace) -> Iterator[Square]:
        """This task's squares, in the order of the panels, which are the larger side."""
        algorithm, lanes = self.algorithm, t.lanes
        steps = ceil_div(algorithm.depth, lanes)
        panels = algorithm.slices * algorithm.slice_panels // algorithm.span  # of a group
        count, group_floats = algorithm.groups * panels * steps, self.matrix[0] * self._row_floats
        start, stop = t.task * count // self.tasks, (t.task + 1) * count // self.tasks
        for index in map(t.integer, t.range(start, stop)):
            panel, k = index // steps, index % steps * lanes
            first = panel % panels * algorithm.panel_width
            for n in t.range(first, t.minimum(first + algorithm.panel_width, algorithm.width), lanes):
                row, column = (k, n) if self.n_is_inputs else (n, k)
                weights = t.argument("weights") + panel // panels * group_floats
                packed = panel * algorithm.panel_floats + k * algorithm.panel_width + (n - first)
                yield Square(weights, row, column, packed, t.minimum(algorithm.depth - k, lanes))

    @property
    def _row_floats(self) -> int:
        return self.algorithm.sweep.taps * self.stored_inputs

    def rows(self, t: Trace, square: Square, tap: Index) -> Iterator[tuple[Pointer, Mask, Index]]:
        """Each row's address among the weights, the lanes that are there, and its offset in the buffer."""
        outputs, inputs, bundle = self.matrix[0], self.stored_inputs, self.algorithm.bundle
        for step in t.range(0, t.minimum(t.integer(outputs - square.row), t.lanes)):
            row = square.row + step
            first_lane = (row // (outputs // bundle) * inputs if bundle > 1 else 0) - square.column
            address = square.weights + row * self._row_floats + (tap * inputs - first_lane)
            (address + (t.lanes * self._row_floats if self.n_is_inputs else LINE)).prefetch(1)  # for later
            is_whole = bundle == 1 and inputs % t.lanes == 0
            yield (
                address,
                None if is_whole else t.lanes_between(first_lane, first_lane + inputs),
                step * t.lanes,
            )

    def taps(self, t: Trace, buffer: Pointer) -> Iterator[tuple[Index, Pointer]]:
        """Each tap's place in the kernel, and its square in the buffer."""
        width = self.algorithm.sweep.x.kernel
        places = t.table([row.place * width + column.place for row, column in self.algorithm.taps])
        for tap in t.range(0, self.algorithm.sweep.taps):
            yield places(tap), buffer + tap * t.lanes**2

    def turn(self, t: Trace, values: Pointer) -> None:
        """Between (outputs, inputs) and (k, n)."""
        if not self.n_is_inputs:
            for row, value in enumerate(transposed(t, [values[row * t.lanes] for row in range(t.lanes)])):
                values[row * t.lanes] = value


@dataclass(frozen=True)
class Pack(Repacking):
    name = "pack"

    def trace(self, t: Trace) -> None:
        algorithm, taps = self.algorithm, self.algorithm.sweep.taps
        buffer = t.buffer(taps * t.lanes**2)
        for square in self.squares(t):
            for place, values in self.taps(t, buffer):
                for address, mask, offset in self.rows(t, square, place):
                    values[offset] = address.load(mask)
                self.turn(t, values)
            for k in t.range(0, square.depth):
                panel = t.argument("panels") + square.packed + k * algorithm.panel_width
                planes = algorithm.pack([(buffer + k * t.lanes)[tap * t.lanes**2] for tap in range(taps)])
                for plane, value in enumerate(planes):
                    panel[plane * algorithm.plane_floats] = value


@dataclass(frozen=True)
class Unpack(Repacking):
    """Also adds up the parts, in a fixed order."""

    name = "unpack"

    def trace(self, t: Trace) -> None:
        algorithm, taps = self.algorithm, self.algorithm.sweep.taps
        buffer = t.buffer(taps * t.lanes**2)
        for square in self.squares(t):
            for k in t.range(0, square.depth):
                totals = [Variable(t.constant(0)) for _ in range(taps)]
                first = t.argument("panels") + square.packed + k * algorithm.panel_width
                for part in t.range(0, algorithm.parts):
                    panel = first + part * algorithm.packed_floats
                    planes = [panel[plane * algorithm.plane_floats] for plane in range(algorithm.planes)]
                    for total, value in zip(totals, algorithm.unpack(planes), strict=True):
                        total.value += value
                for tap, total in enumerate(totals):
                    (buffer + k * t.lanes)[tap * t.lanes**2] = total.value
            for place, values in self.taps(t, buffer):
                self.turn(t, values)
                for address, mask, offset in self.rows(t, square, place):
                    address.store(values[offset], mask)
