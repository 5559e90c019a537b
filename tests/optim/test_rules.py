"""Each rule on a least-squares problem, whose gradient is known in closed form."""

import numpy as np
import pytest
from google.protobuf import text_format

from resnet_cli import backends
from resnet_cli.config import schema as pb
from resnet_cli.training.solver import Solver

RATE, DECAY, DELTA, STEPS = 0.05, 0.02, 1e-3, 4
NET = """
layer { name: "in" type: "Input" top: "x" top: "y"
  input_param { shape { dim: 7 dim: 5 } shape { dim: 7 dim: 3 } } }
layer { name: "fc" type: "InnerProduct" bottom: "x" top: "fc" param { lr_mult: 2 decay_mult: 0.5 }
  inner_product_param { num_output: 3 bias_term: false weight_filler { type: "xavier" } } }
layer { name: "loss" type: "EuclideanLoss" bottom: "fc" bottom: "y" top: "loss" }
"""
X, Y = (np.random.default_rng(width).normal(size=(7, width)) for width in (5, 3))


def gradient_at(w):
    return (X @ w.T - Y).T @ X / len(X)


def trajectory(backend="reference", start=None, **fields):
    """The weights before and after each step, and the solver."""
    common = dict(base_lr=RATE / 2, weight_decay=DECAY * 2, delta=DELTA, lr_policy="fixed", max_iter=STEPS)
    config = pb.SolverParameter(net_param=text_format.Parse(NET, pb.NetParameter()), **common | fields)
    solver = Solver(config, backends.select(backend), seed=0)
    solver.load()
    solver.net.inputs["x"][...], solver.net.inputs["y"][...] = X, Y
    if start is not None:
        solver.net.params["fc"][0][...] = start
    weights = [solver.net.params["fc"][0].astype(float)]
    for _ in range(STEPS):
        solver.step()
        weights.append(solver.net.params["fc"][0].astype(float))
    return weights, solver


def defined_step(rule, g, h, v, t):
    """The step and the two histories, as Caffe's documentation gives them."""
    match rule:
        case "SGD":
            return 0.9 * h + RATE * g, 0.9 * h + RATE * g, v
        case "Nesterov":
            return 0.81 * h + 1.9 * RATE * g, 0.9 * h + RATE * g, v
        case "AdaGrad":
            return RATE * g / (np.sqrt(h + g * g) + DELTA), h + g * g, v
        case "RMSProp":
            h = 0.99 * h + 0.01 * g * g
            return RATE * g / (np.sqrt(h) + DELTA), h, v
        case "AdaDelta":
            h = 0.9 * h + 0.1 * g * g
            step = g * np.sqrt((v + DELTA) / (h + DELTA))
            return RATE * step, h, 0.9 * v + 0.1 * step * step
        case "Adam":
            h, v = 0.9 * h + 0.1 * g, 0.999 * v + 0.001 * g * g
            return RATE * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * h / (np.sqrt(v) + DELTA), h, v


@pytest.mark.parametrize(
    ("rule", "backend"),
    [(rule, "reference") for rule in ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam")]
    + [("Adam", "native")],
)
def test_a_rule_follows_its_definition(rule, backend):
    weights, _ = trajectory(backend, type=rule, momentum=0 if rule in ("AdaGrad", "RMSProp") else 0.9)
    w, h, v = weights[0], 0, 0
    for t in range(1, STEPS + 1):
        step, h, v = defined_step(rule, gradient_at(w) + DECAY * w, h, v, t)
        w = w - step
        np.testing.assert_allclose(weights[t], w, atol=2e-5)


def test_adamw_is_pytorchs(from_torch):
    start = np.random.default_rng(0).normal(size=(3, 5))

    def weights_after_each_step():
        import torch

        w, steps = torch.tensor(start), []
        optimizer = torch.optim.AdamW([w], lr=RATE, eps=DELTA, weight_decay=DECAY)
        for _ in range(STEPS):
            w.grad = torch.tensor(gradient_at(w.numpy()))
            optimizer.step()
            steps.append(w.clone())
        return steps

    weights, _ = trajectory(type="AdamW", momentum=0.9, start=start)
    np.testing.assert_allclose(weights[1:], from_torch(weights_after_each_step), atol=1e-5)


def test_adamw_decays_the_weights_directly():
    (w, decayed, *_), _ = trajectory(type="AdamW", momentum=0.9)
    g = gradient_at(w)
    np.testing.assert_allclose(decayed, w * (1 - RATE * DECAY) - RATE * g / (abs(g) + DELTA), atol=1e-6)


@pytest.mark.parametrize("limit", [0.1, 1000])
def test_clipping_measures_the_undivided_sum_and_precedes_l1_decay(limit):
    (w, moved, *_), _ = trajectory(clip_gradients=limit, iter_size=3, regularization_type="L1")
    total = 3 * gradient_at(w)
    clipped = total * min(1, limit / np.linalg.norm(total))
    np.testing.assert_allclose(moved, w - RATE * (clipped / 3 + DECAY * np.sign(w)), atol=1e-6)


def test_the_average_weighs_recent_weights_most_and_leaves_training_alone():
    weights, solver = trajectory(ema_decay=0.5)
    with solver.update.averaged():
        averaged = solver.net.params["fc"][0].copy()
    np.testing.assert_allclose(averaged, np.average(weights[1:], axis=0, weights=[1, 2, 4, 8]), atol=1e-6)
    np.testing.assert_array_equal(solver.net.params["fc"][0], trajectory()[0][-1])
