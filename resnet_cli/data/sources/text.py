"""The small text files that describe a data set."""

import re
from collections.abc import Iterable
from pathlib import Path

from resnet_cli.errors import ResnetError

MAX_LIST_BYTES = 1 << 30  # the list of ImageNet's 14 million images fits
CLASSES_FILE = "classes.txt"
RANGE_FILE = "pixel_range.txt"  # in an LMDB of deep images: the two values that became 0 and 255
_HEADING = re.compile(
    r"classes|labels|names|categories|(class|label|category)[ _]?names?|.{3,}:|sep=.?", re.I
)
_SHORT_HEADING = re.compile("class|label|name|category|species", re.I)


def read_text(path: Path) -> str:
    try:
        if (size := path.stat().st_size) > MAX_LIST_BYTES:
            raise ResnetError(f"{path} has {size:,} bytes; the limit for a list is {MAX_LIST_BYTES:,}.")
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except OSError as problem:
        raise ResnetError(f"Cannot read {path}: {problem.strerror}.") from None
    except UnicodeError:
        raise ResnetError(f"{path} is not UTF-8 text. If it is a list, save it as UTF-8.") from None
    return text


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines that are not blank, stripped."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), start=1)
    return [(number, line) for number, line in lines if line]


def unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "\"'" else cell


def read_class_names(path: Path, in_use: int | None = None) -> tuple[str, ...]:
    """The names in a file that has one a line, or none if there is no such file.

    A class may be called 'label', so that is a heading only if more names are listed than are `in_use`.
    """
    if not path.is_file():
        return ()
    # A spreadsheet adds empty cells, but a set of symbols may have the class ",".
    names = [line if len(line) == 1 else unquoted(line.strip(",;\t")) for _, line in read_lines(path)]
    names = list(filter(None, names))
    if not all(name.startswith("#") for name in names):
        names = [name for name in names if name == "#" or not name.startswith("#")]
    has_spare = in_use is not None and len(names) > in_use
    if names and (_HEADING.fullmatch(names[0]) or (has_spare and _SHORT_HEADING.fullmatch(names[0]))):
        names.pop(0)
    return tuple(names)


def write_class_names(folder: Path, names: Iterable[str]) -> None:
    (folder / CLASSES_FILE).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


def read_pixel_range(folder: Path) -> tuple[float, float] | None:
    if not (path := folder / RANGE_FILE).is_file():
        return None
    try:
        low, high = (float(line) for _, line in read_lines(path))
    except ValueError:
        raise ResnetError(f"{path} must hold two numbers, one a line.") from None
    return low, high


def check_utf8(name: str, path: Path) -> None:
    """Configs and snapshots hold only UTF-8, which a name from an old archive may not be."""
    try:
        name.encode()
    except UnicodeError:
        raise ResnetError(f"The name of {str(path)!r} is not UTF-8. Rename the folder.") from None
