"""A disk cache for what is slow to make, such as compiled kernels. Any entry may go missing at any time."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from resnet_cli.files import write_atomically
from resnet_cli.system.disk import is_private, user_cache_folder

logger = logging.getLogger(__name__)

_DIGEST_BYTES = 32
_KERNELS = "kernels"


def cache_folder(section: str = _KERNELS) -> Path:
    return Path(os.environ.get("RESNET_CACHE") or user_cache_folder()) / section


def _path(identity: str, section: str) -> Path:
    return cache_folder(section) / hashlib.sha256(os.fsencode(identity)).hexdigest()


def _checksum(identity: str, content: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(identity) + content).digest()


def is_cached(identity: str) -> bool:
    return os.path.exists(_path(identity, _KERNELS))


def open_cache(section: str = _KERNELS) -> bool:
    """Make the folder, and say whether this user, and no other, can write to it."""
    folder = cache_folder(section)
    with suppress(OSError):
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if is_private(folder):
            return os.access(folder, os.W_OK)
        _warn_about_sharing(folder)
    return False


@cache
def _warn_about_sharing(folder: Path) -> None:
    logger.warning(
        "The cache %s is not used, because other users can write to it. "
        "Make it yours alone (chmod 700), or set RESNET_CACHE to another folder.",
        folder,
    )


def load(identity: str, section: str = _KERNELS) -> bytes | None:
    """The entry, unless it is missing or damaged, or another user could have written it."""
    path = _path(identity, section)
    with suppress(OSError):
        if is_private(path.parent) and is_private(path):
            stored = path.read_bytes()
            if stored[:_DIGEST_BYTES] == _checksum(identity, stored[_DIGEST_BYTES:]):
                return stored[_DIGEST_BYTES:]
    return None


def store(identity: str, content: bytes, section: str = _KERNELS) -> None:
    if open_cache(section):
        with suppress(OSError):
            write_atomically(path := _path(identity, section), [_checksum(identity, content), content])
            path.chmod(0o600)


def cached(identity: str, make: Callable[[], bytes]) -> bytes:
    content = load(identity)
    if content is None:
        content = make()
        store(identity, content)
    return content
