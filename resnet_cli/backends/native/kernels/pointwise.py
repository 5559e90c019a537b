"""Kernels that go through a tensor pixel by pixel: plain passes, totals, sums of channels and noise."""

from dataclasses import dataclass
from typing import ClassVar

from resnet_cli.backends.base import ceil_div, round_up, rows_of
from resnet_cli.backends.fusion import Formulas
from resnet_cli.backends.lowering import PartialSums, sum_pitch
from resnet_cli.backends.native.jit.compiler import Kernel
from resnet_cli.backends.native.jit.trace import F64, Index, Trace, Value, Variable
from resnet_cli.backends.native.kernels.formulas import Channels, Column, Epilogue, sum_offsets
from resnet_cli.ops.noise import scrambled

TASKS_PER_THREAD = 4  # so that a thread that is held up leaves its share to the others
SMALLEST_TASK = 1 << 13  # values
PIXELS_PER_SUM = 16  # the fewest in a sample for each part, when sums are per sample


def tasks_for(values: int, threads: int) -> int:
    return min(threads * TASKS_PER_THREAD, ceil_div(values, SMALLEST_TASK))


@dataclass(frozen=True)
class Pass(Kernel):
    """A task is a part of the rows and a slice of the channels."""

    formulas: Formulas
    threads: int

    name = "pointwise"
    arguments: ClassVar[tuple[str, ...]] = ("sums",)

    @property
    def rows(self) -> int:
        return rows_of(self.formulas.shape)[0]

    @property
    def work(self) -> int:
        pixels, channels = rows_of(self.formulas.shape)
        return pixels * channels

    @property
    def parts(self) -> int:
        most = self.rows
        if self.formulas.samples > 1:  # each part clears sums for every sample, so small maps go in slices
            most = ceil_div(self.rows, self.formulas.samples * PIXELS_PER_SUM)
        return min(most, self._wanted_tasks)

    @property
    def tasks(self) -> int:
        return self.parts * ceil_div(rows_of(self.formulas.shape)[1], self._slice_width)

    @property
    def _wanted_tasks(self) -> int:
        return tasks_for(self.work, self.threads)

    @property
    def _slice_width(self) -> int:
        return round_up(ceil_div(rows_of(self.formulas.shape)[1], self._wanted_tasks // self.parts), 16)

    def trace(self, t: Trace) -> None:
        total, width = rows_of(self.formulas.shape)[1], self._slice_width
        part, first = t.task % self.parts, t.task // self.parts * width
        count = total if width >= total else t.minimum(total - first, width)
        epilogue = Epilogue(t, self.formulas, Channels(total, first, count, total % t.lanes > 0), part)
        self.finish(t, epilogue, part * self.rows // self.parts, (part + 1) * self.rows // self.parts)

    def finish(self, t: Trace, epilogue: Epilogue, start: Value, stop: Value) -> None:
        epilogue.row(start, stop - start, lambda x, column: ())


@dataclass(frozen=True)
class Totals(Pass):
    """Adds up the parts' sums in a fixed order, and hands them to per-channel formulas."""

    partial: PartialSums

    name = "totals"
    arguments = ("partial_sums",)

    def finish(self, t: Trace, epilogue: Epilogue, start: Value, stop: Value) -> None:
        partial, channels = self.partial, epilogue.channels.total

        def totals(x: Index, column: Column) -> list[Value]:
            first = t.argument("partial_sums") + (start + x) * sum_pitch(channels) + column.channel * 2
            running = [Variable(t.constant(0, F64)) for _ in partial.wanted]
            for part in t.range(0, partial.parts):
                offsets = sum_offsets(partial.samples, channels, part)
                for index, variable in zip(partial.wanted, running, strict=True):
                    variable.value += (first + offsets[index]).load(column.mask, F64)
            return [variable.value for variable in running]

        epilogue.row(start, stop - start, totals)


@dataclass(frozen=True)
class PixelSums(Pass):
    """Adds up all `channels` of each pixel, as in LayerNorm."""

    channels: int

    name = "pixel sums"

    @property
    def work(self) -> int:
        return self.rows * self.channels

    def finish(self, t: Trace, epilogue: Epilogue, start: Value, stop: Value) -> None:
        whole = Channels(self.channels, 0, self.channels, self.channels % t.lanes > 0)

        def across(x: Index, column: Column) -> list[Value]:
            total = Variable(t.constant(0))
            for offset, mask in t.vectors(whole.count, whole.ragged):
                (value,) = Column(t, self.formulas.prologue, whole, offset, mask).at(start + x)
                total.value += t.where(mask, value, 0) if mask else value
            return [_sum_of_lanes(total.value)]

        epilogue.row(start, stop - start, across)


def _sum_of_lanes(x: Value) -> Value:
    """In every lane."""
    t = x.trace
    for bit in range(t.lanes.bit_length() - 1):
        x += t.shuffle(x, x, [lane ^ (1 << bit) for lane in range(t.lanes)])
    return x


@dataclass(frozen=True)
class GroupSums(Pass):
    """Gives each channel the sum of its group of `size`, as in GroupNorm. It is for small tensors."""

    size: int

    name = "group sums"
    arguments = ("sums", "source")

    def finish(self, t: Trace, epilogue: Epilogue, start: Value, stop: Value) -> None:
        def grouped(x: Index, column: Column) -> list[Value]:
            pixel, total = t.argument("source") + (start + x) * column.pitch, Variable(t.constant(0))
            end = t.minimum(t.integer(column.channel + t.lanes), column.pitch)
            for first in t.range(column.channel // self.size * self.size, end, self.size):
                members = t.lanes_between(first - column.channel, first + self.size - column.channel)
                for channel in t.range(first, first + self.size):
                    total.value += t.where(members, (pixel + channel).broadcast(), 0)
            return [total.value]

        epilogue.row(start, stop - start, grouped)


@dataclass(frozen=True)
class Neighbours(Pass):
    """Sums each channel's neighbours within `radius`, as in local response normalisation."""

    radius: int

    name = "neighbours"

    def finish(self, t: Trace, epilogue: Epilogue, start: Value, stop: Value) -> None:
        def nearby(x: Index, column: Column) -> list[Value]:
            total = Variable(t.constant(0))
            for base, step in t.unrolled(2 * self.radius + 1, 5):
                shift = base + step - self.radius
                inside = t.lanes_between(0 - column.channel - shift, column.pitch - column.channel - shift)
                source = Column(t, self.formulas.prologue, epilogue.channels, column.offset + shift, inside)
                total.value += t.where(inside, source.at(start + x)[0], 0)
            return [total.value]

        epilogue.row(start, stop - start, nearby)


@dataclass(frozen=True)
class NoisePass(Pass):
    """Hashes each element's index with a key, and hands that random number to the epilogue."""

    name = "noise"
    arguments = ("sums", "key")

    def finish(self, t: Trace, epilogue: Epilogue, start: Value, stop: Value) -> None:
        key = [(t.argument("key") + word).broadcast().words() for word in range(2)]

        def noise(x: Index, column: Column) -> list[Value]:
            places = t.counting((start + x) * column.pitch + column.channel)
            return [scrambled(places, key).floats()]

        epilogue.row(start, stop - start, noise)
