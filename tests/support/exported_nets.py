"""Test nets with random weights, to export."""

import numpy as np
from google.protobuf import text_format

from resnet_cli.backends import ReferenceBackend
from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from tests.support.random_nets import random_weights


def with_random_weights(definition, shapes=None):
    net = Net(filter_net(definition, pb.TEST), pb.TEST, shapes, ReferenceBackend(), fill=False)
    for name, blobs in random_weights(net.model, np.random.RandomState(0)).items():
        for array, values in zip(net.params[name], blobs, strict=True):
            array[...] = values
    return net


def parsed(shape, *layers):
    text = f'layer {{ name: "x" type: "Input" top: "x" input_param {{ shape {{ dim: {list(shape)} }} }} }}'
    text += "".join(
        f'layer {{ name: "y{i}" bottom: "x" top: "y{i}" {fields} }}' for i, fields in enumerate(layers)
    )
    return text_format.Parse(text, pb.NetParameter())
