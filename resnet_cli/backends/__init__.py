"""Back ends turn a graph's nodes into calls: reference (array code), native (compiled for the CPU), cuda."""

import os

from resnet_cli.backends.base import Backend, NoGpuError
from resnet_cli.backends.cuda import open_gpu
from resnet_cli.backends.reference import ReferenceBackend
from resnet_cli.errors import ResnetError
from resnet_cli.system.cores import compute_cores

__all__ = ["Backend", "NoGpuError", "ReferenceBackend", "select"]


def select(name: str | None = None, threads: int | None = None, gpu: int | None = None) -> Backend:
    """The cuda back end if `gpu` numbers a card, else the named one, else $RESNET_BACKEND, else native."""
    threads = threads or compute_cores()
    backend = _cpu_backend(name, threads) if gpu is None else open_gpu(gpu)
    backend.threads = threads
    return backend


def _cpu_backend(name: str | None, threads: int) -> Backend:
    match name or os.environ.get("RESNET_BACKEND") or "native":
        case "native":
            from resnet_cli.backends.native.backend import NativeBackend

            return NativeBackend(threads)
        case "reference":
            return ReferenceBackend()
        case unknown:
            raise ResnetError(f"Unknown back end {unknown!r}; RESNET_BACKEND may be native or reference.")
