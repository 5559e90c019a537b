"""The back end on a real card."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any

import cupy
import numpy as np

from resnet_cli.backends.base import Call, Step
from resnet_cli.backends.cuda.capture import Recorder, Replay, Work
from resnet_cli.backends.cuda.convolution import Convolutions
from resnet_cli.backends.cuda.kernels import Pass
from resnet_cli.backends.cuda.lowering import KernelBackend, Role
from resnet_cli.ops.convolution import Convolution
from resnet_cli.ops.graph import Array, Node, Tensor

OVERLAPPED_STEPS = 10  # how long a step on the side branch keeps its operands from being reused
WORKSPACE_SHARE = 64  # a convolution may borrow this fraction of the card


class CudaBackend(KernelBackend):
    name = "cuda"
    xp = cupy

    def __init__(self, gpu: int, strict: bool = False) -> None:
        """`strict` keeps convolutions from rounding their operands to TF32."""
        self._device = cupy.cuda.Device(gpu)
        self._device.use()
        self._workspace_bytes = self._device.mem_info[1] // WORKSPACE_SHARE
        self._recorder = Recorder()
        self._convolutions = Convolutions(self._recorder, strict, self._workspace_bytes)
        self._kernels: dict[Pass, Any] = {}

    def lower(self, nodes: Sequence[Node], kept: Set[Tensor]) -> list[Step]:
        """Steps whose results no other reads, such as weight gradients, run beside the ones that follow."""
        steps = super().lower(nodes, kept)
        read = {x for step in steps for x in step.reads}
        aside = [read.isdisjoint(step.writes) for step in steps]
        lowered = [
            replace(step, bind=partial(self._bind, step, beside))
            for step, beside in zip(steps, aside, strict=True)
        ]
        for index in range(len(steps)):
            if aside[index]:
                later = lowered[min(index + OVERLAPPED_STEPS, len(steps) - 1)]
                later.reads = [*later.reads, *steps[index].reads]
        return lowered

    def _bind(self, step: Step, aside: bool, arrays: Mapping[Tensor, Array]) -> Call:
        call = step.bind(arrays)
        if not step.is_compiled and not self._recorder.can_record(call):
            return call
        reads, writes = (_addresses(arrays[x] for x in tensors) for tensors in (step.reads, step.writes))
        return Work(call, reads, writes, aside)

    def bind_kernel(self, kernel: Pass, arguments: Sequence[Array]) -> Call:
        if kernel not in self._kernels:
            self._kernels[kernel] = cupy.RawKernel(kernel.source, kernel.name)
            self._kernels[kernel].compile()
        return partial(self._kernels[kernel], kernel.grid, kernel.block, tuple(arguments))

    def bind_convolution(self, op: Convolution, arrays: Mapping[Role, Array], result: Role) -> Call:
        return self._convolutions.bind(op, arrays, result)

    def link(self, calls: Sequence[Call]) -> Call:
        joined: list[Call] = []
        for recordable, neighbours in itertools.groupby(calls, lambda call: isinstance(call, Work)):
            run: list[Any] = list(neighbours)
            joined += [Replay(self._recorder, run)] if recordable else run
        return super().link(joined)

    def zeros(self, size: int) -> Array:
        return cupy.zeros(size, self.dtype)

    def assign(self, target: Array, values: Any) -> None:
        target[...] = cupy.asarray(values, self.dtype) if np.ndim(values) else float(values)

    def to_host(self, array: Array) -> Array:
        return cupy.asnumpy(array)

    def synchronize(self) -> None:
        self._device.synchronize()

    def free_bytes(self) -> int:
        """Less the workspaces of both branches, and of the plans that are tried."""
        cupy.get_default_memory_pool().free_all_blocks()
        return max(int(self._device.mem_info[0] - 4 * self._workspace_bytes), 1)


def _addresses(arrays: Iterable[Array]) -> list[range]:
    return [range(array.data.ptr, array.data.ptr + array.nbytes) for array in arrays]
