"""Running a Net, sharing its parameters, and loading weights."""

import re

import numpy as np
import pytest

from resnet_cli import backends
from resnet_cli.config import array_to_blob
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.engine.weights import copy_weights, fresh_layers, require_loaded
from resnet_cli.errors import ResnetError
from tests.support.small_nets import build, gradient, inputs, layer, normal, parse


def dense(bottom, top, outputs=3, extra=""):
    fields = f'inner_product_param {{ num_output: {outputs} weight_filler {{ type: "xavier" }} }} {extra}'
    return layer("InnerProduct", fields, bottom, top)


X = normal(4, 2, 3, 3)
CONV = 'convolution_param { num_output: 5 kernel_h: 2 kernel_w: 3 weight_filler { type: "msra" } }'
BODY = layer("Convolution", CONV, "x", "a") + layer("BatchNorm", "", "a", "a", name="bn") + dense("a", "y")
PENALTY = layer("Reduction", "reduction_param { operation: SUMSQ } loss_weight: 0.5", "y", "loss")


def test_outputs_are_the_unread_tops_in_order_of_name():
    net = build(BODY + PENALTY + layer("TanH", "", "y", "extra"), x=X, unused=[1])
    assert list(net.forward()) == ["extra", "loss", "unused"]
    assert net.loss_weights == {"loss": 0.5} and net.loss == 0.5 * net.outputs["loss"]


def test_reading_blobs_changes_nothing():
    net = build(BODY + PENALTY, backend=backends.select(), x=X)
    net.forward_backward()
    before = net.store.values.copy(), net.store.gradients.copy()
    assert (net.blobs["y"] ** 2).sum() == pytest.approx(net.outputs["loss"], rel=1e-5)
    np.testing.assert_array_equal(net.store.values, before[0])
    np.testing.assert_array_equal(net.store.gradients, before[1])


def test_kept_blobs_outlive_the_pass():
    net = Net(parse(inputs(x=X.shape) + BODY + PENALTY), pb.TRAIN, keep=["y"])
    net.inputs["x"][...] = X
    net.forward_backward()
    assert (net.kept["y"] ** 2).sum() == pytest.approx(net.outputs["loss"], rel=1e-5)


def test_a_test_net_and_its_twin_follow_the_training_nets_weights():
    training = build(BODY, backend=backends.select(), x=X)
    testing = build(BODY, pb.TEST, training.backend, share=training, x=X)
    twin = testing.with_batch(1)
    twin.inputs["x"][...] = X[2:3]
    training.forward()
    before = testing.forward()["y"].copy()
    training.params["y"][0][...] *= 2
    np.testing.assert_allclose(testing.forward()["y"], 2 * before, rtol=1e-5)
    np.testing.assert_allclose(twin.forward()["y"], 2 * before[2:3], rtol=1e-4)


def test_frozen_layers_get_no_backward_work():
    frozen = "param { lr_mult: 0 } param { lr_mult: 0 }"
    net = build(dense("x", "a", extra=frozen) + layer("ReLU", "", "a", "b") + dense("b", "y") + PENALTY, x=X)
    assert {node.layer for step in net.training.steps for node in step.nodes if node.backward} == {
        "y",
        "loss",
        "(loss)",
    }


def test_groups_hold_parameters_of_equal_multipliers():
    text = dense("x", "a", extra="param {} param { lr_mult: 2 decay_mult: 0 }") + dense("a", "y")
    net = build(text + layer("BatchNorm", "", "y", "z"), x=X)
    for value, group in enumerate(net.store.groups, 1):
        net.store.values[group.span] = value
    net.store.values[net.store.statistics] = 9
    assert [(group.lr_mult, group.decay_mult) for group in net.store.groups] == [(1, 1), (2, 0)]
    assert [np.unique(blob).item() for blobs in net.params.values() for blob in blobs] == [
        1,
        2,
        1,
        1,
        9,
        9,
        9,
    ]


def test_permissive_sharing_reshapes_and_shared_statistics_move_twice():
    tied = 'param { name: "w" share_mode: PERMISSIVE }'
    net = build(dense("x", "a", 3, tied) + dense("a", "y", 18, tied) + PENALTY, x=X)
    w = net.params["a"][0]
    net.forward_backward()
    np.testing.assert_allclose(net.blobs["y"], X.reshape(4, 18) @ w.T @ w.reshape(18, 3).T)
    assert gradient(net, "y").shape == (3, 18)

    sums = 'param { name: "m" } param { name: "v" } param { name: "s" }'
    net = build(layer("BatchNorm", sums, "a", "p") + layer("BatchNorm", sums, "b", "q"), a=[[1]], b=[[10]])
    net.forward()
    np.testing.assert_allclose(np.ravel(net.params["p"]), [10.999, 0, 1.999], rtol=1e-6)


def test_the_first_bad_layer_is_found_by_weight_by_top_and_by_gradient():
    net = build(BODY + PENALTY, x=X)
    net.forward_backward()
    assert net.first_bad_layer() is None
    net.params["y"][1][0] = np.inf
    assert net.first_bad_layer() == "y"
    assert build(layer("Log", "", "x", "log") + dense("log", "y"), x=X).first_bad_layer() == "log"
    net = build(dense("x", "a") + layer("Power", "power_param { power: 0.5 } loss_weight: 1", "a"), x=0 * X)
    net.forward_backward()
    assert net.first_bad_layer() == "a"


def test_the_seed_decides_the_initial_weights():
    first, again, other = (build(BODY, seed=seed, x=X).store.values for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


def test_depth_needs_no_recursion():
    chain = "".join(layer("Bias", "", "x", "x", name=f"b{index}") for index in range(1500))
    model = Model(parse(inputs(x=(1, 2)) + chain + layer("TanH", "loss_weight: 1")), pb.TRAIN)
    assert len(model.gradients) == 1500
    assert model.plan(backends.select(), backward=True).steps


def test_weights_load_by_name_in_caffes_order():
    target = build(BODY + dense("y", "new"), x=X)
    layers = [
        pb.LayerParameter(name=name, blobs=[array_to_blob(np.arange(x.size).reshape(x.shape)) for x in blobs])
        for name, blobs in reversed(build(BODY + dense("y", "old"), x=X).params.items())
    ]
    loaded = copy_weights(target, pb.NetParameter(layer=layers), "w.caffemodel")
    assert loaded == ["a", "bn", "y"] and fresh_layers(target, loaded) == ["new"]
    assert target.params["a"][0].ravel().tolist() == list(range(60))
    with pytest.raises(ResnetError, match="the weights have nothing for 'new'"):
        require_loaded(target, loaded)


def test_old_blobs_of_four_axes_load():
    net = build(dense("x", "y", 2), x=[[1, 10, 100]])
    blobs = [
        pb.BlobProto(num=1, channels=1, height=2, width=3, data=range(6)),
        pb.BlobProto(num=1, channels=1, height=1, width=2, data=[0.5, 0.25]),
    ]
    copy_weights(net, pb.NetParameter(layer=[pb.LayerParameter(name="y", blobs=blobs)]), "old")
    assert net.forward()["y"].tolist() == [[210.5, 543.25]]


def test_blobs_inside_a_definition_are_the_initial_values():
    assert build(layer("Scale", "blobs { shape { dim: 2 } data: [2, 3] }"), x=[[1, 1]]).forward()[
        "y"
    ].tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("name", "shapes", "cause"),
    [
        ("other", [(3,)], "w matches no layer: it has weights for 'other', and the net needs them for 'y'"),
        ("y", [], "it has no weights at all"),
        ("y", [(3, 18)], "needs weights of shapes [(3, 18), (3,)], but w has [(3, 18)]"),
        ("y", [(18, 3), (3,)], "but w has [(18, 3), (3,)]"),
    ],
)
def test_weights_that_do_not_fit_are_refused(name, shapes, cause):
    source = pb.LayerParameter(name=name, blobs=[array_to_blob(np.zeros(shape)) for shape in shapes])
    with pytest.raises(ResnetError, match=re.escape(cause)):
        copy_weights(build(dense("x", "y"), x=X), pb.NetParameter(layer=[source]), "w")
