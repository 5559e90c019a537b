"""How many threads to run."""

import ctypes
import sys
from functools import cache

from resnet_cli.system import cgroups
from resnet_cli.system.processor import allowed_cpus, processor

_EFFICIENCY_SPEED = 0.4  # a guess at an efficiency core's speed in vector code, against a performance core's


def usable_cores() -> int:
    """The hardware threads that this process may run on, within its CPU quota: for decoding and the like."""
    return min([len(allowed_cpus()), *cgroups.cpu_limits()])


def compute_cores() -> int:
    """The default number of threads for kernels: one for each physical core, whose vector units it fills.

    Threads get equal shares and wait for the slowest, so efficiency cores help only where they are many.
    A single core still runs two threads if it can, one of which prepares the data meanwhile.
    """
    found = processor(allowed_cpus())
    all_are_faster = found.cores * _EFFICIENCY_SPEED > found.performance_cores
    cores = found.cores if all_are_faster else found.performance_cores
    return min(max(cores, 2), usable_cores())


def cache_bytes() -> int:
    """A core's second-level cache."""
    return processor(allowed_cpus()).cache_bytes


@cache
def yield_address() -> int | None:
    """Of the C function with which a thread offers its core to others."""
    if sys.platform == "win32":
        function = ctypes.CDLL("kernel32").SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value
