"""What was understood of a data set, in words: its classes, its test images, and all that was left out."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from resnet_cli.data.sources.folders import parts_of, unread_pictures
from resnet_cli.data.sources.listing import class_folders, listing, subfolders, walk
from resnet_cli.data.sources.naming import TEST_NAMES, part_named
from resnet_cli.data.sources.source import Files, Source
from resnet_cli.data.sources.tables import columns
from resnet_cli.data.sources.tables.columns import FOLDER, Reading
from resnet_cli.data.sources.tables.lists import Listed
from resnet_cli.data.sources.text import CLASSES_FILE
from resnet_cli.data.tools.describe import DataSet, Split

_NAMED = 5  # of a list of names


def origins(data: DataSet) -> list[str]:
    """Where the images of each part come from, and how they are read."""
    held, among = data.test.spec.holdout, "them" if data.task else "each class"
    lines = [
        f"Training images: {origin(data.train)}",
        f"Test images: {f'{held:.0%} of {among}, held out' if held else origin(data.test)}",
    ]
    if data.kind == "folders":
        classes = class_folders(data.train.whole.path)
        if inner := next((found for sub in classes if len(found := class_folders(sub)) > 1), None):
            lines.append(f"Folders inside a class belong to it, such as {inner[0]} and {inner[1]}")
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
        words.append(f"labels in {len(labels)} {'columns' if reading.task else 'one-hot columns'}")
    elif labels == (FOLDER,) and FOLDER not in source.table.titles:
        words.append("labelled by their folders")
    elif labels:
        words.append(f"labels in column '{labels[0]}'")
    return "; ".join(words)


def left_out(data: DataSet) -> list[str]:
    """One line for each kind of thing that is in the set's folders or tables, and is not used."""
    splits = [data.train] if data.test.whole is data.train.whole else [data.train, data.test]
    lines = [f"{table}, which has no labels" for table in data.unlabelled]
    for path, split in {split.spec.path: split for split in reversed(splits)}.items():
        if isinstance(split.whole, Listed):
            lines += _of_table(
                split.whole, split.spec.table, [x.whole for x in splits if x.spec.path == path]
            )
    if sources := [split.whole for split in splits if isinstance(split.whole, Files)]:
        lines += _of_files(data, sources)
    if data.kind == "folders":
        lines += _of_class_folders(data)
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
    if rows := source.all_rows - sum(len(x.table.lines) for x in readers if isinstance(x, Listed)):
        yield f"{_counted(rows, 'row')} of {table.path} in neither part, or without a label"
    if table.skipped:
        yield f"the titles or comments in lines {_some(list(map(str, table.skipped)))} of {table.path}"


def _of_files(data: DataSet, sources: list[Files]) -> Iterator[str]:
    files = {file for source in sources for file in source.files}
    used: Counter[str] = Counter()  # by their real folders
    folders = Counter(file.replace(os.sep, "/").rpartition("/")[0] for file in files)
    for folder, count in folders.items():
        used[os.path.realpath(folder)] += count
    if data.path.is_dir():
        places = list(walk(data.path))
    else:  # of a table's surroundings, only the images beside its own
        places = [(_short(x), listing(x)._replace(others=[])) for x in used if os.path.isdir(x)]

    images: Counter[str] = Counter()
    for folder, found in places:
        is_inside = Path(folder).is_relative_to(data.path)
        name = (
            str(data.path.joinpath(*Path(folder).relative_to(data.path).parts[:1])) if is_inside else folder
        )
        images[name] += max(0, len(found.images) - used[os.path.realpath(folder)])
    counts = (+images).most_common()
    for folder, count in counts[:_NAMED]:
        yield f"{_counted(count, 'image')} in {folder}"
    if rest := counts[_NAMED:]:
        yield f"{sum(count for _, count in rest):,} images in {len(rest):,} more folders"

    read = {CLASSES_FILE, *(path.name for path in (*(source.path for source in sources), *data.unlabelled))}
    others = [
        x
        for folder, found in places
        for x in found.others
        if x not in read and os.path.join(folder, x) not in files
    ]
    if data.kind == "list" and not data.train.spec.table.label_columns:  # Lumos has a file for each label
        others = [name for name in others if not name.endswith(".txt")]
    if others:
        unread = f". They include {message}" if (message := unread_pictures(others)) else ""
        yield f"{_counted(len(others), 'other file')}: {_some(list(dict.fromkeys(others)))}{unread}"


def _of_class_folders(data: DataSet) -> Iterator[str]:
    training = parts_of(data.train.spec.path)[0]
    if empty := [name for name in listing(training).folders if name not in data.class_names]:
        yield f"the folders without images in {training}: {_some(empty)}"
    if part_named(data.path.name) == "train":
        tested = Path(os.path.realpath(data.test.source.file_of(0) or ""))
        for other in subfolders(data.path.parent):
            if part_named(other.name) in TEST_NAMES and not tested.is_relative_to(os.path.realpath(other)):
                yield f"the folder {other}"


def _short(folder: str) -> str:
    """From the working directory, if it is below that."""
    path = Path(folder)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
