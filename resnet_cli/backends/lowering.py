"""From fused groups to steps, for any back end that compiles kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from resnet_cli.backends.base import Call, Step, checked, round_up, rows_of
from resnet_cli.backends.fusion import FusedGroup, Fusible, Reduction, fuse
from resnet_cli.ops.graph import Array, Node, Tensor
from resnet_cli.ops.pooling import Pooling, PoolingBackward


class CommonKernels(NamedTuple):
    """Constructors that take a group's formulas, and the arguments in the comments."""

    pointwise: Callable[..., Any]
    totals: Callable[..., Any]  # partial
    pooling: Callable[..., Any]  # pooling, input_shape
    pooling_gradient: Callable[..., Any]  # pooling, input_shape


class PartialSums(NamedTuple):
    """What a kernel leaves for a group of totals to add up."""

    parts: int
    samples: tuple[int, ...]  # of each of the kernel's sums
    wanted: tuple[int, ...]  # the sums that are this group's results


def sum_pitch(channels: int) -> int:
    """The floats that hold one part's float64 sum for all channels, in whole cache lines."""
    return round_up(2 * channels, 32)


class Lowering(ABC):
    """Turns the nodes of one program into steps.

    A kernel has a `name`, and gets the addresses of its named `arguments` and of its group's tensors.
    It cuts its pixels into `parts`, and leaves the sums of each in its argument "sums". The next group
    adds those up in a fixed order, so no result depends on which thread took which part.
    """

    def __init__(self, backend_name: str, functions: Set[str], kernels: CommonKernels) -> None:
        self._backend_name, self._functions, self._kernels = backend_name, functions, kernels
        self._partial_sums: dict[FusedGroup, tuple[Tensor, PartialSums]] = {}  # by group of totals

    @abstractmethod
    def bind(self, kernel: Any, arguments: Sequence[Array]) -> Call: ...

    @abstractmethod
    def anchored_steps(self, group: FusedGroup, anchor: Node) -> Iterator[Step]:
        """For any anchor but pooling."""

    def fusible(self, node: Node) -> Fusible:
        if isinstance(node.op, Pooling | PoolingBackward):
            return Fusible(range(len(node.inputs)), len(node.outputs))
        return Fusible()

    def sum_rows(self, sums: Sequence[Reduction]) -> int:
        """How many sums a part needs for each channel, if its pixels may belong to any sample."""
        return sum(total.samples for total in sums)

    def lower(self, nodes: Sequence[Node], kept: Set[Tensor]) -> list[Step]:
        groups = fuse(nodes, kept, self._functions, self.fusible)
        return [step for group in groups for step in self._steps(group)]

    def _steps(self, group: FusedGroup) -> Iterator[Step]:
        anchor, formulas, kernels = group.anchor, group.formulas, self._kernels
        if group in self._partial_sums:
            partial_sums, layout = self._partial_sums[group]
            kernel = kernels.totals(formulas, partial=layout)
            yield self.step(group.nodes, kernel, {"partial_sums": partial_sums}, {}, group)
        elif anchor is None:
            yield self.fused_step(group, kernels.pointwise(formulas))
        elif isinstance(op := anchor.op, Pooling):
            kernel = kernels.pooling(formulas, pooling=op, input_shape=anchor.inputs[0].shape)
            yield self.fused_step(group, kernel)
        elif isinstance(op, PoolingBackward):
            kernel = kernels.pooling_gradient(formulas, pooling=op.pooling, input_shape=op.input_shape)
            yield self.fused_step(group, kernel)
        else:
            yield from self.anchored_steps(group, anchor)

    def fused_step(
        self,
        group: FusedGroup,
        kernel: Any,
        reads: Mapping[str, Tensor] = {},
        writes: Mapping[str, Tensor] = {},
    ) -> Step:
        """The step for a kernel that runs the group's epilogue."""
        sums = Tensor((kernel.parts * self.sum_rows(group.sums) * sum_pitch(rows_of(group.shape)[1]),))
        samples = tuple(total.samples for total in group.sums)
        for totals in group.totals.values():
            wanted = tuple(map(group.sums.index, totals.summed))
            self._partial_sums[totals] = sums, PartialSums(kernel.parts, samples, wanted)
        return self.step(group.nodes, kernel, reads, {"sums": sums, **writes}, group)

    def step(
        self,
        nodes: Sequence[Node],
        kernel: Any,
        reads: Mapping[str, Tensor],
        writes: Mapping[str, Tensor],
        group: FusedGroup | None = None,
    ) -> Step:
        """`reads` and `writes` have the kernel's named arguments; `group` has any others."""
        named = {**reads, **writes}
        arguments = [*(named[name] for name in kernel.arguments), *(group.tensors if group else ())]
        written = [*(group.stores if group else ()), *writes.values()]
        read = [x for x in arguments if x not in written]
        flops = group.anchor.op.flops(group.anchor) if group and group.anchor else 0

        def bind(arrays: Mapping[Tensor, Array]) -> Call:
            return self.bind(kernel, [checked(arrays[x], x) for x in arguments])

        return Step(nodes, f"{self._backend_name} {kernel.name}", read, written, bind, flops)
