"""Pictures of a net: its maps as a row of bars, and its first layer's filters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from resnet_cli.config import blob_to_array
from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import to_picture
from resnet_cli.engine.summary import LayerSummary, blocks
from resnet_cli.ops.graph import Shape

_GAP, _LABEL_ROOM = 9, 78  # pixels
_TALLEST = 130
_MOST_FILTERS, _FILTERS_IN_ROW = 96, 16


@dataclass
class Bar:
    """The result of some layers. It is as tall as its map is large, and as wide as it has channels."""

    layers: list[str]
    shape: Shape  # of one image's
    kind: str  # "input", "plain", "branched" or "unlearned"
    left: float = 0
    width: float = 0
    height: float = 0
    label: str = ""


def bars(layers: Sequence[LayerSummary], scores: str) -> list[Bar]:
    """From the input to `scores`. Layers such as BatchNorm and ReLU join the bar before them."""
    if not (chain := blocks(layers, scores)):
        return []
    image = chain[0][0].bottoms[0]
    found = [Bar([image], next(each.tops[image] for each in layers if image in each.tops)[1:], "input")]
    for block in chain:
        names, shape = [each.name for each in block], next(iter(block[-1].tops.values()), ())[1:]
        multiplies = any(each.flops for each in block)
        if multiplies or math.prod(shape) != math.prod(found[-1].shape):
            found.append(
                Bar(names, shape, "branched" if len(block) > 1 else "plain" if multiplies else "unlearned")
            )
        else:
            found[-1].layers += names
    _lay_out(found)
    return found


def _lay_out(row: Sequence[Bar]) -> None:
    """The last bar of each size of map has a label, and so has every bar that is no map."""
    largest = max(math.prod(bar.shape[1:]) for bar in row)
    left, last_label = _LABEL_ROOM / 2, -math.inf
    for bar, following in zip(row, [*row[1:], None], strict=True):
        channels, pixels = math.prod(bar.shape[:1]), math.prod(bar.shape[1:])
        bar.width = 3 + math.sqrt(min(channels, 4096)) * 0.7
        bar.height = 10 + (_TALLEST - 10) * (pixels / largest) ** 0.3 * (pixels > 1)
        if not following or pixels == 1 or following.shape[1:] != bar.shape[1:] or bar.kind == "input":
            bar.label = "\N{MULTIPLICATION SIGN}".join(map(str, bar.shape if pixels > 1 else [channels]))
            left = max(left, last_label + _LABEL_ROOM - bar.width / 2)
            last_label = left + bar.width / 2
        bar.left, left = left, left + bar.width + _GAP


def first_filters(weights: pb.NetParameter) -> Image.Image | None:
    """A sheet of the first Convolution's filters, each at full contrast, if they are grey or in colour."""
    layer = next((each for each in weights.layer if each.blobs and each.type == "Convolution"), None)
    filters = blob_to_array(layer.blobs[0])[:_MOST_FILTERS] if layer else np.empty(0)
    if filters.ndim != 4 or filters.shape[1] not in (1, 3) or not np.isfinite(filters).all():
        return None
    if weights.record.preprocessing.transform.channel_order == pb.BGR:
        filters = filters[:, ::-1]
    count, channels, height, width = filters.shape
    peaks = np.maximum(np.abs(filters).max(axis=(1, 2, 3), keepdims=True), 1e-12)
    columns = min(count, _FILTERS_IN_ROW)
    sheet = np.full(
        (math.ceil(count / columns) * (height + 1), columns * (width + 1), channels), 255, np.uint8
    )
    for index, each in enumerate(127.5 + 127.5 * filters / peaks):
        top, left = index // columns * (height + 1), index % columns * (width + 1)
        sheet[top : top + height, left : left + width] = each.transpose(1, 2, 0)
    return to_picture(sheet)
