"""The small text files that describe a data set."""

import os
from collections.abc import Iterable
from pathlib import Path

from resnet_cli.errors import ResnetError

MAX_LIST_BYTES = 1 << 30  # the list of ImageNet's 14 million images fits
CLASSES_FILE = "classes.txt"


def read_lines(path: Path, strip: str | None = None) -> list[tuple[int, str]]:
    """The numbered lines that are left after stripping the characters `strip`, or any white space."""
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
    lines = enumerate((line.strip(strip) for line in text.split("\n")), start=1)
    return [(number, line) for number, line in lines if line]


def read_class_names(path: Path) -> tuple[str, ...]:
    """The names in a file that has one a line, or none if there is no such file."""
    return tuple(name for _, name in read_lines(path)) if path.is_file() else ()


def write_class_names(folder: Path, names: Iterable[str]) -> None:
    (folder / CLASSES_FILE).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


def check_utf8(name: str, path: Path) -> None:
    """Configs and snapshots hold only UTF-8, which a name from an old archive may not be."""
    try:
        name.encode()
    except UnicodeError:
        raise ResnetError(f"The name of {str(path)!r} is not UTF-8. Rename the folder.") from None


def find_listed(name: str, listing: Path, line: int, root: str = "") -> str:
    """The file that a list names: from the working directory, else from beside the list.

    A file that is nowhere keeps its name, for the reader to report.
    """
    # Caffe puts no separator after the root, and lists made on Windows have backslashes.
    for spelling in dict.fromkeys([root + name, os.path.join(root, name.replace("\\", "/"))]):
        places = dict.fromkeys([spelling, os.path.join(os.path.dirname(listing), spelling)])
        found = [place for place in places if os.path.exists(place)]
        if len(found) == 2 and not os.path.samefile(*found):
            both = " and ".join(map(os.path.abspath, found))
            raise ResnetError(f"{listing}:{line}: '{name}' could mean both {both}. Write the full path.")
        if found:
            return found[0]
    return os.path.join(root, name)
