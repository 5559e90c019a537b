"""A timm model's config as our net, preprocessing and class names, and the other way."""

import math
from collections.abc import Sequence
from importlib.resources import files

from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.presets.backbones import network
from resnet_cli.presets.backbones.pretrained import backbone_for, interpolation_of
from resnet_cli.runs.timm_config import TimmConfig


def net_for(config: TimmConfig, source: str) -> pb.NetParameter:
    backbone_for(config, source)
    if config.classes < 1:
        raise ResnetError(f"{source} has no classifier. Give it one with `gen-net finetune -backbone`.")
    return network(config.architecture, (1, *config.shape), config.classes)


def class_names_for(config: TimmConfig) -> Sequence[str]:
    """timm lists no names for ImageNet's 1,000 classes."""
    imagenet = files(__package__).joinpath("imagenet/classes.txt").read_text(encoding="utf-8").splitlines()
    return config.class_names or (imagenet if config.classes == len(imagenet) else ())


def preprocessing_for(config: TimmConfig, source: str) -> pb.Preprocessing:
    channels, height, width = config.shape
    if config.crop_mode not in ("center", "squash"):
        raise ResnetError(
            f"{source} needs the crop_mode {config.crop_mode!r}; we have only center and squash."
        )
    transform = pb.TransformationParameter(
        mean_value=config.mean,
        std_value=config.std,
        channel_order=pb.RGB,
        interpolation=interpolation_of(config, source),
        round_centre=True,
        fill_transparent=True,
    )
    resized = max(height, math.floor(height / config.crop_pct))
    if height == width:  # a crop is always square, so any other input takes the whole image
        transform.crop_size = height
        if config.crop_mode == "center":
            transform.resize = resized
            return pb.Preprocessing(channels=channels, transform=transform)
        height = width = resized
    return pb.Preprocessing(
        channels=channels, height=height, width=width, antialias=True, transform=transform
    )


def config_for(architecture: str, preprocessing: pb.Preprocessing, names: Sequence[str]) -> TimmConfig | None:
    """None if timm's settings cannot describe the preprocessing."""
    param = preprocessing.transform
    is_plain = not preprocessing.HasField("mean") and not param.HasField("pixel_range")
    if not (is_plain and preprocessing.channels == 3 and param.channel_order == pb.RGB):
        return None
    size = (param.crop_size,) * 2 if param.crop_size else (preprocessing.height, preprocessing.width)
    mean, std = (
        list(values) * (3 // len(values)) for values in (param.mean_value or [0], param.std_value or [1])
    )
    return TimmConfig(
        architecture,
        classes=len(names),
        shape=(3, *size),
        mean=mean,
        std=[value / param.scale for value in std],
        interpolation=param.Interpolation.Name(param.interpolation).lower(),
        crop_pct=size[0] / ((param.resize or preprocessing.height or size[0]) + 1e-6),  # timm rounds down
        crop_mode="center" if param.resize else "squash",
        class_names=names,
    )
