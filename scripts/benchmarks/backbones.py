"""Time training steps of gated and newer nets against timm's own models, and print a Markdown table.

The method is that of `cpu`. NAMES are any of timm's architectures that we build, or the small gated nets.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from resnet_cli.presets import families
from resnet_cli.presets.backbones import BACKBONES
from resnet_cli.presets.blocks import Blocks
from resnet_cli.system.cores import usable_cores
from scripts.benchmarks import ours, rivals
from scripts.benchmarks.cpu import data_for
from scripts.benchmarks.harness import TABLE_HEAD, Action, Contender, race, report
from scripts.benchmarks.nets import CIFAR, Case

SMALL = {"se-resnet20": (20, False), "se-resnet29": (29, True)}  # depth, and whether it has bottlenecks
USUAL = [*SMALL, "seresnet50", "efficientnet_b0", "mobilenetv3_large_100", "convnext_atto"]


def case_for(name: str, batch: int | None) -> Case:
    if name in SMALL:
        depth, bottleneck = SMALL[name]
        blocks = Blocks(gated=True, bottleneck=bottleneck)
        return Case(
            name, partial(families.cifar_resnet, depth=depth), (batch or CIFAR[0], *CIFAR[1:]), 10, blocks
        )
    return Case(name, BACKBONES[name].features, (batch or 16, 3, 224, 224), 1000)


def _small_gated_net(depth: int, bottleneck: bool) -> Any:
    """A CIFAR ResNet of timm's blocks."""
    from timm.models.resnet import BasicBlock, Bottleneck, downsample_conv
    from torch import nn

    block, channels = Bottleneck if bottleneck else BasicBlock, 16
    modules = [
        nn.Conv2d(3, channels, 3, padding=1, bias=False),
        nn.BatchNorm2d(channels),
        nn.ReLU(inplace=True),
    ]
    for stage in families.cifar_stages(depth, bottleneck):
        for stride in [stage.stride] + [1] * (stage.blocks - 1):
            outputs = stage.width * block.expansion
            shortcut = downsample_conv(channels, outputs, 1, stride) if outputs != channels else None
            modules.append(block(channels, stage.width, stride, shortcut, attn_layer="se"))
            channels = outputs
    return nn.Sequential(*modules, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10))


def timm_step(name: str, shape: tuple[int, ...], compiled: bool) -> Action:
    """It trains on one channels-last batch that is already in memory."""
    import timm
    import torch

    torch.set_num_threads(usable_cores())
    model = _small_gated_net(*SMALL[name]) if name in SMALL else timm.create_model(name)
    model = model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, weight_decay=1e-4, fused=True)
    forward = torch.compile(model, dynamic=False) if compiled else model
    images = torch.randn(shape).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(10, shape[:1])

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward(images), labels).backward()
        optimizer.step()

    return step


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*SMALL, *BACKBONES]), metavar="[NAMES]...")
@click.option("-rounds", default=3, show_default=True, help="Turns that each side gets.")
@click.option("-batch", type=int, help="[default: 16, and 128 for the small nets]")
@click.option("-eager", is_flag=True, help="Leave out torch.compile, which takes minutes to warm up.")
def main(names: tuple[str, ...], rounds: int, batch: int | None, eager: bool) -> None:
    modes = {"eager": False} | ({} if eager else {"compiled": True})
    click.echo(TABLE_HEAD)
    for name in names or USUAL:
        case = case_for(name, batch)
        with data_for(case) as folder:
            sides = {"ours": Contender(partial(ours.step, case.solver(folder)))}
            for mode, compiled in modes.items():
                sides[mode] = Contender(
                    partial(timm_step, name, case.shape, compiled), rivals.TORCH_ENVIRONMENT
                )
            report(f"step: {case}", race(sides, rounds))


if __name__ == "__main__":
    main()
