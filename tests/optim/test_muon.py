"""Muon against its published steps, written out on NumPy arrays."""

import numpy as np
import pytest

from resnet_cli import backends
from resnet_cli.config import schema as pb
from resnet_cli.training.solver import DivergedError, Solver
from tests.support.small_nets import gradient, inputs, layer, normal, parse

RATE, MOMENTUM, DECAY = 0.05, 0.8, 0.1
MSRA = 'weight_filler { type: "msra" }'
NET = (
    inputs(x=(20, 2, 3, 3), target=(20, 3))
    + layer("Convolution", f"convolution_param {{ num_output: 3 kernel_size: 2 {MSRA} }}", "x", "wide")
    + layer(
        "InnerProduct",
        f"param {{ lr_mult: 2 }} inner_product_param {{ num_output: 17 {MSRA} }}",
        "wide",
        "tall",
    )
    + layer("InnerProduct", f"inner_product_param {{ num_output: 3 {MSRA} }}", "tall", "scores")
    + layer("EuclideanLoss", "", "scores target", "loss")
)


def muon_solver(backend, **fields):
    common = dict(type="Muon", base_lr=RATE, momentum=MOMENTUM, weight_decay=DECAY, lr_policy="fixed")
    solver = Solver(
        pb.SolverParameter(net_param=parse(NET), max_iter=3, **common, **fields),
        backends.select(backend),
        seed=0,
    )
    solver.load()
    for array in solver.net.inputs.values():
        array[...] = normal(*array.shape)
    return solver


def newton_schulz(matrix, steps):
    """Each step is a polynomial of the singular values, and leaves the singular vectors alone."""
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(steps):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize(
    ("backend", "steps", "rescale"), [("reference", 1, False), ("reference", 5, False), ("native", 3, True)]
)
def test_muon_follows_its_definition(backend, steps, rescale):
    solver = muon_solver(backend, muon_steps=steps, muon_rescale=rescale)
    params = {(name, i): blob for name, blobs in solver.net.params.items() for i, blob in enumerate(blobs)}
    velocities = dict.fromkeys(params, 0)
    for _ in range(2):
        before = {key: blob.astype(float) for key, blob in params.items()}
        solver.step()
        for key, w in before.items():
            g, rate = gradient(solver.net, *key), RATE * (2 if key == ("tall", 0) else 1)
            if key in [("wide", 0), ("tall", 0)]:
                velocities[key] = MOMENTUM * velocities[key] + g
                ahead = (g + MOMENTUM * velocities[key]).reshape(len(w), -1)
                step = newton_schulz(ahead, steps).reshape(w.shape) * max(1, len(w) / w[0].size) ** 0.5
                w = w * (len(w) ** 0.5 / np.linalg.norm(w) if rescale else 1)
                expected = w - rate * (step + DECAY * w)
            else:  # biases and the classifier get Nesterov's rule
                velocities[key] = MOMENTUM * velocities[key] + g + DECAY * w
                expected = w - rate * (g + DECAY * w + MOMENTUM * velocities[key])
            np.testing.assert_allclose(params[key], expected, atol=1e-4, err_msg=str(key))


def test_many_steps_stay_bounded_on_a_gradient_of_low_rank():
    solver = muon_solver("reference", muon_steps=20)
    before = solver.net.params["tall"][0] * (1 - 2 * RATE * DECAY)
    solver.step()  # three scores give the 17 x 12 matrix a gradient of rank 3
    step = (before - solver.net.params["tall"][0]) / (2 * RATE * (17 / 12) ** 0.5)
    values = np.linalg.svd(step, compute_uv=False)
    assert values[2] > 0.6 and values[0] < 1.25


def test_a_gradient_that_is_not_finite_moves_no_weight():
    solver = muon_solver("reference", muon_rescale=True)
    before = solver.net.store.values.copy()
    solver.net.inputs["target"][0] = np.nan
    solver.step()
    with pytest.raises(DivergedError):
        solver.check()
    np.testing.assert_array_equal(solver.net.store.values, before)
