"""What was understood of a data set, in words: its classes, its test images, and all that was left out."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from resnet_cli.data.pictures import is_image_name
from resnet_cli.data.sources.folders import parts_of, subfolders, unread_pictures, visible_files
from resnet_cli.data.sources.naming import is_visible, part_named
from resnet_cli.data.sources.source import Files, Source
from resnet_cli.data.sources.tables import columns
from resnet_cli.data.sources.tables.columns import FOLDER, Reading
from resnet_cli.data.sources.tables.lists import Listed
from resnet_cli.data.sources.text import CLASSES_FILE
from resnet_cli.data.tools.describe import DataSet, Split

_NAMED = 5  # of a list of names


def origins(data: DataSet) -> list[str]:
    """Where the images of each part come from, and how they are read."""
    held = data.test.spec.holdout
    lines = [
        f"Training images: {origin(data.train)}",
        f"Test images: {f'{held:.0%} of each class, held out' if held else origin(data.test)}",
    ]
    if data.pixel_range:
        lines.append("Deep images: the values {:g} to {:g} become 0 to 255".format(*data.pixel_range))
    return lines


def origin(split: Split) -> str:
    spec, reading, source = split.spec, split.spec.table, split.whole
    if spec.kind == "folders":
        return f"the class folders in {source.path}"
    if not isinstance(source, Listed):
        return str(source.path) if spec.kind != "npz" else source.name_of(0).removesuffix("[0]")
    words = [str(spec.path)]
    if reading.split_column:
        cells = source.table.columns[source.table.column_named(reading.split_column)]
        words.append(f"rows with '{cells[0]}' in column '{reading.split_column}'")
    if reading.root:
        words.append(f"files {'below' if reading.search_root else 'in'} {_short(reading.root)}")
    if len(labels := reading.label_columns) > 1:
        words.append(f"labels in {len(labels)} one-hot columns")
    elif labels == (FOLDER,) and FOLDER not in source.table.titles:
        words.append("labelled by their folders")
    elif labels:
        words.append(f"labels in column '{labels[0]}'")
    return "; ".join(words)


def left_out(data: DataSet) -> list[str]:
    """One line for each kind of thing that is in the set's folders or tables, and is not used."""
    splits = [data.train] if data.test.whole is data.train.whole else [data.train, data.test]
    lines = [f"{table}, which has no labels" for table in data.unlabelled]
    for split in splits:
        if isinstance(split.whole, Listed) and (
            split is data.train or split.spec.path != data.train.spec.path
        ):
            same_table = [each.whole for each in splits if each.spec.path == split.spec.path]
            lines += _of_table(split.whole, split.spec.table, same_table)
    if isinstance(data.train.whole, Files):
        lines += _of_folders(data, [split.whole for split in splits if isinstance(split.whole, Files)])
    return lines


def _of_table(source: Listed, reading: Reading, readers: list[Source]) -> Iterator[str]:
    table = source.table
    used = {columns.image_column(table, reading)}
    if reading.label_columns != (FOLDER,):
        used.update(columns.label_columns(table, reading))
    if reading.split_column:
        used.add(table.column_named(reading.split_column))
    if unused := [
        f"'{table.name_of(c)}'" for c, cells in enumerate(table.columns) if c not in used and any(cells)
    ]:
        yield f"the columns {_some(unused)} of {table.path}"
    if rows := source.all_rows - sum(reader.size for reader in readers):
        yield f"{_counted(rows, 'row')} of {table.path} in neither part, or without a label"
    if table.skipped:
        yield f"the titles or comments in lines {_some(list(map(str, table.skipped)))} of {table.path}"


def _of_folders(data: DataSet, sources: list[Files]) -> Iterator[str]:
    used = _by_folder(file for source in sources for file in source.files)
    if data.path.is_dir():
        present = _by_folder(visible_files(data.path))
    else:  # of a table's surroundings, only the images beside its own
        present = {
            x: {y for y in os.listdir(x) if is_image_name(y) and is_visible(y)}
            for x in used
            if os.path.isdir(x)
        }
    tables = {os.path.realpath(path) for path in (*(source.path for source in sources), *data.unlabelled)}
    top = os.path.realpath(data.path)
    images: Counter[str] = Counter()
    others = []
    for folder, names in present.items():
        inside = os.path.relpath(folder, top) if folder.startswith(top + os.sep) else None
        for name in sorted(names - used.get(folder, set())):
            if is_image_name(name):
                images[str(data.path / Path(inside).parts[0]) if inside else _short(folder)] += 1
            elif os.path.join(folder, name) not in tables and name != CLASSES_FILE:
                others.append(name)
    for folder, count in images.most_common(_NAMED):
        yield f"{_counted(count, 'image')} in {folder}"
    if rest := images.most_common()[_NAMED:]:
        yield f"{sum(count for _, count in rest):,} images in {len(rest):,} more folders"
    if others:
        unread = unread_pictures(others)
        yield f"{_counted(len(others), 'other file')}: {_some(others)}" + (
            f". They include {unread}" if unread else ""
        )
    if data.kind == "folders":
        training = parts_of(data.train.spec.path)[0]
        if empty := [x.name for x in subfolders(training) if x.name not in data.class_names]:
            yield f"the folders without images in {training}: {_some(empty)}"
        if part_named(data.path.name) == "train":
            beside = [x for x in subfolders(data.path.parent) if part_named(x.name) not in ("", "train")]
            yield from (f"the folder {x}" for x in beside if not any(_is_in(f, x) for f in used))


def _is_in(folder: str, other: Path) -> bool:
    return Path(folder).is_relative_to(os.path.realpath(other))


def _by_folder(files: Iterable[str]) -> dict[str, set[str]]:
    """The files' names, by the real paths of their folders."""
    names = defaultdict(list)
    for file in files:
        folder, _, name = file.replace("/", os.sep).rpartition(os.sep)
        names[folder].append(name)
    merged: dict[str, set[str]] = {}
    for folder in names:
        merged.setdefault(os.path.realpath(folder), set()).update(names[folder])
    return merged


def _short(folder: str) -> str:
    """From the working directory, if it is below that."""
    path = Path(folder)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
