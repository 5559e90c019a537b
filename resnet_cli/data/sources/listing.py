"""What folders hold. In a large set, reading them is most of the work of opening it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from resnet_cli.data.pictures import SUFFIXES
from resnet_cli.data.sources.naming import is_visible


class Listing(NamedTuple):
    """Names in sorted order, hidden ones apart."""

    images: list[str]
    others: list[str]  # files
    folders: list[str]
    hidden: list[str]  # files


_remembered: ContextVar[dict[tuple[int, int], Listing] | None] = ContextVar("listings", default=None)


@contextmanager
def reading_folders_once() -> Iterator[None]:
    """Within the block, no folder is expected to change."""
    known = _remembered.get()
    token = _remembered.set({} if known is None else known)
    try:
        yield
    finally:
        _remembered.reset(token)


def listing(folder: Path | str) -> Listing:
    status, known = os.stat(folder), _remembered.get()
    if known is None or not status.st_ino:  # some drives do not number their folders
        return _read(folder)
    if (identity := (status.st_dev, status.st_ino)) not in known:
        known[identity] = _read(folder)
    return known[identity]


def _read(folder: Path | str) -> Listing:
    found = Listing([], [], [], [])
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if entry.is_dir():
                found.folders.extend([name] if is_visible(name) else [])
            elif name[0] == ".":
                found.hidden.append(name)
            else:
                (found.images if name.lower().endswith(SUFFIXES) else found.others).append(name)
    for names in found:
        names.sort()
    return found


def walk(folder: Path | str, above: tuple[str, ...] = ()) -> Iterator[tuple[str, Listing]]:
    """`folder` and every folder below it, each with what it holds."""
    if (real := os.path.realpath(folder)) not in above:  # else it is a link that leads back up
        yield os.fspath(folder), (found := listing(folder))
        for name in found.folders:
            yield from walk(os.path.join(folder, name), (*above, real))


def images_below(folder: Path) -> list[str]:
    """In the order of their paths, step by step."""
    places = [(os.path.join(place, ""), found.images) for place, found in walk(folder) if found.images]
    files = [prefix + name for prefix, names in places for name in names]
    return files if len(places) == 1 else sorted(files, key=lambda file: file.split(os.sep))


def others_below(folder: Path) -> list[str]:
    return [os.path.join(place, name) for place, found in walk(folder) for name in found.others]


def subfolders(folder: Path) -> list[Path]:
    return sorted(folder / name for name in listing(folder).folders)


def class_folders(folder: Path) -> list[Path]:
    """The folders in `folder` that have images in or below them."""
    return [sub for sub in subfolders(folder) if any(found.images for _, found in walk(sub))]
