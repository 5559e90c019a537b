"""The flags that say how to read a data set, and the lines that show what was understood."""

from __future__ import annotations

from collections.abc import Sequence
from functools import wraps
from typing import Any

import click

from resnet_cli.cli.options import PATH, Command, comma_separated
from resnet_cli.cli.output import say

_FLAGS = (
    click.option("-root", default="", metavar="DIR", help="The folder that the files in a table start from."),
    click.option(
        "-image-column", default="", metavar="COLUMN", help="A table's column of files: its title or number."
    ),
    click.option(
        "-label-column",
        multiple=True,
        callback=comma_separated,
        metavar="COLUMN",
        help="Its column of labels; A,B,C for one-hot columns; 'folder' for each file's folder.",
    ),
    click.option(
        "-split-column", default="", metavar="COLUMN", help="Its column that says train, val or test."
    ),
)

test_data = click.option(
    "-test-data", type=PATH, help="The test images, if they are not found with the others."
)


def table_flags(command: Command) -> Command:
    """The command gets them as one argument, `given`. It reads each of the set's folders once."""

    @wraps(command)
    def with_reading(
        root: str, image_column: str, label_column: list[str], split_column: str, **others: Any
    ) -> None:
        from resnet_cli.data.sources.listing import reading_folders_once
        from resnet_cli.data.sources.tables.columns import Reading

        with reading_folders_once():
            command(given=Reading(root, image_column, tuple(label_column), split_column), **others)

    for flag in reversed(_FLAGS):
        flag(with_reading)
    return with_reading


def say_classes(counts: Sequence[tuple[str, int, int]], most: int | None = None) -> None:
    """Of more than `most` classes, the first and the last few."""
    rows = [f"{train:>9} {test:>9}  {name}" for name, train, test in [("class", "train", "test"), *counts]]
    if most and len(counts) > most:
        sizes = [train for _, train, _ in counts[most // 2 : -most // 2]]
        rest = f"{len(sizes):,} more, with {min(sizes):,} to {max(sizes):,} training images each"
        rows[1 + most // 2 : -most // 2] = [f"{'':>21}({rest}; 'resnet data check' lists them)"]
    for row in rows:
        say(row)


def say_reading(origins: Sequence[str], left_out: Sequence[str]) -> None:
    for line in (*origins, *(f"Left out: {line}" for line in left_out)):
        say(line)
