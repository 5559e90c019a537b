"""The native back end: Python loop nests, traced into LLVM vector code for the exact shapes of a net."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence, Set

import numpy as np

from resnet_cli.backends.base import Backend, Call, Step, checked, rows_of
from resnet_cli.backends.fusion import Group, Hosting, fuse
from resnet_cli.backends.native.channels import Regroup
from resnet_cli.backends.native.compiler import Kernel
from resnet_cli.backends.native.convolution import Convolve, fastest_algorithm
from resnet_cli.backends.native.formulas import FUNCTIONS, sum_pitch
from resnet_cli.backends.native.pointwise import Neighbours, Noisy, Pass, Totals
from resnet_cli.backends.native.pool import Batch, Launch
from resnet_cli.backends.native.pooling import PoolingForward, PoolingGradient
from resnet_cli.backends.native.precompile import compile_ahead
from resnet_cli.backends.native.recompute import with_recomputation
from resnet_cli.backends.native.sweep import sweep_of
from resnet_cli.backends.native.target import Target, host_target
from resnet_cli.backends.native.weights import Pack, Unpack
from resnet_cli.backends.reference import reference_step
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.graph import Array, Node, Tensor
from resnet_cli.ops.layout import Concat, NeighbourSum, Slice
from resnet_cli.ops.noise import Noise
from resnet_cli.ops.pooling import Pooling, PoolingBackward


class NativeBackend(Backend):
    name = "native"

    def __init__(self, threads: int, target: Target | None = None) -> None:
        self.threads, self.target = threads, target or host_target()

    def lower(self, nodes: Sequence[Node], kept: Set[Tensor]) -> list[Step]:
        lowering = _Lowering(self.target, self.threads)
        groups = fuse(nodes, kept, FUNCTIONS.keys(), _hosting)
        return with_recomputation([step for group in groups for step in lowering.steps(group)], kept)

    def link(self, calls: Sequence[Call]) -> Call:
        compile_ahead((call.kernel for call in calls if isinstance(call, Launch)), self.target, self.threads)
        joined: list[Call] = []
        for _, neighbours in itertools.groupby(calls, lambda call: isinstance(call, Launch)):
            run = list(neighbours)
            launches = [call for call in run if isinstance(call, Launch)]
            joined += [Batch(launches)] if launches else run
        return super().link(joined)


def _hosting(node: Node) -> Hosting:
    match node.op:
        case Convolution():
            return Hosting([0], heads=1)
        case ConvolutionBackward(to_input=True, to_weights=to_weights):
            return Hosting([0, 2] if to_weights else [0], heads=1)
        case ConvolutionBackward():
            return Hosting([2, 0])
        case Pooling() | PoolingBackward() | NeighbourSum():
            return Hosting(range(len(node.inputs)), heads=len(node.outputs))
        case Noise():
            return Hosting(heads=1)
        case Concat(axis=1) | Slice(axis=1):
            return Hosting(range(len(node.inputs)))
    return Hosting()


class _Lowering:
    """Turns the groups of one program into steps."""

    def __init__(self, target: Target, threads: int) -> None:
        self.target, self.threads = target, threads
        self.scratch = Tensor((0,))  # shared by all steps, so that it stays in cache
        self.summed: dict[Group, tuple[Tensor, int]] = {}  # for a group of totals: the sums, and their parts

    def steps(self, group: Group) -> Iterator[Step]:
        host, (recipe, _), threads = group.host, group.recipe, self.threads
        if group in self.summed:
            sums, parts = self.summed[group]
            yield self._pass(group, "totals", Totals(recipe, threads, len(group.heads), parts), [sums])
        elif host is None:
            yield self._pass(group, "pointwise", Pass(recipe, threads))
        elif isinstance(host.op, Convolution | ConvolutionBackward):
            yield from self._convolution(group, host)
        else:
            yield self._hosted(group, host)

    def _hosted(self, group: Group, host: Node) -> Step:
        (recipe, tensors), threads = group.recipe, self.threads
        match host.op:
            case Pooling() as pooling:
                return self._pass(
                    group, "pooling", PoolingForward(recipe, threads, pooling, host.inputs[0].shape)
                )
            case PoolingBackward(pooling=pooling):
                return self._pass(group, "pooling", PoolingGradient(recipe, threads, pooling, recipe.shape))
            case NeighbourSum(radius=radius):
                return self._pass(group, "neighbours", Neighbours(recipe, threads, radius))
            case Noise():
                return self._pass(group, "noise", Noisy(recipe, threads), host.inputs)
            case Concat(axis=1) | Slice(axis=1):
                parts = host.inputs if isinstance(host.op, Concat) else host.outputs
                kernel = Regroup(recipe, threads, tuple(x.shape[1] for x in parts))
                return self._step(group.nodes, "channels", kernel, [*tensors, *host.outputs], host.outputs)
        return reference_step(host, np)

    def _pass(self, group: Group, method: str, kernel: Pass, reads: Sequence[Tensor] = ()) -> Step:
        (_, tensors), sums = group.recipe, self._sums(group, kernel.parts)
        return self._step(group.nodes, method, kernel, [*tensors, sums, *reads], [*group.stores, sums])

    def _convolution(self, group: Group, host: Node) -> Iterator[Step]:
        algorithm = fastest_algorithm(sweep_of(host), self.target, self.threads)
        sweep, (recipe, tensors) = algorithm.sweep, group.recipe
        self.scratch.shape = (max(self.scratch.size, self.threads * algorithm.scratch_floats),)
        sums = self._sums(group, algorithm.parts)
        packed = Tensor((algorithm.packed_floats * sweep.product,))
        outer = Tensor((algorithm.packed_floats * algorithm.parts * sweep.outer,))
        if sweep.product:
            yield self._step(
                [host], "pack", Pack(algorithm, self.threads), [host.inputs[1], packed], [packed]
            )
        arguments = [*tensors, sums, self.scratch, packed, outer]
        writes = [*group.stores, sums, self.scratch, outer] + [packed] * (not sweep.product)
        yield self._step(
            group.nodes, algorithm.name, Convolve(recipe, algorithm), arguments, writes, host.op.flops(host)
        )
        if sweep.outer:
            dw = host.outputs[-1]
            yield self._step([host], "unpack", Unpack(algorithm, self.threads), [dw, outer], [dw])

    def _sums(self, group: Group, parts: int) -> Tensor:
        sums = Tensor((parts * len(group.sums) * sum_pitch(rows_of(group.shape)[1]),))
        if group.totals:
            self.summed[group.totals] = sums, parts
        return sums

    def _step(
        self,
        nodes: Sequence[Node],
        method: str,
        kernel: Kernel,
        arguments: Sequence[Tensor],
        writes: Sequence[Tensor],
        flops: int = 0,
    ) -> Step:
        def bind(arrays: Mapping[Tensor, Array]) -> Call:
            return Launch(kernel, [checked(arrays[x], x) for x in arguments], self.target, self.threads)

        return Step(nodes, f"native {method}", [x for x in arguments if x not in writes], writes, bind, flops)
