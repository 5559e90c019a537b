"""The ImageNet architectures, by their names in timm."""

from resnet_cli.config import schema as pb
from resnet_cli.config.netspec import NetSpec
from resnet_cli.presets.backbones.base import Backbone
from resnet_cli.presets.backbones.convnext import CONVNEXTS
from resnet_cli.presets.backbones.inverted import INVERTED_NETS
from resnet_cli.presets.backbones.resnet import RESNETS
from resnet_cli.presets.blocks import Blocks

BACKBONES: dict[str, Backbone] = {**INVERTED_NETS, **CONVNEXTS, **RESNETS}


def network(architecture: str, shape: tuple[int, ...], classes: int) -> pb.NetParameter:
    """timm's model of that name: from an input `data` of `shape` to the class scores."""
    backbone, blocks = BACKBONES[architecture], Blocks(NetSpec())
    images = blocks.add("data", "Input", shape={"dim": list(shape)})
    blocks.dense(backbone.classifier, backbone.features(blocks, images), classes)
    net = blocks.net.to_proto()
    net.name = architecture
    return net


def identify(net: pb.NetParameter) -> str | None:
    """The architecture whose convolutions, norms and activations `net` has, with any classifier."""
    outline = _outline(net)
    for architecture in BACKBONES:
        if _outline(network(architecture, (1, 3, 224, 224), classes=1)) == outline:
            return architecture
    return None


def _outline(net: pb.NetParameter) -> set[tuple[object, ...]]:
    """The layers between the data and the classifier, less all that only training reads."""
    last = max((i for i, layer in enumerate(net.layer) if layer.type == "InnerProduct"), default=0)
    outline: set[tuple[object, ...]] = set()
    for layer in net.layer[:last]:
        if layer.bottom and layer.type != "Dropout":
            sizes = layer.convolution_param
            window = tuple(sizes.kernel_size), tuple(sizes.stride), tuple(sizes.pad), tuple(sizes.dilation)
            outline.add((layer.name, layer.type, sizes.num_output, sizes.group, *window))
    return outline
