"""The native back end against the reference in float64, between guard zones."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from resnet_cli import backends
from resnet_cli.backends.cache import cache_folder
from resnet_cli.backends.native import backend as native
from resnet_cli.backends.native import recompute
from resnet_cli.backends.native.backend import NativeBackend
from resnet_cli.backends.native.conv.depthwise import Depthwise
from resnet_cli.backends.native.conv.direct import Direct
from resnet_cli.backends.native.conv.winograd import Winograd
from resnet_cli.backends.native.jit import compiler, threads
from resnet_cli.backends.native.jit.target import Target, host_target
from resnet_cli.backends.native.jit.trace import Trace
from resnet_cli.engine.program import Plan, Program
from resnet_cli.ops.convolution import Convolution
from resnet_cli.ops.formula import erf, exp, log, minimum, sigmoid, sqrt, tanh, where
from resnet_cli.ops.graph import Tensor, label, laid_out
from resnet_cli.ops.layout import ChannelShuffle, Concat, GroupSum, NeighbourSum, Slice
from resnet_cli.ops.noise import LEVELS, Noise
from resnet_cli.ops.pointwise import Moments, pointwise, pointwise_many
from resnet_cli.ops.pooling import Pooling
from resnet_cli.ops.window import Window
from tests.support.graphs import (
    assert_matches_reference,
    convolve,
    gated,
    leaves,
    normalize,
    random_values,
    relu,
    residual_block,
    run,
    with_every_span,
    with_gradients,
)

any_backend = st.builds(
    NativeBackend, st.sampled_from([1, 2, 5]), st.sampled_from([4, 8, 16]).map(host_target)
)
share = settings(max_examples=max(1, settings.default.max_examples // 10))


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def maps(channels):
    return st.tuples(st.integers(1, 5), channels, st.integers(1, 15), st.integers(1, 19))


@pytest.mark.parametrize(
    ("kind", "is_narrow"),
    [(Direct, False), (Direct, True), (Winograd, False), (Winograd, True), (Depthwise, False)],
)
@share
@given(data=st.data(), backend=any_backend, first_layer=st.booleans())
def test_convolution_with_any_window_and_any_cut_of_the_work(kind, is_narrow, data, backend, first_layer):
    window = data.draw(st.builds(Window, pairs(1, 5), pairs(1, 3), pairs(0, 3), pairs(1, 2)))
    if kind is Winograd:
        kernel = tuple(max(2, *sizes) for sizes in zip(window.kernel, window.stride, strict=True))
        window = Window(kernel, window.stride, window.pad)
    narrow = st.sampled_from([1, 2, 3, 4, 8, 16])
    groups = data.draw(
        st.integers(2, 70) if is_narrow or kind is Depthwise else st.sampled_from([1, 1, 2, 3])
    )
    inputs, outputs = data.draw(st.tuples(narrow, narrow) if is_narrow else pairs(1, 70))
    if kind is Depthwise:
        inputs = outputs = 1
    x, w = (
        Tensor(data.draw(maps(st.just(groups * inputs)))),
        Tensor((groups * outputs, inputs, *window.kernel)),
    )
    assume(min(window.positions(x.shape[2:])) > 0)
    y = Convolution(window, groups)(pointwise(lambda x: x + 1, x), w)  # the padding must stay zero
    y = pointwise(lambda y, bias: y + bias, y, Tensor(y.shape[1:2]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            native, "fastest_algorithm", lambda *args: data.draw(st.sampled_from(list(kind.choices(*args))))
        )
        assert_matches_reference(backend, with_gradients(y, frozen=[x] * first_layer))


@share
@given(any_backend, maps(st.integers(1, 4)), pairs(2, 4), pairs(1, 5), pairs(0, 6), st.booleans())
def test_a_first_convolution_with_its_stride_folded(backend, shape, stride, extra, pad, first_layer):
    kernel = tuple(2 * step + more for step, more in zip(stride, extra, strict=True))
    x = Tensor((*shape[:2], shape[2] + kernel[0], shape[3] + kernel[1]))
    y = Convolution(Window(kernel, stride, pad))(
        pointwise(lambda x: x + 1, x), Tensor((7, shape[1], *kernel))
    )
    outputs = with_gradients(relu(y), frozen=[x] if first_layer else [])
    assert "native fold" in [step.method for step in Plan(backend, outputs).steps]
    assert_matches_reference(backend, outputs)


def test_a_window_too_large_for_the_stack_is_not_compiled():
    backend, x = NativeBackend(2), Tensor((1, 2, 35, 34))
    outputs = with_gradients(relu(Convolution(Window((33, 33)))(relu(x), Tensor((3, 2, 33, 33)))))
    steps = [step for step in Plan(backend, outputs).steps if isinstance(step.nodes[0].op, Convolution)]
    assert [step.method for step in steps] == ["reference"]
    assert_matches_reference(backend, outputs)


@share
@given(any_backend, pairs(1, 13), maps(st.just(1)))
def test_shuffling_channels(backend, sizes, shape):
    x = Tensor((shape[0], sizes[0] * sizes[1], *shape[2:]))
    assert_matches_reference(backend, with_gradients(ChannelShuffle(sizes[0])(relu(x))))


@share
@given(backend=any_backend, batch=st.integers(1, 40), sizes=pairs(1, 150))
def test_inner_product(backend, batch, sizes):
    assert_matches_reference(backend, with_gradients(Convolution()(Tensor((batch, sizes[1])), Tensor(sizes))))


@share
@given(
    any_backend,
    maps(st.integers(1, 40)),
    st.builds(Window, pairs(2, 4), pairs(1, 3), pairs(0, 1)),
    st.sampled_from([(False, True), (True, True), (True, False)]),
    st.booleans(),
)
def test_pooling(backend, shape, window, method, overhang):
    positions = tuple(count + overhang for count in window.positions(shape[2:]))
    assume(all(0 <= (positions[a] - 1) * window.stride[a] < shape[2 + a] + window.pad[a] for a in (0, 1)))
    assert_matches_reference(
        backend, with_gradients(Pooling(window, positions, *method)(relu(Tensor(shape))))
    )


@share
@given(any_backend, st.one_of(st.lists(st.integers(1, 21), max_size=4), st.tuples(st.integers(1, 70000))))
def test_formulas_on_any_shape(backend, shape):
    x, y, single = Tensor(tuple(shape)), Tensor(tuple(shape)), Tensor(())
    z = pointwise(lambda x, y, s: where(x >= y, -x / sqrt(abs(y) + 1), minimum(x * s, 0.5)), x, y, single)
    assert_matches_reference(backend, with_gradients(pointwise(lambda z, x: exp(z) - x, z, x)))


@share
@given(any_backend, maps(st.integers(1, 40)), st.integers(2, 4))
def test_operands_and_sums_of_every_span(backend, shape, axes):
    assert_matches_reference(backend, with_gradients(with_every_span(Tensor(shape[:axes]))))


@share
@given(any_backend, maps(st.integers(1, 40)), st.sampled_from([1, 3]), st.booleans())
def test_gates_between_convolutions(backend, shape, kernel, depthwise):
    def layer(x):
        return convolve(x, shape[1], kernel, groups=shape[1] if depthwise else 1)

    outputs = with_gradients(layer(gated(relu(layer(Tensor(shape))))))
    values = {x: array / 4 for x, array in random_values(outputs).items()}  # so that the gates stay open
    assert_matches_reference(backend, outputs, values)


@share
@given(any_backend, maps(st.integers(1, 5)), st.integers(1, 20))
def test_moments_of_groups(backend, shape, size):
    mean, variance = Moments(by_sample=True).apply(Tensor((shape[0], shape[1] * size, *shape[2:])))
    y = GroupSum(size)(pointwise(lambda mean, variance: mean + variance, mean, variance))
    assert_matches_reference(backend, with_gradients(y))


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_sigmoid_is_accurate_in_both_tails(lanes):
    values = np.float32([*np.linspace(-30, 30, 999), -1e30, 1e30, -np.inf, np.inf, np.nan])
    x = Tensor(values.shape)
    (got,) = run(NativeBackend(1, host_target(lanes)), [pointwise(sigmoid, x)], {x: values})
    expected = 1 / (1 + np.exp(-np.float64(values).clip(-700, 700)))
    np.testing.assert_allclose(got, expected, rtol=2e-6, atol=1e-34)


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_elementary_functions_match_numpy_over_all_of_float32(lanes):
    sizes = np.concatenate([np.logspace(-37, 38, 3000), np.linspace(0, 110, 3000), [np.inf, np.nan]])
    values = np.concatenate([sizes, -sizes]).astype(np.float32)
    x = Tensor(values.shape)
    outputs = pointwise_many(lambda x: [exp(x), log(x), tanh(x), erf(x), x**3, abs(x) ** -0.75, x**0], x)
    results = run(NativeBackend(1, host_target(lanes)), list(outputs), {x: values})
    expected = run(backends.ReferenceBackend(), list(outputs), {x: values})
    for got, want, tolerance in zip(results, expected, [1e-6, 1e-6, 1e-6, 1e-6, 2e-5, 2e-5, 0], strict=True):
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=1e-37)


@share
@given(any_backend, maps(st.integers(1, 40)), st.integers(0, 7))
def test_sums_over_neighbouring_channels(backend, shape, radius):
    shifted = pointwise(lambda x, bias: x * x + bias, Tensor(shape), Tensor(shape[1:2]))
    assert_matches_reference(backend, with_gradients(NeighbourSum(radius)(shifted)))


@pytest.mark.parametrize(("lanes", "channels"), [(4, 6), (8, 16), (16, 20)])
def test_residual_blocks(lanes, channels):
    stem = relu(normalize(convolve(Tensor((3, 3, 10, 9)), channels)))
    y = residual_block(residual_block(stem, channels), 2 * channels, stride=2)
    assert_matches_reference(NativeBackend(2, host_target(lanes)), with_gradients(y), tolerance=1e-3)


def test_a_residual_block_needs_one_pass_besides_its_convolutions():
    y = residual_block(Tensor((8, 32, 16, 16)), 32)
    methods = [step.method for step in Plan(NativeBackend(2), [y]).steps if "pack" not in step.method]
    assert methods == ["native winograd", "native totals"] * 2 + ["native pointwise"]


def test_kernels_flush_denormals_and_leave_numpy_as_it_was():
    x = Tensor((3,))
    values = np.array([1e-37, 1e-30, -1e-37], np.float32)
    (result,) = run(NativeBackend(1), [pointwise(lambda x: x * 2**-10, x)], {x: values})
    assert result.tolist() == [0, values[1] * 2**-10, 0]
    assert (values * 2**-10).all()


def test_variance_survives_a_large_mean():
    x = Tensor((64, 3, 16, 16))
    values = 1e4 + np.random.default_rng(0).standard_normal(x.shape).astype(np.float32)
    _, variance = run(NativeBackend(2), list(Moments().apply(x)), {x: values})
    np.testing.assert_allclose(variance, values.astype(np.float64).var(axis=(0, 2, 3)), rtol=1e-4)


def test_the_same_thread_count_gives_the_same_bits():
    outputs = with_gradients(normalize(convolve(Tensor((16, 16, 16, 16)), 16)))
    first, *others = (run(NativeBackend(4), outputs, random_values(outputs)) for _ in range(5))
    assert all(np.array_equal(a, b) for other in others for a, b in zip(first, other, strict=True))


def test_a_batch_of_eight_keeps_most_of_sixty_four_threads_busy():
    for channels, side in [(16, 32), (64, 56), (512, 7)]:
        outputs = with_gradients(convolve(Tensor((8, channels, side, side)), channels))
        for y in outputs[:2]:
            assert native.fastest_algorithm(native.sweep_of(y.node), host_target(), 64).tasks >= 56


def test_kernels_compile_for_aarch64():
    neon = Target("aarch64-unknown-linux-gnu", "generic", "+neon", lanes=4, registers=32, cache_bytes=1 << 20)
    codes = []
    outputs = with_gradients(Pooling(Window((2, 2)), (7, 7))(normalize(convolve(Tensor((8, 18, 8, 8)), 18))))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "address_of", lambda *args: codes.append(compiler.machine_code(*args)) or 1)
        backend = NativeBackend(2, neon)
        Program(
            backend, outputs, {x: laid_out(backend.zeros(x.size), x.shape) for x in random_values(outputs)}
        )
    assert {int.from_bytes(code[18:20], "little") for code in codes} == {183}  # ELF's number for AArch64


@pytest.mark.parametrize("kernel", [1, 3])
def test_a_tile_that_needs_every_register_keeps_its_accumulators_there(kernel, monkeypatch):
    zen = Target("x86_64-unknown-linux-gnu", "znver3", "", lanes=8, registers=16, cache_bytes=1 << 19)
    listings = []
    monkeypatch.setattr(
        "llvmlite.binding.TargetMachine.emit_object",
        lambda *args: listings.append(args[0].emit_assembly(args[1])) or b"",
    )
    outputs = with_gradients(convolve(relu(normalize(Tensor((32, 24, 32, 32)))), 24, kernel))
    for step in Plan(NativeBackend(2, zen), outputs).steps:
        if step.flops:
            launch = step.bind(
                {x: laid_out(np.empty(x.size, np.float32), x.shape) for x in step.reads + step.writes}
            )
            compiler.machine_code(launch.kernel, zen)
    loops = [
        body for _, body in re.findall(r"(?m)^(\.LBB\w+):\n((?:\t.*\n)+?)\tj\w+\t\1$", "".join(listings))
    ]
    tiles = [body for body in loops if body.count("vfmadd") == 3 * body.count("vbroadcastss") > 0]
    assert len(tiles) >= 3  # the forward product, and the backward pass's two
    assert not [line for body in tiles for line in body.splitlines() if "ymm" in line and "(%rsp)" in line]


def test_an_array_in_the_wrong_layout_is_refused():
    x = Tensor((2, 3, 4, 5))
    with pytest.raises(ValueError, match="channels-last"):
        Program(NativeBackend(1), [relu(x)], {x: np.zeros(x.shape, np.float32)})


@pytest.mark.parametrize("damage", ["truncated", "flipped", "not a folder"])
def test_a_damaged_kernel_cache_changes_nothing(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("RESNET_CACHE", str(tmp_path / "cache"))
    outputs = [pointwise(lambda x: x * len(damage), Tensor((77,)))]
    if damage == "not a folder":
        (tmp_path / "cache").write_text("")
    else:
        assert_matches_reference(NativeBackend(1), outputs)
        for path in cache_folder().iterdir():
            code = path.read_bytes()
            path.write_bytes(
                code[:50] if damage == "truncated" else code[:100] + bytes(255 - b for b in code[100:])
            )
        compiler.address_of.cache_clear()
    assert_matches_reference(NativeBackend(1), outputs)


def test_the_cache_key_covers_every_file_that_tracing_runs():
    key = Tensor((2,))
    y = pointwise(
        lambda x, noise: x * noise,
        relu(normalize(convolve(Tensor((2, 5, 6, 7)), 3))),
        Noise((2, 3, 6, 7))(key),
    )
    steps = Plan(NativeBackend(2), with_gradients(y, frozen=[key])).steps
    arrays = {x: laid_out(np.empty(x.size, np.float32), x.shape) for s in steps for x in s.reads + s.writes}
    kernels, run_files = [step.bind(arrays).kernel for step in steps], set()
    sys.setprofile(lambda frame, *_: run_files.add(frame.f_code.co_filename))
    try:
        for kernel in kernels:
            kernel.trace(Trace("kernel", host_target(), kernel.arguments))
    finally:
        sys.setprofile(None)
    ours = {Path(file) for file in run_files if "resnet_cli" in Path(file).parts}
    assert {"fusion.py", "formula.py", "noise.py"} < {file.name for file in ours}
    assert ours <= set(compiler.traced_files())


@share
@given(any_backend, st.lists(st.integers(1, 40), min_size=1, max_size=4), maps(st.just(1)), st.integers(2, 4))
def test_joining_and_splitting_channels(backend, widths, shape, axes):
    whole = Concat(1)(*(relu(Tensor((shape[0], width, *shape[2:axes]))) for width in widths))
    parts = Slice(1, tuple(reversed(widths))).apply(pointwise(lambda x: x + 1, whole))
    assert_matches_reference(backend, [*parts, *with_gradients(parts[-1])])


@share
@given(any_backend, st.lists(st.integers(1, 21), max_size=4), pairs(0, LEVELS - 1))
def test_noise_has_the_same_bits_as_the_reference(backend, shape, words):
    key = Tensor((2,))
    outputs, values = [Noise(tuple(shape))(key)], {key: np.array(words, np.float32)}
    np.testing.assert_array_equal(
        *(run(each, outputs, values) for each in (backend, backends.ReferenceBackend()))
    )


def test_recomputing_maps_saves_memory_and_changes_no_bit(monkeypatch):
    stem = relu(normalize(convolve(Tensor((4, 3, 33, 33)), 16)))
    y = Pooling(Window((3, 3), (2, 2)), (16, 16))(stem)
    for channels, stride in (16, 1), (16, 1), (32, 2), (128, 2), (128, 1):
        y = residual_block(y, channels, stride)
    label([y], "net")
    outputs = with_gradients(y)
    label(outputs, "net", backward=True)

    def train():
        arrays = {x: laid_out(np.empty(x.size, np.float32), x.shape) for x in [*leaves(outputs), *outputs]}
        for x, values in random_values(outputs).items():
            arrays[x][...] = values
        program = Program(NativeBackend(2), outputs, arrays)
        program.run()
        return program.memory.size, [arrays[y] for y in outputs]

    roomy, expected = train()
    monkeypatch.setattr(recompute, "ROOMY_FLOATS", 0)
    monkeypatch.setattr(recompute, "FLOPS_PER_MOVE", 1)
    lean, results = train()
    assert lean <= roomy - 4 * (4 * 16 * 16 * 16)  # the pooling's two results, and two blocks' sums
    assert all(np.array_equal(a, b) for a, b in zip(results, expected, strict=True))


@pytest.mark.parametrize("helpers_start", [True, False])
def test_helper_processes_compile_the_kernels_if_they_can(helpers_start, tmp_path, monkeypatch):
    monkeypatch.setenv("RESNET_CACHE", str(tmp_path))
    monkeypatch.setattr("resnet_cli.backends.native.jit.precompile.LEAST_SHARE", 2)
    if not helpers_start:
        monkeypatch.setattr("sys.executable", str(tmp_path / "missing"))
    compiled_here, machine_code = set(), compiler.machine_code
    monkeypatch.setattr(
        compiler, "machine_code", lambda *args: compiled_here.add(args[0]) or machine_code(*args)
    )
    compiler.address_of.cache_clear()
    assert_matches_reference(NativeBackend(2), with_gradients(relu(convolve(Tensor((2, 5, 6, 7)), 3))))
    assert (len(compiled_here) < len(list(cache_folder().iterdir()))) == helpers_start
