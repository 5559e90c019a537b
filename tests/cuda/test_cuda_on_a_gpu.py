"""cuDNN and CUDA graphs against the CPU reference. These need a GPU."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from resnet_cli.backends import NoGpuError, ReferenceBackend, select
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.engine.program import Program
from resnet_cli.errors import ResnetError
from resnet_cli.ops.classes import TopK
from resnet_cli.ops.convolution import Convolution
from resnet_cli.ops.graph import Tensor, laid_out
from resnet_cli.ops.layout import Concat
from resnet_cli.ops.pointwise import pointwise
from resnet_cli.ops.window import Window
from tests.support.graphs import (
    assert_matches_reference,
    convolve,
    random_values,
    residual_block,
    run,
    with_gradients,
)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def program_with(backend, outputs, values):
    storage = {x: laid_out(backend.zeros(x.size), x.shape) for x in values}
    for x, array in storage.items():
        backend.assign(array, values[x])
    return Program(backend, outputs, storage)


@pytest.mark.parametrize("groups", [1, 3, "depthwise"])
@settings(max_examples=max(1, settings.default.max_examples // 10))
@given(st.builds(Window, pairs(1, 5), pairs(1, 3), pairs(0, 3), pairs(1, 2)), pairs(1, 40), pairs(1, 17))
def test_convolution_with_any_window(gpu, groups, window, channels, size):
    assume(min(window.positions(size)) > 0)
    groups, inputs, outputs = (channels[0], 1, 1) if groups == "depthwise" else (groups, *channels)
    x, w = Tensor((3, groups * inputs, *size)), Tensor((groups * outputs, inputs, *window.kernel))
    assert_matches_reference(gpu, with_gradients(Convolution(window, groups)(x, w)))


@pytest.mark.parametrize(("batch", "inputs", "outputs"), [(1, 1, 1), (128, 64, 10), (7, 1001, 333)])
def test_inner_product(gpu, batch, inputs, outputs):
    y = Convolution()(Tensor((batch, inputs)), Tensor((outputs, inputs)))
    assert_matches_reference(gpu, with_gradients(y))


def test_tf32_keeps_three_digits_and_strict_mode_five(gpu, tf32):
    outputs = with_gradients(convolve(Tensor((16, 64, 14, 14)), 64))
    assert_matches_reference(tf32, outputs, tolerance=2e-3)
    assert_matches_reference(gpu, outputs, tolerance=1e-5)


def test_array_code_that_cannot_be_recorded_runs_between_graphs(gpu):
    parts = [pointwise(lambda x: x * 2, Tensor((3, 1 + k % 2))) for k in range(30)]
    outputs = [pointwise(lambda y: y + 1, y) for y in TopK(1, 4).apply(Concat(1)(*parts))]
    program = program_with(gpu, outputs, random_values(outputs))
    for seed in range(3):
        values = random_values(outputs, seed)
        for x in values:
            gpu.assign(program.arrays[x], values[x])
        program.run()
        for y, want in zip(outputs, run(ReferenceBackend(), outputs, values), strict=True):
            np.testing.assert_allclose(gpu.to_host(program.arrays[y]), want, rtol=1e-6)


def test_recording_does_not_run_an_update(gpu):
    x, array = Tensor((5,)), gpu.zeros(5)
    y = pointwise(lambda x: x + 1, x)
    program = Program(gpu, [y], {x: array, y: array})
    for _ in range(3):
        program.run()
    assert gpu.to_host(array).tolist() == [3] * 5


def test_branches_in_shared_memory_give_the_bits_of_one_step_at_a_time(tf32):
    y = Tensor((64, 16, 32, 32))
    for _ in range(4):
        y = residual_block(y, 16)
    outputs = with_gradients(y)
    program = program_with(tf32, outputs, random_values(outputs))
    for call in program.calls:
        tf32.link([call])()
    expected = [tf32.to_host(program.arrays[y]) for y in outputs]
    for _ in range(10):
        program.run()
        assert all(map(np.array_equal, (tf32.to_host(program.arrays[y]) for y in outputs), expected))


def test_a_batch_too_large_for_the_card_names_one_that_fits(gpu):
    definition = pb.NetParameter()
    definition.layer.add(name="x", type="Input", top=["x"]).input_param.shape.add(dim=[2000, 64, 128, 128])
    for index in range(40):  # each output takes 8 GB
        definition.layer.add(name=f"y{index}", type="TanH", bottom=["x"], top=[f"y{index}"])
    with pytest.raises(ResnetError, match=r"A batch size of \d+ fits") as refusal:
        Net(definition, pb.TEST, backend=gpu)
    definition.layer[0].input_param.shape[0].dim[0] = int(str(refusal.value).split()[-2])
    assert Net(definition, pb.TEST, backend=gpu).forward()["y39"][-1, -1, -1, -1] == 0


def test_a_card_that_is_not_there(gpu):
    with pytest.raises(NoGpuError, match=r"GPU 99 cannot be used. This machine has \d"):
        select(gpu=99)
