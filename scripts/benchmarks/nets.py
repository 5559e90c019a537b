"""The nets that are timed, each with a small LMDB of random images."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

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
    RESNET50,
    Case("MNIST ResNet", families.pooled_resnet, (64, 1, 28, 28), 10, PLAIN),
]
CLASSICS = [
    Case("LeNet", lenet, (64, 1, 28, 28), 10, PLAIN),
    Case("AlexNet", alexnet, (32, 3, 227, 227), 1000, PLAIN),
    Case("SqueezeNet", squeezenet, (32, 3, 227, 227), 1000, PLAIN),
    Case("GoogLeNet", googlenet, (16, 3, 224, 224), 1000, PLAIN),
    Case("MobileNet", mobilenet, PHOTOS, 1000),
]
