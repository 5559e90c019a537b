"""Our net and timm's model of one architecture, with the same weights, on the same batch."""

import tempfile
from pathlib import Path

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.exports.pytorch import to_state_dict
from resnet_cli.presets.backbones import BACKBONES, network
from resnet_cli.runs.weights import fill_completely, open_weights

CLASSES = 7


def their_step(model, images):
    """The logits, and the gradients of the cross-entropy by name, when image k is of class k."""
    import torch

    logits = model.train()(torch.tensor(images))
    torch.nn.functional.cross_entropy(logits, torch.arange(len(images))).backward()
    return logits.detach().numpy(), {key: p.grad.numpy() for key, p in model.named_parameters()}


def our_net(architecture, images, backend):
    definition, scores = network(architecture, images.shape, CLASSES), BACKBONES[architecture].classifier
    definition.layer.add(name="label", type="Input", top=["label"]).input_param.shape.add(dim=[len(images)])
    definition.layer.add(name="loss", type="SoftmaxWithLoss", bottom=[scores, "label"], top=["loss"])
    net = Net(definition, pb.TRAIN, backend=backend, keep=[scores], fill=False)
    net.inputs["data"][...], net.inputs["label"][...] = images, range(len(images))
    return net


def our_step(net, state):
    """As `their_step`, with the weights of a `state_dict`."""
    from safetensors.numpy import save_file

    with tempfile.TemporaryDirectory() as folder:
        save_file(state, Path(folder, "weights.safetensors"))
        fill_completely(net, [open_weights(Path(folder, "weights.safetensors"))])
    net.forward_backward()
    for parameter in net.store.parameters:  # the export then gives each gradient its weight's name and shape
        if parameter.learns:
            net.store.view(net.store.values, parameter)[...] = net.store.view(net.store.gradients, parameter)
    (logits,) = net.kept.values()
    return logits, to_state_dict(net, net.definition.name)


def relative_error(ours, theirs):
    """The largest difference between two lists of arrays, over the largest of their values."""
    difference = max(np.abs(a - b).max() for a, b in zip(ours, theirs, strict=True))
    return difference / max(np.abs(b).max() for b in theirs)
