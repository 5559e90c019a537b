"""How much of the host's memory is free."""

import os
import re
import resource
from contextlib import suppress
from pathlib import Path

_CGROUP_FILES = (  # (limit, statistics, the line for memory that cannot be reclaimed), in both versions
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "total_rss"),
)


def free_host_bytes() -> int:
    """The least of what the machine, the container and `ulimit -v` still allow."""
    page = os.sysconf("SC_PAGE_SIZE")
    allowed = [os.sysconf("SC_PHYS_PAGES") * page]
    with suppress(OSError):
        allowed.append(_entry("/proc/meminfo", "MemAvailable:") * 1024)
        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            allowed.append(limit - _entry("/proc/self/status", "VmSize:") * 1024)
    for limit_file, statistics, used in _CGROUP_FILES:
        with suppress(OSError, ValueError):  # no limit reads "max"
            allowed.append(int(Path(limit_file).read_text()) - _entry(statistics, used))
    return max(min(allowed), 0)


def _entry(path: str, name: str) -> int:
    if match := re.search(rf"^{name}\s+(\d+)", Path(path).read_text(), re.MULTILINE):
        return int(match[1])
    raise OSError(f"{path} has no {name}")
