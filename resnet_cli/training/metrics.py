"""The metrics CSV: one row for each iteration that was displayed or tested."""

import csv
import io
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from resnet_cli.files import write_atomically

logger = logging.getLogger(__name__)

Row = Mapping[str, float | str]


class Metrics:
    """A run that starts at iteration `first` will repeat all rows from there on, so those are dropped."""

    def __init__(self, path: Path, columns: Sequence[str], first: int) -> None:
        self._path = path
        self._row: dict[str, float | str] = {}
        earlier = _earlier_rows(path, first) if first else []
        self._columns = list(dict.fromkeys(["iteration", *columns, *(earlier[0] if earlier else ())]))
        write_atomically(
            path, [self._encode([dict(zip(self._columns, self._columns, strict=True)), *earlier])]
        )

    def add(self, iteration: int, values: Mapping[str, float]) -> None:
        """Fill cells of the row of `iteration`. `flush` writes it."""
        self._row |= {"iteration": iteration} | {name: f"{value:.7g}" for name, value in values.items()}

    def flush(self) -> None:
        if self._row:
            row, self._row = self._row, {}
            try:
                with self._path.open("ab") as file:
                    file.write(self._encode([row]))
            except OSError as problem:  # no reason to stop: the disk may have room again by the next snapshot
                logger.warning("%s is missing rows: %s.", self._path, problem.strerror)

    def _encode(self, rows: Iterable[Row]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(rows)
        return text.getvalue().encode()


def _earlier_rows(path: Path, first: int) -> list[dict[str, str]]:
    """The rows before iteration `first`, without any that a crash has cut short."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        rows = list(csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1].replace("\0", ""))))
    except (FileNotFoundError, csv.Error):
        return []
    whole = (row for row in rows if None not in row and None not in row.values())
    return [row for row in whole if row.get("iteration", "").isdecimal() and int(row["iteration"]) < first]
