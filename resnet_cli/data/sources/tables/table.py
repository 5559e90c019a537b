"""The cells of a list or CSV file, below whatever title and header it has."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import TypeAlias

from resnet_cli.config import suggest
from resnet_cli.data.pictures import SUFFIXES, is_image_name
from resnet_cli.data.sources.naming import TEST_NAMES, TRAIN_NAMES
from resnet_cli.data.sources.text import read_lines, unquoted
from resnet_cli.errors import ResnetError

Row: TypeAlias = list[str]

NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]*)?([eE][-+]?[0-9]+)?")
# As `plain_title` spells them. Among several for the label, the earlier one wins.
LABEL_TITLES = (
    "label", "class", "category", "target", "classname", "labelname", "classid", "labels", "labelid",
    "categoryname", "categoryid", "classindex", "classlabel", "classes", "choice",
)  # fmt: skip
IMAGE_TITLES = (
    "image", "imageid", "imagename", "imagepath", "img", "file", "filename", "filepath", "path", "id",
)  # fmt: skip

_DELIMITERS = "\t,;|"
_MAX_LINE = 10_000
_SAMPLE = 100  # lines that settle the format
_BLANK = re.compile(r"""[\s,;|"']*""")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,3}\b|[/\\]\w")
_FILE_THEN_REST = re.compile(rf"""(.*(?:{"|".join(map(re.escape, SUFFIXES))})["']?)\s+(.+)""", re.IGNORECASE)


def plain_title(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    titles: Sequence[str]  # one for each column; empty where the file gives none
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]  # of each row in the file
    skipped: Sequence[int]  # the lines of titles and comments

    def name_of(self, column: int) -> str:
        """What users call a column: its title if that tells it from the others, else its number from 1."""
        title = self.titles[column]
        return title if title and self.titles.count(title) == 1 else str(column + 1)

    def find(self, name: str) -> int | None:
        """The column with this title, however it is spelt, or with this number."""
        names = [self.name_of(column) for column in range(len(self.columns))]
        numbers = [str(column + 1) for column in range(len(self.columns))]
        for wanted, known in (name, names), (plain_title(name), [*map(plain_title, names)]), (name, numbers):
            if wanted and known.count(wanted) == 1:
                return known.index(wanted)
        return None

    def column_named(self, name: str) -> int:
        if (column := self.find(name)) is None:
            hint = suggest(name, self.titles) or f" It has {self.listed(range(len(self.columns)))}."
            raise ResnetError(f"{self.path} has no column '{name}'.{hint}")
        return column

    def listed(self, columns: Iterable[int]) -> str:
        """For messages: each column with its first cell."""
        shown = [f"'{self.name_of(column)}' ({self.columns[column][0][:30]})" for column in columns]
        return ", ".join(shown[:12]) + (f" and {len(shown) - 12} more" if len(shown) > 12 else "")

    def where(self, row: int) -> str:
        return f"{self.path}:{self.lines[row]}"

    def select(self, rows: Sequence[int]) -> "Table":
        columns = [[cells[row] for row in rows] for cells in self.columns]
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows])


def read_table(path: Path, is_file: Callable[[str], bool]) -> Table:
    """`is_file` tells a file whose name starts with # from a comment."""
    # Tabs stay: at the ends of a line they stand for empty cells.
    lines = [(number, line) for number, line in read_lines(path, strip=" ") if not _BLANK.fullmatch(line)]
    for number, line in lines:
        if len(line) > _MAX_LINE:
            raise ResnetError(f"{path}:{number}: the line has over {_MAX_LINE:,} characters. Is this a list?")
    sample = [line for _, line in lines if line[0] != "#"][:_SAMPLE] or [line for _, line in lines[:_SAMPLE]]
    delimiter = _delimiter(sample)
    split = _split_at(delimiter, lines, path) if delimiter else _split_at_spaces(lines, sample, is_file)
    numbered = [(number, row) for number, row in split if not _is_comment(row, delimiter, is_file)]

    start, titles = _header([row for _, row in numbered[:_SAMPLE]], delimiter)
    numbered = [(number, row) for number, row in numbered[start:] if row != titles]
    kept = {number for number, _ in numbered}
    skipped = [number for number, row in split if number not in kept and row != titles]
    if not numbered:
        raise ResnetError(f"{path} lists no images. Each line needs an image file and its label.")
    numbers, rows = zip(*numbered, strict=True)
    columns = list(zip_longest(*rows, fillvalue=""))
    while len(columns) > max(1, len(titles)) and not any(columns[-1]):
        columns.pop()
    if not delimiter and len(titles) != len(columns):  # the words of a title, or titles with spaces
        titles = []
    if titles and len(columns) > len(titles):
        number = next(number for number, cell in zip(numbers, columns[-1], strict=True) if cell)
        raise ResnetError(
            f"{path}:{number}: the row has more cells than the header's {len(titles)}. "
            f"Put quotes around a cell that holds {delimiter!r}."
        )
    columns += [("",) * len(rows)] * (len(titles) - len(columns))
    return Table(path, titles or [""] * len(columns), columns, numbers, skipped)


def _cells(line: str, delimiter: str) -> Row:
    return [unquoted(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _has_file(row: Row) -> bool:
    return any(map(is_image_name, row))


def _delimiter(sample: list[str]) -> str:
    """The one that sets a file apart in most lines, since a name may hold another. Empty for spaces."""
    split = {each: [row for line in sample if len(row := _cells(line, each)) > 1] for each in _DELIMITERS}
    votes = {each: sum(map(_has_file, rows)) for each, rows in split.items()}
    votes[""] = sum(bool(is_image_name(line) or _FILE_THEN_REST.fullmatch(line.strip())) for line in sample)
    if not any(votes.values()):  # the files have no suffix
        votes = {each: len(rows) for each, rows in split.items()} | {"": (len(sample) + 1) // 2}
    return max(votes, key=votes.__getitem__)


def _split_at(delimiter: str, lines: list[tuple[int, str]], path: Path) -> list[tuple[int, Row]]:
    reader = csv.reader((f"{line}\n" for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    rows, first = [], 0
    try:
        for cells in reader:
            if reader.line_num > first + 1:  # a cell of several lines, unless its quote is never closed
                spanned = [line for _, line in lines[first : reader.line_num]]
                list(csv.reader(spanned, delimiter=delimiter, skipinitialspace=True, strict=True))
            row = list(map(unquoted, cells))
            rows.append((lines[first][0], row if len(row) > 1 else _split_otherwise(row[0])))
            first = reader.line_num
    except csv.Error:
        raise ResnetError(f"{path}:{lines[first][0]}: a quote is opened and not closed.") from None
    return rows


def _split_otherwise(line: str) -> Row:
    """A line that was typed with another separator than the rest."""
    match = _FILE_THEN_REST.fullmatch(line)
    rows = [
        *(_cells(line, each) for each in _DELIMITERS if "\n" not in line),
        match.groups() if match else (),
    ]
    return next((list(row) for row in rows if len(row) > 1 and is_image_name(row[0])), [line])


def _split_at_spaces(
    lines: list[tuple[int, str]], sample: list[str], is_file: Callable[[str], bool]
) -> list[tuple[int, Row]]:
    """Both files and labels may hold spaces, so the lines are cut where the file's name seems to end."""
    sample = [line.strip() for line in sample]
    last = sample[-1].split(None, 1) if sample else []
    if rests := [match[2].split() for line in sample if (match := _FILE_THEN_REST.fullmatch(line))]:
        heads = {len(line.split()) for line in takewhile(lambda x: not _FILE_THEN_REST.fullmatch(x), sample)}
        has_columns = len(rests[0]) + 1 in heads and _is_titles(sample[-len(rests) - 1].split())
        ends = {line.split()[-1].lower() for _, line in lines} if len(rests[-1]) > 1 else set()
        has_parts = bool(ends.intersection(TRAIN_NAMES) and ends.intersection(TEST_NAMES))

        def split(line: str) -> Row:
            if not (match := _FILE_THEN_REST.fullmatch(line)):
                words = line.rsplit(None, 1)
                row = _split_otherwise(line)
                if len(row) > 1 or is_image_name(unquoted(line)):
                    return row
                return words if NUMBER.fullmatch(words[-1]) else line.split()
            file, rest = match.groups()
            if len(words := rest.split()) > 1 and (has_columns or all(map(NUMBER.fullmatch, words))):
                return [file, *words]
            return [file, *rest.rsplit(None, 1)] if has_parts else [file, rest]

    elif any(is_image_name(unquoted(line)) for line in sample):
        label_first = len(last) > 1 and not is_file(sample[-1]) and (last[0].isdecimal() or is_file(last[1]))

        def split(line: str) -> Row:
            return line.split(None, 1) if label_first else [line]

    else:  # no suffixes: the numbers at the end are columns, else all after the first word is the label
        counts = Counter(len(list(takewhile(NUMBER.fullmatch, line.split()[:0:-1]))) for line in sample)
        numbers = max(counts, key=counts.__getitem__, default=0)

        def split(line: str) -> Row:
            return line.rsplit(None, numbers) if numbers else line.split(None, 1)

    return [(number, list(map(unquoted, split(line.strip())))) for number, line in lines]


def _is_comment(row: Row, delimiter: str, is_file: Callable[[str], bool]) -> bool:
    """A cell that is only # heads a column of row numbers."""
    if not row[0].startswith("#") or (delimiter and row[0] == "#" and _is_titles(row)):
        return False
    return not any(map(is_file, row))


def _is_titles(row: Row) -> bool:
    is_known = any(plain_title(cell) in LABEL_TITLES + IMAGE_TITLES for cell in row)
    return is_known and not _has_file(row) and not _has_digit(row[0])


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _header(rows: list[Row], delimiter: str) -> tuple[int, Row]:
    """Where the samples start, and the columns' titles. In doubt a row is a sample, so none goes missing."""
    filled = [sum(map(bool, row)) for row in rows]
    least = min(2, filled[-1]) if rows else 0
    before_files = len(list(takewhile(lambda row: not _has_file(row), rows)))
    for index in reversed(range(min(before_files, 10))):
        others = {cell for row in rows[index + 1 :] if row != rows[index] for cell in row if cell}
        if filled[index] >= least and _is_titles(rows[index]) and not others.intersection(rows[index][:2]):
            first = rows.index(rows[index])
            return first + 1, rows[first]

    def could_be_sample(index: int) -> bool:
        cells = rows[index]
        if delimiter and filled[index] < least:
            return False
        if before_files < len(rows):
            return any(map(_FILE_NAME.search, cells)) or (
                len(cells) == 2 and bool(NUMBER.fullmatch(cells[1]))
            )
        below = zip(cells, *(row for row in rows[index + 1 :] if len(row) >= len(cells)), strict=False)
        return not any(rest and not _has_digit(top) and all(map(_has_digit, rest)) for top, *rest in below)

    start = next(filter(could_be_sample, range(before_files)), before_files)
    return start, rows[start - 1] if start and filled[start - 1] >= least else []
