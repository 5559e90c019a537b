"""OpenCV must give the engine's numbers. OpenCV 4 may refuse a model instead, but never one of the presets.

`.ci/run` runs this with both OpenCV 4 and OpenCV 5.
"""

from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from resnet_cli.config import schema as pb
from resnet_cli.data import Preprocessor
from resnet_cli.exports.command import to_onnx
from resnet_cli.exports.onnx_graph import ANY_BATCH, Graph, Port
from resnet_cli.exports.onnx_images import image_port, preprocess
from resnet_cli.exports.onnx_nets import blobs_to_onnx, freest
from resnet_cli.presets.generate import generate
from tests.support.exported_nets import parsed, with_random_weights
from tests.support.random_nets import BLOCKS, random_net

pytestmark = pytest.mark.usefixtures("reference_backend")

cv2 = pytest.importorskip("cv2")
onnx = pytest.importorskip("onnx")

REFUSALS = [cv2.error] if cv2.__version__.startswith("4.") else []


def in_opencv(content, inputs):
    net = cv2.dnn.readNetFromONNX(np.frombuffer(content, np.uint8))
    for port in onnx.load_from_string(content).graph.input:
        net.setInput(cv2.Mat(np.ascontiguousarray(inputs[port.name]), wrap_channels=False), port.name)
    return net.forward()


def assert_agrees(content, net, blob, samples=None):
    for name, array in net.inputs.items():
        array[...] = (
            samples[name][: len(array)] if samples else np.random.default_rng(0).normal(-1, 1, array.shape)
        )
    expected = net.blobs[blob].ravel()
    np.testing.assert_allclose(
        in_opencv(content, net.inputs).ravel(), expected, rtol=1e-3, atol=1e-4, err_msg=blob
    )


def with_open_sizes(net, blob):
    return freest(net, lambda model: blobs_to_onnx(net, model, [blob]))


@pytest.mark.parametrize("seed", range(len(BLOCKS)))
def test_random_nets(seed):
    draft = random_net(seed)
    net = with_random_weights(draft.ours)
    for content in to_onnx(net, [draft.last_map]), with_open_sizes(net, draft.last_map):
        with suppress(*REFUSALS):
            assert_agrees(content, net, draft.last_map, draft.samples)


@pytest.mark.parametrize(
    "layer",
    [
        'type: "Pooling" pooling_param { pool: AVE kernel_size: 3 stride: 1 pad: 1 }',
        'type: "Pooling" pooling_param { pool: AVE kernel_size: 3 stride: 2 }',
        'type: "Pooling" pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 count_pad: false }',
        'type: "Pooling" pooling_param { pool: MAX kernel_size: 3 stride: 2 }',
        'type: "Deconvolution" convolution_param { num_output: 2 kernel_size: 3 stride: 2 dilation: 2 }',
        'type: "BNLL"',
        'type: "MVN" mvn_param { across_channels: true }',
        'type: "Reduction" reduction_param { axis: 1 coeff: 3 }',
        'type: "BatchNorm" batch_norm_param { use_global_stats: false }',
    ],
)
def test_layers_whose_plain_form_opencv_gets_wrong(layer):
    net = with_random_weights(parsed((2, 3, 6, 7), layer))
    assert_agrees(to_onnx(net), net, "y0")
    with suppress(*REFUSALS):
        assert_agrees(with_open_sizes(net, "y0"), net, "y0")


@pytest.mark.parametrize(
    ("preset", "options"), [("demo", {}), ("cifar10-resnet20", {"depth": 8, "shortcut": "zero-pad"})]
)
def test_presets_take_any_batch_size(preset, options, tmp_path):
    net = with_random_weights(generate(preset, tmp_path, **options).deploy)
    (output,) = net.model.outputs
    content = with_open_sizes(net, output)
    for batch in 1, 3:
        assert_agrees(content, net.with_batch(batch), output)


@pytest.mark.parametrize("size", [(61, 97), (13, 11)])
@pytest.mark.parametrize(
    "steps",
    [
        dict(transform=dict(resize=24, crop_size=20)),
        dict(transform=dict(resize=24, crop_size=20, interpolation="BICUBIC", channel_order="BGR")),
        dict(height=20, width=30, antialias=True),
        dict(height=20, width=30),
    ],
)
def test_resizing_is_within_one_level_of_a_tests(steps, size, tmp_path):
    preprocessing = pb.Preprocessing(channels=3, **steps)
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "noise.png")
    graph = Graph([port := image_port(preprocessing, ANY_BATCH)])
    content = graph.to_model("", [(Port("data", "NCHW"), preprocess(graph, port, preprocessing))])
    expected = Preprocessor(preprocessing)([tmp_path / "noise.png"])
    with suppress(*REFUSALS):
        np.testing.assert_allclose(in_opencv(content, {"image": pixels[None]}), expected, atol=1)
