"""`resnet summary`: a net's layers, shapes and costs."""

import json
from pathlib import Path
from typing import Any

import click

from resnet_cli.cli import options
from resnet_cli.cli.output import say_table


@click.command("summary", epilog="\b\nExample:\n  resnet summary -model run/net.cfg -input-shape 3,32,32")
@options.model
@options.input_shape
@options.stage
@options.level
@options.as_json
def command(model: Path, image: tuple[int, ...] | None, stages: list[str], level: int, as_json: bool) -> None:
    """Show a net's layers, shapes, parameters, FLOPs and memory.

    It lists the TEST phase, and needs no weights.
    """
    from resnet_cli.config import load_net
    from resnet_cli.evaluation.summary import describe_net

    summary = describe_net(load_net(model), image, stages, level)
    if as_json:
        click.echo(json.dumps(summary))
    else:
        _echo(summary)


def _echo(summary: dict[str, Any]) -> None:
    from resnet_cli.engine.limits import in_units

    rows = [("layer", "type", "top shape", "parameters", "MFLOP")]
    for layer in summary["layers"]:
        shapes = ", ".join("x".join(map(str, shape)) or "scalar" for shape in layer["tops"].values())
        parameters = f"{layer['parameters']:,}" if layer["parameters"] else ""
        mflop = f"{layer['flops'] / 1e6:,.2f}" if layer["flops"] else ""
        rows.append((layer["name"], layer["type"], shapes, parameters, mflop))
    say_table(rows, "<<<>>")
    batch = summary["batch_size"]
    click.echo(f"\nParameters: {summary['parameters']:,}")
    click.echo(f"Forward pass: {summary['flops'] / batch / 1e6:,.2f} MFLOP an image, in batches of {batch}")
    for phase, planned in summary["memory"].items():
        click.echo(
            f"Planned memory to {phase}: {in_units(planned['bytes'])} at batch size {planned['batch_size']}"
        )
