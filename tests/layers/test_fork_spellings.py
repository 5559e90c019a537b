import numpy as np
import pytest
from google.protobuf import text_format

from resnet_cli import TEST, TRAIN, Net, backends
from resnet_cli.config import schema as pb

SETTINGS = "num_output: 4 kernel_size: 3 pad: 1 stride: 2"


def outputs(layers, phase):
    """Of a chain of layers, each given as its type and fields, with the same blobs in the same order."""
    text = 'layer { name: "in" type: "Input" top: "x0" input_param { shape { dim: [3, 4, 6, 6] } } }'
    for n, (kind, fields) in enumerate(layers):
        text += f'layer {{ name: "l{n}" type: "{kind}" bottom: "x{n}" top: "x{n + 1}" {fields} }}'
    net = Net(text_format.Parse(text, pb.NetParameter()), phase, {}, backends.select("reference"))
    rng = np.random.default_rng(0)
    for blob in (blob for blobs in net.params.values() for blob in blobs):
        blob[...] = rng.uniform(0.5, 2, blob.shape)
    net.inputs["x0"][...] = rng.normal(0, 5, (3, 4, 6, 6))
    return net.forward()[f"x{len(layers)}"]


@pytest.mark.parametrize("phase", [TRAIN, TEST])
@pytest.mark.parametrize(
    ("fork", "usual"),
    [
        (("ReLU6", ""), [("Clip", "clip_param { min: 0 max: 6 }")]),
        (
            ("DepthwiseConvolution", f"convolution_param {{ {SETTINGS} group: 4 }}"),
            [("Convolution", f"convolution_param {{ {SETTINGS} group: 4 }}")],
        ),
        (
            ("BatchNorm", "batch_norm_param { scale_bias: true }"),
            [("BatchNorm", ""), ("Scale", "scale_param { bias_term: true }")],
        ),
    ],
)
def test_a_forks_layer_is_the_usual_one(fork, usual, phase):
    np.testing.assert_allclose(outputs([fork], phase), outputs(usual, phase), atol=1e-5)
