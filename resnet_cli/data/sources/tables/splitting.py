"""Cutting a table's lines into cells, at the separator that they turn out to have."""

import csv
import re
from collections.abc import Callable
from itertools import takewhile
from statistics import median_low
from typing import TypeAlias

from resnet_cli.data.pictures import SUFFIXES, is_image_name
from resnet_cli.data.sources.naming import TEST_NAMES, TRAIN_NAMES
from resnet_cli.data.sources.text import unquoted

Row: TypeAlias = list[str]
Split: TypeAlias = Callable[[str], Row]

NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]*)?([eE][-+]?[0-9]+)?")
_DELIMITERS = "\t,;|"
_FILE_THEN_REST = re.compile(rf"""(.*(?:{"|".join(map(re.escape, SUFFIXES))})["']?)\s+(.+)""", re.IGNORECASE)


class OpenQuoteError(Exception):
    """Its argument is the index of the line."""


def has_file(row: Row) -> bool:
    return any(map(is_image_name, row))


def _cells(line: str, delimiter: str) -> Row:
    return [unquoted(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def find_delimiter(sample: list[str]) -> str:
    """The one that sets a file apart in most lines, since a name may hold another. Empty for spaces."""
    split = {each: [row for line in sample if len(row := _cells(line, each)) > 1] for each in _DELIMITERS}
    votes = {each: sum(map(has_file, rows)) for each, rows in split.items()}
    votes[""] = sum(bool(is_image_name(unquoted(x)) or _FILE_THEN_REST.fullmatch(x.strip())) for x in sample)
    if not any(votes.values()):  # the files have no suffix
        votes = {each: len(rows) for each, rows in split.items()} | {"": (len(sample) + 1) // 2}
    return max(votes, key=votes.__getitem__)


def split_at(delimiter: str, lines: list[str]) -> list[Row]:
    """One row for each line. A cell may span lines, whose rows are then empty but for the first."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    try:
        for row in reader:
            if (spanned := reader.line_num - len(rows)) > 1:  # the strict reader notices a missing quote
                text = (f"{line}\n" for line in lines[len(rows) : reader.line_num])
                row = next(csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True))
                rows += [row, *[[]] * (spanned - 1)]
            else:
                rows.append(row if len(row) > 1 else _split_otherwise(row[0].strip()))
    except csv.Error:
        raise OpenQuoteError(len(rows)) from None
    return rows


def _split_otherwise(line: str) -> Row:
    """A line that was typed with another separator than the rest."""
    match = _FILE_THEN_REST.fullmatch(line)
    rows = [*(_cells(line, each) for each in _DELIMITERS), list(match.groups()) if match else []]
    return next((row for row in rows if len(row) > 1 and is_image_name(row[0])), [line])


def split_at_spaces(lines: list[str], sample: list[str], is_file: Callable[[str], bool]) -> list[Row]:
    """Both files and labels may hold spaces, so the lines are cut where the file's name seems to end."""
    sample = [line.strip() for line in sample]
    if _has_a_title_for_each_word(sample):
        split: Split = str.split
    elif any(map(_FILE_THEN_REST.fullmatch, sample)):
        split = _after_the_file(lines, sample)
    elif any(is_image_name(unquoted(line)) for line in sample):
        split = _before_the_file(sample[-1], is_file)
    else:
        split = _after_the_id(sample)
    return list(map(split, map(str.strip, lines)))


def _has_a_title_for_each_word(sample: list[str]) -> bool:
    widths = {len(line.split()) for line in sample}
    if len(widths) != 1 or min(widths) < 3:
        return False
    return bool(re.search("label|class", sample[0].lower())) and not has_file(sample[0].split())


def _after_the_file(lines: list[str], sample: list[str]) -> Split:
    """The rest is one label, unless it is numbers or ends in a part's name."""
    widths = {1 + len(match[2].split()) for line in sample if (match := _FILE_THEN_REST.fullmatch(line))}
    ends = {line.split()[-1].lower() for line in lines} if min(widths) > 2 else set()
    has_parts = bool(ends.intersection(TRAIN_NAMES) and ends.intersection(TEST_NAMES))

    def split(line: str) -> Row:
        words = line.rsplit(None, 1)
        if words[0].lower().endswith(SUFFIXES):  # Caffe's own form
            return words
        if not (match := _FILE_THEN_REST.fullmatch(line)):
            if len(row := _split_otherwise(line)) > 1 or is_image_name(unquoted(line)):
                return row
            return words if NUMBER.fullmatch(words[-1]) else line.split()
        file, rest = match.groups()
        if all(map(NUMBER.fullmatch, rest.split())):
            return [file, *rest.split()]
        return [file, *rest.rsplit(None, 1)] if has_parts else [file, rest]

    return split


def _before_the_file(example: str, is_file: Callable[[str], bool]) -> Split:
    """A line ends in a file. Its first word is the label, or else belongs to the file's name."""
    first, _, rest = example.partition(" ")
    if rest and not is_file(example) and (first.isdecimal() or is_file(rest.strip())):
        return lambda line: line.split(None, 1)
    return lambda line: [line]


def _after_the_id(sample: list[str]) -> Split:
    """The numbers at the end are columns. If there are none, all after the first word is the label."""
    counts = [len(list(takewhile(NUMBER.fullmatch, line.split()[:0:-1]))) for line in sample]
    if numbers := median_low(counts or [0]):
        return lambda line: line.rsplit(None, numbers)
    return lambda line: line.split(None, 1)
