"""Back ends turn a graph's nodes into calls: reference (array code), native (compiled for the CPU), cuda."""

import logging
import os
from importlib.util import find_spec

from resnet_cli.backends.base import Backend, NoGpuError
from resnet_cli.backends.cuda import open_gpu
from resnet_cli.backends.reference import ReferenceBackend
from resnet_cli.errors import ResnetError
from resnet_cli.system.cores import compute_cores

__all__ = ["Backend", "NoGpuError", "ReferenceBackend", "select"]

logger = logging.getLogger(__name__)

_GETTING_LLVMLITE = (
    "On an Intel Mac, install resnet with Python 3.13 or earlier; elsewhere, pip install llvmlite."
)


def select(name: str | None = None, threads: int | None = None, gpu: int | None = None) -> Backend:
    """The cuda back end if `gpu` numbers a card, else the named one, else $RESNET_BACKEND, else native."""
    threads = threads or compute_cores()
    backend = _cpu_backend(name, threads) if gpu is None else open_gpu(gpu)
    backend.threads = threads
    return backend


def _best_installed() -> str:
    if find_spec("llvmlite"):
        return "native"
    logger.warning(
        "llvmlite is not installed, so this runs on the reference back end, many times slower. %s",
        _GETTING_LLVMLITE,
    )
    return "reference"


def _cpu_backend(name: str | None, threads: int) -> Backend:
    match name or os.environ.get("RESNET_BACKEND") or _best_installed():
        case "native":
            if not find_spec("llvmlite"):
                raise ResnetError(f"The native back end needs llvmlite. {_GETTING_LLVMLITE}")
            from resnet_cli.backends.native.backend import NativeBackend

            return NativeBackend(threads)
        case "reference":
            return ReferenceBackend()
        case unknown:
            raise ResnetError(f"Unknown back end {unknown!r}; RESNET_BACKEND may be native or reference.")
