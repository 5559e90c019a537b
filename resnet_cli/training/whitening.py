"""The "whitening" filler's values, which come from the training images."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.layer_types import Layer
from resnet_cli.layer_types.geometry import read_window
from resnet_cli.ops.graph import Array
from resnet_cli.ops.window import Window, to_map

SAMPLED_VALUES = 8 << 20  # in all patches together
VARIANCE_FLOOR = 5e-4  # of the values' mean square; it keeps noise from being blown up


def fill_whitening(fed: FedNet) -> None:
    """Give each convolution with this filler its filters, from the first batches of the run."""
    for layer in fed.net.model.layers:
        definition = layer.definition
        if definition.convolution_param.weight_filler.type == "whitening" and not definition.blobs:
            weights = fed.net.params[layer.name][0]
            filters = _filters(_second_moments(fed, layer), len(weights))
            fed.net.backend.assign(weights, filters.reshape(weights.shape))


def _filters(moments: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The strongest eigenvectors, scaled so that their outputs have variance 1, then their negatives."""
    variances, directions = np.linalg.eigh(moments)
    floor = VARIANCE_FLOOR * (variances.mean() or 1)
    strongest = (directions / np.sqrt(variances + floor)).T[::-1][: count // 2]
    return np.concatenate([strongest, -strongest])


def _second_moments(fed: FedNet, layer: Layer) -> NDArray[np.float64]:
    """The mean of patch @ patch.T, with a patch's values in the order of a filter's."""
    name = layer.definition.bottom[0]
    if name in fed.unfed:
        raise layer.error("the whitening filler needs images from a data layer.", "bottom")
    window = read_window(layer, layer.definition.convolution_param)
    batch_values = fed.net.inputs[name].size * math.prod(window.kernel) / math.prod(window.stride)
    skip = math.ceil(math.sqrt(batch_values / SAMPLED_VALUES))  # large images give only some of their patches
    window = replace(window, stride=(window.stride[0] * skip, window.stride[1] * skip))
    batches: list[Array] = []
    while sum(batch.size for batch in batches) < SAMPLED_VALUES:
        position = len(batches) * fed.batch_size
        if batches and position >= (fed.size or 0):
            break
        fed.fill(position, fed.batch_size)
        batches.append(_patches(fed.net.backend.to_host(fed.net.inputs[name]), window))
    patches = np.concatenate(batches, dtype=np.float64)
    return np.asarray(patches.T @ patches / len(patches))


def _patches(images: Array, window: Window) -> Array:
    """(patches, C * kh * kw)."""
    taps = np.stack(list(window.taps_of(np, to_map(images), window.positions(images.shape[2:]))), axis=-1)
    return taps.reshape(-1, taps.shape[-2] * taps.shape[-1])
