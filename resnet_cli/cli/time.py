"""`resnet time`: how long each fused step and each pass takes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from resnet_cli.cli import options
from resnet_cli.cli.output import say_table

if TYPE_CHECKING:
    from resnet_cli.backends.base import Step


@click.command("time", epilog="\b\nExample:\n  resnet time -model run/net.cfg -iterations 20")
@options.model
@click.option(
    "-iterations",
    type=click.IntRange(1, 100_000),
    default=50,
    show_default=True,
    metavar="N",
    help="Passes to average.",
)
@click.option(
    "-phase",
    type=click.Choice(["TRAIN", "TEST"], case_sensitive=False),
    help="TEST times the forward pass alone.  [default: TRAIN if the net has a loss]",
)
@options.input_shape
@options.stage
@options.level
@options.threads
@options.gpu
@options.ignored("-weights", "-solver")
def command(
    model: Path,
    iterations: int,
    phase: str | None,
    image: tuple[int, ...] | None,
    stages: list[str],
    level: int,
    threads: int | None,
    gpu: int | None,
) -> None:
    """Time a net's forward and backward passes, step by step.

    It runs on random inputs, so reading data and updating weights are left out.
    """
    from resnet_cli import backends
    from resnet_cli.config import load_net
    from resnet_cli.engine.timing import time_net
    from resnet_cli.evaluation.summary import net_to_time

    net = net_to_time(load_net(model), backends.select(threads=threads, gpu=gpu), phase, image, stages, level)
    timings = time_net(net, iterations)
    click.echo("Average time per layer:")
    header = "layers", "op", "pass", "ms", "GFLOP/s", "back end"
    say_table([header, *(_row(step, seconds) for step, seconds in timings.steps)], "<<<>><")
    both = timings.forward + timings.backward
    click.echo(f"Average Forward pass: {timings.forward * 1e3:g} ms.")
    click.echo(f"Average Backward pass: {timings.backward * 1e3:g} ms.")
    click.echo(f"Average Forward-Backward: {both * 1e3:g} ms.")
    click.echo(f"Total Time: {both * iterations * 1e3:g} ms.")


def _row(step: Step, seconds: float) -> tuple[str, ...]:
    layers = "+".join(dict.fromkeys(node.layer for node in step.nodes if node.layer))
    rate = f"{step.flops / seconds / 1e9:.1f}" if step.flops else ""
    first = step.nodes[0]
    direction = "backward" if first.backward else "forward"
    return layers, type(first.op).__name__, direction, f"{seconds * 1e3:.3f}", rate, step.method
