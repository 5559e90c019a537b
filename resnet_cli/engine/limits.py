"""How much memory a net needs, and the refusal of one that needs more than is free."""

import os
import re
import resource
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from resnet_cli.backends import Backend
from resnet_cli.config import error_at
from resnet_cli.engine.model import Model
from resnet_cli.ops.graph import ancestors

_HEADROOM = 0.75  # the share of free memory that a suggested batch may take; data and scratch space need some
_CGROUP_FILES = (  # (limit, statistics, the line for memory that cannot be reclaimed), in both versions
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "total_rss"),
)


@dataclass(frozen=True)
class Footprint:
    """Planned bytes."""

    parameters: int  # in training, with gradients and two buffers of solver history
    activations: int  # these grow with the batch

    @property
    def total(self) -> int:
        return self.parameters + self.activations


def footprint(model: Model, backend: Backend, backward: bool, arena: int | None = None) -> Footprint:
    """`arena`, in values, saves planning it."""
    parameters = sum(p.tensor.size * (4 if backward and p.learns else 1) for p in model.parameters)
    leaves = sum(x.size for x in (*model.inputs.values(), *(source.tensor for source in model.sources)))
    arena = model.plan(backend, backward).memory.size if arena is None else arena
    itemsize = np.dtype(backend.dtype).itemsize
    return Footprint(parameters * itemsize, (leaves + arena) * itemsize)


def check_memory(model: Model, backend: Backend, backward: bool, shares_parameters: bool = False) -> None:
    """Refuse a net that does not fit, and name a batch size that does."""
    free = backend.free_bytes() or free_host_bytes()
    unplanned = sum(y.size for node in ancestors(model.results(backward)) for y in node.outputs)
    if footprint(model, backend, backward, arena=unplanned).total < free * _HEADROOM:
        return  # it would fit even if no memory were reused, so the time for a plan can be saved
    needed = footprint(model, backend, backward)
    parameters = 0 if shares_parameters else needed.parameters
    if parameters + needed.activations <= free:
        return
    batch = model.batch_size
    fitting = int((free - parameters) * _HEADROOM) * batch // max(needed.activations, 1)
    if fitting >= 1:
        remedy = f"A batch size of {fitting} fits" + ("; iter_size adds batches up." if backward else ".")
    else:
        remedy = (
            f"No batch size fits, with {in_units(parameters)} for parameters. Use a smaller net or input."
        )
    raise error_at(
        model.definition,
        f"{'training' if backward else 'running'} it at batch size {batch} needs "
        f"{in_units(parameters + needed.activations)} of memory, but {in_units(free)} is free. {remedy}",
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


def in_units(size: int) -> str:
    if size >= 10**18:
        return "over a billion GB"
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
