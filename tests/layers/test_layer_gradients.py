"""Every layer's gradient against finite differences in float64, on random nets that use them all."""

import numpy as np
import pytest

from resnet_cli import backends
from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.layer_types import LAYER_TYPES
from tests.support.random_nets import BLOCKS, random_net, random_weights
from tests.support.small_nets import as_parameter, build, gradient, layer, normal

SEEDS = range(3 * len(BLOCKS))


def prepared(seed, backend):
    draft = random_net(seed)
    definition = filter_net(draft.ours, pb.TRAIN)
    for each in definition.layer:
        each.ClearField("propagate_down")  # it makes the gradient differ from the derivative on purpose
        each.ClearField("phase")  # so that Dropout drops
        if each.type == "ContrastiveLoss":  # the other version's gradient is damped, as Caffe's is
            each.contrastive_loss_param.legacy_version = True
    net = Net(definition, pb.TRAIN, backend=backend)
    for name, arrays in random_weights(net.model, np.random.RandomState(seed)).items():
        for target, values in zip(net.params[name], arrays, strict=True):
            target[...] = values
    for name, array in net.inputs.items():
        array[...] = draft.samples[name][: draft.batch]
    producers = {top: each for each in definition.layer for top in each.top}
    for each in definition.layer:
        if each.type in ("RNN", "LSTM"):  # start every sequence, so that no pass depends on the one before
            net.inputs[producers[each.bottom[1]].bottom[0]][0] = 0
    return net


def check_against_differences(net, step=1e-6):
    net.forward_backward()
    learning = [parameter for parameter in net.store.parameters if parameter.learns]
    for index, parameter in enumerate(learning):
        values, direction = net.store.view(net.store.values, parameter), normal(*parameter.shape, seed=index)
        start, losses = values.copy(), []
        for sign in (1, -1):
            values[...] = start + sign * step * direction
            net.forward()
            losses.append(float(net.loss))
        values[...] = start
        slope = np.sum(net.store.view(net.store.gradients, parameter) * direction)
        assert slope == pytest.approx((losses[0] - losses[1]) / (2 * step), rel=1e-5, abs=1e-7), (
            parameter.layer
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_gradients_match_finite_differences(seed):
    check_against_differences(prepared(seed, backends.ReferenceBackend(np.float64)))


def test_the_random_nets_use_every_layer_type_with_a_gradient():
    used = {each.type for seed in SEEDS for each in random_net(seed).ours.layer}
    used |= {"GELU", "GroupNorm", "HardSigmoid", "HardSwish", "LayerNorm"}  # these have tests of their own
    used |= {"DepthwiseConvolution", "ReLU6", "HuberLoss", "Rescale"}
    assert set(LAYER_TYPES) - used == {"Data", "HDF5Data", "ImageData", "MemoryData", "Python", "Threshold"}


@pytest.mark.parametrize("seed", range(0, len(BLOCKS), 5))
def test_the_default_back_end_agrees_with_the_reference(seed):
    nets = [prepared(seed, backend) for backend in (backends.select(), backends.ReferenceBackend(np.float64))]
    for net in nets:
        net.forward_backward()
    for buffer in ("gradients", "values"):
        found, expected = (getattr(net.store, buffer) for net in nets)
        assert np.linalg.norm(found - expected) <= 1e-3 * np.linalg.norm(expected)


IN_PLACE = [
    ("Sigmoid", ""),
    ("Scale", "scale_param { filler { value: 2 } bias_term: true }"),
    ("ReLU", "relu_param { negative_slope: -0.5 }"),
    ("BatchNorm", ""),
    ("AbsVal", ""),
    ("GELU", ""),
    ("Pooling", "pooling_param { kernel_size: 2 }"),
    ("Convolution", 'convolution_param { num_output: 2 kernel_size: 1 weight_filler { type: "msra" } }'),
    ("TanH", "loss_weight: 1"),
]


def test_layers_that_are_unsafe_in_place_in_caffe_are_right_here():
    chain = "".join(layer(kind, fields, "h", "h", name=kind) for kind, fields in IN_PLACE)
    check_against_differences(build(as_parameter("x", "h") + chain, x=normal(2, 3, 4, 4)))


def test_an_in_place_sum_keeps_its_first_bottom():
    x, other = normal(2, 3), normal(2, 3, seed=1)
    net = build(layer("Eltwise", "", "x other", "x", name="sum"), x=x, other=other)
    np.testing.assert_allclose(net.forward()["x"], x + other)


@pytest.mark.parametrize(
    ("kind", "fields", "x", "slopes"),
    [
        ("ReLU", "", [0], [0]),
        ("ReLU", "relu_param { negative_slope: 0.25 }", [0], [0.25]),
        ("ELU", "elu_param { alpha: 0.5 }", [0, 1e4, -1e4], [0.5, 1, 0]),
        ("AbsVal", "", [0], [0]),
        ("Clip", "clip_param { min: -1 max: 1 }", [-1, 1, 2], [1, 1, 0]),
        ("Sigmoid", "", [0, 1e4, -1e4], [0.25, 0, 0]),
        ("Swish", "", [0, 1e4, -1e4], [0.5, 1, 0]),
        ("GELU", "", [0, 1e4, -1e4], [0.5, 1, 0]),
        ("BNLL", "", [0, 1e4, -1e4], [0.5, 1, 0]),
        ("Power", "power_param { power: 0 }", [0], [0]),
        ("Threshold", "", [-1, 1], [0, 0]),
    ],
)
def test_slopes_at_kinks_and_extremes_are_caffes(kind, fields, x, slopes):
    text = as_parameter("x", "h") + layer(kind, f"{fields} loss_weight: 1", "h")
    net = build(text, backend=backends.select(), x=[x])
    net.forward_backward()
    np.testing.assert_allclose(gradient(net, "h"), [slopes], atol=1e-6)
