"""Which kernel, convolution or array code computes each part of a graph."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Literal, TypeAlias

from resnet_cli.backends.base import Backend, Call, Step, checked
from resnet_cli.backends.cuda.formulas import FUNCTIONS
from resnet_cli.backends.cuda.kernels import Pass, PoolingForward, PoolingGradient, Totals
from resnet_cli.backends.fusion import FusedGroup, Reduction
from resnet_cli.backends.lowering import CommonKernels, Lowering
from resnet_cli.backends.reference import reference_step
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.graph import Array, Node, Tensor

Role: TypeAlias = Literal["x", "w", "y"]  # of a tensor, or its gradient, in y = convolution(x, w)


class KernelBackend(Backend):
    """Lowers graphs without touching a device, which only binding a step needs."""

    @abstractmethod
    def bind_kernel(self, kernel: Pass, arguments: Sequence[Array]) -> Call: ...

    @abstractmethod
    def bind_convolution(self, op: Convolution, arrays: Mapping[Role, Array], result: Role) -> Call:
        """Compute `arrays[result]` from the other two."""

    def lower(self, nodes: Sequence[Node], kept: Set[Tensor]) -> list[Step]:
        return _CudaLowering(self).lower(nodes, kept)


class _CudaLowering(Lowering):
    def __init__(self, backend: KernelBackend) -> None:
        kernels = CommonKernels(Pass, Totals, PoolingForward, PoolingGradient)
        super().__init__("cuda", FUNCTIONS.keys(), kernels)
        self._backend = backend

    def bind(self, kernel: Pass, arguments: Sequence[Array]) -> Call:
        return self._backend.bind_kernel(kernel, arguments)

    def sum_rows(self, sums: Sequence[Reduction]) -> int:
        """Here no part of a per-sample sum reaches into another sample."""
        return len(sums)

    def anchored_steps(self, group: FusedGroup, anchor: Node) -> Iterator[Step]:
        match anchor.op, anchor.inputs:
            case Convolution() as op, (x, w):
                yield self._convolution(anchor, op, {"x": x, "w": w, "y": anchor.outputs[0]}, "y")
            case ConvolutionBackward(convolution=op, to_input=to_input), (dy, w, *inputs):
                for x in inputs:  # first, so that it can start while the other is running
                    yield self._convolution(anchor, op, {"x": x, "w": anchor.outputs[-1], "y": dy}, "w")
                if to_input:
                    yield self._convolution(anchor, op, {"x": anchor.outputs[0], "w": w, "y": dy}, "x")
            case _:
                yield reference_step(anchor, self._backend.xp)

    def _convolution(self, node: Node, op: Convolution, tensors: Mapping[Role, Tensor], result: Role) -> Step:
        def bind(arrays: Mapping[Tensor, Array]) -> Call:
            operands = {role: checked(arrays[x], x) for role, x in tensors.items()}
            return self._backend.bind_convolution(op, operands, result)

        method = "cudnn " + {"y": "forward", "x": "input gradient", "w": "weight gradient"}[result]
        reads = [x for role, x in tensors.items() if role != result]
        return Step([node], method, reads, [tensors[result]], bind, node.op.flops(node) // len(node.outputs))
