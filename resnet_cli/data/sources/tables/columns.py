"""Which of a table's columns hold the image, the label and the part, and what their cells say."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resnet_cli.config import schema as pb
from resnet_cli.data.pictures import is_image_name
from resnet_cli.data.sources.naming import TEST_NAMES, part_named
from resnet_cli.data.sources.tables.splitting import NUMBER
from resnet_cli.data.sources.tables.table import LABEL_TITLES, Table, plain_title
from resnet_cli.errors import ResnetError

FOLDER = "folder"  # as a label column: the folder that each image is in
SEVERAL_LABELS = "To learn several an image, give gen-net -task tags."

_ROW_NUMBER_TITLES = ("", "id", "index", "unnamed0")
_TRUTHS = {"": 0, "false": 0, "true": 1, "no": 0, "yes": 1}


@dataclass(frozen=True)
class Reading:
    """How to read a table: as the fields of image_data_param say. What is empty follows from the table."""

    root: str = ""  # the prefix of the paths
    image_column: str = ""
    label_columns: tuple[str, ...] = ()
    split_column: str = ""
    labels_are_names: bool = False
    search_root: bool = False
    label_list: Path | None = None  # for a list whose labels are in files of their own
    task: pb.Task = pb.CLASSES

    @property
    def names_columns(self) -> bool:
        return bool(
            self.image_column or self.label_columns not in ((), (FOLDER,)) or self.split_column or self.task
        )


AS_IT_STANDS = Reading()


def columns_with_files(table: Table) -> list[int]:
    counts = [sum(map(is_image_name, cells[:100])) for cells in table.columns]
    return [column for column, count in enumerate(counts) if 2 * count > max(counts)]


def image_column(table: Table, reading: Reading) -> int:
    if reading.image_column:
        return table.column_named(reading.image_column)
    return next(iter(columns_with_files(table)), 0)


def other_columns(table: Table, reading: Reading) -> list[int]:
    """Those that could hold the label."""
    taken = {image_column(table, reading), *map(table.column_named, filter(None, [reading.split_column]))}
    others = [column for column, cells in enumerate(table.columns) if column not in taken and any(cells)]
    if not any(table.titles):
        return others
    ids = [column for column in others if plain_title(table.titles[column]) in _ROW_NUMBER_TITLES]
    # An id that repeats, as that of an animal does, is the label if nothing else is.
    repeating = [column for column in ids if len(set(table.columns[column])) < len(table.lines)]
    return [column for column in others if column not in ids] or repeating


def titled_as_label(table: Table, reading: Reading) -> list[int]:
    titles, image = list(map(plain_title, table.titles)), image_column(table, reading)
    return [
        column for title in LABEL_TITLES for column, x in enumerate(titles) if x == title and column != image
    ]


def label_columns(table: Table, reading: Reading) -> list[int]:
    """One column, several that are one-hot, or none if the table has no labels."""
    if reading.label_columns:
        return list(map(table.column_named, reading.label_columns))
    columns = titled_as_label(table, reading)[:1] or other_columns(table, reading)
    if len(columns) > 1 and not all(flags_in(table.columns[column]) for column in columns):
        raise ambiguous_label(table, columns)
    return columns


def ambiguous_label(table: Table, columns: list[int]) -> ResnetError:
    return ResnetError(
        f"{table.where(0)}: the label could be in any of the columns {table.listed(columns)}. "
        "Name it with -label-column (label_column in a config); name one-hot columns as A,B,C. "
        "To learn tags or measurements, give gen-net -task tags or -task number."
    )


def flags_in(cells: Sequence[str]) -> list[bool] | None:
    """The cells as truth values, if that is what they are."""
    meanings = {}
    for cell in set(cells):
        value = float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else _TRUTHS.get(cell.lower())
        if value not in (0, 1):
            return None
        meanings[cell] = bool(value)
    return [meanings[cell] for cell in cells]


def label_cells(table: Table, reading: Reading) -> Sequence[str]:
    """Each row's label as text. It is empty where the row has none."""
    if reading.task:
        chosen = [*map(table.column_named, reading.label_columns)] or other_columns(table, reading)
        return ["".join(table.columns[column][row] for column in chosen) for row in range(len(table.lines))]
    if reading.label_columns == (FOLDER,) and FOLDER not in map(plain_title, table.titles):
        return folder_names(table.columns[image_column(table, reading)])
    columns = label_columns(table, reading)
    if len(columns) > 1:
        return _from_one_hot(table, columns)
    return table.columns[columns[0]] if columns else [""] * len(table.lines)


def folder_names(files: Sequence[str]) -> list[str]:
    """Where some classes have a further level, as church/indoor has, their names keep it."""
    folders = [file.replace("\\", "/").rpartition("/")[0] for file in files]
    steps = {folder: folder.split("/") for folder in set(folders)}
    depth = min(map(len, steps.values()))
    names = {folder: "/".join(each[depth - 1 :]) for folder, each in steps.items()}
    return [names[folder] for folder in folders]


def _from_one_hot(table: Table, columns: list[int]) -> list[str]:
    labels = [""] * len(table.lines)
    for label, column in enumerate(columns):
        if (flags := flags_in(table.columns[column])) is None:
            raise ResnetError(
                f"{table.path}: several label columns must be one-hot, but {table.listed([column])} "
                "holds more than 0 and 1. To learn measurements, give gen-net -task number."
            )
        for row in (row for row, flag in enumerate(flags) if flag):
            if labels[row]:
                raise ResnetError(
                    f"{table.where(row)}: the image has several labels, since more than one of the columns "
                    f"{table.listed(columns)} is set. {SEVERAL_LABELS} "
                    "To learn one, name it with -label-column."
                )
            labels[row] = table.titles[column] or str(label)
    return labels


def parts_in(table: Table, column: int) -> list[str]:
    """For each row 'train', one of TEST_NAMES, or nothing. A column such as is_valid may hold flags."""
    cells = table.columns[column]
    if (part := part_named(table.titles[column])) and (flags := flags_in(cells)):
        other = "test" if part == "train" else "train"
        return [part if flag else other for flag in flags]
    counts = Counter(cells)
    parts = {cell: part_named(cell) for cell in counts}
    commonest = max(counts, key=counts.__getitem__)
    if set(counts) <= {"0", "1", "2"} and 2 * counts[commonest] > len(cells):  # most are for training
        parts = dict(
            zip([commonest, *sorted(set(counts) - {commonest})], ["train", "val", "test"], strict=False)
        )
    return [parts[cell] for cell in cells]


def part_of(table: Table, reading: Reading, test: bool) -> Table | None:
    """The training rows, or those of the first of TEST_NAMES that has labels. None if there are none."""
    if not reading.split_column:
        return table
    parts = parts_in(table, table.column_named(reading.split_column))
    for wanted in TEST_NAMES if test else ["train"]:
        rows = table.select([row for row, part in enumerate(parts) if part == wanted])
        if rows.lines and (not test or are_labels(label_cells(rows, reading))):
            return rows
    return None


def missing_part(table: Table, reading: Reading, test: bool) -> ResnetError:
    cells = sorted(set(table.columns[table.column_named(reading.split_column)]))
    return ResnetError(
        f"{table.path}: the split column '{reading.split_column}' marks no "
        f"{'labelled test' if test else 'training'} rows. It holds {', '.join(cells[:6])}; "
        "write train, val or test there, or give the column another title."
    )


def are_labels(cells: Sequence[str]) -> bool:
    """A competition's test rows have none, or a stand-in."""
    return not set(cells) <= {"", "-1", "?"}
