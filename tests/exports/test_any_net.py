"""`export -raw` on nets that are no classifiers, against the same nets run through pycaffe's interface."""

import numpy as np
import pytest

from resnet_cli import caffe
from resnet_cli.caffe import layers as L

pytestmark = pytest.mark.usefixtures("reference_backend")
onnxruntime = pytest.importorskip("onnxruntime")

FILLED = dict(weight_filler=dict(type="msra"), bias_filler=dict(type="gaussian"))


def images(*names, shape=(2, 3, 16, 16)):
    n = caffe.NetSpec()
    for name in names:
        n[name] = L.Input(shape=dict(dim=list(shape)))
    return n


@pytest.fixture
def exported(tmp_path, resnet):
    """From a NetSpec to the net, and its model in ONNX Runtime."""

    def export(n):
        model, weights, out = (tmp_path / name for name in ("net.prototxt", "net.caffemodel", "net.onnx"))
        model.write_text(str(n.to_proto()))
        net = caffe.Net(model, caffe.TEST)
        net.save(weights)
        result = resnet("export", "-raw", "-model", model, "-weights", weights, "-out", out)
        assert result.exit_code == 0, result.output
        return net, onnxruntime.InferenceSession(out)

    return export


def assert_agrees(net, session, end=None, **shapes):
    inputs = {
        name: np.random.default_rng(len(name)).random(shape, np.float32) for name, shape in shapes.items()
    }
    for name, values in inputs.items():
        net.blobs[name].reshape(*values.shape)
        net.blobs[name].data[...] = values
    net.forward(end=end)
    for output, values in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        assert values.shape == net.blobs[output.name].shape
        np.testing.assert_allclose(values, net.blobs[output.name].data, rtol=1e-3, atol=1e-4)


def ports(side):
    return {port.name: port.shape for port in side}


def test_a_segmenter_takes_any_batch_and_image_size(exported):
    n = images("data")
    n.conv = L.Convolution(n.data, num_output=4, kernel_size=3, pad=5, **FILLED)
    n.pool = L.Pooling(n.conv, kernel_size=2, stride=2)
    n.up = L.Deconvolution(n.pool, convolution_param=dict(num_output=5, kernel_size=4, stride=2, **FILLED))
    n.score = caffe.coord_map.crop(n.up, n.data)
    n.label = L.Input(shape=dict(dim=[2, 1, 16, 16]))
    n.loss = L.SoftmaxWithLoss(n.score, n.label)
    net, session = exported(n)
    assert ports(session.get_inputs()) == {"data": ["batch", 3, "height", "width"]}
    for shape in (2, 3, 16, 16), (1, 3, 23, 10), (3, 3, 1, 2):
        assert_agrees(net, session, end="score", data=shape)


def test_a_siamese_net_gives_both_embeddings(exported):
    n = images("left", "right_one")
    shared = dict(num_output=4, param=[dict(name="w"), dict(name="b")], **FILLED)
    n.a, n.b = L.InnerProduct(n.left, **shared), L.InnerProduct(n.right_one, **shared)
    n.similar = L.Input(shape=dict(dim=[2]))
    n.loss = L.ContrastiveLoss(n.a, n.b, n.similar)
    net, session = exported(n)
    assert ports(session.get_inputs()) == {name: ["batch", 3, 16, 16] for name in ("left", "right_one")}
    assert list(ports(session.get_outputs())) == ["a", "b"]
    assert_agrees(net, session, end="b", left=(5, 3, 16, 16), right_one=(5, 3, 16, 16))


@pytest.mark.parametrize("shape", [(1, 3, 16, 16), (1, 7)])
def test_a_regression_gets_no_softmax(exported, shape):
    n = images("x", shape=shape)
    n.position = L.InnerProduct(n.x, num_output=2, **FILLED)
    assert_agrees(*exported(n), x=(4, *shape[1:]))


def test_a_size_that_a_layer_has_written_in_stays_fixed(exported):
    n = images("data")
    n.mean = L.Reduction(
        L.Convolution(n.data, num_output=2, kernel_size=1, **FILLED), operation="MEAN", axis=2
    )
    net, session = exported(n)
    assert ports(session.get_inputs()) == {"data": ["batch", 3, 16, 16]}
    assert_agrees(net, session, data=(3, 3, 16, 16))


def test_a_classifier_with_global_pooling_takes_any_image_size(exported):
    n = images("data")
    n.pool = L.Pooling(L.Convolution(n.data, num_output=4, kernel_size=3, **FILLED), global_pooling=True)
    n.probabilities = L.Softmax(L.InnerProduct(n.pool, num_output=3, **FILLED))
    assert_agrees(*exported(n), data=(3, 3, 9, 30))
