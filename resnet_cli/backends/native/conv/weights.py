"""Kernels that pack weights into an algorithm's panels, and unpack their gradient from that layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.native.conv.algorithm import Algorithm
from resnet_cli.backends.native.conv.direct import Depthwise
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
    """Up to lanes x lanes values of (outputs, inputs) for every tap."""

    weights: Pointer  # its first value among the weights, which are (outputs, taps, inputs)
    outputs: Index
    mask: Mask  # of its inputs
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
        depth, width = self.algorithm.sweep.depth, self.algorithm.width
        return (depth, width) if self.n_is_inputs else (width, depth)

    def squares(self, t: Trace) -> Iterator[Square]:
        """This task's squares, in the order of the panels, which are the larger side."""
        algorithm, (outputs, inputs), lanes = self.algorithm, self.matrix, t.lanes
        steps, panels = ceil_div(algorithm.sweep.depth, lanes), algorithm.slices * algorithm.slice_panels
        count, row_floats = algorithm.groups * panels * steps, algorithm.sweep.taps * inputs
        start, stop = t.task * count // self.tasks, (t.task + 1) * count // self.tasks
        for index in map(t.integer, t.range(start, stop)):
            panel, k = index // steps, index % steps * lanes
            first = panel % panels * algorithm.panel_width
            for n in t.range(first, t.minimum(first + algorithm.panel_width, algorithm.width), lanes):
                row, column = (k, n) if self.n_is_inputs else (n, k)
                yield Square(
                    weights=t.argument("weights") + (panel // panels * outputs + row) * row_floats + column,
                    outputs=t.minimum(t.integer(outputs - row), lanes),
                    mask=t.lanes_between(0, inputs - column) if inputs % lanes else None,
                    packed=panel * algorithm.panel_floats + k * algorithm.panel_width + (n - first),
                    depth=t.minimum(algorithm.sweep.depth - k, lanes),
                )

    def rows(self, t: Trace, square: Square, weights: Pointer) -> Iterator[tuple[Pointer, Index]]:
        """Each row's address among the weights, and its offset in the buffer."""
        row_floats = self.algorithm.sweep.taps * self.matrix[1]
        for row in t.range(0, square.outputs):
            address = weights + row * row_floats
            (address + (t.lanes * row_floats if self.n_is_inputs else LINE)).prefetch(1)  # for a later square
            yield address, row * t.lanes

    def taps(self, t: Trace, square: Square, buffer: Pointer) -> Iterator[tuple[Pointer, Pointer]]:
        """Each tap's first value among the weights, and its place in the buffer."""
        algorithm = self.algorithm
        width = algorithm.sweep.x.kernel
        places = t.table([row.place * width + column.place for row, column in algorithm.taps])
        for tap in t.range(0, algorithm.sweep.taps):
            yield square.weights + places(tap) * self.matrix[1], buffer + tap * t.lanes**2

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
            for weights, values in self.taps(t, square, buffer):
                for address, offset in self.rows(t, square, weights):
                    values[offset] = address.load(square.mask)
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
            for weights, values in self.taps(t, square, buffer):
                self.turn(t, values)
                for address, offset in self.rows(t, square, weights):
                    address.store(values[offset], square.mask)
