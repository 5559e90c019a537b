"""Back ends turn a graph's nodes into calls: reference (array code), native (compiled for the CPU), cuda."""

import math
import os
from contextlib import suppress
from pathlib import Path

from resnet_cli.backends.base import Backend, NoGpuError
from resnet_cli.backends.cuda import open_gpu
from resnet_cli.backends.reference import ReferenceBackend
from resnet_cli.errors import ResnetError

__all__ = ["Backend", "NoGpuError", "ReferenceBackend", "select", "usable_cores"]


def select(name: str | None = None, threads: int | None = None, gpu: int | None = None) -> Backend:
    """The cuda back end if `gpu` numbers a card, else the named one, else $RESNET_BACKEND, else native."""
    threads = threads or usable_cores()
    backend = _on_the_host(name, threads) if gpu is None else open_gpu(gpu)
    backend.threads = threads
    return backend


def _on_the_host(name: str | None, threads: int) -> Backend:
    match name or os.environ.get("RESNET_BACKEND") or "native":
        case "native":
            from resnet_cli.backends.native import NativeBackend

            return NativeBackend(threads)
        case "reference":
            return ReferenceBackend()
        case unknown:
            raise ResnetError(f"Unknown back end {unknown!r}; RESNET_BACKEND may be native or reference.")


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, capped by its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups v2 and v1
        with suppress(OSError, ValueError):  # no quota reads "max" or -1
            quota, period = (int(word) for name in files for word in (cgroups / name).read_text().split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores
