"""Tables as sources of images: Caffe's own lists, CSV files, and the pair of lists that Lumos uses."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from resnet_cli.data.sources.classes import ClassMap, in_label_order, loosely, names_by_number
from resnet_cli.data.sources.listing import reading_folders_once
from resnet_cli.data.sources.source import Files, Indices, Labels
from resnet_cli.data.sources.tables.columns import Reading, image_column, label_cells, missing_part, part_of
from resnet_cli.data.sources.tables.finder import Finder
from resnet_cli.data.sources.tables.splitting import NUMBER
from resnet_cli.data.sources.tables.table import Table, read_table
from resnet_cli.data.sources.tables.targets import read_targets
from resnet_cli.data.sources.text import CLASSES_FILE, read_class_names, read_lines, unquoted
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

MAX_LABEL = 1 << 24  # labels reach the net as float32


class Listed(Files):
    """The images of a table, with the cells of their rows."""

    table: Table
    not_found: list[int]
    all_rows: int  # in the file, those of other parts included

    def missing(self) -> Indices:
        return np.array(self.not_found, np.intp)


@reading_folders_once()
def open_list(path: Path, reading: Reading, test: bool = False, class_names: Sequence[str] = ()) -> Listed:
    return images_in(read_table(path, Finder(path, reading.root).has), reading, test, class_names)


def images_in(whole: Table, reading: Reading, test: bool, class_names: Sequence[str]) -> Listed:
    """`test` chooses the rows of a table that has a split column."""
    if not (table := part_of(whole, reading, test)):
        raise missing_part(whole, reading, test)
    names = table.columns[image_column(table, reading)]
    if not all(names):
        raise ResnetError(f"{table.where(names.index(''))}: the row names no image.")
    labels: Sequence[int] | Labels
    lines = table.lines
    if reading.task:
        rows, labels, classes = read_targets(table, reading, class_names)
        names, lines = [names[row] for row in rows], [lines[row] for row in rows]
    elif all(cells := labels_as_typed(table, reading)):
        labels, classes = _labels(table, cells, reading, class_names)
    else:
        row = cells.index("")
        raise ResnetError(f"{table.where(row)}: '{names[row]}' has no label. Write one, or remove the row.")
    finder = Finder(table.path, reading.root or usual_root(table.path, names[:1]), reading.search_root)
    files, missing = finder.find_all(names, lines)
    source = Listed(table.path, files, labels, classes, lines)
    source.table, source.not_found, source.all_rows = table, missing, len(whole.lines)
    return source


def usual_root(path: Path, names: Sequence[str]) -> str:
    """The names in train.csv often start from train/ or images/, when they lead nowhere as they stand."""
    roots = ("", *(os.path.join(os.path.abspath(path.with_name(name)), "") for name in (path.stem, "images")))
    return next((root for root in roots if all(map(Finder(path, root).has, names))), "")


def labels_as_typed(table: Table, reading: Reading) -> Sequence[str]:
    """From the table, or from its Lumos twin."""
    if reading.label_list:
        return _lumos_labels(table, reading.label_list)
    cells = label_cells(table, reading)
    twin = table.path.with_name(f"{table.path.stem}_label{table.path.suffix}")
    return _lumos_labels(table, twin) if not any(cells) and twin.is_file() else cells


def _lumos_labels(table: Table, label_list: Path) -> list[str]:
    """Line for line, `label_list` names a file that holds a class index or a one-hot row."""
    lines = {number: unquoted(line) for number, line in read_lines(label_list) if not line.startswith("#")}
    if len(lines) != len(table.lines):
        raise ResnetError(
            f"{table.path} lists {len(table.lines)} images, but {label_list} lists {len(lines)} label files."
        )
    files, _ = Finder(label_list).find_all(lines.values(), lines)
    labels = []
    for number, file in zip(lines, files, strict=True):
        try:
            labels.append(_lumos_label(Path(file)))
        except ResnetError as problem:
            raise ResnetError(f"{label_list}:{number}: {problem}") from None
    return labels


def _lumos_label(file: Path) -> str:
    words: list[str] = [word for _, line in read_lines(file) for word in re.findall(r"[^\s,;\[\]]+", line)]
    if all(map(NUMBER.fullmatch, words)):
        if len(words) == 1:
            return words[0]
        values = [float(word) for word in words]
        if [value for value in values if value] == [1]:
            return str(values.index(1))
    raise ResnetError(f"{file} holds '{' '.join(words)[:60]}', not a class index or a one-hot row.")


def _labels(
    table: Table, cells: Sequence[str], reading: Reading, class_names: Sequence[str]
) -> tuple[list[int], Sequence[str]]:
    """Numbers are labels as they stand. Names are looked up in `class_names`, or else define the classes."""
    rows = dict(
        zip(reversed(cells), reversed(range(len(cells))), strict=True)
    )  # where each label comes first
    where = {cell: table.where(rows[cell]) for cell in sorted(rows, key=rows.__getitem__)}
    numbers = [cell for cell in where if NUMBER.fullmatch(cell)]
    listed = table.path.with_name(CLASSES_FILE)
    names = {cell: cell for cell in where}
    if len(numbers) == len(where):
        values = {cell: whole_number(cell, where[cell], reading.labels_are_names) for cell in where}
        if not reading.labels_are_names:
            known = _names_of_labels(table.path, set(values.values()), class_names)
            return [values[cell] for cell in cells], known
        names, known = _names_of_codes(values, listed, class_names)
    else:
        known = class_names or read_class_names(listed, len(where))
        if numbers and not known and not reading.labels_are_names:
            name = next(cell for cell in where if cell not in numbers)
            raise ResnetError(
                f"{where[name]}: the label '{name}' is a name, but line {table.lines[rows[numbers[0]]]} "
                f"has the number {numbers[0]}. Use one kind, or list every class in {CLASSES_FILE} beside it."
            )
    classes = ClassMap(known or _class_names(cells, table.path))
    labels = {cell: classes.label(names[cell], where[cell]) for cell in where}
    return [labels[cell] for cell in cells], classes.names


def _names_of_labels(path: Path, labels: set[int], class_names: Sequence[str]) -> Sequence[str]:
    """The list's own names for its labels, if it has any."""
    listed = path.with_name(CLASSES_FILE)
    if not listed.is_file() or [line for _, line in read_lines(listed)] == list(class_names):
        return class_names  # a snapshot keeps the names that it was trained with, a heading included
    names = names_by_number(listed, labels)
    if names and max(labels) > max(names):  # labels from 1 would shift every name
        if not class_names:
            logger.warning(
                f"{path} has the label {max(labels)}, but {CLASSES_FILE} names only 0 to {max(names)}, "
                "so its names are not used."
            )
        return class_names
    return [names.get(label, str(label)) for label in range(min(max(names, default=-1), MAX_LABEL) + 1)]


def _names_of_codes(
    codes: dict[str, int], listed: Path, class_names: Sequence[str]
) -> tuple[dict[str, str], Sequence[str]]:
    """The class name of each cell, and all the classes. A code is its own name unless classes.txt has one."""
    used = set(codes.values())
    names = names_by_number(listed, used, first=1)
    if not used <= names.keys() or {loosely(str(code)) for code in used} <= set(map(loosely, class_names)):
        names = {code: str(code) for code in sorted(used)}
    return {cell: names[code] for cell, code in codes.items()}, class_names or list(names.values())


def _class_names(cells: Sequence[str], path: Path) -> list[str]:
    spellings: dict[str, str] = {}
    for label, _ in Counter(cells).most_common():
        if (usual := spellings.setdefault(loosely(label), label)) != label:
            logger.warning(
                f"{path}: '{label}' is taken as '{usual}'. To keep them apart, list every class in "
                f"{CLASSES_FILE} beside the list."
            )
    return [spellings[key] for key in in_label_order(spellings)]


def whole_number(cell: str, where: str, is_code: bool = False) -> int:
    if is_code and cell.isdecimal() and len(cell) < 100:
        return int(cell)
    # 1.000 and 1,000 may mean one or a thousand.
    value = float(cell.replace(",", "."))
    if not value.is_integer() or abs(value) > MAX_LABEL or re.fullmatch(r"[1-9]\d{0,2}[.,]000", cell):
        raise ResnetError(f"{where}: the label '{cell}' is not a plain whole number up to {MAX_LABEL:,}.")
    return int(value)
