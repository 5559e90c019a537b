"""Paths, and writing files so that a crash or a full disk never leaves half of one."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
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


def make_room(path: Path, *suffixes: str) -> None:
    """Create the folder of a result. Only an earlier result, with one of `suffixes`, may be replaced."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise ResnetError(f"{path} exists and is no {suffixes[0]} file. Give -out another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
