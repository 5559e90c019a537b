"""ResNet (He et al. 2015) with its variants: ResNet-D, SE-ResNet, ResNeXt and Wide ResNet."""

from dataclasses import dataclass, replace

from resnet_cli.config.netspec import Top
from resnet_cli.config.netspec import params as P
from resnet_cli.presets.backbones.base import Backbone
from resnet_cli.presets.blocks import POOLED_SHORTCUT_NAMES, TORCHVISION_NAMES, Blocks, Stage, Unit

# Blocks in each of the four stages, by depth. All but 18 and 34 have bottlenecks.
DEPTHS = {
    18: (2, 2, 2, 2),
    26: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}
STEM_WIDTH = 64


@dataclass(frozen=True)
class ResNet(Backbone):
    depth: int
    d: bool = False  # three 3x3 convolutions as the stem, and pooling in the shortcuts (He et al. 2019)
    gated: bool = False
    groups: int = 1
    widening: int = 1

    classifier = "fc"

    def features(self, blocks: Blocks, x: Top, frozen: int = 0) -> Top:
        x = self._stem(replace(blocks, frozen=frozen > 0), x)
        x = blocks.max_pool("maxpool", x, kernel=3, pad=1, round_mode=P.Pooling.FLOOR)
        blocks = replace(
            blocks,
            naming=POOLED_SHORTCUT_NAMES if self.d else TORCHVISION_NAMES,
            bottleneck=self.depth not in (18, 34),
            pooled_shortcut=self.d,
            gated=self.gated,
            groups=self.groups,
            widening=self.widening,
        )
        stages = [Stage(64 << i, count, stride=2 if i else 1) for i, count in enumerate(DEPTHS[self.depth])]
        return blocks.global_pool("avgpool", blocks.stages(x, STEM_WIDTH, stages, frozen))

    def _stem(self, blocks: Blocks, x: Top) -> Top:
        names = TORCHVISION_NAMES.stem
        if not self.d:
            return blocks.unit(names, x, STEM_WIDTH, kernel=7, stride=2)
        x = blocks.unit(Unit.of_modules("conv1.0", "conv1.1", "conv1.2"), x, 32, kernel=3, stride=2)
        x = blocks.unit(Unit.of_modules("conv1.3", "conv1.4", "conv1.5"), x, 32, kernel=3)
        return blocks.unit(names._replace(convolution="conv1.6"), x, STEM_WIDTH, kernel=3)


RESNETS = {
    **{f"resnet{depth}": ResNet(depth) for depth in DEPTHS},
    **{f"resnet{depth}d": ResNet(depth, d=True) for depth in DEPTHS},
    **{f"seresnet{depth}": ResNet(depth, gated=True) for depth in (18, 34, 50, 101, 152)},
    "seresnet152d": ResNet(152, d=True, gated=True),
    "resnext50_32x4d": ResNet(50, groups=32, widening=2),
    "resnext50d_32x4d": ResNet(50, d=True, groups=32, widening=2),
    "resnext101_32x4d": ResNet(101, groups=32, widening=2),
    "resnext101_32x8d": ResNet(101, groups=32, widening=4),
    "resnext101_64x4d": ResNet(101, groups=64, widening=4),
    "seresnext26d_32x4d": ResNet(26, d=True, gated=True, groups=32, widening=2),
    "seresnext50_32x4d": ResNet(50, gated=True, groups=32, widening=2),
    "seresnext101_32x4d": ResNet(101, gated=True, groups=32, widening=2),
    "wide_resnet50_2": ResNet(50, widening=2),
    "wide_resnet101_2": ResNet(101, widening=2),
}
