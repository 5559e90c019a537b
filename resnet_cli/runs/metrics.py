"""The metrics CSV: one row for each iteration that was displayed or tested."""

import csv
import io
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from resnet_cli.errors import ResnetError
from resnet_cli.files import write_atomically

logger = logging.getLogger(__name__)

Row = Mapping[str, float | str]
Curves = dict[str, dict[int, float]]  # for each column, its values by iteration
_HEADER = re.compile(rb'iteration,epoch,seconds,lr,loss(,"?(train|test\d*)_[^,]*)*\n')


class MetricsWriter:
    """A run that starts at iteration `first` will repeat all rows from there on, so those are dropped."""

    def __init__(self, path: Path, columns: Sequence[str], first: int) -> None:
        self._path = path
        self._row: dict[str, float | str] = {}
        rows = _read_rows(path) if first else []
        earlier = [row for row in rows if int(row["iteration"]) < first]
        self._columns = list(dict.fromkeys(["iteration", *columns, *(earlier[0] if earlier else ())]))
        header = {column: column for column in self._columns}
        write_atomically(path, [self._encode([header, *earlier])])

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


def is_run_metrics(path: Path) -> bool:
    """Whether the file is as a run leaves it."""
    with path.open("rb") as file, suppress(ResnetError):
        if _HEADER.fullmatch(file.readline(1 << 20)):
            _read_rows(path)
            return True
    return False


def read_metrics(path: Path) -> Curves:
    """The finite values."""
    curves: Curves = defaultdict(dict)
    for row in _read_rows(path):
        for column, cell in row.items():
            if cell and math.isfinite(float(cell)):
                curves[column][int(row["iteration"])] = float(cell)
    return dict(curves)


def _read_rows(path: Path) -> list[dict[str, str]]:
    """A short row is no damage, and is left out: a run that is going on, or was killed, may end in one."""
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
    header: list[str] = []
    rows = []
    for number, line in enumerate(text.replace("\0", "").split("\n"), start=1):
        try:
            cells = next(csv.reader([line.strip()]))
            if not header:
                header = cells
            elif len(cells) >= len(header):
                rows.append(_checked_row(header, cells))
        except (ValueError, csv.Error) as problem:
            remedy = "Give the file as `resnet train` wrote it."
            raise ResnetError(f"{path}:{number}: {problem}. {remedy}") from None
    return rows


def _checked_row(header: list[str], cells: list[str]) -> dict[str, str]:
    if "iteration" not in header:
        raise ValueError("there is no column 'iteration'")
    if len(cells) > len(header):
        raise ValueError("the row has more cells than the header")
    row = dict(zip(header, cells, strict=True))
    for column, cell in row.items():  # each conversion raises ValueError for a cell that is no number
        int(cell) if column == "iteration" else float(cell or 0)
    return row
