"""Printing results. All text goes through `say`, since it may hold names from a user's files."""

from collections.abc import Sequence

import click

from resnet_cli.terminal import one_line


def say(text: str) -> None:
    """Print one line."""
    click.echo(one_line(text))


def say_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """`alignments` has '<' or '>' for each column. A very long cell widens only its own row."""
    widths = [min(max(map(len, column)), 48) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        click.echo("  ".join(f"{one_line(cell):{side}{width}}" for cell, side, width in cells).rstrip())
