"""Whether a table's labels are classes at all, and whether its numbers are labels or names."""

import re
from collections import Counter
from collections.abc import Sequence

from resnet_cli.data.sources.classes import loosely, names_by_number
from resnet_cli.data.sources.tables.columns import SEVERAL_LABELS, Reading, image_column
from resnet_cli.data.sources.tables.lists import whole_number
from resnet_cli.data.sources.tables.splitting import NUMBER
from resnet_cli.data.sources.tables.table import LABEL_TITLES, Table, plain_title
from resnet_cli.data.sources.text import CLASSES_FILE, read_class_names
from resnet_cli.errors import ResnetError

_SLIPS = 0.02  # the share of images that may have two labels by mistake; `data check` lists them
_FEW_VALUES = 10  # a column with more different numbers may hold counts or ages
_CODES_FROM = 1000


def check_one_class_each(
    table: Table, reading: Reading, cells: Sequence[str], was_named: bool, classes: Sequence[str] = ()
) -> None:
    """Refuse tags and measurements. `was_named` says that the user chose the column."""
    listed = classes or read_class_names(table.path.with_name(CLASSES_FILE))
    counts = Counter(filter(None, cells))
    if not set(map(loosely, counts)) <= set(map(loosely, listed)):
        if example := _with_several_labels(list(counts)):
            raise ResnetError(
                f"{table.where(cells.index(example))}: '{example}' looks like several labels. "
                f"{SEVERAL_LABELS} If that is one name, list every class in {CLASSES_FILE} beside the table."
            )
        _check_not_measured(table, reading, cells, was_named, is_listed=bool(listed))
    files = table.columns[image_column(table, reading)]
    if len(last := dict(zip(files, cells, strict=True))) == len(files):
        return
    conflicts = [row for row, file in enumerate(files) if last[file] != cells[row]]
    if len(conflicts) > _SLIPS * len(last):
        file = files[conflicts[0]]
        raise ResnetError(
            f"{table.where(conflicts[0])}: '{file}' has several labels, '{cells[conflicts[0]]}' here and "
            f"'{last[file]}' further down. {SEVERAL_LABELS} Keep one row for each."
        )


def _with_several_labels(labels: list[str]) -> str | None:
    """Class names have several words too, but those do not combine freely as tags do."""
    if joined := next((label for label in labels if re.search(r"\S\s*[;|]\s*\S|^\[.*,.*\]$", label)), None):
        return joined
    words = {label: re.split(r"[\s,+]+", label) for label in labels if not NUMBER.fullmatch(label)}
    long = [label for label in words if len(words[label]) > 1]
    alone = set(labels).difference(long)
    combined = [x for x in long if all(word in alone or word.isdecimal() for word in words[x])]
    if 2 * len(combined) > len(long) and (len(combined) == len(long) or len(combined) > 1):
        numbered = all(
            len(words[x]) == 2 and words[x][0] in alone and words[x][1].isdecimal() for x in combined
        )
        if not numbered or all(words[x][0].isdecimal() for x in combined):  # "rose 2" is one name
            return combined[0]
    sets = {frozenset(each) for each in words.values()}
    extended = [x for x in long if any(frozenset(words[x]) - {word} in sets for word in words[x])]
    is_mixture = len(sets) > len(frozenset().union(*sets)) and len(set(map(len, sets))) > 2
    return extended[0] if is_mixture and 2 * len(extended) > len(long) else None


def _check_not_measured(
    table: Table, reading: Reading, cells: Sequence[str], was_named: bool, is_listed: bool
) -> None:
    counts = Counter(filter(None, cells))
    values = {cell: float(cell.replace(",", ".")) for cell in counts if NUMBER.fullmatch(cell)}
    if 2 * len(values) <= len(counts) or not reading.label_columns:
        return
    column, fractions = reading.label_columns[0], [cell for cell, x in values.items() if not x.is_integer()]
    start = f"{table.path}: the label column '{column}' holds"
    if fractions:
        raise ResnetError(
            f"{start} measurements such as {fractions[0]}, not classes. Sort them into classes first."
        )
    is_numbering = min(values.values()) in (0, 1) and max(values.values()) <= len(values)
    mostly_single = len(values) > 5 and 2 * sum(count == 1 for count in counts.values()) > len(cells)
    is_titled = plain_title(column) not in LABEL_TITLES and not column.isdecimal()
    if (
        not was_named
        and not is_listed
        and ((mostly_single and not is_numbering) or (is_titled and len(values) > _FEW_VALUES))
    ):
        raise ResnetError(
            f"{start} {len(values)} different numbers, which look like measurements. "
            f"If each is a class, say so with -label-column {column!r}."
        )


def numbers_are_names(table: Table, cells: Sequence[str], keep_numbers: bool) -> bool:
    """Labels count from 0 without a gap, or classes.txt fills their gaps. Other numbers are codes."""
    counts = Counter(filter(None, cells))
    numbers = [cell for cell in counts if NUMBER.fullmatch(cell)]
    if len(numbers) < len(counts):  # both kinds, as in a set of characters, unless one is a slip
        share = sum(counts[cell] for cell in numbers) / len(cells)
        return (
            bool(numbers)
            and len(counts) - len(numbers) > 1
            and share < 0.9
            and (len(numbers) > 1 or share > 0.02)
        )
    used = {
        whole_number(cell, table.where(cells.index(cell)), is_code=True)
        for cell in numbers
        if not cell.isdecimal()
    }
    used |= {int(cell) for cell in numbers if cell.isdecimal() and len(cell) < 100}
    if not used:
        return False
    listed = table.path.with_name(CLASSES_FILE)
    names = names_by_number(listed, used)
    is_counted = tuple(names.values()) == read_class_names(listed, len(used))
    is_run = min(used) in (0, 1) and max(used) - min(used) + 1 == len(used)
    if is_counted and is_run and 0 < len(names) - len(used) <= 3 and len(used) > 1 and not keep_numbers:
        raise ResnetError(
            f"{listed} names {len(names)} classes, but {table.path} has only the labels "
            f"{min(used)} to {max(used)}. If '{names[0]}' is a heading, start its line with #. "
            "Otherwise start each line with its label."
        )
    if used <= names.keys():
        return 0 not in names
    if keep_numbers:
        return max(used) >= max(_CODES_FROM, 10 * len(used))
    return used != set(range(len(used)))


def numbers_name_classes(table: Table, cells: Sequence[str], classes: Sequence[str]) -> bool:
    """Whether a test table's numbers are the names of `classes`, or codes for them in classes.txt."""
    labels = set(cells)
    if not (numbers := {int(label) for label in labels if label.isdecimal() and len(label) < 100}):
        return False
    names = names_by_number(table.path.with_name(CLASSES_FILE), numbers)
    if names and (0 not in names or max(numbers) == len(names)):
        return True
    return set(map(loosely, labels)) <= set(map(loosely, classes))
