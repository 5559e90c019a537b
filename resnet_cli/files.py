"""Paths, and writing files so that a crash or a full disk never leaves half of one."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from resnet_cli.errors import ResnetError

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
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":  # the new name is durable only once its folder is synced
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_atomically(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    with replacing(path) as file:
        file.writelines(chunks)


def start_syncing(file: BinaryIO, start: int) -> None:
    """Have the disk take what was written from `start` on, without waiting, where the system allows it."""
    with suppress(AttributeError, OSError):
        os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)


def make_room(path: Path, *suffixes: str) -> None:
    """Create the folder of a result. Only an earlier result, with one of `suffixes`, may be replaced."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise ResnetError(f"{path} exists and is no {suffixes[0]} file. Give -out another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
