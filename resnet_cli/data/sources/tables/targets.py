"""A table's tags or measurements, as one row of values for each image."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.data.sources.classes import ClassMap, in_label_order, loosely
from resnet_cli.data.sources.tables.columns import (
    Reading,
    ambiguous_label,
    flags_in,
    image_column,
    other_columns,
)
from resnet_cli.data.sources.tables.table import LABEL_TITLES, Table, plain_title
from resnet_cli.errors import ResnetError

MOST_TAGS = 10_000
LARGEST = 1e30  # measurements reach the net as float32

_TAG_TITLES = re.compile(rf"(tags?|keywords?|{'|'.join(LABEL_TITLES)})\d*")
_TAG_SEPARATORS = re.compile(r"[;|,\n]")
_MARKS = {"x": "1", "y": "1", "n": "0", "-1": "0"}  # other ways to tick a flag
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Targets(NamedTuple):
    rows: list[int]  # of the table; the first, where an image has several
    values: NDArray[np.float32]  # (len(rows), len(names)); 0 or 1 for tags
    names: Sequence[str]


def read_targets(table: Table, reading: Reading, names: Sequence[str] = ()) -> Targets:
    """`names` are the tags or measurements of the training set, if this is a test set."""
    columns = target_columns(table, reading, names)
    if reading.task == pb.TAGS:
        return _tags(table, columns, image_column(table, reading), names)
    return _measurements(table, columns, names)


def target_columns(table: Table, reading: Reading, names: Sequence[str] = ()) -> list[int]:
    if reading.label_columns:
        return list(map(table.column_named, reading.label_columns))
    titled = {plain_title(title): column for column, title in enumerate(table.titles) if title}
    if names and all(plain_title(name) in titled for name in names):
        return [titled[plain_title(name)] for name in names]
    others = other_columns(table, reading)
    if reading.task == pb.TAGS:
        found = [column for column in others if _has_tag_title(table, column)]
        found = found or [column for column in others if _flags(table.columns[column])]
    else:
        found = [column for column in others if _is_mostly_numbers(table.columns[column])]
        found = [column for column in found if plain_title(table.titles[column]) in LABEL_TITLES] or found
    if not found and len(others) > 1:
        raise ambiguous_label(table, others)
    return found or others


def _has_tag_title(table: Table, column: int) -> bool:
    """Columns without titles count too, since a row may list its tags one to a cell."""
    return not any(table.titles) or bool(_TAG_TITLES.fullmatch(plain_title(table.titles[column])))


def _flags(cells: Sequence[str]) -> list[bool] | None:
    return flags_in([_MARKS.get(cell.lower(), cell) for cell in cells])


def _tags(table: Table, columns: list[int], files: int, names: Sequence[str]) -> Targets:
    first_rows: dict[str, int] = {}
    for row, file in enumerate(table.columns[files]):
        first_rows.setdefault(file, row)
    flags = [_flags(table.columns[column]) for column in columns]
    if all(flags) and (len(columns) > 1 or (columns and not _has_tag_title(table, columns[0]))):
        own_names = [table.titles[column] or str(index) for index, column in enumerate(columns)]
        tags = [
            [name for name, is_set in zip(own_names, row, strict=True) if is_set]
            for row in zip(*filter(None, flags), strict=True)
        ]
    else:
        has_one_to_a_cell = len(columns) > 1 or len(first_rows) < 0.9 * len(table.lines)
        cells = {cell for column in columns for cell in table.columns[column]}
        split = _split_cells(cells, names, may_use_spaces=not has_one_to_a_cell)
        tags = [
            [tag for column in columns for tag in split[table.columns[column][row]]]
            for row in range(len(table.lines))
        ]
        own_names = _usual_spellings(tags)
    classes = ClassMap(names or own_names)
    if not 0 < len(classes.names) <= MOST_TAGS:
        raise ResnetError(
            f"{table.path} has {len(classes.names):,} different tags, and a net takes 1 to {MOST_TAGS:,}. "
            "Name the column that holds them with -label-column."
        )
    places = {file: index for index, file in enumerate(first_rows)}
    values = np.zeros((len(places), len(classes.names)), np.float32)
    for row, (file, own) in enumerate(zip(table.columns[files], tags, strict=True)):
        for tag in own:
            values[places[file], classes.label(tag, table.where(row))] = 1
    return Targets(list(first_rows.values()), values, classes.names)


def _split_cells(cells: set[str], names: Sequence[str], may_use_spaces: bool) -> dict[str, list[str]]:
    """Each cell's tags. Spaces separate them only if nothing else does, and the words combine freely."""
    split = {cell: _listed(cell) for cell in cells}
    if any(len(tags) > 1 for tags in split.values()):
        return split
    words = {cell: " ".join(tags).split() for cell, tags in split.items()}
    if names:
        known = set(map(loosely, names))
        return {
            cell: tags if set(map(loosely, tags)) <= known else words[cell] for cell, tags in split.items()
        }
    uses = Counter(word for each in words.values() for word in set(each))
    combine = 2 * sum(count > 1 for count in uses.values()) > len(uses)
    return words if may_use_spaces and combine else split


def _listed(cell: str) -> list[str]:
    """From a;b and the like, or from a list as Python or JSON writes it."""
    if cell.startswith("[") and cell.endswith("]"):
        cell = re.sub(r"""['"]\s+['"]""", ",", cell[1:-1])  # NumPy leaves the commas out
    tags = (tag.strip().strip("'\"").strip() for tag in _TAG_SEPARATORS.split(cell))
    return [tag for tag in tags if tag]


def _usual_spellings(tags: list[list[str]]) -> list[str]:
    spellings: dict[str, str] = {}
    for tag, _ in Counter(tag for own in tags for tag in own).most_common():
        spellings.setdefault(loosely(tag), tag)
    return [spellings[key] for key in in_label_order(spellings)]


def _is_mostly_numbers(cells: Sequence[str]) -> bool:
    filled = [re.sub(r"[\s,]", "", cell) for cell in cells if cell]
    return 2 * sum(bool(_PLAIN_NUMBER.fullmatch(cell)) for cell in filled) > len(filled)


def _measurements(table: Table, columns: list[int], names: Sequence[str]) -> Targets:
    if not columns or (names and len(names) != len(columns)):
        wanted = f"a column for each of {', '.join(names)}" if names else "a column of numbers"
        raise ResnetError(f"{table.path} needs {wanted}. Name the columns with -label-column.")
    own_names = [table.titles[column] or f"column {column + 1}" for column in columns]
    if sorted(map(plain_title, own_names)) == sorted(map(plain_title, names)):
        by_title = dict(zip(map(plain_title, own_names), columns, strict=True))
        columns = [by_title[plain_title(name)] for name in names]
    values = np.array([_numbers(table, column) for column in columns], np.float32).T
    return Targets(list(range(len(values))), values, names or own_names)


def _numbers(table: Table, column: int) -> list[float]:
    cells = [
        re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", cell.replace("\u2212", "-")) for cell in table.columns[column]
    ]
    thousands, point = (".", ",") if _has_decimal_commas(table, column, cells) else (",", ".")
    grouped = re.compile(rf"[-+]?\d{{1,3}}(\{thousands}\d{{3}})+(\{point}\d*)?")
    numbers = []
    for row, cell in enumerate(cells):
        plain = (cell.replace(thousands, "") if grouped.fullmatch(cell) else cell).replace(",", ".")
        numbers.append(float(plain) if _PLAIN_NUMBER.fullmatch(plain) else math.nan)
        if not abs(numbers[-1]) < LARGEST:
            found = f"holds '{cell}'" if cell else "is empty"
            raise ResnetError(
                f"{table.where(row)}: the column '{table.name_of(column)}' {found}. Write a plain number "
                "without its unit, remove the row, or choose other columns with -label-column."
            )
    return numbers


def _has_decimal_commas(table: Table, column: int, cells: Sequence[str]) -> bool:
    """1,250 may be one and a quarter. The rest of the column has to tell."""
    with_comma = [cell for cell in cells if "," in cell]
    if not with_comma or any("." in cell.rpartition(",")[2] or cell.count(",") > 1 for cell in with_comma):
        return False
    if not all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma):
        return any("." in cell for cell in with_comma) or not any("." in cell for cell in cells)
    if not any("." in cell for cell in cells):
        raise ResnetError(
            f"{table.where(cells.index(with_comma[0]))}: in '{with_comma[0]}', the comma may mark decimals "
            f"or thousands. Write the column '{table.name_of(column)}' without commas."
        )
    return False
