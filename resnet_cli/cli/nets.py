"""Flags and tables that `summary` and `time` share."""

import re
from collections.abc import Sequence

import click

from resnet_cli.cli import options


def _shape(context: click.Context, flag: click.Parameter, value: str | None) -> tuple[int, ...] | None:
    if value is None:
        return None
    sizes = value.lower().replace("x", ",").split(",")
    if len(sizes) not in (3, 4) or not all(re.fullmatch(r"\s*[1-9]\d{0,11}\s*", size) for size in sizes):
        raise click.BadParameter(f"{value!r} is neither C,H,W nor N,C,H,W, in whole numbers above 0")
    return tuple(map(int, sizes))


model = click.option("-model", type=options.PATH, required=True, metavar="NET", help="The net's config file.")
input_shape = click.option(
    "-input-shape",
    "image",
    callback=_shape,
    metavar="C,H,W",
    help="The shape of an image as the net gets it, so that no data is needed. N,C,H,W sets the batch too.",
)


def echo_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """`alignments` has '<' or '>' for each column. A very long cell widens only its own row."""
    from resnet_cli.training.log import printable

    widths = [min(max(map(len, column)), 48) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        click.echo("  ".join(f"{printable(cell):{side}{width}}" for cell, side, width in cells).rstrip())
