"""What the ImageNet architectures have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

from resnet_cli.config.netspec import Top
from resnet_cli.presets.blocks import Blocks

STAGES = 4  # their maps have 1/4, 1/8, 1/16 and 1/32 of the image's side


class Backbone(ABC):
    """An architecture without its classifier. Its layers have the names of timm's modules."""

    classifier: ClassVar[str]  # timm's name for the last layer

    @abstractmethod
    def features(self, blocks: Blocks, x: Top, frozen: int = 0) -> Top:
        """From images to a vector for each. The first `frozen` stages do not learn, nor then the stem."""

    def is_linear(self, layer: str) -> bool:
        """Whether timm has a Linear module in the place of this 1x1 convolution."""
        return False
