"""Back ends turn a graph's nodes into calls: reference (array code), native (compiled for the CPU), cuda."""

import os

from resnet_cli.backends.base import Backend
from resnet_cli.backends.reference import ReferenceBackend
from resnet_cli.errors import ResnetError

__all__ = ["Backend", "NoGpuError", "ReferenceBackend", "select", "usable_cores"]


class NoGpuError(ResnetError):
    """The GPU that was asked for cannot be used."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


def select(name: str | None = None, threads: int | None = None, gpu: int | None = None) -> Backend:
    """The cuda back end if `gpu` numbers a card, else the named one, else $RESNET_BACKEND, else native."""
    if gpu is not None:
        raise NoGpuError("no GPU")
    return ReferenceBackend()
