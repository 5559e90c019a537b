"""How much of the host's memory is free."""

import sys

import psutil

from resnet_cli.system import cgroups


def free_host_bytes() -> int:
    """The least of what the machine, the control groups and `ulimit -v` still allow."""
    memory = psutil.virtual_memory()
    allowed = [memory.available, *cgroups.memory_left()]
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            allowed.append(limit - process.memory_info().vms)
    else:
        # Windows and macOS let idle programs fill the memory, and compress or page them out on demand.
        allowed[0] = max(memory.available, memory.total // 2)
    return max(min(allowed), 0)
