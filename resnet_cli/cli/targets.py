"""How the commands print tags and measurements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from resnet_cli.cli.output import say, say_table

if TYPE_CHECKING:
    from resnet_cli.data import DataSet
    from resnet_cli.evaluation.targets import TargetFigures

MOST_ROWS = 100


def say_targets(data: DataSet) -> None:
    """What gen-net found in the table."""
    from resnet_cli.config import schema as pb

    names, train, test = data.class_names, data.train.source.all_labels(), data.test.source.all_labels()
    if data.task == pb.TAGS:
        counts = zip(names, train.sum(axis=0).astype(int), test.sum(axis=0).astype(int), strict=True)
        untagged = [int((~part.any(axis=1)).sum()) for part in (train, test)]
        _say_rows(["tag", "train", "test"], [*counts, ("(no tags)", *untagged)])
    else:
        ranges = zip(
            names, train.min(axis=0), train.mean(axis=0, dtype=float), train.max(axis=0), strict=True
        )
        _say_rows(["measurement", "least", "mean", "most"], list(ranges))


def say_figures(figures: TargetFigures) -> None:
    rows = figures.rows()
    header = [key.replace("_", " ").replace("r2", "R²") for key in rows[0]]
    _say_rows(header, [list(row.values()) for row in rows])
    say("")
    say(f"{len(figures.truth):,} samples")


def _say_rows(header: list[str], rows: Sequence[Sequence[Any]]) -> None:
    cells = [[name, *map(number, values)] for name, *values in rows[:MOST_ROWS]]
    say_table([header, *cells], "<".ljust(len(header), ">"))
    if len(rows) > MOST_ROWS:
        say(f"and {len(rows) - MOST_ROWS:,} more")


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
