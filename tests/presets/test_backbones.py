"""The ImageNet architectures against timm's. scripts/checks/against_timm.py goes through all of them."""

import zlib
from pathlib import Path

import numpy as np
import pytest

from resnet_cli.backends import ReferenceBackend
from resnet_cli.config import filter_net
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.exports.pytorch import to_state_dict
from resnet_cli.presets.backbones import BACKBONES, identify, network
from resnet_cli.presets.blocks import Blocks
from resnet_cli.presets.generate import generate
from tests.support.timm_twins import CLASSES, our_net, our_step, relative_error, their_step
from tests.support.torch_results import seeded_state

SMALL = ["seresnext26d_32x4d", "mobilenetv2_050", "mobilenetv3_small_075", "efficientnet_b0", "convnext_atto"]
OTHERS = [
    "seresnet18",
    "resnet50d",
    "wide_resnet50_2",
    "mobilenetv3_large_100",
    "efficientnet_b3",
    "convnext_tiny",
]


def checksum(shapes):
    return zlib.crc32(repr(sorted((key, tuple(shape)) for key, shape in shapes.items())).encode())


def digest(gradients, keys):
    """A few values from all over each gradient."""
    return np.float32(
        [gradients[key].ravel()[np.linspace(0, gradients[key].size - 1, 2, dtype=int)] for key in keys]
    )


@pytest.mark.parametrize("architecture", SMALL)
def test_timms_logits_and_gradients(architecture, from_torch):
    pytest.importorskip("safetensors")
    images = np.random.default_rng(0).normal(size=(3, 3, 36, 45))

    def learned(keys):
        return sorted(key for key in keys if "running" not in key and "tracked" not in key)

    def timms():
        import timm
        import torch

        model = timm.create_model(architecture, num_classes=CLASSES)
        shapes = {key: tensor.shape for key, tensor in model.state_dict().items()}
        model.load_state_dict({key: torch.tensor(array) for key, array in seeded_state(shapes).items()})
        logits, gradients = their_step(model.double(), images)
        return checksum(shapes), np.float32(logits), digest(gradients, learned(shapes))

    names_and_shapes, expected_logits, expected_gradients = from_torch(timms)
    net = our_net(architecture, images, ReferenceBackend(np.float64))
    shapes = {key: array.shape for key, array in to_state_dict(net, architecture).items()}
    assert checksum(shapes) == names_and_shapes
    logits, gradients = our_step(net, seeded_state(shapes))
    assert relative_error(logits, np.array(expected_logits)) < 1e-4
    assert relative_error(digest(gradients, learned(shapes)), np.array(expected_gradients)) < 1e-4


def test_timms_parameter_counts(from_torch):
    def counts():
        import timm

        return {name: sum(p.numel() for p in timm.create_model(name).parameters()) for name in OTHERS}

    assert {name: generate(name, Path("run")).parameters for name in OTHERS} == from_torch(counts)


@pytest.mark.parametrize("architecture", ["resnet18d", "mobilenetv3_small_100", "convnext_atto"])
def test_a_frozen_stage_ends_where_the_map_is_halved(architecture):
    blocks = Blocks()
    BACKBONES[architecture].features(
        blocks, blocks.add("x", "Input", shape={"dim": [2, 3, 64, 64]}), frozen=2
    )
    layers = Model(blocks.net.to_proto(), pb.TRAIN).weighted_layers.values()
    moves = [any(p.learns or p.updated for p in layer.parameters) for layer in layers]
    assert moves == sorted(moves)
    sides = {layer.tops[0].shape[2] for layer, moving in zip(layers, moves, strict=True) if not moving}
    assert min(sides - {1}) == 64 // 8  # a gate's layers have one pixel


def test_stochastic_depth_rises_along_the_net_and_is_still_that_architecture():
    net = generate("resnet18", Path("run"), drop_path=0.7).net
    ratios = [layer.dropout_param.dropout_ratio for layer in net.layer if layer.dropout_param.per_sample]
    assert ratios == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
    assert identify(filter_net(net, pb.TRAIN)) == "resnet18"


def test_another_stride_makes_another_architecture():
    net = network("mobilenetv2_050", (1, 3, 64, 64), classes=3)
    assert identify(net) == "mobilenetv2_050"
    net.layer[1].convolution_param.stride[0] = 1
    assert identify(net) is None
