"""The nets that are timed, each with a small LMDB of random images."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from resnet_cli import layers as L
from resnet_cli import params as P
from resnet_cli.config import schema as pb
from resnet_cli.config.netspec import NetSpec, Top, fill
from resnet_cli.data.sources.lmdb import write_lmdb
from resnet_cli.presets import families
from resnet_cli.presets.blocks import ORDERS, Blocks, Stage, Unit
from resnet_cli.presets.recipe import Body

PLAIN = Blocks(norm=False, bias=True, filler="xavier")
PREACTIVATED = Blocks(bottleneck=True, order="full-preact")
STORED_BATCHES = 4


@dataclass(frozen=True)
class Case:
    name: str
    body: Body
    shape: tuple[int, int, int, int]
    classes: int = 10
    blocks: Blocks = field(default_factory=Blocks)

    def __str__(self) -> str:
        return f"{self.name}, {self.shape[2]} px, batch {self.shape[0]}"

    def with_batch(self, size: int) -> Case:
        return replace(self, shape=(size, *self.shape[1:]))

    def net(self, folder: Path | None = None) -> pb.NetParameter:
        """In stock Caffe fields where it can be, reading the LMDB that `write_data` put in `folder`."""
        blocks = replace(self.blocks, net=NetSpec())
        images = blocks.add("data", "Input", shape={"dim": list(self.shape)})
        blocks.dense("scores", self.body(blocks, images), self.classes)
        net = blocks.net.to_proto()
        if folder:
            transform = dict(mirror=True, mean_value=[128], scale=1 / 64)
            source = dict(source=str(folder), batch_size=self.shape[0], backend=P.Data.LMDB)
            data = pb.LayerParameter(name="data", type="Data", top=["data", "label"])
            net.layer[0].CopyFrom(fill(data, transform_param=transform, data_param=source))
            net.layer.add(name="loss", type="SoftmaxWithLoss", bottom=["scores", "label"], top=["loss"])
        return net

    def solver(self, folder: Path) -> pb.SolverParameter:
        rule = dict(base_lr=1e-3, momentum=0.9, weight_decay=1e-4, lr_policy="fixed", max_iter=10**6)
        return pb.SolverParameter(net_param=self.net(folder), solver_mode="CPU", random_seed=1, **rule)

    def write_data(self, folder: Path) -> None:
        write_random_lmdb(folder, STORED_BATCHES * self.shape[0], self.shape[1:], self.classes)


def write_random_lmdb(folder: Path, count: int, shape: tuple[int, int, int], classes: int) -> None:
    rng, size = np.random.default_rng(0), dict(zip(("channels", "height", "width"), shape, strict=True))
    datums = (pb.Datum(**size, data=rng.bytes(math.prod(shape)), label=key % classes) for key in range(count))
    write_lmdb(folder, [[(b"%08d" % key, datum.SerializeToString()) for key, datum in enumerate(datums)]])


def unit(blocks: Blocks, x: Top, width: int, kernel: int, stride: int = 1, **settings: int) -> Top:
    return blocks.unit(Unit.named(f"conv{len(list(blocks.net))}"), x, width, kernel, stride, **settings)


def add(blocks: Blocks, kind: str, *bottoms: Top, **settings: object) -> Top:
    return blocks.add(f"{kind}{len(list(blocks.net))}", kind, *bottoms, **settings)


def pool(blocks: Blocks, x: Top, kernel: int = 3, stride: int = 2, pad: int = 0) -> Top:
    return add(blocks, "Pooling", x, pool=P.Pooling.MAX, kernel_size=kernel, stride=stride, pad=pad)


def response_norm(blocks: Blocks, x: Top) -> Top:
    return add(blocks, "LRN", x, local_size=5, alpha=1e-4, beta=0.75)


def lenet(blocks: Blocks, x: Top) -> Top:
    for width in 20, 50:
        x = pool(blocks, blocks.convolution(f"conv{width}", x, width, 5, pad=0), kernel=2)
    return add(blocks, "ReLU", blocks.dense("hidden", x, 500), in_place=True)


def alexnet(blocks: Blocks, x: Top) -> Top:
    x = pool(blocks, response_norm(blocks, unit(blocks, x, 96, 11, 4, pad=0)))
    x = pool(blocks, response_norm(blocks, unit(blocks, x, 256, 5, group=2)))
    x = pool(blocks, unit(blocks, unit(blocks, unit(blocks, x, 384, 3), 384, 3, group=2), 256, 3, group=2))
    for name in "fc6", "fc7":
        x = add(blocks, "Dropout", add(blocks, "ReLU", blocks.dense(name, x, 4096), in_place=True))
    return x


def squeezenet(blocks: Blocks, x: Top) -> Top:
    """Version 1.1."""
    x = unit(blocks, x, 64, 3, 2, pad=0)
    for widths in (16, 16), (32, 32), (48, 48, 64, 64):
        x = pool(blocks, x)
        for width in widths:
            squeezed = unit(blocks, x, width, 1)
            x = add(blocks, "Concat", *(unit(blocks, squeezed, 4 * width, kernel) for kernel in (1, 3)))
    return blocks.global_pool("pool", unit(blocks, add(blocks, "Dropout", x), 1000, 1))


INCEPTION_STAGES = [  # widths of: 1x1; before 3x3, and 3x3; before 5x5, and 5x5; after pooling
    [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
    [
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ],
    [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
]


def googlenet(blocks: Blocks, x: Top) -> Top:
    """Without its two auxiliary classifiers."""
    x = response_norm(blocks, pool(blocks, unit(blocks, x, 64, 7, 2)))
    x = response_norm(blocks, unit(blocks, unit(blocks, x, 64, 1), 192, 3))
    for stage in INCEPTION_STAGES:
        x = pool(blocks, x)
        for one, to_three, three, to_five, five, pooled in stage:
            branches = [
                unit(blocks, x, one, 1),
                unit(blocks, unit(blocks, x, to_three, 1), three, 3),
                unit(blocks, unit(blocks, x, to_five, 1), five, 5),
                unit(blocks, pool(blocks, x, stride=1, pad=1), pooled, 1),
            ]
            x = add(blocks, "Concat", *branches)
    return add(blocks, "Dropout", blocks.global_pool("pool", x), dropout_ratio=0.4)


def mobilenet(blocks: Blocks, x: Top) -> Top:
    channels, x = 32, unit(blocks, x, 32, 3, 2)
    for width in 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024:
        stride = 2 if 64 < width != channels else 1
        channels, x = width, unit(blocks, unit(blocks, x, channels, 3, stride, group=channels), width, 1)
    return blocks.global_pool("pool", x)


def linear_unit(blocks: Blocks, x: Top, width: int, kernel: int, stride: int = 1, **settings: int) -> Top:
    """A convolution and BatchNorm, with no ReLU."""
    names = Unit.named(f"conv{len(list(blocks.net))}")
    return blocks.activate(
        names, blocks.convolution(names.convolution, x, width, kernel, stride, **settings), ["norm"]
    )


def imagenet_stem(blocks: Blocks, x: Top, width: int, kernel: int = 7) -> Top:
    x = unit(blocks, x, width, kernel, 2)
    return blocks.max_pool("stem_pool", x, kernel=3, pad=1, round_mode=P.Pooling.FLOOR)


def bottleneck_net(blocks: Blocks, x: Top, inner: int, outer: int, groups: int = 1) -> Top:
    """ResNet-50's stages, whose first blocks have these widths."""
    x = imagenet_stem(blocks, x, outer // 4)
    for stage, count in enumerate([3, 4, 6, 3]):
        for index in range(count):
            stride = 2 if stage and not index else 1
            y = unit(blocks, unit(blocks, x, inner << stage, 1), inner << stage, 3, stride, group=groups)
            shortcut = x if index else linear_unit(blocks, x, outer << stage, 1, stride)
            total = add(blocks, "Eltwise", shortcut, linear_unit(blocks, y, outer << stage, 1))
            x = add(blocks, "ReLU", total, in_place=True)
    return blocks.global_pool("pool", x)


def densenet121(blocks: Blocks, x: Top) -> Top:
    def activated(x: Top) -> Top:
        return blocks.activate(Unit.named(f"pre{len(list(blocks.net))}"), x, in_place=False)

    x, channels = imagenet_stem(blocks, x, 64), 64
    for stage, count in enumerate([6, 12, 24, 16]):
        if stage:
            channels //= 2
            x = blocks.convolution(f"transition{stage}", activated(x), channels, 1)
            x = add(blocks, "Pooling", x, pool=P.Pooling.AVE, kernel_size=2, stride=2)
        for index in range(count):
            grown = blocks.convolution(f"grow{stage}_{index}", unit(blocks, activated(x), 128, 1), 32, 3)
            x, channels = add(blocks, "Concat", x, grown), channels + 32
    return blocks.global_pool("pool", activated(x))


def mobilenet_v2(blocks: Blocks, x: Top) -> Top:
    def clipped(x: Top, width: int, kernel: int, stride: int = 1, **settings: int) -> Top:
        y = linear_unit(blocks, x, width, kernel, stride, **settings)
        return add(blocks, "Clip", y, min=0, max=6, in_place=True)

    x, channels = linear_unit(blocks, clipped(clipped(x, 32, 3, 2), 32, 3, group=32), 16, 1), 16
    for width, count, stride in (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1):
        for index in range(count):
            inner = 6 * channels
            y = clipped(clipped(x, inner, 1), inner, 3, 1 if index else stride, group=inner)
            y = linear_unit(blocks, y, width, 1)
            x, channels = add(blocks, "Eltwise", x, y) if index else y, width
    return blocks.global_pool("pool", clipped(x, 1280, 1))


def shufflenet_v2(blocks: Blocks, x: Top) -> Top:
    def separable(x: Top, channels: int, width: int, stride: int) -> Top:
        return unit(blocks, linear_unit(blocks, x, channels, 3, stride, group=channels), width, 1)

    x, channels = imagenet_stem(blocks, x, 24, kernel=3), 24
    for half, count in (58, 4), (116, 8), (232, 4):
        for index in range(count):
            if index:
                left, right = L.Slice(x, ntop=2)
                blocks.net[f"left{half}_{index}"], blocks.net[f"right{half}_{index}"] = left, right
            else:
                left, right = separable(x, channels, half, 2), x
            right = separable(unit(blocks, right, half, 1), half, half, 1 if index else 2)
            x = add(blocks, "ShuffleChannel", add(blocks, "Concat", left, right), group=2)
        channels = 2 * half
    return blocks.global_pool("pool", unit(blocks, x, 1024, 1))


def inception_bn(blocks: Blocks, x: Top) -> Top:
    """GoogLeNet's widths in the style of Inception v2: BatchNorm, two 3x3 for a 5x5, and average pooling."""
    x = unit(blocks, unit(blocks, imagenet_stem(blocks, x, 64), 64, 1), 192, 3)
    for stage in INCEPTION_STAGES:
        x = pool(blocks, x)
        for one, to_three, three, to_five, five, pooled in stage:
            averaged = add(blocks, "Pooling", x, pool=P.Pooling.AVE, kernel_size=3, stride=1, pad=1)
            branches = [
                unit(blocks, x, one, 1),
                unit(blocks, unit(blocks, x, to_three, 1), three, 3),
                unit(blocks, unit(blocks, unit(blocks, x, to_five, 1), five, 3), five, 3),
                unit(blocks, averaged, pooled, 1),
            ]
            x = add(blocks, "Concat", *branches)
    return blocks.global_pool("pool", x)


def residual_net(blocks: Blocks, x: Top, width: int, stem: int, depths: list[int]) -> Top:
    stages = [Stage(width << number, depth, 2 if number else 1) for number, depth in enumerate(depths)]
    return blocks.global_pool("pool", blocks.stages(unit(blocks, x, width, stem), width, stages))


def random_case(rng: random.Random) -> Case:
    width, stem = rng.choice([12, 16, 20, 24, 40, 56, 88]), rng.choice([3, 5, 7])
    depths = [rng.randint(1, 3) for _ in range(rng.randint(2, 3))]
    blocks = Blocks(bottleneck=rng.random() < 0.4, order=rng.choice(list(ORDERS)))
    side, batch = rng.randint(17, 75), rng.choice([4, 7, 16, 32, 50, 128, 256])
    while batch * side**2 * blocks.outputs(width) > 6e6 and batch > 4:  # keeps a step within seconds
        batch = max(4, batch // 2)
    kind = "bottlenecks" if blocks.bottleneck else "blocks"
    name = f"{'+'.join(map(str, depths))} {kind} from width {width}, {blocks.order}, {stem}x{stem} stem"
    return Case(
        name, partial(residual_net, width=width, stem=stem, depths=depths), (batch, 3, side, side), 10, blocks
    )


CIFAR, PHOTOS = (128, 3, 32, 32), (32, 3, 224, 224)
RESNET20 = Case("ResNet-20", partial(families.cifar_resnet, depth=20), CIFAR)
RESNET18 = Case("ResNet-18", partial(families.imagenet_resnet, depth=18), PHOTOS, 1000)
RESNET18_PLAIN = replace(
    RESNET18, name="ResNet-18 without BatchNorm", blocks=Blocks(norm=False, filler="fan_in_uniform")
)
RESNET50 = Case("ResNet-50", partial(families.imagenet_resnet, depth=50), (16, 3, 224, 224), 1000)
SHALLOW, DEEP = (
    Case(f"ResNet-{depth}", partial(families.cifar_resnet, depth=depth), (16, 3, 32, 32), 10, PREACTIVATED)
    for depth in (101, 1001)
)
FAMILY = [
    Case("ResNet-56", partial(families.cifar_resnet, depth=56), CIFAR),
    Case("ResNet-164", partial(families.cifar_resnet, depth=164), (64, 3, 32, 32), 10, PREACTIVATED),
    Case("MNIST ResNet", families.pooled_resnet, (64, 1, 28, 28), 10, PLAIN),
]
CLASSICS = [
    Case("LeNet", lenet, (64, 1, 28, 28), 10, PLAIN),
    Case("AlexNet", alexnet, (32, 3, 227, 227), 1000, PLAIN),
    Case("SqueezeNet", squeezenet, (32, 3, 227, 227), 1000, PLAIN),
    Case("GoogLeNet", googlenet, (16, 3, 224, 224), 1000, PLAIN),
    Case("MobileNet", mobilenet, PHOTOS, 1000),
]
DESCENDANTS = [
    Case(
        "ResNet-50 at a quarter of the width", partial(bottleneck_net, inner=16, outer=64), (32, 3, 112, 112)
    ),
    Case("ResNeXt-50", partial(bottleneck_net, inner=128, outer=256, groups=32), (16, 3, 224, 224), 1000),
    Case("DenseNet-121", densenet121, (16, 3, 224, 224), 1000),
    Case("MobileNetV2", mobilenet_v2, PHOTOS, 1000),
    Case("ShuffleNetV2", shufflenet_v2, PHOTOS, 1000),
    Case("Inception with BatchNorm", inception_bn, (16, 3, 224, 224), 1000),
]
