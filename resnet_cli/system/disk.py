"""Syncing, renaming, deleting and locking files, and the user's cache folder."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

_CANNOT_SYNC = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP}  # from some network and FUSE file systems
_PAUSES = (
    0.01,
    0.03,
    0.1,
    0.3,
    0.6,
    1.0,
    1.0,
    2.0,
)  # seconds, between tries at a file that is open elsewhere


def sync_file(file: BinaryIO) -> None:
    """Wait until the disk has what was written."""
    file.flush()
    try:
        os.fsync(file.fileno())
    except OSError as problem:
        if problem.errno not in _CANNOT_SYNC:
            raise


def start_syncing(file: BinaryIO, start: int) -> None:
    """Have the disk take what was written from `start` on, without waiting, where the system allows it."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)


def sync_folder(folder: Path) -> None:
    """Make new names durable, where the system allows it. Windows and many network drives do not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def rename(source: Path, target: Path) -> None:
    """Move a file or a folder in one step, over any file or empty folder at `target`."""
    if sys.platform == "win32" and source.is_dir() and target.is_dir():
        target.rmdir()
    _when_closed(partial(os.replace, source, target))


def remove(path: Path) -> None:
    """Delete a file, if it exists."""
    _when_closed(partial(path.unlink, missing_ok=True))


def _when_closed(action: Callable[[], None]) -> None:
    """Windows cannot move or delete an open file, and virus scanners and OneDrive briefly open new ones."""
    if sys.platform == "win32":
        for pause in _PAUSES:
            with suppress(PermissionError):
                return action()
            time.sleep(pause)
    return action()


class LockedError(Exception):
    """Another process, or another part of this one, holds the lock."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock that ends with the process, however that ends. Raises OSError where there are no locks.

    `path` must serve nothing else: on Windows and SMB, a locked file cannot be written.
    """
    import filelock

    lock = filelock.FileLock(path, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise LockedError(path) from None
    try:
        yield
    finally:
        lock.release()


def user_cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("resnet-cli", appauthor=False)


def is_private(path: Path) -> bool:
    """Whether no other user may write to an existing file or folder. Windows' access lists are not read."""
    if sys.platform == "win32":
        return True
    status = path.stat()
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & 0o022
