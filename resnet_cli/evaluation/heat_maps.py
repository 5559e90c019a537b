"""Class activation maps: how much each place in an image adds to a class's score.

A place's share is its activations times the score's gradient, summed over the channels (HiResCAM, Draelos and
Carin 2020). For a net that ends in average pooling and one InnerProduct, that is the map of Zhou et al. 2016.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.engine.program import Program
from resnet_cli.engine.summary import blocks, summarize
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.features import Rows
from resnet_cli.ops.gradients import gradients
from resnet_cli.ops.graph import Tensor, ancestors, laid_out

_FEWEST_PLACES = 25  # a coarser map says little about where
_SHADES = np.array([(0, 0, 40), (120, 20, 110), (230, 60, 20), (255, 170, 0), (255, 255, 150)])  # cold to hot
_COLD_OPACITY, _HOT_OPACITY = 0.45, 0.65


class HeatMaps:
    """For the images in the inputs of `net`. With `exclusive` classes, a score counts against the others'."""

    def __init__(self, net: Net, scores: str, exclusive: bool = True) -> None:
        self.net, self._exclusive = net, exclusive
        self._scores, self._map = _scores_and_map(net.model, scores)
        seed = Tensor(self._scores.shape)
        (self._gradient,) = gradients({self._scores: seed}, [self._map])
        self._seed = laid_out(net.backend.zeros(seed.size), seed.shape)
        wanted = [self._scores, self._map, self._gradient]
        leaves = {x for node in ancestors(wanted) for x in node.inputs if x.node is None and x is not seed}
        storage = {x: net.leaf(x) for x in leaves} | {seed: self._seed}
        self._program = Program(net.backend, wanted, storage, net.model.unchanging)
        self._program.prepare()

    def __call__(self, labels: Sequence[int]) -> tuple[Rows, NDArray[np.float32]]:
        """The scores (N, classes) of the first N images, and the maps (N, h, w) for their `labels`."""
        backend, count = self.net.backend, len(labels)
        seed = np.zeros(self._scores.shape, np.float32)
        seed[np.arange(count), labels] = 1
        backend.assign(self._seed, seed - seed.mean(axis=1, keepdims=True) if self._exclusive else seed)
        self._program.run()
        scores, values, slopes = (
            backend.to_host(self._program.arrays[x])[:count]
            for x in (self._scores, self._map, self._gradient)
        )
        return np.array(scores).reshape(count, -1), np.einsum("nchw,nchw->nhw", values, slopes)


def _scores_and_map(model: Model, scores: str) -> tuple[Tensor, Tensor]:
    """The scores before any Softmax, and the last map of some size that no shortcut goes around."""
    summaries = summarize(model)
    ends = [model.layers[summaries.index(block[-1])] for block in blocks(summaries, scores)]
    if ends and ends[-1].definition.type in ("Softmax", "Sigmoid"):
        ends.pop()
    tops = [next(iter(model.inputs.values())), *(layer.tops[0] for layer in ends)]
    maps = [x for x in tops if len(x.shape) == 4 and x.shape[0] == model.batch_size]
    if not maps or maps[0] is tops[-1]:
        raise ResnetError("The net has no map of an image to draw a heat map from.")
    large = [x for x in maps if math.prod(x.shape[2:]) >= _FEWEST_PLACES]
    return tops[-1], large[-1] if large else maps[0]


def overlay(photo: Image.Image, heat: NDArray[np.float32], seen: tuple[float, float] = (1, 1)) -> Image.Image:
    """The photo in grey under the heat. The net has `seen` these shares of its height and width, centred."""
    height, width = (max(1, round(side * share)) for side, share in zip(photo.size[::-1], seen, strict=True))
    top, left = (photo.height - height) // 2, (photo.width - width) // 2
    smooth = np.asarray(Image.fromarray(heat).resize((width, height), Image.Resampling.BICUBIC))
    floor = max(float(smooth.min()), 0) if smooth.max() > 0 else float(np.median(smooth))
    levels = np.zeros(photo.size[::-1], np.float32)
    levels[top : top + height, left : left + width] = (smooth - floor) / (smooth.max() - floor or 1)

    steps = np.linspace(0, len(_SHADES) - 1, 256)
    palette = np.stack([np.interp(steps, range(len(_SHADES)), channel) for channel in _SHADES.T], axis=1)
    opacity = np.linspace(255 * _COLD_OPACITY, 255 * _HOT_OPACITY, 256)
    tint = np.column_stack([palette, opacity]).astype(np.uint8)[(levels.clip(0, 1) * 255).astype(np.uint8)]
    return Image.alpha_composite(photo.convert("L").convert("RGBA"), Image.fromarray(tint)).convert("RGB")
