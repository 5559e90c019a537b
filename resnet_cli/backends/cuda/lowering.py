"""Which kernel, convolution or array code computes each part of a graph."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Literal, TypeAlias

from resnet_cli.backends.base import Backend, Call, Step, checked, rows_of
from resnet_cli.backends.cuda.formulas import FUNCTIONS
from resnet_cli.backends.cuda.kernels import Pass, PoolingForward, PoolingGradient, Totals
from resnet_cli.backends.fusion import Group, Hosting, fuse
from resnet_cli.backends.reference import reference_step
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.graph import Array, Node, Tensor
from resnet_cli.ops.pooling import Pooling, PoolingBackward

Role: TypeAlias = Literal["x", "w", "y"]  # of a tensor, or its gradient, in y = convolution(x, w)


class KernelBackend(Backend):
    """Lowers graphs without touching a device, which only binding a step needs."""

    @abstractmethod
    def bind_kernel(self, kernel: Pass, arguments: Sequence[Array]) -> Call: ...

    @abstractmethod
    def bind_convolution(self, op: Convolution, arrays: Mapping[Role, Array], result: Role) -> Call:
        """Compute `arrays[result]` from the other two."""

    def lower(self, nodes: Sequence[Node], kept: Set[Tensor]) -> list[Step]:
        summed: dict[Group, tuple[Tensor, int]] = {}  # for a group of totals: the sums, and their parts
        groups = fuse(nodes, kept, FUNCTIONS.keys(), _hosting)
        return [step for group in groups for step in self._steps(group, summed)]

    def _steps(self, group: Group, summed: dict[Group, tuple[Tensor, int]]) -> Iterator[Step]:
        host, (recipe, tensors) = group.host, group.recipe
        kernel: Pass
        if group in summed:
            sums, parts = summed[group]
            yield self._pass(group, Totals(recipe, len(group.heads), parts), [*tensors, sums], [])
            return
        if host is None:
            kernel = Pass(recipe)
        elif isinstance(host.op, Pooling):
            kernel = PoolingForward(recipe, host.op, host.inputs[0].shape)
        elif isinstance(host.op, PoolingBackward):
            kernel = PoolingGradient(recipe, host.op.pooling, recipe.shape)
        else:
            yield from self._unfused(host)
            return
        parts = kernel.grid[1]
        sums = Tensor((2 * len(recipe.sums) * rows_of(recipe.shape)[1] * parts,))
        if group.totals:
            summed[group.totals] = sums, parts
        yield self._pass(group, kernel, [*tensors, sums], [sums])

    def _pass(self, group: Group, kernel: Pass, arguments: Sequence[Tensor], sums: Sequence[Tensor]) -> Step:
        def bind(arrays: Mapping[Tensor, Array]) -> Call:
            return self.bind_kernel(kernel, [checked(arrays[x], x) for x in arguments])

        writes = [*group.stores, *sums]
        return Step(
            group.nodes, f"cuda {kernel.name}", [x for x in arguments if x not in writes], writes, bind
        )

    def _unfused(self, node: Node) -> Iterator[Step]:
        match node.op, node.inputs:
            case Convolution() as op, (x, w):
                yield self._convolution(node, op, {"x": x, "w": w, "y": node.outputs[0]}, "y")
            case ConvolutionBackward(convolution=op, to_input=to_input), (dy, w, *inputs):
                for x in inputs:  # first, so that it can start while the other is running
                    yield self._convolution(node, op, {"x": x, "w": node.outputs[-1], "y": dy}, "w")
                if to_input:
                    yield self._convolution(node, op, {"x": node.outputs[0], "w": w, "y": dy}, "x")
            case _:
                yield reference_step(node, self.xp)

    def _convolution(self, node: Node, op: Convolution, tensors: Mapping[Role, Tensor], result: Role) -> Step:
        def bind(arrays: Mapping[Tensor, Array]) -> Call:
            return self.bind_convolution(
                op, {role: checked(arrays[x], x) for role, x in tensors.items()}, result
            )

        method = "cudnn " + {"y": "forward", "x": "input gradient", "w": "weight gradient"}[result]
        reads = [x for role, x in tensors.items() if role != result]
        return Step([node], method, reads, [tensors[result]], bind, node.op.flops(node) // len(node.outputs))


def _hosting(node: Node) -> Hosting:
    if isinstance(node.op, Pooling | PoolingBackward):
        return Hosting(range(len(node.inputs)), heads=len(node.outputs))
    return Hosting()
