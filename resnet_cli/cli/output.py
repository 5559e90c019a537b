"""Printing results. All text goes through `say`, since it may hold names from a user's files."""

import shutil
import sys
from collections.abc import Sequence

import click

from resnet_cli.terminal import one_line, wrapped


def say(text: str) -> None:
    """Print one line."""
    click.echo(one_line(text))


def say_wrapped(text: str) -> None:
    """Print a sentence, which a terminal may get as several lines."""
    click.echo(wrapped(one_line(text)) if sys.stdout.isatty() else one_line(text))


def fits(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a table is narrow enough for the terminal. A file or a pipe takes any width."""
    return (
        not sys.stdout.isatty()
        or sum(width + 2 for width in _widths(rows)) - 2 <= shutil.get_terminal_size().columns
    )


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [min(max(map(len, column)), 48) for column in zip(*rows, strict=True)]


def say_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    """`alignments` has '<' or '>' for each column. A very long cell widens only its own row."""
    widths = _widths(rows)
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        click.echo("  ".join(f"{one_line(cell):{side}{width}}" for cell, side, width in cells).rstrip())
