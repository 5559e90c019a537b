"""The losses and figures of tags and measurements, against PyTorch's and scikit-learn's."""

from pathlib import Path

import numpy as np
import pytest

from resnet_cli import TRAIN, Net
from resnet_cli.config import schema as pb
from resnet_cli.config import text
from resnet_cli.evaluation.targets import figures_of

RNG = np.random.default_rng(0)
PRESENT = (RNG.random((40, 3)) < [0.1, 0.5, 0.8]).astype(float)
LOGITS = np.round(2 * PRESENT - 1 + 2 * RNG.normal(size=(40, 3)))  # with ties
SCALE, SHIFT = np.array([0.001, 1, 500]), np.array([0, -3, 20_000])
MEASURED = RNG.normal(size=(40, 3)) * SCALE + SHIFT


def loss_and_gradient(layers, labels):
    definition = f"""
        layer {{ type: "Input" top: "label" input_param {{ shape {{ dim: [40, 3] }} }} }}
        layer {{ name: "x" type: "Parameter" top: "x" parameter_param {{ shape {{ dim: [40, 3] }} }} }}
        {layers}"""
    net = Net(text.parse(definition, pb.NetParameter(), Path("net")), TRAIN)
    net.params["x"][0][...], net.inputs["label"][...] = LOGITS, labels
    net.forward_backward()
    (parameter,) = net.store.parameters
    return float(net.loss), net.store.view(net.store.gradients, parameter)


def test_the_losses_of_tags_and_measurements(from_torch):
    def expected():
        import torch
        from torch.nn import functional

        x = torch.tensor(LOGITS, requires_grad=True)
        losses = [
            functional.binary_cross_entropy_with_logits(x, torch.tensor(PRESENT), reduction="sum") / len(x),
            functional.huber_loss(x, torch.tensor((MEASURED - SHIFT) / SCALE)),
        ]
        return [(loss.detach(), torch.autograd.grad(loss, x)[0]) for loss in losses]

    tags = 'layer { type: "SigmoidCrossEntropyLoss" bottom: "x" bottom: "label" top: "loss" }'
    numbers = f"""
        layer {{ type: "Rescale" bottom: "x" top: "y"
                 rescale_param {{ scale: {SCALE.tolist()} shift: {SHIFT.tolist()} }} }}
        layer {{ type: "HuberLoss" bottom: "y" bottom: "label" top: "loss"
                 huber_param {{ unit: {SCALE.tolist()} }} }}"""
    found = loss_and_gradient(tags, PRESENT), loss_and_gradient(numbers, MEASURED)
    for (loss, gradient), (their_loss, their_gradient) in zip(found, from_torch(expected), strict=True):
        assert loss == pytest.approx(their_loss, rel=1e-5)
        np.testing.assert_allclose(gradient, their_gradient, atol=1e-6)


def test_the_figures_of_tags_and_measurements(from_torch):
    answers = MEASURED + LOGITS * SCALE / 4

    def expected():
        from sklearn import metrics

        def figures(average):
            return [
                metrics.precision_score(PRESENT, LOGITS > 0, average=average and "micro"),
                metrics.recall_score(PRESENT, LOGITS > 0, average=average and "micro"),
                metrics.average_precision_score(PRESENT, LOGITS, average=average),
            ]

        errors = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
        each = [*figures(None), *(error(MEASURED, answers, multioutput="raw_values") for error in errors)]
        return np.array(each).tolist(), np.array(
            [*figures("macro"), metrics.r2_score(MEASURED, answers)]
        ).tolist()

    tags, numbers = (
        figures_of(task, "abc", [(0, truth[:25], scores[:25]), (25, truth[25:], scores[25:])])
        for task, truth, scores in ((pb.TAGS, PRESENT, LOGITS), (pb.NUMBER, MEASURED, answers))
    )
    each, overall = from_torch(expected)
    rows = [one | other for one, other in zip(tags.rows(), numbers.rows(), strict=True)]
    keys = "precision", "recall", "average_precision", "mean_error", "rms_error", "r2"
    np.testing.assert_allclose([[row[key] for row in rows] for key in keys], each, rtol=1e-6)
    outputs = tags.outputs() | numbers.outputs()
    assert [outputs[key] for key in ("precision", "recall", "mAP", "r2")] == pytest.approx(overall)
