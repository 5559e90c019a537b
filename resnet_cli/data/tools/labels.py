"""Whether a table's labels are classes at all, and whether its numbers are labels or names."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from resnet_cli.data.sources.classes import loosely, names_by_number
from resnet_cli.data.sources.tables.columns import SEVERAL_LABELS, Reading, image_column
from resnet_cli.data.sources.tables.lists import whole_number
from resnet_cli.data.sources.tables.splitting import NUMBER
from resnet_cli.data.sources.tables.table import LABEL_TITLES, Table, plain_title
from resnet_cli.data.sources.text import CLASSES_FILE, read_class_names
from resnet_cli.errors import ResnetError
from resnet_cli.system.shell import quoted

_SLIPS = 0.02  # the share of images that may have two labels by mistake; `data check` lists them
_FEW_VALUES = 10  # a column with more different numbers may hold counts or ages
_CODES_FROM = 1000
_TITLE_LINES = 3
_JOINED = re.compile(r"\S\s*[;|]\s*\S|^\[.*,.*\]$")  # a;b or a|b or [a, b]


def check_one_class_each(
    table: Table, reading: Reading, cells: Sequence[str], classes: Sequence[str] = ()
) -> None:
    """Refuse tags, in one cell or in repeated rows. A label that is one of `classes` is no tag."""
    known = set(map(loosely, classes or read_class_names(table.path.with_name(CLASSES_FILE))))
    labels = list(filter(None, dict.fromkeys(cells)))
    if not known.issuperset(map(loosely, labels)) and (example := _with_several_labels(labels)):
        raise ResnetError(
            f"{table.where(cells.index(example))}: '{example}' looks like several labels. "
            f"{SEVERAL_LABELS} If that is one name, list every class in {CLASSES_FILE} beside the table."
        )
    files = table.columns[image_column(table, reading)]
    if len(last := dict(zip(files, cells, strict=True))) == len(files):
        return
    conflicts = [row for row, file in enumerate(files) if last[file] != cells[row]]
    if len(conflicts) > _SLIPS * len(last):
        file = files[conflicts[0]]
        raise ResnetError(
            f"{table.where(conflicts[0])}: '{file}' has several labels, '{cells[conflicts[0]]}' here and "
            f"'{last[file]}' further down. {SEVERAL_LABELS} Otherwise keep one row for each."
        )


def _with_several_labels(labels: list[str]) -> str | None:
    """Class names have several words too, as 'hot dog' has, but those do not combine freely as tags do."""
    if joined := next((label for label in labels if _JOINED.search(label)), None):
        return joined
    words = {label: frozenset(re.split(r"[\s,+]+", label)) for label in labels if not NUMBER.fullmatch(label)}
    long = [label for label in words if len(words[label]) > 1]
    alone, sets = set(labels).difference(long), set(words.values())
    # Either each word is a label in its own right, or there are more combinations than words.
    found = [label for label in long if words[label] <= alone or all(map(str.isdecimal, words[label]))]
    if len(sets) > len(frozenset().union(*sets)) and len(set(map(len, sets))) > 2:
        found = [
            label for label in long if label in found or any(words[label] - {x} in sets for x in words[label])
        ]
    return found[0] if 2 * len(found) > len(long) else None


def check_not_measured(table: Table, reading: Reading, cells: Sequence[str], was_named: bool) -> None:
    """Refuse numbers that are not classes. `was_named` says that the user chose the column."""
    counts = Counter(filter(None, cells))
    values = {cell: float(cell.replace(",", ".")) for cell in counts if NUMBER.fullmatch(cell)}
    if 2 * len(values) <= len(counts) or not reading.label_columns:
        return
    column = reading.label_columns[0]
    start = f"{table.path}: the label column '{column}' holds"
    if fraction := next((cell for cell, value in values.items() if not value.is_integer()), None):
        raise ResnetError(
            f"{start} measurements such as {fraction}, not classes. To learn them, give gen-net -task number."
        )
    if table.path.with_name(CLASSES_FILE).is_file():
        return
    start += f" {len(values)} different numbers, which look like measurements."
    start += " To learn them, give gen-net -task number. If each is a class,"
    is_numbering = min(values.values()) in (0, 1) and max(values.values()) <= len(values)
    if len(values) > 5 and not is_numbering and 2 * Counter(counts.values())[1] > len(cells):
        raise ResnetError(f"{start} list them in {CLASSES_FILE} beside the table, each with its name.")
    has_other_title = plain_title(column) not in LABEL_TITLES and not column.isdecimal()
    if len(values) > _FEW_VALUES and has_other_title and not was_named:
        raise ResnetError(f"{start} say so with -label-column {quoted(column)}.")


def numbers_are_names(table: Table, cells: Sequence[str], keep_numbers: bool) -> bool:
    """Labels count from 0 without a gap, or classes.txt fills their gaps. Other numbers are codes."""
    counts = Counter(filter(None, cells))
    if not (numbers := [cell for cell in counts if NUMBER.fullmatch(cell)]):
        return False
    if len(numbers) < len(counts):  # both kinds, as in a set of characters, unless one of them is a slip
        share = sum(counts[cell] for cell in numbers) / len(cells)
        return len(counts) - len(numbers) > 1 and _SLIPS < share < 0.9
    used = {whole_number(cell, str(table.path), is_code=True) for cell in numbers}
    names = names_by_number(table.path.with_name(CLASSES_FILE), used)
    if not keep_numbers:
        _check_names_line_up(table.path, used, names)
    if used <= names.keys():
        return 0 not in names
    if keep_numbers:
        return max(used) >= max(_CODES_FROM, 10 * len(used))
    return used != set(range(len(used)))


def _check_names_line_up(path: Path, used: set[int], names: dict[int, str]) -> None:
    """A few lines too many may be a title, which would shift every name."""
    listed = path.with_name(CLASSES_FILE)
    is_counted = tuple(names.values()) == read_class_names(listed, len(used))
    has_no_gap = min(used) in (0, 1) and max(used) - min(used) + 1 == len(used) > 1
    if is_counted and has_no_gap and 0 < len(names) - len(used) <= _TITLE_LINES:
        raise ResnetError(
            f"{listed} names {len(names)} classes, but {path} has only the labels "
            f"{min(used)} to {max(used)}. If '{names[0]}' is a heading, start its line with #. "
            "Otherwise start each line with its label."
        )


def numbers_name_classes(table: Table, cells: Sequence[str], classes: Sequence[str]) -> bool:
    """Whether a test table's numbers are the names of `classes`, or codes for them in classes.txt."""
    labels = set(cells)
    if not (numbers := {int(label) for label in labels if label.isdecimal() and len(label) < 100}):
        return False
    names = names_by_number(table.path.with_name(CLASSES_FILE), numbers)
    if names and (0 not in names or max(numbers) == len(names)):
        return True
    return set(map(loosely, labels)) <= set(map(loosely, classes))
