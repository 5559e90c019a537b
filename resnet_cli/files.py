"""Paths, and writing files so that a crash or a full disk never leaves half of one."""

import itertools
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from resnet_cli.errors import ResnetError
from resnet_cli.system import disk

PathName: TypeAlias = str | os.PathLike[str]


def as_list(names: PathName | Sequence[PathName]) -> list[PathName]:
    """For an argument that takes one path or several."""
    return [names] if isinstance(names, str | os.PathLike) else list(names)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give `path` what the block writes, synced to disk, or leave it as it was and raise OSError."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            disk.sync_file(file)
        disk.rename(partial, path)
    finally:
        disk.remove(partial)
    disk.sync_folder(path.parent)


def write_atomically(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    with replacing(path) as file:
        file.writelines(chunks)


def may_replace(path: Path, is_ours: Callable[[Path], bool]) -> bool:
    """Whether there is nothing at `path`, or else a plain file that is empty or that we wrote."""
    if not os.path.lexists(path):
        return True
    try:
        return path.is_file() and not path.is_symlink() and (not path.stat().st_size or is_ours(path))
    except OSError:
        return False


def own_name(path: Path, is_ours: Callable[[Path], bool]) -> Path:
    """`path`, unless someone else's file is there: then the first of x.1.txt, x.2.txt, ... that will do."""
    numbered = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
    return next(each for each in itertools.chain([path], numbered) if may_replace(each, is_ours))


def make_room(path: Path, *suffixes: str) -> None:
    """Create the folder of a result, whose name must have one of `suffixes`."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise ResnetError(f"{path} exists and is no {suffixes[0]} file. Give -out another name.")
    if path.suffix.lower() not in suffixes:
        raise ResnetError(f"{path} would be a {suffixes[0]} file. Give -out a name that ends in that.")
    path.parent.mkdir(parents=True, exist_ok=True)
