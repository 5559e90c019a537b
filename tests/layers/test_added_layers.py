"""The layers that Caffe lacks, against their papers' definitions written in NumPy."""

import numpy as np
import pytest

from resnet_cli import ResnetError, backends
from resnet_cli.config import schema as pb
from resnet_cli.exports.command import to_onnx
from tests.layers.test_layer_gradients import check_against_differences
from tests.support.small_nets import as_parameter, build, gradient, layer, normal

X = 3 * normal(3, 6, 4, 5) + 1
GAIN, BIAS = normal(2, 6, 1, 1, seed=1)


def standardised(x, axes):
    standard = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)
    return standard.reshape(X.shape) * GAIN + BIAS


def mean_of_neighbours(x):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    return np.nanmean(np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3)), (4, 5))


CASES = {
    "LayerNorm": ("layer_norm_param { eps: 0.01 }", standardised(X, 1)),
    "GroupNorm": ("group_norm_param { group: 2 eps: 0.01 }", standardised(X.reshape(3, 2, -1), 2)),
    "HardSigmoid": ("", np.clip(X + 3, 0, 6) / 6),
    "HardSwish": ("", X * np.clip(X + 3, 0, 6) / 6),
    "Pooling": ("pooling_param { pool: AVE kernel_size: 3 pad: 1 count_pad: false }", mean_of_neighbours(X)),
}


def net_with(kind, **settings):
    """The layer, between a parameter that shows its input's gradient and a loss."""
    text = as_parameter("x", "h") + layer(kind, CASES[kind][0], "h")
    net = build(text + layer("EuclideanLoss", "", "y target", "loss"), x=X, target=X[::-1], **settings)
    for array, values in zip(net.params.get("y", ()), (GAIN, BIAS), strict=False):
        array[...] = values.ravel()
    return net


@pytest.mark.parametrize("kind", CASES)
def test_values_and_gradients(kind):
    net, native = net_with(kind), net_with(kind, backend=backends.select())
    check_against_differences(net)
    net.forward_backward()
    native.forward_backward()
    np.testing.assert_allclose(net.blobs["y"], CASES[kind][1], atol=1e-7)
    np.testing.assert_allclose(native.loss, net.loss, rtol=1e-5)
    np.testing.assert_allclose(gradient(native, "h"), gradient(net, "h"), atol=2e-5)


@pytest.mark.parametrize("kind", CASES)
def test_export_to_onnx(kind):
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(to_onnx(net_with(kind, phase=pb.TEST), ["y"]))
    np.testing.assert_allclose(session.run(None, {"x": np.float32(X)})[0], CASES[kind][1], atol=1e-5)


def test_stochastic_depth_keeps_or_drops_whole_samples():
    text = layer("Dropout", "dropout_param { dropout_ratio: 0.25 per_sample: true }")
    y = build(text, backend=backends.select(), x=np.ones((400, 3, 2, 2))).forward()["y"].reshape(400, -1)
    assert (y == y[:, :1]).all()
    np.testing.assert_allclose(np.unique(y), [0, 4 / 3])
    assert 80 < (y[:, 0] == 0).sum() < 120


def test_gates_norms_and_stochastic_depth_are_all_compiled():
    text = "".join(
        [
            as_parameter("x", "h"),
            layer("GroupNorm", "group_norm_param { group: 3 }", "h", "grouped"),
            layer("LayerNorm", "", "grouped", "normed"),
            layer("Pooling", "pooling_param { pool: AVE global_pooling: true }", "normed", "squeezed"),
            layer("InnerProduct", "inner_product_param { num_output: 6 }", "squeezed", "gate"),
            layer("Scale", "scale_param { axis: 0 }", "normed gate", "scaled"),
            layer("Dropout", "dropout_param { per_sample: true }", "scaled", "kept"),
            layer("Axpy", "loss_weight: 1", "gate kept h", "total"),
        ]
    )
    steps = build(text, x=X).model.plan(backends.select(), backward=True).steps
    assert [step.nodes[0].layer for step in steps if not step.is_compiled] == ["(loss)"]


def test_groups_must_divide_the_channels():
    with pytest.raises(ResnetError, match="group must be a divisor of the 6 channels, but it is 32"):
        build(layer("GroupNorm"), x=X)
