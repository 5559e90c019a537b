"""Which of our architectures a timm model is."""

import logging
import textwrap

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.presets.backbones import BACKBONES, identify
from resnet_cli.presets.backbones.base import Backbone
from resnet_cli.runs.timm_config import TimmConfig, find_config
from resnet_cli.runs.weights import Weights

logger = logging.getLogger(__name__)


def backbone_for(config: TimmConfig, source: str) -> Backbone:
    if not _is_known(config):
        raise _refusal(config, source)
    return BACKBONES[config.architecture]


def checked_config(weights: Weights, net: pb.NetParameter) -> TimmConfig | None:
    """The config that came with PyTorch's `weights`, if any. It must suit `net`.

    Some architectures differ only in layers without weights, so the shapes alone would let them pass.
    """
    source = weights.name
    if not weights.from_pytorch or not (config := find_config(source)):
        return None
    if not _is_known(config) and identify(net):
        raise _refusal(config, source)
    for layer in net.layer:
        ours = layer.transform_param
        if len(ours.mean_value) == len(ours.std_value) == len(config.mean):
            statistics = [ours.mean_value, np.divide(ours.std_value, ours.scale)]
            if not np.allclose(statistics, [config.mean, config.std], atol=1):
                logger.warning(
                    f"{source} was trained with mean_value {list(config.mean)} and std_value "
                    f"{list(config.std)}, but the net's data layer has others. "
                    "`gen-net finetune -backbone` writes the right ones."
                )
    return config


def interpolation_of(config: TimmConfig, source: str) -> pb.TransformationParameter.Interpolation:
    known = {"bilinear": pb.TransformationParameter.BILINEAR, "bicubic": pb.TransformationParameter.BICUBIC}
    if config.interpolation not in known:
        raise ResnetError(
            f"{source} needs {config.interpolation!r} resizing; we have only {' and '.join(known)}."
        )
    return known[config.interpolation]


def _is_known(config: TimmConfig) -> bool:
    return config.architecture in BACKBONES and not config.changes


def _refusal(config: TimmConfig, source: str) -> ResnetError:
    changes = f" with {config.changes}" if config.changes else ""
    return ResnetError(
        f"{source} has the architecture {config.architecture!r}{changes}, which we cannot build. "
        f"We can build:\n{textwrap.fill(', '.join(BACKBONES), 100)}"
    )
