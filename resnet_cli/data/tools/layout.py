"""Finding the training part of the set at a path, and what may be its test part."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from resnet_cli.data.sources.arrays import npz_parts
from resnet_cli.data.sources.binaries import cifar_files, idx_files
from resnet_cli.data.sources.download import download_hint
from resnet_cli.data.sources.folders import parts_of
from resnet_cli.data.sources.listing import class_folders, listing, subfolders
from resnet_cli.data.sources.lmdb import is_lmdb
from resnet_cli.data.sources.naming import (
    IMAGE_WORDS,
    TEST_NAMES,
    TRAIN_NAMES,
    has_word,
    is_visible,
    part_named,
    words_of,
)
from resnet_cli.data.sources.open import Kind
from resnet_cli.data.sources.tables import columns
from resnet_cli.data.sources.tables.columns import FOLDER, Reading
from resnet_cli.data.sources.text import CLASSES_FILE, check_utf8
from resnet_cli.data.tools.refusals import only_folder, what_it_is_instead, wrong_level
from resnet_cli.data.tools.settle import Settler, agree
from resnet_cli.errors import ResnetError

_TRAIN_WORD = re.compile(r"(?:(?<![a-zA-Z])(?i:train)|(?<=[a-z])Train)(?i:ing|val)?(?![a-z])")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_TABLE_FOLDERS = ("annotations", "annotation", "labels", "lists", "meta", "metadata", "splits", "csv")
_NO_TABLES = ("readme", "license", "licence", "submission")
_MOST_TABLES = 50  # a folder with more has one for each image


class Place(NamedTuple):
    kind: Kind
    path: Path


@dataclass(frozen=True)
class Layout:
    train: Place
    tests: list[Place]  # the first of them that has labels is the test part
    top: Path  # the folder in which to look for a table's images


def find_layout(path: Path, given: Reading, least_classes: int = 2) -> Layout:
    if not path.exists():
        raise ResnetError(f"{path} was not found.{download_hint(str(path))}")
    check_utf8(str(path.absolute()), path.absolute())
    if what := what_it_is_instead(path):
        raise ResnetError(f"{path} is {what}.")
    if stored := _stored_set(path):
        return stored
    return _in_folder(path, given, least_classes) if path.is_dir() else _of_table(path)


def places_to_test(path: Path, given: Reading) -> tuple[list[Place], Path]:
    """The test part of `path` if it holds both, else all of it; and the folder that holds their images."""
    if path.is_dir() and part_named(path.name) in TEST_NAMES and not _stored_set(path) and _is_flat(path):
        tables = _tables_near(path.parent)
        beside = [x for x in tables if x.parent == path or tables[x] == part_named(path.name)]
        if beside:
            return [Place("list", table) for table in beside], path.parent
    layout = find_layout(path, given, least_classes=1)
    inside = [place for place in layout.tests if place.path.is_relative_to(path)]
    return [*inside, layout.train], layout.top


def _stored_set(path: Path) -> Layout | None:
    def layout(kind: Kind, tests: Iterable[Path]) -> Layout:
        return Layout(Place(kind, path), [Place(kind, test) for test in tests], path)

    if is_lmdb(path):
        return layout("lmdb", filter(is_lmdb, _twins(path)))
    if path.suffix.lower() == ".npz" and path.is_file():
        return layout("npz", [path] if len(npz_parts(path)) > 1 else _twins(path))
    if cifar_files(path, test=False):
        return layout("cifar", [path] if path.is_dir() and cifar_files(path, test=True) else [])
    if idx_files(path, test=False):
        return layout("idx", [path] if path.is_dir() and idx_files(path, test=True) else [])
    return None


def _of_table(path: Path) -> Layout:
    folder = path.parent if path.parent.name else path.absolute().parent
    top = folder.parent if folder.name.lower() in _TABLE_FOLDERS else path.parent
    tests = _twins(path)
    if not tests and part_named(folder.name) == "train":  # train/labels.csv and val/labels.csv
        tests = [twin / path.name for twin in _twins(folder)]
    elif not tests and (word := _TRAIN_WORD.search(path.name)):  # x_train_standard.txt and x_val.txt
        stems = (path.name[: word.start()] + name for name in TEST_NAMES)
        tests = [path.with_name(stem + path.suffix) for stem in stems]
    return Layout(Place("list", path), [Place("list", test) for test in tests if test.is_file()], top)


def _twins(train: Path) -> list[Path]:
    """For x_train.txt, the x_val.txt and x_test.txt beside it."""
    if not _TRAIN_WORD.search(train.name):
        return []
    beside = {entry.name.lower(): entry for entry in train.parent.iterdir()}
    words = TEST_NAMES[-2:] if "trainval" in words_of(train.name) else TEST_NAMES
    return [beside[name] for word in words if (name := _TRAIN_WORD.sub(word, train.name).lower()) in beside]


def _in_folder(path: Path, given: Reading, least_classes: int) -> Layout:
    training, testing = parts_of(path)
    is_confirmed = given.label_columns == (FOLDER,) and len(class_folders(training)) > 1
    problem = "" if is_confirmed else wrong_level(training)
    has_classes = not problem and not given.names_columns
    is_train_folder = training not in (path, path / path.name)
    if has_classes and testing and not _is_flat(testing):
        return Layout(Place("folders", path), [Place("folders", path)], path)
    if not is_train_folder and (stored := _stored_inside(path, with_arrays=bool(problem))):
        return find_layout(stored, given)
    if table := _training_table(path, given, training if has_classes else None):
        return replace(_of_table(table), top=path)
    if not problem and is_train_folder:
        return Layout(Place("folders", training if testing else path), _test_tables(path), path)
    if not problem:
        twins = [Place("folders", twin) for twin in _twins(path) if twin.is_dir() and not _is_flat(twin)]
        tables = _test_tables(path.parent) if part_named(path.name) == "train" else []
        return Layout(Place("folders", path), twins + tables, path.parent if tables else path)
    if (inner := only_folder(path)) and _holds_a_set(inner):
        return find_layout(inner, given, least_classes)
    if least_classes == 1 and inner and not _is_flat(path) and not class_folders(inner):
        return Layout(Place("folders", path), [], path)
    raise ResnetError("\n".join([problem, *islice(_unreadable_tables(path, given), 1)]))


def _unreadable_tables(folder: Path, given: Reading) -> Iterator[str]:
    """Why the CSV files in `folder` were of no use."""
    for table in _tables_in(folder):
        if table.suffix.lower() == ".csv" and not what_it_is_instead(table):
            try:
                Settler(given, folder).training(table)
            except ResnetError as problem:
                yield str(problem)


def _stored_inside(folder: Path, with_arrays: bool) -> Path | None:
    named_train = [sub for sub in subfolders(folder) if part_named(sub.name) == "train" and is_lmdb(sub)]
    arrays = sorted(file for file in folder.glob("*.npz") if is_visible(file.name)) if with_arrays else []
    found = named_train or [file for file in arrays if part_named(file.stem) == "train"] or arrays
    return _only(found, folder) if found else None


def _only(found: list[Path], folder: Path) -> Path:
    if len(found) > 1:
        names = ", ".join(str(each.relative_to(folder)) for each in found[:8])
        raise ResnetError(f"{folder} holds {len(found)} sets: {names}. Give one of them to -data.")
    return found[0]


def _is_flat(folder: Path) -> bool:
    """Whether a part's images are not sorted into classes. A test part may have one class only."""
    names = [sub.name.lower() for sub in class_folders(folder)]
    return not names or (len(names) == 1 and names[0] in (*IMAGE_WORDS, "unknown", folder.name.lower()))


def _holds_a_set(folder: Path) -> bool:
    """Whether the only folder is a wrapper, as from an archive, rather than one class."""
    if any(part_named(sub.name) == "train" for sub in subfolders(folder)) or _tables_in(folder):
        return True
    if inner := only_folder(folder):
        return _holds_a_set(inner)
    return (has_word(folder.name, IMAGE_WORDS) and bool(class_folders(folder))) or bool(_stored_set(folder))


def _tables_in(folder: Path) -> list[Path]:
    names = [name for name in listing(folder).others if name.lower().endswith(_TABLE_SUFFIXES)]
    if len(names) > _MOST_TABLES:
        names = [name for name in names if part_named(name) and not any(map(str.isdigit, name))]
    return [
        folder / name for name in sorted(names) if name != CLASSES_FILE and not has_word(name, _NO_TABLES)
    ]


def _tables_near(folder: Path) -> dict[Path, str]:
    """The tables in `folder`, in its parts and in its folders for them, each with the part that it names."""
    inner = [sub for sub in subfolders(folder) if sub.name.lower() in _TABLE_FOLDERS or part_named(sub.name)]
    tables = {table: part_named(table.stem) for table in _tables_in(folder)}
    return tables | {x: part_named(x.stem) or part_named(sub.name) for sub in inner for x in _tables_in(sub)}


def _test_tables(folder: Path) -> list[Place]:
    tables = _tables_near(folder)
    return [Place("list", table) for word in TEST_NAMES for table in tables if tables[table] == word]


def _training_table(folder: Path, given: Reading, classes_in: Path | None) -> Path | None:
    """`classes_in` holds class folders, which serve unless a table says more than they do."""
    tables = _tables_near(folder)
    plain = [x for x in tables if x.parent == folder and x.stem.lower() in TRAIN_NAMES]
    if plain and classes_in in (None, folder):
        return _only(plain, folder)
    settler = Settler(given, folder)
    for part in "train", "":
        found = [x for x in tables if tables[x] == part and _is_worth_reading(x, settler, classes_in, folder)]
        if found:
            return _only([x for x in found if x.stem.lower() in TRAIN_NAMES] or found, folder)
    return None


def _is_worth_reading(path: Path, settler: Settler, classes_in: Path | None, folder: Path) -> bool:
    with suppress(ResnetError):
        if what_it_is_instead(path) or not (files := settler.some_images(path)):
            return False
        table, reading = settler.table(path), settler.with_split(path)
        has_twin = bool(_of_table(path).tests)
        if not classes_in:
            has_labels = any(len(set(cells)) < len(cells) for cells in table.columns)
            return has_twin or has_labels or (len(table.columns) > 1 and any(table.titles))
        if reading.split_column or (has_twin and classes_in == folder):
            return True
        top = os.path.join(os.path.abspath(classes_in), "")
        classes = {row: x[len(top) :].split(os.sep)[0] for row, x in files.items() if x.startswith(top)}
        titled = columns.titled_as_label(table, reading)[:1]
        return any(not agree([*classes.values()], [table.columns[c][row] for row in classes]) for c in titled)
    return False
