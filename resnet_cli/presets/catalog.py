"""The presets. Each is a function from a data set, and its own options, to a recipe."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from resnet_cli.errors import ResnetError
from resnet_cli.presets import datasets, families, inputs
from resnet_cli.presets.backbones import BACKBONES
from resnet_cli.presets.backbones.resnet import ResNet
from resnet_cli.presets.blocks import FROZEN, Blocks, Fields
from resnet_cli.presets.datasets import Data
from resnet_cli.presets.finetune import finetune
from resnet_cli.presets.inputs import ImageSize
from resnet_cli.presets.recipe import Body, Recipe, Schedule
from resnet_cli.runs.timm_config import IMAGENET_STATISTICS

NESTEROV = dict(type="Nesterov", momentum=0.9)
ADAM = dict(type="Adam", momentum=0.9, momentum2=0.999)
MUON = dict(type="Muon", momentum=0.75, muon_steps=3, muon_rescale=True)
PYTORCH_FILLER = "fan_in_uniform"

# He et al. 2015. On CIFAR-10 this is 64,000 iterations, with a test every 500.
PAPER_SCHEDULE = Schedule(128, epochs=163.84, test_every=1.28, snapshot_every=10, drops=(0.5, 0.75))
PAPER_SOLVER = dict(base_lr=0.1, momentum=0.9, weight_decay=1e-4, lr_policy="multistep", gamma=0.1)


def demo(data: Data) -> Recipe:
    return Recipe(
        inputs.small_images(data),
        partial(families.cifar_resnet, depth=8),
        Schedule(64, epochs=5, snapshot_every=5, warmup=0.2, display=50),
        dict(NESTEROV, base_lr=0.1, weight_decay=5e-4, lr_policy="linear", random_seed=1),
    )


def cifar10_resnet20(
    data: Data, depth: int = 20, block: str = "", shortcut: str = "projection", order: str = "original"
) -> Recipe:
    # 20, 56, 110 and 164 are both 6n+2 and 9n+2; the papers take bottlenecks from 164 on.
    usual = depth % 9 == 2 and (depth >= 164 or depth % 6 != 2)
    bottleneck = block == "bottleneck" if block else usual
    return Recipe(
        inputs.small_images(data, pad=4, mirror=True),
        partial(families.cifar_resnet, depth=depth),
        replace(PAPER_SCHEDULE, warmup=1 / 80 if depth >= 110 else 0),
        PAPER_SOLVER,
        Blocks(bottleneck=bottleneck, shortcut=shortcut, order=order),
    )


def cifar10_tutorial(data: Data, depth: int = 20) -> Recipe:
    stem: Fields = dict(bias_term=True, param=[dict(lr_mult=1, decay_mult=1), dict(lr_mult=2, decay_mult=0)])
    return Recipe(
        inputs.mean_subtracted(data),
        partial(families.cifar_resnet, depth=depth, **stem),
        PAPER_SCHEDULE,
        PAPER_SOLVER,
        Blocks(filler="xavier", moving_average=None),
        classifier="fc10",
        label="labels",
        accuracy="acc",
        stock=True,
    )


class Effort(NamedTuple):
    """What `cifar10-fast` spends on an accuracy."""

    widths: tuple[int, ...]  # the convolutions' channels, in units of -width
    epochs: float


EFFORTS = {
    91: Effort((2, 2, 4, 4, 4, 8), epochs=7),
    93: Effort((2, 2, 8, 8, 8, 8), epochs=10.5),
    94: Effort((4, 4, 12, 12, 12, 12), epochs=13),
}


def cifar10_fast(data: Data, target: int = 91, width: int = 32, mirror: bool | None = None) -> Recipe:
    if target not in EFFORTS:
        raise ResnetError(f"A target of {target} is not one of {', '.join(map(str, EFFORTS))}.")
    effort = EFFORTS[target]
    flips = data.kind != "idx" if mirror is None else mirror  # idx files often hold digits
    images = inputs.small_images(data, pad=2, pad_mode="REFLECT", mirror=flips, alternate_mirror=flips)
    widths = [units * width for units in effort.widths]
    quick_bias: Fields = dict(lr_mult=450, decay_mult=1 / 450)  # with a fixed gain, as in Jordan 2024
    return Recipe(
        images,
        partial(families.whitened_net, channels=images.shape[0], widths=widths),
        Schedule(512, effort.epochs, test_every=7, display=50, cropped=0.625),
        dict(MUON, base_lr=0.1, weight_decay=0.017, lr_policy="linear"),
        Blocks(filler=PYTORCH_FILLER, scale_params=[FROZEN, quick_bias]),
        label_smoothing=0.2,
    )


def cifar10_lenet(data: Data) -> Recipe:
    return _with_adam(data, families.lenet, Blocks(filler=PYTORCH_FILLER, bias=True))


def cifar10_resnet10(data: Data) -> Recipe:
    return _with_adam(data, families.resnet10, Blocks(filler=PYTORCH_FILLER))


def _with_adam(data: Data, body: Body, blocks: Blocks) -> Recipe:
    images = inputs.small_images(data, IMAGENET_STATISTICS)
    solver = dict(ADAM, base_lr=0.001, lr_policy="fixed")
    return Recipe(images, body, Schedule(128, epochs=10, snapshot_every=5), solver, blocks)


def mnist_resnet(data: Data) -> Recipe:
    return Recipe(
        inputs.digits(data),
        families.pooled_resnet,
        Schedule(64, epochs=3),
        dict(base_lr=0.01, momentum=0.5, lr_policy="fixed"),
        Blocks(filler=PYTORCH_FILLER, bias=True, norm=False),
    )


def _mnist_recurrent(cell: str, rate: float, data: Data, width: int = 128) -> Recipe:
    images = inputs.digits(data)
    return Recipe(
        images,
        partial(families.row_reader, shape=images.shape, cell=cell, width=width),
        Schedule(64, epochs=4),
        dict(ADAM, base_lr=rate, lr_policy="cosine", clip_gradients=1),
        Blocks(filler=PYTORCH_FILLER),
    )


def flower_resnet18(data: Data, image_size: ImageSize = 224) -> Recipe:
    return Recipe(
        inputs.stretched_photos(data, image_size),
        partial(families.imagenet_resnet, depth=18),
        Schedule(32, epochs=50, snapshot_every=10, display=20),
        dict(base_lr=0.001, momentum=0.9, lr_policy="fixed"),
        Blocks(filler=PYTORCH_FILLER, norm=False),
    )


def _from_scratch(
    architecture: str,
    data: Data,
    image_size: ImageSize | None = None,
    mirror: bool = True,
    drop_path: float = 0,
) -> Recipe:
    backbone = BACKBONES[architecture]
    large = data.train.size > 100_000  # a smaller set wants gentler crops and more decay
    if isinstance(backbone, ResNet):
        rule = dict(NESTEROV, base_lr=0.0125, weight_decay=1e-4 if large else 1e-3)
    else:
        rule = dict(ADAM, type="AdamW", base_lr=0.001, weight_decay=0.05)
    return Recipe(
        inputs.cropped_photos(data, image_size, min_area=0.08 if large else 0.25, mirror=mirror),
        backbone.features,
        Schedule(32, epochs=90, warmup=0.05, display=20),
        dict(rule, lr_policy="cosine", keep_last=3),
        Blocks(drop_path=drop_path),
        classifier=backbone.classifier,
        label_smoothing=0.1,
    )


@dataclass(frozen=True)
class Preset:
    recipe: Callable[..., Recipe]
    default_data: Callable[[], Data]
    summary: str


ARCHITECTURES = {
    name: Preset(partial(_from_scratch, name), datasets.imagenet, f"timm's {name}, from scratch")
    for name in BACKBONES
}
PRESETS = {
    "demo": Preset(demo, datasets.demo_sample, "ResNet-8 on the bundled Fashion-MNIST sample, in seconds"),
    "finetune": Preset(finetune, datasets.flowers, "An ImageNet net adapted to your own photos"),
    "cifar10-fast": Preset(
        cifar10_fast, datasets.cifar10, "A wide, shallow net that reaches 91, 93 or 94% in the least time"
    ),
    "cifar10-resnet20": Preset(
        cifar10_resnet20, datasets.cifar10, "He et al.'s CIFAR-10 ResNet, at any depth"
    ),
    "cifar10-tutorial": Preset(cifar10_tutorial, datasets.caffe_cifar10, "ResNet-20 in stock Caffe fields"),
    "cifar10-resnet10": Preset(cifar10_resnet10, datasets.cifar10, "Four strided blocks, trained with Adam"),
    "cifar10-lenet": Preset(cifar10_lenet, datasets.cifar10, "Two convolutions and two dense layers"),
    "mnist-resnet": Preset(mnist_resnet, datasets.mnist, "Two residual blocks without BatchNorm"),
    "mnist-rnn": Preset(
        partial(_mnist_recurrent, "RNN", 0.002), datasets.mnist, "An RNN over a digit's rows"
    ),
    "mnist-lstm": Preset(
        partial(_mnist_recurrent, "LSTM", 0.005), datasets.mnist, "An LSTM over a digit's rows"
    ),
    "flower-resnet18": Preset(
        flower_resnet18, datasets.flowers, "ResNet-18 without BatchNorm, on five flowers"
    ),
} | {f"resnet{depth}": ARCHITECTURES[f"resnet{depth}"] for depth in families.IMAGENET_DEPTHS}
