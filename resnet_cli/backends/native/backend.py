"""Which kernel computes each part of a graph, and how a list of them runs."""

import itertools
from collections.abc import Iterator, Sequence, Set
from functools import partial

import numpy as np

from resnet_cli.backends.base import Backend, Call, Step, rows_of
from resnet_cli.backends.fusion import FusedGroup, Fusible
from resnet_cli.backends.lowering import CommonKernels, Lowering
from resnet_cli.backends.native.conv.cost_model import fastest_algorithm
from resnet_cli.backends.native.conv.folding import Fold, FoldPass, with_folded_strides
from resnet_cli.backends.native.conv.kernel import Convolve
from resnet_cli.backends.native.conv.sweep import sweep_of
from resnet_cli.backends.native.conv.weights import Pack, Unpack
from resnet_cli.backends.native.jit.compiler import Kernel
from resnet_cli.backends.native.jit.precompile import compile_ahead
from resnet_cli.backends.native.jit.target import Target, host_target
from resnet_cli.backends.native.jit.threads import Launch, LaunchList
from resnet_cli.backends.native.kernels.channels import Regroup, Shuffle
from resnet_cli.backends.native.kernels.formulas import FUNCTIONS
from resnet_cli.backends.native.kernels.pointwise import (
    GroupSums,
    Neighbours,
    NoisePass,
    Pass,
    PixelSums,
    Totals,
)
from resnet_cli.backends.native.kernels.pooling import PoolingForward, PoolingGradient
from resnet_cli.backends.native.recompute import with_recomputation
from resnet_cli.backends.reference import reference_step
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.graph import Array, Node, Tensor
from resnet_cli.ops.layout import ChannelShuffle, Concat, GroupSum, NeighbourSum, Slice
from resnet_cli.ops.noise import Noise
from resnet_cli.ops.pointwise import PixelSum

# Packing unrolls the taps, and keeps up to 1 KiB for each on the stack. Larger windows go to NumPy.
_MOST_TAPS = 32 * 32


class NativeBackend(Backend):
    name = "native"

    def __init__(self, threads: int, target: Target | None = None) -> None:
        self.threads, self.target = threads, target or host_target()

    def lower(self, nodes: Sequence[Node], kept: Set[Tensor]) -> list[Step]:
        nodes = list(with_folded_strides(nodes))
        return with_recomputation(_NativeLowering(nodes, self.target, self.threads).lower(nodes, kept), kept)

    def link(self, calls: Sequence[Call]) -> Call:
        compile_ahead((call.kernel for call in calls if isinstance(call, Launch)), self.target, self.threads)
        joined: list[Call] = []
        for _, neighbours in itertools.groupby(calls, lambda call: isinstance(call, Launch)):
            run = list(neighbours)
            launches = [call for call in run if isinstance(call, Launch)]
            joined += [LaunchList(launches)] if launches else run
        return super().link(joined)


class _NativeLowering(Lowering):
    def __init__(self, nodes: Sequence[Node], target: Target, threads: int) -> None:
        kinds = (Pass, Totals, PoolingForward, PoolingGradient)
        common = (partial(kernel, threads=threads) for kernel in kinds)
        super().__init__("native", FUNCTIONS.keys(), CommonKernels(*common))
        self._target, self._threads = target, threads
        self._algorithms = {
            node: fastest_algorithm(sweep_of(node), target, threads)
            for node in nodes
            if isinstance(node.op, Convolution | ConvolutionBackward) and sweep_of(node).taps <= _MOST_TAPS
        }
        largest = max((algorithm.scratch_floats for algorithm in self._algorithms.values()), default=0)
        self._scratch = Tensor((threads * largest,))  # shared by all convolutions, so that it stays in cache

    def bind(self, kernel: Kernel, arguments: Sequence[Array]) -> Call:
        return Launch(kernel, arguments, self._target, self._threads)

    def fusible(self, node: Node) -> Fusible:
        match node.op:
            case Convolution() | ConvolutionBackward() if node not in self._algorithms:
                return Fusible()
            case Convolution():
                return Fusible(inputs=[0], outputs=1)
            case ConvolutionBackward(to_input=True, to_weights=to_weights):  # of (dy, w, x)
                return Fusible(inputs=[0, 2] if to_weights else [0], outputs=1)
            case ConvolutionBackward():
                return Fusible(inputs=[2, 0])
            case NeighbourSum() | PixelSum():
                return Fusible(inputs=[0], outputs=1)
            case Noise() | GroupSum() | Fold():
                return Fusible(outputs=1)
            case Concat(axis=1) | Slice(axis=1):
                return Fusible(inputs=range(len(node.inputs)))
        return super().fusible(node)

    def anchored_steps(self, group: FusedGroup, anchor: Node) -> Iterator[Step]:
        formulas, threads = group.formulas, self._threads
        match anchor.op:
            case Convolution() | ConvolutionBackward() if anchor in self._algorithms:
                yield from self._convolution(group, anchor)
            case NeighbourSum(radius=radius):
                yield self.fused_step(group, Neighbours(formulas, threads, radius))
            case PixelSum():
                yield self.fused_step(group, PixelSums(formulas, threads, anchor.inputs[0].shape[1]))
            case GroupSum(size=size):
                kernel: Kernel = GroupSums(formulas, threads, size)
                yield self.fused_step(group, kernel, reads={"source": anchor.inputs[0]})
            case Noise():
                yield self.fused_step(group, NoisePass(formulas, threads), reads={"key": anchor.inputs[0]})
            case Concat(axis=1) | Slice(axis=1):
                parts = anchor.inputs if isinstance(anchor.op, Concat) else anchor.outputs
                kernel = Regroup(formulas, threads, tuple(x.shape[1] for x in parts))
                outputs = dict(zip(kernel.arguments, anchor.outputs, strict=True))
                yield self.step(group.nodes, kernel, {}, outputs, group)
            case Fold(window=window):
                kernel = FoldPass(formulas, threads, window, anchor.inputs[0].shape)
                yield self.fused_step(group, kernel, reads={"source": anchor.inputs[0]})
            case ChannelShuffle(groups=groups):
                kernel = Shuffle(*rows_of(group.shape), groups, threads)
                yield self.step([anchor], kernel, {"source": anchor.inputs[0]}, {"result": anchor.outputs[0]})
            case _:
                yield reference_step(anchor, np)

    def _convolution(self, group: FusedGroup, anchor: Node) -> Iterator[Step]:
        algorithm, threads = self._algorithms[anchor], self._threads
        reads, writes = {}, {"scratch": self._scratch}
        if algorithm.sweep.product:
            reads["panels"] = Tensor((algorithm.packed_floats,))
            pack = Pack(algorithm.for_any_maps(parts=1), threads)
            yield self.step([anchor], pack, {"weights": anchor.inputs[1]}, reads)
        if algorithm.sweep.gradient:
            writes["gradient"] = Tensor((algorithm.packed_floats * algorithm.parts,))
        yield self.fused_step(group, Convolve(group.formulas, algorithm), reads, writes)
        if algorithm.sweep.gradient:
            panels, dw = writes["gradient"], anchor.outputs[-1]
            unpack = Unpack(algorithm.for_any_maps(algorithm.parts), threads)
            yield self.step([anchor], unpack, {"panels": panels}, {"weights": dw})
