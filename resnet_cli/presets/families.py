"""Architectures. Each takes a style and the images, and returns the features that a classifier reads."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from resnet_cli.config.netspec import Top
from resnet_cli.config.netspec import layers as L
from resnet_cli.config.netspec import params as P
from resnet_cli.errors import ResnetError
from resnet_cli.presets.backbones.resnet import ResNet
from resnet_cli.presets.blocks import FROZEN, Blocks, Fields, Stage, Unit

IMAGENET_DEPTHS = 18, 34, 50, 101, 152


def cifar_stages(depth: int, bottleneck: bool = False, width: int = 16) -> list[Stage]:
    """The three equal stages of a net with `depth` layers, the stem and the classifier included."""
    per_step = 9 if bottleneck else 6
    blocks, spare = divmod(depth - 2, per_step)
    if spare or blocks < 1:
        lower = max(blocks, 1) * per_step + 2
        raise ResnetError(
            f"A depth of {depth} is not {per_step}n+2; the nearest are {lower} and {lower + per_step}. "
            "Basic blocks give 6n+2 layers and bottlenecks 9n+2."
        )
    return [Stage(width, blocks, stride=1), Stage(2 * width, blocks), Stage(4 * width, blocks)]


def cifar_resnet(blocks: Blocks, x: Top, depth: int, width: int = 16, **stem: Any) -> Top:
    """He et al. 2015, section 4.2. `stem` holds further settings of the first convolution."""
    x = blocks.unit(blocks.naming.stem, x, width, kernel=3, **stem)
    return blocks.global_pool("pool4", blocks.stages(x, width, cifar_stages(depth, blocks.bottleneck, width)))


def imagenet_resnet(blocks: Blocks, x: Top, depth: int) -> Top:
    """torchvision's layout and layer names."""
    return ResNet(depth).features(blocks, x)


def resnet10(blocks: Blocks, x: Top) -> Top:
    x = blocks.unit(blocks.naming.stem, x, 64, kernel=3, stride=3, pad=0)
    return blocks.global_pool("pool5", blocks.stages(x, 64, [Stage(w, 1) for w in (128, 256, 512, 512)]))


def whitened_net(blocks: Blocks, x: Top, channels: int, widths: Sequence[int]) -> Top:
    """After Jordan 2024: fixed filters that whiten 2x2 patches, then 3x3 convolutions in pairs."""
    fixed: Fields = dict(weight_filler={"type": "whitening"}, param=[FROZEN])
    filters = 4 * channels + 4  # 16 for colour: patches overlap, so their weakest directions add little
    x = _quick_gelu(blocks, "whiten", blocks.convolution("whiten", x, filters, kernel=2, pad=0, **fixed))
    blocks = replace(blocks, filler="identity")
    for number, width in enumerate(widths, 1):
        name = f"conv{number}"
        x = blocks.convolution(name, x, width, kernel=3)
        if number % 2:  # pooling before BatchNorm leaves a quarter to do
            x = blocks.max_pool(f"pool{number}", x)
        x = _quick_gelu(blocks, name, blocks.activate(Unit.named(name), x, ["norm"]))
    features = blocks.global_pool("pool", x, P.Pooling.MAX)
    # Maxima are large; scaled down, they let the classifier share the convolutions' high rate.
    return blocks.add("features", "Power", features, scale=round(4.7 / math.sqrt(widths[-1]), 3))


def _quick_gelu(blocks: Blocks, name: str, x: Top) -> Top:
    """x * sigmoid(1.702 x) is within 0.021 of GELU, and can be written in layers that stock Caffe has."""
    gate = blocks.add(f"{name}_gate", "Power", x, scale=1.702)
    gate = blocks.add(f"{name}_sigmoid", "Sigmoid", gate, in_place=True)
    return blocks.add(f"{name}_gelu", "Eltwise", x, gate, operation=P.Eltwise.PROD)


def pooled_resnet(blocks: Blocks, x: Top) -> Top:
    """Twice over: an unpadded 5x5 convolution, ReLU, max pooling and a residual block."""
    for stage, width in (1, 16), (2, 32):
        x = blocks.unit(Unit.named(f"conv{stage}"), x, width, kernel=5, pad=0)
        x = blocks.residual(f"res{stage}a", blocks.max_pool(f"pool{stage}", x), width, width)
    return x


def lenet(blocks: Blocks, x: Top) -> Top:
    for stage, width in (1, 16), (2, 32):
        x = blocks.max_pool(f"pool{stage}", blocks.convolution(f"conv{stage}", x, width, kernel=5, pad=0))
    return blocks.activate(Unit.named("hidden"), blocks.dense("hidden", x, 32), ["relu"])


def row_reader(blocks: Blocks, x: Top, shape: tuple[int, int, int], cell: str, width: int) -> Top:
    """The last state of an "RNN" or "LSTM" that reads the image a row at a time, in stock Caffe layers."""
    channels, steps, columns = shape
    net = blocks.net
    rows = L.Slice(x, axis=2, ntop=steps, name="split_rows")
    for step, row in enumerate(rows):
        net[f"row{step}"] = row
    net.rows = L.Concat(*rows, axis=0)  # (T * N, C, 1, W)
    net.sequence = L.Reshape(net.rows, shape={"dim": [steps, -1, channels * columns]})

    # The cell's second bottom is (T, N): 0 where a sequence starts, else 1. Computing it from the
    # images keeps the net right at any batch size.
    net.row_sums = L.Reduction(net.sequence, axis=2)
    net.first, net.later = L.Slice(net.row_sums, axis=0, slice_point=1, ntop=2)
    net.starts = L.Power(net.first, scale=0)
    net.goes_on = L.Power(net.later, scale=0, shift=1)
    net.markers = L.Concat(net.starts, net.goes_on, axis=0)

    filler = {"type": "uniform", "min": -(width**-0.5), "max": width**-0.5}
    states = blocks.add(cell.lower(), cell, net.sequence, net.markers, num_output=width, weight_filler=filler)
    net.earlier, net.last = L.Slice(states, axis=0, slice_point=steps - 1, ntop=2)
    net.unused = L.Silence(net.earlier, ntop=0)
    return blocks.add("state", "Reshape", net.last, shape={"dim": [-1, width]})
