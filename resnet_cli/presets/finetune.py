"""The preset that adapts a pretrained net to a user's images."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from resnet_cli.errors import ResnetError
from resnet_cli.presets import inputs
from resnet_cli.presets.backbones.base import Backbone
from resnet_cli.presets.backbones.convnext import ConvNeXt
from resnet_cli.presets.backbones.pretrained import backbone_for, interpolation_of
from resnet_cli.presets.backbones.resnet import ResNet
from resnet_cli.presets.blocks import Blocks
from resnet_cli.presets.datasets import Data
from resnet_cli.presets.families import IMAGENET_DEPTHS
from resnet_cli.presets.inputs import ImageSize
from resnet_cli.presets.recipe import Recipe, Schedule
from resnet_cli.runs.hub import HUB, WEIGHTS_FILE
from resnet_cli.runs.timm_config import TimmConfig, read_config

DEFAULT_BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
# These have ImageNet's usual preprocessing, so their nets can be written without asking the Hub.
_FAMILIAR = {DEFAULT_BACKBONE, *(f"timm/resnet{depth}.a1_in1k" for depth in IMAGENET_DEPTHS)}
_SMALL_SET = 1000  # training images
_FEW_IMAGES = 20  # of one class


def finetune(
    data: Data,
    backbone: str | None = None,
    depth: int | None = None,
    freeze: int = 2,
    image_size: ImageSize | None = None,
    mirror: bool = False,
    drop_path: float = 0,
) -> Recipe:
    if data.shape and (data.shape[0] != 3 or data.kind == "lmdb"):
        raise ResnetError(
            "ImageNet weights need RGB images, but these are grey or stored in an unknown channel order. "
            "Give -data the images themselves, as class folders or a list."
        )
    source = _source(backbone, depth)
    config = _config(source)
    architecture = backbone_for(config, source)
    images = inputs.whole_photos(data, image_size or inputs.usual_size(data, 192), mirror)
    pixels = dict(
        mean_value=config.mean, std_value=config.std, interpolation=interpolation_of(config, source)
    )
    epochs = min(30, max(3, round(10_000 / data.train.size)))  # some 300 steps, even on a small set
    rate, boost = _rates(architecture)
    # A class with few images leans on what the backbone knows, so that must change little.
    is_gentle = data.train.size < _SMALL_SET and _has_rare_class(data)
    if is_gentle:
        epochs, rate, boost = min(epochs, 15), rate / 20, 40
    tests = min(10, max(4, 3000 // data.test.size))  # enough for a curve, at little cost
    rule = dict(type="AdamW", momentum=0.9, momentum2=0.999, base_lr=rate, weight_decay=0.05)
    return Recipe(
        replace(images, transform=images.transform | pixels),
        partial(architecture.features, frozen=freeze),
        Schedule(
            32,
            epochs,
            test_every=epochs / tests,
            snapshot_every=math.ceil(tests / 2),
            warmup=0.15,
            display=20,
        ),
        dict(rule, lr_policy="cosine", weights=source),
        Blocks(filler="fan_in_uniform", drop_path=drop_path, keeps_statistics=is_gentle),
        classifier="classifier",
        classifier_lr_mult=boost,
        classifier_from_zero=is_gentle,
        label_smoothing=0.1,
        balance=0.6,
    )


def _has_rare_class(data: Data) -> bool:
    if not data.source or data.task:
        return False
    return bool(np.unique(data.source.all_labels(), return_counts=True)[1].min() < _FEW_IMAGES)


def _rates(architecture: Backbone) -> tuple[float, float]:
    """AdamW's rate, and how many times that the classifier gets, which alone starts from nothing."""
    if isinstance(architecture, ResNet):
        return 0.003, 3
    return (0.0005, 10) if isinstance(architecture, ConvNeXt) else (0.001, 3)


def _source(backbone: str | None, depth: int | None) -> str:
    """The weights as a solver names them. `backbone` is OWNER/NAME on the Hub, a file, or its folder."""
    if backbone and depth:
        raise ResnetError("-depth chooses a backbone too, so give only one of -depth and -backbone.")
    if depth and depth not in IMAGENET_DEPTHS:
        raise ResnetError(f"A depth of {depth} is not one of {', '.join(map(str, IMAGENET_DEPTHS))}.")
    name = f"timm/resnet{depth}.a1_in1k" if depth else backbone or DEFAULT_BACKBONE
    if name.startswith(HUB):
        return name
    if backbone and (name.lower().endswith(".safetensors") or Path(name).is_dir()):
        return Path(name, WEIGHTS_FILE if Path(name).is_dir() else "").absolute().as_posix()
    return HUB + (name if "/" in name else f"timm/{name}")


def _config(source: str) -> TimmConfig:
    name = source.removeprefix(HUB)
    config = (
        TimmConfig(name.removeprefix("timm/").partition(".")[0]) if name in _FAMILIAR else read_config(source)
    )
    if config.shape[0] != 3:
        raise ResnetError(f"{source} is for images of {config.shape[0]} channel(s), and finetune gives it 3.")
    return config
