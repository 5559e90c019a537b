"""One small graph with every kernel and every algorithm: run here, and compiled for the other platforms.

It is quick enough to run under an emulator, as `scripts/checks/platforms.py` does.
"""

import inspect
import itertools
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest

from resnet_cli.backends.native import backend as native
from resnet_cli.backends.native.backend import NativeBackend
from resnet_cli.backends.native.conv.algorithm import Algorithm
from resnet_cli.backends.native.conv.depthwise import Depthwise
from resnet_cli.backends.native.conv.direct import Direct
from resnet_cli.backends.native.conv.winograd import Winograd
from resnet_cli.backends.native.jit import codegen, compiler, threads
from resnet_cli.backends.native.jit.target import host_target
from resnet_cli.engine.program import Plan
from resnet_cli.ops.formula import erf, exp, log, sigmoid, tanh
from resnet_cli.ops.graph import Tensor, laid_out
from resnet_cli.ops.layout import ChannelShuffle, Concat, GroupSum, NeighbourSum
from resnet_cli.ops.noise import Noise
from resnet_cli.ops.pointwise import PixelSum, pointwise
from resnet_cli.ops.pooling import Pooling
from resnet_cli.ops.window import Window
from tests.support.graphs import (
    assert_matches_reference,
    convolve,
    normalize,
    random_values,
    relu,
    with_gradients,
)
from tests.support.object_files import undefined_symbols

ELSEWHERE = {  # what LLVM says of each machine: its triple, its processor and that one's features
    "macOS on Apple silicon": ("arm64-apple-darwin24.1.0", "apple-m1", {}),
    "Windows on Arm": ("aarch64-pc-windows-msvc", "generic", {"neon": True}),
    "Windows": ("x86_64-pc-windows-msvc-elf", "skylake-avx512", {"avx512f": True}),
    "macOS on Intel": ("x86_64-apple-darwin22.6.0", "haswell", {"avx": True}),
}
cross_compiles = pytest.mark.skipif(sys.platform == "win32", reason="there, llvmlite writes only ELF")
KEY = Tensor((2,))


@pytest.fixture(autouse=True)
def algorithm_by_kernel_size(monkeypatch):
    """The cost model's choice would depend on the processor."""

    def choose(sweep, *machine):
        kind = {9: Winograd, 4: Depthwise}.get(sweep.taps, Direct)
        return next(iter(kind.choices(sweep, *machine)))

    monkeypatch.setattr(native, "fastest_algorithm", choose)


def every_kernel():
    """Six channels leave a partial vector at every width. The 5 x 5 weights need pages of stack to pack."""
    image = Tensor((2, 3, 12, 10))
    x = relu(normalize(convolve(ChannelShuffle(2)(convolve(image, 6, kernel=7, stride=2)), 6)))
    x = convolve(convolve(x, 6, kernel=2, groups=6), 6, kernel=5, stride=2)
    x = Pooling(Window((2, 2)), (3, 3))(Concat(1)(NeighbourSum(1)(x), GroupSum(2)(x)))
    y = pointwise(lambda x: tanh(x) + erf(x) * sigmoid(x) + log(exp(-abs(x)) + 1) ** 1.5, x)
    return [*with_gradients(y, frozen=[image]), PixelSum()(y), Noise((2, 6))(KEY)]


def target_on(machine):
    triple, name, features = ELSEWHERE[machine]

    def listed_features():
        if not features:
            raise RuntimeError("failed to get host cpu features.")
        return llvm.FeatureMap(features)

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RESNET_LANES", raising=False)
        patch.setattr(llvm, "get_process_triple", lambda: triple)
        patch.setattr(llvm, "get_host_cpu_name", lambda: name)
        patch.setattr(llvm, "get_host_cpu_features", listed_features)
        return host_target.__wrapped__()


def kernels_for(target):
    steps = Plan(NativeBackend(2, target), every_kernel()).steps
    arrays = {x: laid_out(np.empty(x.size, np.float32), x.shape) for s in steps for x in s.reads + s.writes}
    launches = (step.bind(arrays) for step in steps if step.is_compiled)
    return [*(launch.kernel for launch in launches), threads._Dispatcher(2)]


def kinds_of(base):
    kinds = {base, *itertools.chain.from_iterable(map(kinds_of, base.__subclasses__()))}
    return {kind for kind in kinds if not inspect.isabstract(kind)}


def test_the_graph_has_every_kernel_and_algorithm():
    kernels = kernels_for(host_target())
    assert {kind for kernel in kernels for kind in type(kernel).__mro__} >= kinds_of(compiler.Kernel)
    assert {type(kernel.algorithm) for kernel in kernels if hasattr(kernel, "algorithm")} == kinds_of(
        Algorithm
    )


def test_every_kernel_matches_the_reference():
    outputs = every_kernel()
    values = {x: values / 3 for x, values in random_values(outputs).items()} | {KEY: np.float32([5, 7])}
    assert_matches_reference(NativeBackend(2), outputs, values, tolerance=1e-3)


@cross_compiles
@pytest.mark.parametrize("machine", ELSEWHERE)
def test_kernels_need_no_symbol_from_any_system(machine):
    """Such as memcpy, which the loader might not find. Windows' stack probe is in every process there."""
    target, allowed = target_on(machine), {"__chkstk"} if machine == "Windows" else set()
    for kernel in kernels_for(target):
        assert undefined_symbols(compiler.machine_code(kernel, target)) <= allowed, kernel.name


@cross_compiles
@pytest.mark.parametrize("machine", ["macOS on Apple silicon", "Windows"])
def test_a_missing_symbol_would_be_seen(machine):
    source = "declare void @absent()\ndefine void @kernel() {\ncall void @absent()\nret void\n}"
    (symbol,) = undefined_symbols(codegen.object_file(source, target_on(machine).processor))
    assert symbol.lstrip("_") == "absent"
