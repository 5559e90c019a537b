"""A disk cache for what is slow to make, such as compiled kernels."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from resnet_cli.files import write_atomically
from resnet_cli.system.disk import user_cache_folder

_DIGEST_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("RESNET_CACHE") or user_cache_folder()) / "kernels"


def _path(identity: str) -> Path:
    return cache_folder() / hashlib.sha256(identity.encode()).hexdigest()


def is_cached(identity: str) -> bool:
    return os.path.exists(_path(identity))


def open_cache() -> bool:
    """Make the folder, and say whether it can be written."""
    with suppress(OSError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.access(cache_folder(), os.W_OK)


def cached(identity: str, make: Callable[[], bytes]) -> bytes:
    """The cache is only a short cut: whatever is missing, damaged or cannot be stored is made again."""
    key, path = identity.encode(), _path(identity)
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_BYTES] == hashlib.sha256(key + stored[_DIGEST_BYTES:]).digest():
            return stored[_DIGEST_BYTES:]
    content = make()
    if open_cache():
        with suppress(OSError):
            write_atomically(path, [hashlib.sha256(key + content).digest(), content])
    return content
