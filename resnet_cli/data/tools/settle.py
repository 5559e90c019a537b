"""Settling how a table is to be read: from its content where that is clear, else from the user's flags."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from resnet_cli.data.sources.classes import loosely
from resnet_cli.data.sources.naming import IMAGE_WORDS, TEST_NAMES, has_word, part_named
from resnet_cli.data.sources.source import evenly_spaced
from resnet_cli.data.sources.tables import columns
from resnet_cli.data.sources.tables.columns import FOLDER, Reading
from resnet_cli.data.sources.tables.finder import Finder, Tree
from resnet_cli.data.sources.tables.lists import labels_as_typed, usual_root
from resnet_cli.data.sources.tables.splitting import NUMBER
from resnet_cli.data.sources.tables.table import IMAGE_TITLES, LABEL_TITLES, Table, plain_title, read_table
from resnet_cli.data.sources.tables.targets import target_columns
from resnet_cli.data.tools.labels import (
    check_not_measured,
    check_one_class_each,
    numbers_are_names,
    numbers_name_classes,
)
from resnet_cli.errors import ResnetError

_SPLIT_TITLES = ("split", "partition", "istrain", "istraining", "isval", "isvalid", "istest")
_MOST_PARTS = 6
_TRIED_ROWS = 500


class Settler:
    """For the tables of one set. `given` holds the user's flags, and the images are somewhere below `top`."""

    def __init__(self, given: Reading, top: Path) -> None:
        self._given, self._top = given, top
        self._tree = cache(Tree)
        self.table = cache(self._read)
        self.for_other_kinds = Reading(task=given.task)  # of sets that are no tables

    def _read(self, path: Path) -> Table:
        return read_table(path, Finder(path, self._given.root).has)

    def training(self, path: Path, keep_numbers: bool = False) -> Reading:
        """With `keep_numbers`, gaps between the labels stay, as they do for Caffe's tools."""
        reading = self.with_split(path)
        if not (table := columns.part_of(self.table(path), reading, test=False)):
            raise columns.missing_part(self.table(path), reading, test=False)
        problems = []
        if reading.split_column != self._given.split_column and _is_numbered(table, reading.split_column):
            problems.append(
                f"{path}: the column '{reading.split_column}' numbers the parts. "
                "If its commonest number marks the training rows, and the lowest other one the test rows, "
                "confirm it with -split-column."
            )
        try:
            reading = self._with_images(table, reading, "train")
        except ResnetError as problem:
            problems.append(str(problem))
        try:
            reading = _with_labels(table, reading)
        except ResnetError as problem:
            problems.append(str(problem))
        if problems:
            raise ResnetError("\n".join(problems))
        if reading.task:
            return reading
        cells = labels_as_typed(table, reading)
        check_one_class_each(table, reading, cells)
        check_not_measured(table, reading, cells, was_named=bool(self._given.label_columns))
        return replace(reading, labels_are_names=numbers_are_names(table, cells, keep_numbers))

    def with_split(self, path: Path) -> Reading:
        return replace(self._given, split_column=self._given.split_column or _split_column(self.table(path)))

    def test(self, path: Path, training: Reading, class_names: Sequence[str]) -> Reading | None:
        """How to read test rows that go with the `training` ones. None if they have no labels."""
        whole = self.table(path)

        def shared(name: str) -> str:
            return name if whole.find(name) is not None else ""

        split = shared(training.split_column) or _split_column(whole)
        if split and not set(columns.parts_in(whole, whole.column_named(split))).intersection(TEST_NAMES):
            split = ""  # it was given for testing, whatever its rows say
        reading = Reading(
            self._given.root, shared(training.image_column), split_column=split, task=training.task
        )
        if training.label_columns and all(shared(name) or name == FOLDER for name in training.label_columns):
            reading = replace(reading, label_columns=training.label_columns)
        elif reading.task:
            found = target_columns(whole, reading, class_names)
            reading = replace(reading, label_columns=tuple(map(whole.name_of, found)))
        elif len(whole.columns) > 1:
            if not (found := _test_label_columns(whole, reading, class_names)):
                return None
            reading = replace(reading, label_columns=tuple(map(whole.name_of, found)))
        elif set(columns.folder_names(whole.columns[0])) <= set(class_names):
            reading = replace(reading, label_columns=(FOLDER,))
        table = columns.part_of(whole, reading, test=True)
        if not table or not columns.are_labels(cells := labels_as_typed(table, reading)):
            return None
        named = part_named(path.stem) or part_named(path.absolute().parent.name)
        if reading.split_column:
            named = columns.parts_in(table, table.column_named(reading.split_column))[0]
        reading = self._with_images(table, reading, named or "test")
        if reading.task:
            return reading
        check_one_class_each(table, reading, cells, class_names)
        are_names = training.labels_are_names or numbers_name_classes(table, cells, class_names)
        return replace(reading, labels_are_names=are_names)

    def has_test_rows(self, path: Path, training: Reading) -> bool:
        return bool(training.split_column and columns.part_of(self.table(path), training, test=True))

    def some_images(self, path: Path) -> dict[int, str]:
        """By their rows, the files of some of the images. A table of other things has none."""
        table = self.table(path)
        found, search = self._leading_to_images(_some_rows(table), self._given)
        if not found:
            return {}
        finder = self._tree(self._folder_to_search(path)) if search else Finder(path, self._given.root)
        rows = evenly_spaced(len(table.lines), _TRIED_ROWS).tolist()
        matches = {row: finder.matches(table.columns[found[0]][row]) for row in rows}
        return {row: os.path.abspath(files[0]) for row, files in matches.items() if files}

    def _with_images(self, table: Table, reading: Reading, part: str) -> Reading:
        """`reading` with the column whose cells lead to files, and with the folder that they start from."""
        rows, below = _some_rows(table), self._folder_to_search(table.path)
        if not reading.root:
            names = rows.columns[columns.image_column(rows, reading)]
            reading = replace(reading, root=usual_root(table.path, names))
        found, search = self._leading_to_images(rows, reading)
        if not found:
            example = table.columns[_image_candidates(rows, reading)[0]][0]
            raise ResnetError(
                f"{table.where(0)}: '{example}' and the other images were not found in {below} or below it. "
                "Give their folder with -root"
                + (", and their column with -image-column." if len(table.columns) > 2 else ".")
            )
        column, root = _one_image_column(rows, found), reading.root
        if search:
            root, search = self._root(rows, column, below, part)
            if not search and (
                missing := Finder(table.path, root).find_all(table.columns[column], table.lines)[1]
            ):
                root, search = self._root(table.select([0, *missing[:_TRIED_ROWS]]), column, below, part)
        elif self._given.root and (folder := self._given_root(table.path)):
            root = os.path.join(folder, "")
        return replace(reading, image_column=table.name_of(column), root=root, search_root=search)

    def _leading_to_images(self, table: Table, reading: Reading) -> tuple[list[int], bool]:
        """The columns whose cells do, and whether that takes a search. Some of the images may be missing."""
        candidates, finder = _image_candidates(table, reading), Finder(table.path, reading.root)
        as_they_stand = {column: sum(map(finder.has, table.columns[column])) for column in candidates}
        counts, search = as_they_stand, False
        if 2 * max(counts.values()) <= len(table.lines):
            tree = self._tree(self._folder_to_search(table.path))
            searched = {c: sum(bool(tree.matches(name)) for name in table.columns[c]) for c in candidates}
            if max(searched.values()) > max(counts.values()):
                counts, search = searched, True
        return [column for column in candidates if 2 * counts[column] > max(counts.values())], search

    def _given_root(self, listing: Path) -> str | None:
        """-root as an absolute folder, unless it is only a prefix."""
        places = (os.path.join(start, self._given.root) for start in ("", listing.parent))
        return next((os.path.abspath(place) for place in places if os.path.isdir(place)), None)

    def _folder_to_search(self, listing: Path) -> str:
        if not self._given.root:
            return str(self._top)
        return self._given_root(listing) or self._given.root

    def _root(self, table: Table, column: int, below: str, part: str) -> tuple[str, bool]:
        """The folder that the names start from, and whether they start from several folders inside it."""
        tree = self._tree(below)
        roots: set[str | None] = set()
        for row, name in enumerate(table.columns[column]):
            files = tree.matches(name)
            inside = {file: os.path.dirname(os.path.relpath(file, below)) for file in files}
            files = [file for file in files if part_named(inside[file]) == part] or files
            files = [file for file in files if has_word(inside[file], IMAGE_WORDS)] or files
            if len(folders := sorted({os.path.dirname(file) for file in files})) > 1:
                raise ResnetError(
                    f"{table.where(row)}: '{name}' is in both {folders[0]} and {folders[1]}. "
                    "Give the folder of the images with -root."
                )
            roots.update(tree.root_of(name, file) for file in files)
        if len(roots) == 1 and (root := roots.pop()):
            return os.path.join(root, ""), False
        common = os.path.commonpath([root for root in roots if root]) if roots and all(roots) else below
        return os.path.join(os.path.abspath(common), ""), True


def _some_rows(table: Table) -> Table:
    return table.select(evenly_spaced(len(table.lines), _TRIED_ROWS).tolist())


def _split_column(table: Table) -> str:
    """The one that is titled so, or whose few values name both parts."""
    found = []
    for column, title in enumerate(map(plain_title, table.titles)):
        if title in _SPLIT_TITLES:
            found.append(column)
        elif (
            len(table.columns) > 2
            and title not in LABEL_TITLES
            and len(set(table.columns[column])) <= _MOST_PARTS
        ):
            parts = {part_named(cell) for cell in set(table.columns[column]) if cell}
            if parts == {"train"} or ("train" in parts and parts.intersection(TEST_NAMES)):
                found.append(column)
    if len(found) > 1:
        raise ResnetError(
            f"{table.path}: the training and test rows could be marked in any of the columns "
            f"{table.listed(found)}. Name one with -split-column."
        )
    return table.name_of(found[0]) if found else ""


def _is_numbered(table: Table, name: str) -> bool:
    return table.columns[table.column_named(name)][0].isdecimal() and not part_named(name)


def _image_candidates(table: Table, reading: Reading) -> list[int]:
    """The columns with image files, or else those that differ from row to row as ids do."""
    if reading.image_column:
        return [table.column_named(reading.image_column)]
    counts = [len(set(cells)) for cells in table.columns]
    return columns.columns_with_files(table) or [
        c for c, count in enumerate(counts) if count >= 0.9 * max(counts)
    ]


def _one_image_column(table: Table, found: list[int]) -> int:
    """Of several columns that lead to files, a file's path is as good as its name or its id."""
    files = {tuple(Path(cell.replace("\\", "/")).stem for cell in table.columns[c]) for c in found}
    longest = max(found, key=lambda column: len(table.columns[column][0]))
    if len(files) == 1 and all(table.columns[c][0] in table.columns[longest][0] for c in found):
        return longest
    titles = {column: plain_title(table.titles[column]) for column in found if table.titles[column]}
    titled = [column for column, title in titles.items() if title in IMAGE_TITLES and title != "id"]
    titled = titled or list(titles)  # a column without a title numbers the rows
    if len(titled) != 1:
        raise ResnetError(
            f"{table.where(0)}: the image could be in any of the columns {table.listed(found)}. "
            "Name it with -image-column."
        )
    return titled[0]


def _with_labels(table: Table, reading: Reading) -> Reading:
    if reading.task:
        return replace(reading, label_columns=tuple(map(table.name_of, target_columns(table, reading))))
    if reading.label_columns:
        return reading
    found = columns.titled_as_label(table, reading) or columns.other_columns(table, reading)
    if not found:
        folders = set(columns.folder_names(table.columns[columns.image_column(table, reading)]))
        has_twin = any(labels_as_typed(table, reading))
        return replace(reading, label_columns=(FOLDER,)) if len(folders) > 1 and not has_twin else reading
    if len(found) > 1 and not all(columns.flags_in(table.columns[column]) for column in found):
        if not agree(*(table.columns[column] for column in found)):
            raise columns.ambiguous_label(table, found)
        found = [min(found, key=lambda column: bool(NUMBER.fullmatch(table.columns[column][0])))]  # names
    return replace(reading, label_columns=tuple(map(table.name_of, found)))


def agree(*labellings: Sequence[str]) -> bool:
    """Whether all of them sort the rows into the same classes."""
    return {len(set(cells)) for cells in labellings} == {len(Counter(zip(*labellings, strict=True)))}


def _test_label_columns(table: Table, reading: Reading, classes: Sequence[str]) -> list[int]:
    """For a test table that is laid out unlike the training one. It may well have no labels."""
    others, known = columns.other_columns(table, reading), set(map(loosely, classes))
    one_hot = [column for column in others if table.titles[column] in classes]
    of_classes = [c for c in others if set(map(loosely, set(table.columns[c]))) <= known]
    if titled := columns.titled_as_label(table, reading):
        return [column for column in titled if column in of_classes][:1] or titled[:1]
    if len(one_hot) > 1 or of_classes:
        return one_hot if len(one_hot) > 1 else of_classes[:1]
    same_header = bool(reading.image_column) and any(table.titles)
    return [] if same_header else columns.label_columns(table, reading)
