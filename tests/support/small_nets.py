"""Builds the few-layer nets that these tests need."""

import numpy as np
from google.protobuf import text_format

from resnet_cli.backends import ReferenceBackend
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net


def layer(kind, fields="", bottom="x", top="y", name=None):
    blobs = [f'bottom: "{b}"' for b in bottom.split()] + [f'top: "{t}"' for t in top.split()]
    return f'layer {{ name: "{name or top}" type: "{kind}" {" ".join(blobs)} {fields} }}\n'


def inputs(**shapes):
    return "".join(
        layer("Input", f"input_param {{ shape {{ dim: {list(shape)} }} }}", "", top)
        for top, shape in shapes.items()
    )


def as_parameter(bottom, top):
    """A layer whose parameter's gradient is the gradient of `top`, which equals `bottom`."""
    return layer("Bias", "bias_param { axis: 0 num_axes: -1 }", bottom, top)


def parse(text):
    return text_format.Parse(text, pb.NetParameter())


def build(text, phase=pb.TRAIN, backend=None, share=None, seed=0, **values):
    """A float64 net whose inputs, named by the keywords, hold their values."""
    definition = parse(inputs(**{name: np.shape(array) for name, array in values.items()}) + text)
    net = Net(definition, phase, backend=backend or ReferenceBackend(np.float64), share=share, seed=seed)
    for name, array in values.items():
        net.inputs[name][...] = array
    return net


def gradient(net, layer_name, index=0):
    return net.store.view(net.store.gradients, net.model.weighted_layers[layer_name].parameters[index])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)
