"""Nets of inverted residuals: MobileNetV2 (Sandler et al. 2018), MobileNetV3 (Howard et al. 2019) and
EfficientNet (Tan and Le 2019).

A block widens its input, filters each channel alone, may gate the channels, and narrows them again.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from resnet_cli.config.netspec import Top
from resnet_cli.presets.backbones.base import STAGES, Backbone
from resnet_cli.presets.blocks import Blocks, Unit


class Row(NamedTuple):
    """A run of equal blocks. Only the first has the stride."""

    kernel: int
    stride: int
    expansion: float
    width: int
    blocks: int = 1
    gated: bool = False
    relu: bool = False  # in the place of the net's own activation


Table = Sequence[Sequence[Row]]  # a list for each of timm's `blocks.N`

MOBILENET_V2: Table = [
    [Row(3, 1, 1, 16)],
    [Row(3, 2, 6, 24, 2)],
    [Row(3, 2, 6, 32, 3)],
    [Row(3, 2, 6, 64, 4)],
    [Row(3, 1, 6, 96, 3)],
    [Row(3, 2, 6, 160, 3)],
    [Row(3, 1, 6, 320)],
]
EFFICIENTNET: Table = [
    [Row(3, 1, 1, 16, gated=True)],
    [Row(3, 2, 6, 24, 2, gated=True)],
    [Row(5, 2, 6, 40, 2, gated=True)],
    [Row(3, 2, 6, 80, 3, gated=True)],
    [Row(5, 1, 6, 112, 3, gated=True)],
    [Row(5, 2, 6, 192, 4, gated=True)],
    [Row(3, 1, 6, 320, gated=True)],
]
MOBILENET_V3_SMALL: Table = [
    [Row(3, 2, 1, 16, gated=True, relu=True)],
    [Row(3, 2, 4.5, 24, relu=True), Row(3, 1, 3.67, 24, relu=True)],
    [Row(5, 2, 4, 40, gated=True), Row(5, 1, 6, 40, 2, gated=True)],
    [Row(5, 1, 3, 48, 2, gated=True)],
    [Row(5, 2, 6, 96, 3, gated=True)],
]
MOBILENET_V3_LARGE: Table = [
    [Row(3, 1, 1, 16, relu=True)],
    [Row(3, 2, 4, 24, relu=True), Row(3, 1, 3, 24, relu=True)],
    [Row(5, 2, 3, 40, 3, gated=True, relu=True)],
    [Row(3, 2, 6, 80), Row(3, 1, 2.5, 80), Row(3, 1, 2.3, 80, 2)],
    [Row(3, 1, 6, 112, 2, gated=True)],
    [Row(5, 2, 6, 160, 3, gated=True)],
]


def rounded(channels: float) -> int:
    """The nearest multiple of 8, or the next one if that would lose over a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest


@dataclass(frozen=True)
class InvertedNet(Backbone):
    table: Table
    activation: str
    width: float = 1  # multiplies the channels
    depth: float = 1  # multiplies the blocks

    classifier: ClassVar[str] = "classifier"

    @property
    @abstractmethod
    def stem_width(self) -> int: ...

    @abstractmethod
    def gate(self, blocks: Blocks, name: str, x: Top, channels: int, wide: int) -> Top:
        """Squeeze and excitation of the `wide` map, in a block whose input has `channels`."""

    @abstractmethod
    def head(self, blocks: Blocks, x: Top) -> Top: ...

    def features(self, blocks: Blocks, x: Top, frozen: int = 0) -> Top:
        blocks, channels, rows = replace(blocks, activation=self.activation), self.stem_width, [*self._rows()]
        stem = Unit.of_modules("conv_stem", "bn1", "act1")
        x = replace(blocks, frozen=frozen > 0).unit(stem, x, channels, kernel=3, stride=2)
        halvings = 0  # after the stem's; the first stage lasts until the second of them
        for place, (name, row) in enumerate(rows):
            halvings += row.stride > 1
            style = blocks.for_block(place, len(rows), frozen=max(halvings, 1) <= frozen)
            x = self._block(replace(style, activation="ReLU") if row.relu else style, name, x, channels, row)
            channels = row.width
        return self.head(replace(blocks, frozen=frozen >= STAGES), x)

    def _rows(self) -> Iterator[tuple[str, Row]]:
        """Each block's name, and a row for it alone."""
        for number, rows in enumerate(self.table):
            single = [
                row._replace(stride=1 if index else row.stride, width=rounded(row.width * self.width))
                for row in rows
                for index in range(math.ceil(row.blocks * self.depth))
            ]
            yield from ((f"blocks.{number}.{index}", row) for index, row in enumerate(single))

    def _block(self, blocks: Blocks, name: str, x: Top, channels: int, row: Row) -> Top:
        widens, wide = row.expansion != 1, rounded(channels * row.expansion)
        modules = ("conv_pw", "conv_dw", "conv_pwl") if widens else ("conv_dw", "conv_pw")
        *leading, depthwise, last = (
            Unit.of_modules(f"{name}.{module}", f"{name}.bn{number}", f"{name}.act{number}")
            for number, module in enumerate(modules, 1)
        )
        y = blocks.unit(leading[0], x, wide, kernel=1) if widens else x
        y = blocks.unit(depthwise, y, wide, row.kernel, row.stride, group=wide)
        if row.gated:
            y = self.gate(blocks, f"{name}.se", y, channels, wide)
        y = blocks.activate(last, blocks.convolution(last.convolution, y, row.width, kernel=1), ["norm"])
        return blocks.join(name, x, y) if row.stride == 1 and row.width == channels else y


_GATE_MODULES = "conv_reduce", "conv_expand"


class EfficientNet(InvertedNet):
    """MobileNetV2 is one too, with another table."""

    @property
    def stem_width(self) -> int:
        return rounded(32 * self.width)

    def gate(self, blocks: Blocks, name: str, x: Top, channels: int, wide: int) -> Top:
        return blocks.gate(name, x, wide, round(channels / 4), _GATE_MODULES)

    def head(self, blocks: Blocks, x: Top) -> Top:
        x = blocks.unit(Unit.of_modules("conv_head", "bn2", "act2"), x, rounded(1280 * max(self.width, 1)), 1)
        return blocks.global_pool("global_pool", x)


@dataclass(frozen=True)
class MobileNetV3(InvertedNet):
    head_width: int = 1024

    @property
    def stem_width(self) -> int:
        return 16

    def gate(self, blocks: Blocks, name: str, x: Top, channels: int, wide: int) -> Top:
        blocks = replace(blocks, activation="ReLU")
        return blocks.gate(name, x, wide, rounded(wide / 4), _GATE_MODULES, squashing="HardSigmoid")

    def head(self, blocks: Blocks, x: Top) -> Top:
        name, wide = f"blocks.{len(self.table)}.0", rounded(6 * self.table[-1][-1].width * self.width)
        x = blocks.unit(Unit.of_modules(f"{name}.conv", f"{name}.bn1", f"{name}.act1"), x, wide, kernel=1)
        x = blocks.global_pool("global_pool", x)
        return blocks.rectify(
            "act2", replace(blocks, bias=True).convolution("conv_head", x, self.head_width, 1)
        )


INVERTED_NETS = {
    "mobilenetv2_050": EfficientNet(MOBILENET_V2, "ReLU6", width=0.5),
    "mobilenetv2_100": EfficientNet(MOBILENET_V2, "ReLU6"),
    "mobilenetv2_140": EfficientNet(MOBILENET_V2, "ReLU6", width=1.4),
    "mobilenetv3_small_050": MobileNetV3(MOBILENET_V3_SMALL, "HardSwish", width=0.5),
    "mobilenetv3_small_075": MobileNetV3(MOBILENET_V3_SMALL, "HardSwish", width=0.75),
    "mobilenetv3_small_100": MobileNetV3(MOBILENET_V3_SMALL, "HardSwish"),
    "mobilenetv3_large_100": MobileNetV3(MOBILENET_V3_LARGE, "HardSwish", head_width=1280),
    "efficientnet_b0": EfficientNet(EFFICIENTNET, "Swish"),
    "efficientnet_b1": EfficientNet(EFFICIENTNET, "Swish", depth=1.1),
    "efficientnet_b2": EfficientNet(EFFICIENTNET, "Swish", width=1.1, depth=1.2),
    "efficientnet_b3": EfficientNet(EFFICIENTNET, "Swish", width=1.2, depth=1.4),
    "efficientnet_b4": EfficientNet(EFFICIENTNET, "Swish", width=1.4, depth=1.8),
}
