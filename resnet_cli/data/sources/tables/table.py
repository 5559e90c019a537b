"""The cells of a list or CSV file, below whatever title and header it has."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice, takewhile, zip_longest
from pathlib import Path
from statistics import median_high

from resnet_cli.config import suggest
from resnet_cli.data.sources.tables import splitting
from resnet_cli.data.sources.tables.splitting import NUMBER, Row, has_file
from resnet_cli.data.sources.text import read_text, unquoted
from resnet_cli.errors import ResnetError

# As `plain_title` spells them. Among several for the label, the earlier one wins.
LABEL_TITLES = (
    "label", "class", "category", "target", "classname", "labelname", "classid", "labels", "labelid",
    "categoryname", "categoryid", "classindex", "classlabel", "classes", "choice",
)  # fmt: skip
IMAGE_TITLES = (
    "image", "imageid", "imagename", "imagepath", "img", "file", "filename", "filepath", "path", "id",
)  # fmt: skip

_MAX_LINE = 10_000
_SAMPLE = 100  # lines that settle the format
_BLANKS = " \t\f\v\xa0\u3000,;|\"'"  # a line of nothing else is empty
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,3}\b|[/\\]\w")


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
    numbers, rows, delimiter = _rows(path, is_file)
    marked = (index for index, row in enumerate(rows) if not row or "#" in row[0])
    skipped = {index for index in marked if _is_comment(_cleaned(rows[index]), delimiter, is_file)}
    top = list(islice((index for index in range(len(rows)) if index not in skipped), _SAMPLE))
    start, titles = _header([_cleaned(rows[index]) for index in top], delimiter)
    header = rows[top[start - 1]] if titles else None  # files that were joined have it again further down
    skipped.update(top[:start])
    is_sample = [row != header and index not in skipped for index, row in enumerate(rows)]
    if not (lines := list(compress(numbers, is_sample))):
        raise ResnetError(f"{path} lists no images. Each line needs an image file and its label.")

    columns = [_cleaned(cells) for cells in zip_longest(*compress(rows, is_sample), fillvalue="")]
    while len(columns) > max(1, len(titles)) and not any(columns[-1]):
        columns.pop()
    if not delimiter and len(titles) != len(columns):  # the words of a title, or titles with spaces
        titles = []
    if titles and len(columns) > len(titles):
        raise ResnetError(
            f"{path}:{next(compress(lines, columns[-1]))}: the row has more cells than the header's "
            f"{len(titles)}. Put quotes around a cell that holds {delimiter!r}."
        )
    columns += [[""] * len(lines)] * (len(titles) - len(columns))
    passed_over = [numbers[index] for index in sorted(skipped) if rows[index] not in ([], header)]
    return Table(path, titles or [""] * len(columns), columns, lines, passed_over)


def _rows(path: Path, is_file: Callable[[str], bool]) -> tuple[list[int], list[Row], str]:
    """The numbers and cells of the lines that are not empty, and the delimiter."""
    text = read_text(path).split("\n")
    numbers = [number for number, line in enumerate(text, start=1) if line.strip(_BLANKS).strip()]
    lines = [text[number - 1] for number in numbers]
    if len(longest := max(lines, key=len, default="")) > _MAX_LINE:
        number = text.index(longest) + 1
        raise ResnetError(f"{path}:{number}: the line has over {_MAX_LINE:,} characters. Is this a list?")
    sample = list(islice((line for line in lines if not line.lstrip().startswith("#")), _SAMPLE))
    if not (delimiter := splitting.find_delimiter(sample := sample or lines[:_SAMPLE])):
        return numbers, splitting.split_at_spaces(lines, sample, is_file), ""
    try:
        return numbers, splitting.split_at(delimiter, lines), delimiter
    except splitting.OpenQuoteError as problem:
        raise ResnetError(f"{path}:{numbers[problem.args[0]]}: a quote is opened and not closed.") from None


def _cleaned(cells: Sequence[str]) -> list[str]:
    has_quotes = re.search("[\"']", "".join(cells))
    return list(map(unquoted if has_quotes else str.strip, cells))


def _is_comment(row: Row, delimiter: str, is_file: Callable[[str], bool]) -> bool:
    """A cell that is only # heads a column of row numbers."""
    if not row:
        return True
    if not row[0].startswith("#") or (delimiter and row[0] == "#" and _is_titles(row)):
        return False
    return not any(map(is_file, row))


def _is_titles(row: Row) -> bool:
    is_known = any(plain_title(cell) in LABEL_TITLES + IMAGE_TITLES for cell in row)
    return is_known and not has_file(row) and not _has_digit(row[0])


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _header(rows: list[Row], delimiter: str) -> tuple[int, Row]:
    """Where the samples start, and the columns' titles. In doubt a row is a sample, so none goes missing."""
    filled = [sum(map(bool, row)) for row in rows]
    least = min(2, median_high(filled)) if rows else 0
    before_files = len(list(takewhile(lambda row: not has_file(row), rows)))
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
