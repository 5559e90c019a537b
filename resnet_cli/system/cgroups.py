"""Linux's control groups, through which containers, Slurm and systemd limit a process."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

ROOT = Path("/")  # of /proc and /sys

_QUOTA_FILES = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])  # in versions 2 and 1
_MEMORY_FILES = {"memory.max": "anon", "memory.high": "anon", "memory.limit_in_bytes": "total_rss"}


def cpu_limits() -> Iterator[int]:
    """Each quota that applies to this process, in cores."""
    for group in _groups("cpu"):
        for names in _QUOTA_FILES:
            with suppress(OSError, ValueError):  # no quota reads "max" or -1
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                if quota > 0:
                    yield math.ceil(quota / period)


def memory_left() -> Iterator[int]:
    """The bytes left under each limit. Cached files do not count as used, since the kernel drops them."""
    for group in _groups("memory"):
        for name, statistic in _MEMORY_FILES.items():
            with suppress(OSError, ValueError):  # no limit reads "max"
                limit = int((group / name).read_text())
                used = re.search(rf"^{statistic} (\d+)", (group / "memory.stat").read_text(), re.MULTILINE)
                yield limit - (int(used[1]) if used else 0)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of all above it. In a container, only the top one may exist."""
    try:
        lines = (ROOT / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names no controllers
            mount = ROOT / "sys/fs/cgroup" / (controller if controllers else "")
            own = PurePosixPath(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))
