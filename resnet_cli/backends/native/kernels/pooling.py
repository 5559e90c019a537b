"""Pooling and its gradient, each as the anchor of a pass over the result's rows."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.native.jit.trace import Index, Trace, Value, Variable
from resnet_cli.backends.native.kernels.formulas import Channels, Column, Epilogue
from resnet_cli.backends.native.kernels.pointwise import Pass
from resnet_cli.ops.graph import Shape
from resnet_cli.ops.pooling import LOWEST, Pooling

MOST_UNROLLED = 3


@dataclass(frozen=True)
class PoolingPass(Pass):
    pooling: Pooling
    input_shape: Shape

    name = "pooling"

    @property
    def rows(self) -> int:
        return self.formulas.shape[0] * self.formulas.shape[2]

    @property
    def work(self) -> int:
        return max(super().work, math.prod(self.input_shape))

    def finish(self, t: Trace, epilogue: Epilogue, start: Value, stop: Value) -> None:
        _, _, height, width = self.formulas.shape
        for row in map(t.integer, t.range(start, stop)):
            results = partial(self._results, t, epilogue.channels, row // height, row % height)
            epilogue.row(row * width, width, results)

    def _results(
        self, t: Trace, channels: Channels, image: Value, y: Value, x: Index, column: Column
    ) -> list[Value]:
        prologue = Column(t, self.formulas.prologue, channels, column.offset, column.mask)
        return self.pixel(t, prologue, image, y, t.integer(x))

    @abstractmethod
    def pixel(self, t: Trace, prologue: Column, image: Value, y: Value, x: Value) -> list[Value]:
        """The op's results at one pixel."""

    def start(self, axis: int, position: Index) -> Index:
        """The first input pixel of a window, which is negative in the padding."""
        return position * self.pooling.window.stride[axis] - self.pooling.window.pad[axis]

    def averaged(self, t: Trace, total: Value, y: Index, x: Index) -> Value:
        """`total` over the area of the window at (y, x)."""
        areas = np.unique(self.pooling.areas(np, self.input_shape, float))
        if len(areas) == 1:
            return total * float(1 / areas[0])
        lengths = []
        for axis, pad in enumerate(self.pooling.counted_pad):
            start = t.integer(self.start(axis, (y, x)[axis]))
            stop = t.minimum(start + self.pooling.window.kernel[axis], self.input_shape[2 + axis] + pad)
            lengths.append(t.maximum(stop - t.maximum(start, -pad), 0))
        return total / t.real(lengths[0] * lengths[1])

    def covered(self, t: Trace, first: Index, count: int, stop: Index) -> Iterator[tuple[Index, Index]]:
        """(step, first + step) for those of `count` steps that lie from 0 up to `stop`."""
        for step in range(count) if count <= MOST_UNROLLED else t.range(0, count):
            at = t.integer(first + step)
            with t.when((at >= 0) & (at < stop)):
                yield step, at


@dataclass(frozen=True)
class PoolingForward(PoolingPass):
    def pixel(self, t: Trace, prologue: Column, image: Value, y: Value, x: Value) -> list[Value]:
        _, _, height, width = self.input_shape
        kernel, stride = self.pooling.window.kernel, self.pooling.window.stride
        result, chosen = Variable(t.constant(0 if self.pooling.average else LOWEST)), Variable(t.constant(-1))
        for down, row in self.covered(t, self.start(0, y), kernel[0], height):
            for across, column in self.covered(t, self.start(1, x), kernel[1], width):
                pixel = (image * height + row) * width + column
                if _is_new(down, kernel[0], stride[0]) and _is_new(across, kernel[1], stride[1]):
                    prologue.prefetch(pixel)
                (value,) = prologue.at(pixel)
                if self.pooling.average:
                    result.value += value
                else:
                    tap = t.real(down * kernel[1] + across)
                    chosen.value = t.where(value > result.value, tap, chosen.value)
                    result.value = t.maximum(result.value, value)
        return (
            [self.averaged(t, result.value, y, x)] if self.pooling.average else [result.value, chosen.value]
        )


def _is_new(tap: Index, kernel: int, stride: int) -> bool:
    """Whether a tap may meet a pixel that the window before did not cover."""
    return not isinstance(tap, int) or tap >= kernel - stride


@dataclass(frozen=True)
class PoolingGradient(PoolingPass):
    """Each input pixel gathers from the windows that cover it, so no two tasks write the same place."""

    def pixel(self, t: Trace, prologue: Column, image: Value, y: Value, x: Value) -> list[Value]:
        window, (height, width) = self.pooling.window, self.pooling.positions

        def covering(axis: int, pixel: Value) -> Iterator[tuple[Index, Index]]:
            padded, stride = pixel + window.pad[axis], window.stride[axis]
            count = self.pooling.positions[axis]
            first = t.maximum(padded - window.kernel[axis] + stride, 0) // stride
            most = min(count, ceil_div(window.kernel[axis], stride))
            return self.covered(t, first, most, t.minimum(padded // stride + 1, count))

        total = Variable(t.constant(0))
        for _, row in covering(0, y):
            for _, column in covering(1, x):
                dy, *chosen = prologue.at((image * height + row) * width + column)
                if self.pooling.average:
                    total.value += self.averaged(t, dy, row, column)
                else:
                    tap = (y - self.start(0, row)) * window.kernel[1] + (x - self.start(1, column))
                    total.value += t.where(chosen[0].equals(t.real(tap)), dy, 0)
        return [total.value]
