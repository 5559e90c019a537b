"""The generated kernels against the reference in float64, between guard zones."""

import numpy as np
import pytest

from resnet_cli.engine.program import Plan
from resnet_cli.ops.formula import erf, exp, log, minimum, sigmoid, sqrt, tanh, where
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.pointwise import Moments, pointwise
from resnet_cli.ops.pooling import Pooling
from resnet_cli.ops.window import Window
from tests.support.cuda_emulator import EmulatedBackend
from tests.support.graphs import (
    assert_matches_reference,
    convolve,
    gated,
    normalize,
    relu,
    residual_block,
    run,
    with_every_span,
    with_gradients,
)


@pytest.mark.parametrize("shape", [(), (1031,), (2052,), (7, 1), (3, 8, 5), (2, 259, 3, 2)])
def test_every_function(kernels, shape):
    def formula(x, y, s):
        bent = where(x >= y, -x / sqrt(abs(y) + 1), minimum(x * s, 0.5))
        return minimum(exp(tanh(bent)) + erf(y) * sigmoid(x) - log(x * x + 1) ** 1.5, np.inf)

    y = pointwise(formula, Tensor(shape), Tensor(shape), Tensor(()))
    assert_matches_reference(kernels, with_gradients(y))


@pytest.mark.parametrize("shape", [(9, 3, 13, 11), (5, 72, 4, 3), (33, 17)])
def test_batch_norm(kernels, shape):
    assert_matches_reference(kernels, with_gradients(relu(normalize(Tensor(shape)))))


@pytest.mark.parametrize("shape", [(3, 8, 19, 17), (2, 259, 3)])
def test_operands_and_sums_of_every_span(kernels, shape):
    assert_matches_reference(kernels, with_gradients(with_every_span(Tensor(shape))))


def test_a_gate_after_batch_norm(kernels):
    assert_matches_reference(kernels, with_gradients(gated(normalize(Tensor((3, 8, 5, 4))))))


def test_an_average_that_leaves_out_the_padding(kernels):
    pooling = Pooling(Window((3, 2), (2, 1), (1, 1)), (4, 7), average=True, counts_pad=False)
    assert_matches_reference(kernels, with_gradients(pooling(Tensor((3, 5, 6, 6)))))


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(
    ("shape", "window", "positions"),
    [
        ((2, 8, 8, 10), Window((3, 3), (2, 2)), (4, 5)),  # the last windows overhang
        ((3, 5, 7, 6), Window((3, 2), (2, 1), (1, 1)), (4, 7)),
        ((2, 4, 9, 9), Window((2, 2), (3, 3)), (3, 3)),  # some pixels are in no window
        ((4, 12, 5, 6), Window((5, 6)), (1, 1)),
    ],
)
def test_pooling(kernels, shape, window, positions, average):
    assert_matches_reference(
        kernels, with_gradients(Pooling(window, positions, average)(relu(Tensor(shape))))
    )


def test_residual_blocks(kernels):
    stem = relu(normalize(convolve(Tensor((3, 3, 10, 9)), 8)))
    pooled = Pooling(Window((3, 3), (2, 2)), (5, 4))(stem)
    y = residual_block(residual_block(pooled, 8), 16, stride=2)
    assert_matches_reference(kernels, with_gradients(y), tolerance=1e-3)


def test_variance_survives_a_large_mean_in_more_rows_than_threads(kernels):
    x = Tensor((130, 3, 16, 16))
    values = 1e4 + np.random.default_rng(0).standard_normal(x.shape).astype(np.float32)
    _, variance = run(kernels, list(Moments().apply(x)), {x: values})
    np.testing.assert_allclose(variance, values.astype(np.float64).var(axis=(0, 2, 3)), rtol=1e-4)


def test_relu_lets_nan_through(kernels):
    x = Tensor((3,))
    (y,) = run(kernels, [relu(x)], {x: np.array([-1, np.nan, 2], np.float32)})
    np.testing.assert_array_equal(y, [0, np.nan, 2])


def test_batch_norm_with_its_shortcut_and_relu_takes_three_kernels():
    steps = Plan(EmulatedBackend(), [residual_block(Tensor((8, 32, 16, 16)), 32)]).steps
    layer = ["cudnn forward", "cuda pointwise", "cuda totals", "cuda pointwise"]
    assert [step.method for step in steps] == layer * 2
