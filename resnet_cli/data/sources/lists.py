"""Lists of image files with labels: Caffe's own, CSV files, and the pair that Lumos uses."""

import csv
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from resnet_cli.data.pictures import SUFFIXES, is_image_name
from resnet_cli.data.sources.classes import ClassMap, in_label_order, loosely
from resnet_cli.data.sources.source import Files
from resnet_cli.data.sources.text import CLASSES_FILE, find_listed, read_class_names, read_lines
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

MAX_LABEL = 1 << 24  # labels reach the net as float32
_MAX_LINE = 10_000
_SEPARATORS = ("\t", ",", ";", "|", " ")
_LABEL_TITLES = ("label", "class", "category", "target", "class name", "class_name", "label_name", "class_id")
_ROW_NUMBER_TITLES = ("", "id", "index", "#")
_BLANK = re.compile(r"""[\s,;|"']*""")
_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]*)?([eE][-+]?[0-9]+)?")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,3}\b|[/\\]\w")
_NAME_THEN_LABEL = re.compile(rf"""(.*(?:{"|".join(map(re.escape, SUFFIXES))})["']?)\s+(.+)""", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    file: str
    label: str  # as typed; empty when the line has none


def open_list(
    path: Path, class_names: Sequence[str] = (), root: str = "", label_list: Path | None = None
) -> Files:
    rows = list(_rows(path, root))
    if not rows:
        raise ResnetError(f"{path} lists no images. Each line needs an image file and its label.")
    lumos_list = path.with_name(f"{path.stem}_label{path.suffix}")
    if label_list is None and lumos_list.is_file() and not any(row.label for row in rows):
        label_list = lumos_list
    if label_list:
        rows = _with_lumos_labels(rows, path, label_list)
    labels, names = _labels(rows, path, class_names or read_class_names(path.with_name(CLASSES_FILE)))
    if names and not class_names and max(labels) >= len(names):  # labels from 1 would shift every name
        logger.warning(
            f"{path} has the label {max(labels)}, but {CLASSES_FILE} names only 0 to {len(names) - 1}, "
            "so its names are not used."
        )
        names = ()
    root = root or _usual_root(rows[0], path)
    files = [find_listed(row.file, path, row.line, root) for row in rows]
    return Files(path, files, labels, names, [row.line for row in rows])


def _usual_root(row: Row, path: Path) -> str:
    """The names in train.csv often start from train/ or images/, when they lead nowhere as they stand."""
    for root in ("", *(os.path.abspath(path.with_name(name)) + os.sep for name in (path.stem, "images"))):
        if os.path.exists(find_listed(row.file, path, row.line, root)):
            return root
    return ""


def _rows(path: Path, root: str) -> Iterator[Row]:
    def exists(name: str, line: int) -> bool:
        return os.path.isfile(find_listed(name, path, line, root))

    # Tabs stay: at the ends of a line they stand for empty cells.
    lines = [(number, line) for number, line in read_lines(path, strip=" ") if not _BLANK.fullmatch(line)]
    for number, line in lines:
        if len(line) > _MAX_LINE:
            raise ResnetError(f"{path}:{number}: the line has over {_MAX_LINE:,} characters. Is this a list?")
    # A file name may hold a separator, so the one that fits most lines is tried first.
    separators = sorted(_SEPARATORS, key=lambda s: -sum(_fits(_split(line, s)) for _, line in lines[:100]))
    titles: list[str] = []
    started = False
    for number, line in lines:
        cells = next(filter(_fits, (_split(line, separator) for separator in separators)), None)
        if not cells or (is_image_name(line) and exists(line, number)):
            cells = _plain_cells(line)
        if line.lstrip().startswith("#") and not exists(cells[0], number):
            continue
        if not started and not _is_sample(cells):
            titles = [loosely(title) for title in _split(line, separators[0])]
            continue
        started = True
        yield Row(number, *_file_and_label(cells, titles, f"{path}:{number}"))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        match = _NAME_THEN_LABEL.fullmatch(line)
        cells = list(match.groups()) if match else [line]
    elif '"' in line:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    else:
        cells = line.split(separator)
    return [_unquoted(cell) for cell in cells]


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "\"'" else cell


def _fits(cells: list[str]) -> bool:
    return len(cells) > 1 and any(map(is_image_name, cells))


def _plain_cells(line: str) -> list[str]:
    """A bare file name, or a file with no known suffix and its label: Caffe cuts at the last space."""
    return [_unquoted(line)] if is_image_name(_unquoted(line)) else list(map(_unquoted, line.rsplit(None, 1)))


def _is_sample(cells: list[str]) -> bool:
    """Whether a line at the top is no title or header. In doubt it is a sample, so that none goes missing."""
    return bool(_NUMBER.fullmatch(cells[-1]) or any(map(_FILE_NAME.search, cells)) or _fits([*cells, ""]))


def _file_and_label(cells: list[str], titles: list[str], where: str) -> tuple[str, str]:
    file_column = next((column for column, cell in enumerate(cells) if is_image_name(cell)), 0)
    titled = [titles.index(title) for title in _LABEL_TITLES if title in titles]
    if titled and file_column != titled[0] < len(cells) and not any(cells[len(titles) :]):
        return cells[file_column], cells[titled[0]]
    unused = {file_column}
    if len(titles) == len(cells):
        unused |= {column for column, title in enumerate(titles) if title in _ROW_NUMBER_TITLES}
    others = [cell for column, cell in enumerate(cells) if cell and column not in unused]
    if len(others) > 1:
        raise ResnetError(
            f"{where}: the label could be any of {others}. Keep one column beside the file name, "
            "or add a header row that calls one of them 'label'."
        )
    return cells[file_column], others[0] if others else ""


def _with_lumos_labels(rows: list[Row], path: Path, label_list: Path) -> list[Row]:
    """Line for line, `label_list` names a file that holds a class index or a one-hot row."""
    lines = [(number, line) for number, line in read_lines(label_list) if not line.startswith("#")]
    if len(lines) != len(rows):
        raise ResnetError(
            f"{path} lists {len(rows)} images, but {label_list} lists {len(lines)} label files."
        )
    labels = []
    for number, line in lines:
        file = Path(find_listed(_unquoted(line), label_list, number))
        try:
            labels.append(_lumos_label(file))
        except ResnetError as problem:
            raise ResnetError(f"{label_list}:{number}: {problem}") from None
    return [row._replace(label=label) for row, label in zip(rows, labels, strict=True)]


def _lumos_label(file: Path) -> str:
    words: list[str] = [word for _, line in read_lines(file) for word in re.findall(r"[^\s,;\[\]]+", line)]
    if all(map(_NUMBER.fullmatch, words)):
        if len(words) == 1:
            return words[0]
        values = [float(word) for word in words]
        if [value for value in values if value] == [1]:
            return str(values.index(1))
    raise ResnetError(f"{file} holds '{' '.join(words)[:60]}', not a class index or a one-hot row.")


def _labels(rows: list[Row], path: Path, class_names: Sequence[str]) -> tuple[list[int], Sequence[str]]:
    """Numbers are labels as they stand. Names are looked up in `class_names`, or else define the classes."""
    if bare := next((row for row in rows if not row.label), None):
        raise ResnetError(f"{path}:{bare.line}: '{bare.file}' has no label. Write one after the file name.")
    number = next((row for row in rows if _NUMBER.fullmatch(row.label)), None)
    name = next((row for row in rows if not _NUMBER.fullmatch(row.label)), None)
    if not name:
        return [_whole_number(row, path) for row in rows], class_names
    if number and not class_names:
        raise ResnetError(
            f"{path}:{name.line}: the label '{name.label}' is a name, but line {number.line} has the number "
            f"{number.label}. Use one kind, or list every class in {CLASSES_FILE} beside the list."
        )
    classes = ClassMap(class_names or _class_names(rows, path))
    return [classes.label(row.label, f"{path}:{row.line}") for row in rows], classes.names


def _class_names(rows: list[Row], path: Path) -> list[str]:
    spellings: dict[str, str] = {}
    for label, _ in Counter(row.label for row in rows).most_common():
        if (usual := spellings.setdefault(loosely(label), label)) != label:
            logger.warning(
                f"{path}: '{label}' is taken as '{usual}'. To keep them apart, list every class in "
                f"{CLASSES_FILE} beside the list."
            )
    return [spellings[key] for key in in_label_order(spellings)]


def _whole_number(row: Row, path: Path) -> int:
    # 1.000 and 1,000 may mean one or a thousand.
    value = float(row.label.replace(",", "."))
    if not value.is_integer() or abs(value) > MAX_LABEL or re.fullmatch(r"[1-9]\d{0,2}[.,]000", row.label):
        raise ResnetError(
            f"{path}:{row.line}: the label '{row.label}' is not a plain whole number up to {MAX_LABEL:,}."
        )
    return int(value)
