"""ConvNeXt (Liu et al. 2022): blocks of a 7x7 filter per channel, LayerNorm and two 1x1 convolutions."""

from dataclasses import dataclass, replace

from resnet_cli.config.netspec import Top
from resnet_cli.presets.backbones.base import STAGES, Backbone
from resnet_cli.presets.blocks import FROZEN, Blocks

EPS = 1e-6
FIRST_GAIN = 1e-6  # so that a new block starts as the identity


@dataclass(frozen=True)
class ConvNeXt(Backbone):
    width: int  # of the first stage; each later one doubles it
    depths: tuple[int, int, int, int]
    linear: bool = False  # whether timm's blocks have Linear modules

    classifier = "head.fc"

    def is_linear(self, layer: str) -> bool:
        return self.linear and ".mlp." in layer

    def features(self, blocks: Blocks, x: Top, frozen: int = 0) -> Top:
        blocks = replace(blocks, bias=True, activation="GELU")
        for stage, depth in enumerate(self.depths):
            style, width = replace(blocks, frozen=stage < frozen), self.width << stage
            if stage == 0:
                x = _norm(style, "stem.1", style.convolution("stem.0", x, width, kernel=4, stride=4, pad=0))
            else:
                x = _norm(style, f"stages.{stage}.downsample.0", x)
                x = style.convolution(f"stages.{stage}.downsample.1", x, width, kernel=2, stride=2, pad=0)
            for index in range(depth):
                style = blocks.for_block(sum(self.depths[:stage]) + index, sum(self.depths), stage < frozen)
                x = _block(style, f"stages.{stage}.blocks.{index}", x, width)
        x = blocks.global_pool("head.global_pool", x)
        return _norm(replace(blocks, frozen=frozen >= STAGES), "head.norm", x)


def _norm(blocks: Blocks, name: str, x: Top) -> Top:
    return blocks.add(name, "LayerNorm", x, eps=EPS, param=[FROZEN] * 2 if blocks.frozen else None)


def _block(blocks: Blocks, name: str, x: Top, width: int) -> Top:
    y = _norm(blocks, f"{name}.norm", blocks.convolution(f"{name}.conv_dw", x, width, kernel=7, group=width))
    y = blocks.rectify(f"{name}.mlp.act", blocks.convolution(f"{name}.mlp.fc1", y, 4 * width, kernel=1))
    y = blocks.convolution(f"{name}.mlp.fc2", y, width, kernel=1)
    param = [FROZEN] if blocks.frozen else None
    y = blocks.add(f"{name}.gamma", "Scale", y, in_place=True, filler={"value": FIRST_GAIN}, param=param)
    return blocks.join(name, x, y)


CONVNEXTS = {
    "convnext_atto": ConvNeXt(40, (2, 2, 6, 2)),
    "convnext_femto": ConvNeXt(48, (2, 2, 6, 2)),
    "convnext_pico": ConvNeXt(64, (2, 2, 6, 2)),
    "convnext_nano": ConvNeXt(80, (2, 2, 8, 2)),
    "convnext_tiny": ConvNeXt(96, (3, 3, 9, 3), linear=True),
    "convnext_small": ConvNeXt(96, (3, 3, 27, 3), linear=True),
    "convnext_base": ConvNeXt(128, (3, 3, 27, 3), linear=True),
    "convnext_large": ConvNeXt(192, (3, 3, 27, 3), linear=True),
}
