"""A classifier's weights under PyTorch's names, as a .safetensors file. It undoes `runs/pretrained.py`."""

import logging
from collections.abc import Iterator

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.errors import require
from resnet_cli.ops.graph import Array
from resnet_cli.prediction.classifier import Classifier
from resnet_cli.prediction.timm_models import config_for
from resnet_cli.presets.backbones import BACKBONES, identify
from resnet_cli.runs.pretrained import LEARNED, STATISTICS, scales_of_norms
from resnet_cli.runs.timm_config import CONFIG_FILE

logger = logging.getLogger(__name__)

_WITH_WEIGHT_AND_BIAS = (
    "Convolution",
    "Deconvolution",
    "InnerProduct",
    "GroupNorm",
    "LayerNorm",
    "PReLU",
    "Scale",
)


def to_safetensors(classifier: Classifier) -> bytes:
    """For one of timm's architectures, the file has timm's names and holds its own config."""
    architecture, metadata = identify(classifier.definition), {"format": "pt"}
    if not architecture:
        logger.warning("The net is none of timm's architectures, so the modules have its layers' names.")
    elif config := config_for(architecture, classifier.preprocessing, classifier.class_names):
        metadata[CONFIG_FILE] = config.to_json()
    state = to_state_dict(classifier.net, architecture)
    return bytes(require("safetensors.numpy", extra="pretrained").save(state, metadata))


def to_state_dict(net: Net, architecture: str | None) -> dict[str, Array]:
    backbone, (*_, last) = BACKBONES.get(architecture or ""), net.params
    state = {}
    for module, kind, values in _parameters(net):
        if backbone and backbone.is_linear(module) and values.ndim == 4:
            values = values[:, :, 0, 0]
        name = backbone.classifier if backbone and module == last else module
        state[f"{name}.{kind}" if kind else name] = np.array(values, order="C")
    return state


def _parameters(net: Net) -> Iterator[tuple[str, str, Array]]:
    """Each tensor's module, kind and values. A bare parameter, such as ConvNeXt's gamma, has no kind."""
    norms = {scale: norm for norm, scale in scales_of_norms(net.definition).items()}
    for name, layer in net.model.weighted_layers.items():
        arrays, definition = [net.backend.to_host(array) for array in net.params[name]], layer.definition
        if definition.type == "BatchNorm":
            means, variances, weight_sum, *learned = arrays
            statistics = (total / (weight_sum[0] or 1) for total in (means, variances))
            named = [*zip(STATISTICS, statistics, strict=True), *zip(LEARNED, learned, strict=False)]
            named.append(("num_batches_tracked", np.int64(0)))
        elif _is_bare(definition) and name not in norms:
            named = [("", arrays[0])]
        elif definition.type in _WITH_WEIGHT_AND_BIAS and not definition.inner_product_param.transpose:
            named = list(zip(LEARNED, arrays, strict=False))
        else:
            raise layer.error("its weights have no counterpart in PyTorch. Export an .onnx file instead.")
        yield from ((norms.get(name, name), kind, values) for kind, values in named)


def _is_bare(definition: pb.LayerParameter) -> bool:
    return definition.type == "Bias" or (definition.type == "Scale" and not definition.scale_param.bias_term)
