"""The processor's cores and cache, as each operating system reports them."""

import ctypes
import os
import struct
import sys
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

_USUAL_CACHE_BYTES = 1 << 20  # where the system does not say


@dataclass(frozen=True)
class Processor:
    """Physical cores that this process may run on. A core with two hardware threads counts once."""

    performance_cores: int
    efficiency_cores: int
    cache_bytes: int  # a performance core's share of the second-level cache

    @property
    def cores(self) -> int:
        return self.performance_cores + self.efficiency_cores


def allowed_cpus() -> frozenset[int]:
    """The hardware threads that this process may run on."""
    if sys.platform == "linux":
        return frozenset(os.sched_getaffinity(0))
    if sys.platform == "win32":
        return frozenset(psutil.Process().cpu_affinity())
    return frozenset(range(os.cpu_count() or 1))


@cache
def processor(cpus: frozenset[int]) -> Processor:
    if sys.platform == "win32":
        return from_windows(_windows_records(), cpus)
    if sys.platform == "darwin":
        return from_macos(_sysctl)
    return from_linux(Path("/sys/devices"), cpus)


def from_linux(devices: Path, cpus: Set[int]) -> Processor:
    def read(cpu: int, name: str) -> str:
        with suppress(OSError):
            return (devices / f"system/cpu/cpu{cpu}" / name).read_text().strip()
        return ""

    # Arm rates each core, and Intel lists its efficiency cores.
    capacity = {cpu: int(read(cpu, "cpu_capacity") or 1) for cpu in cpus}
    slow = {cpu for cpu in cpus if 2 * capacity[cpu] < max(capacity.values())}
    with suppress(OSError):
        slow |= _cpu_list((devices / "cpu_atom/cpus").read_text()) & cpus
    fast = (cpus - slow) or cpus
    core_of = {cpu: read(cpu, "topology/thread_siblings_list") or str(cpu) for cpu in cpus}
    kibibytes = int(read(min(fast), "cache/index2/size").rstrip("K") or 0)
    return Processor(
        performance_cores=len({core_of[cpu] for cpu in fast}),
        efficiency_cores=len({core_of[cpu] for cpu in cpus - fast}),
        cache_bytes=(kibibytes << 10) or _USUAL_CACHE_BYTES,
    )


def _cpu_list(text: str) -> set[int]:
    """The numbers in a list such as 0-3,8."""
    spans = [span.split("-") for span in text.strip().split(",") if span]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def from_macos(sysctl: Callable[[str], int]) -> Processor:
    """Level 0 has the fastest cores, which share a cache. Before macOS 12 there are no levels."""
    cores = sysctl("hw.physicalcpu") or 1
    fast = sysctl("hw.perflevel0.physicalcpu") or cores
    share = sysctl("hw.perflevel0.l2cachesize") // (sysctl("hw.perflevel0.cpusperl2") or 1)
    return Processor(fast, cores - fast, share or sysctl("hw.l2cachesize") or _USUAL_CACHE_BYTES)


def _sysctl(name: str) -> int:
    """0 for an unknown name. The value has 4 or 8 little-endian bytes."""
    value, size = ctypes.c_uint64(0), ctypes.c_size_t(8)
    ctypes.CDLL(None).sysctlbyname(
        name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0)
    )
    return value.value


_CORE, _CACHE, _ALL = 0, 2, 0xFFFF  # values of Windows' LOGICAL_PROCESSOR_RELATIONSHIP


def from_windows(records: bytes, cpus: Set[int]) -> Processor:
    """`records` is a run of SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX."""
    allowed = sum(1 << cpu for cpu in cpus)
    cores, caches = [], []
    for kind, record in _split(records):
        if kind == _CORE:
            speed_class, mask = struct.unpack_from("<9xB22xQ", record)
            if mask & allowed:
                cores.append((speed_class, mask))
        elif kind == _CACHE:
            level, size, mask = struct.unpack_from("<8xB3xI24xQ", record)
            if level == 2:
                caches.append((size, mask))
    if not cores:
        return Processor(len(cpus), 0, _USUAL_CACHE_BYTES)
    fast = [mask for speed_class, mask in cores if speed_class == max(cores)[0]]
    shares = (size // sum(bool(core & mask) for core in fast) for size, mask in caches if mask & fast[0])
    return Processor(len(fast), len(cores) - len(fast), next(shares, 0) or _USUAL_CACHE_BYTES)


def _split(records: bytes) -> Iterator[tuple[int, bytes]]:
    while records:
        kind, size = struct.unpack_from("<II", records)
        yield kind, records[:size]
        records = records[size:]


def _windows_records() -> bytes:
    describe = ctypes.CDLL("kernel32").GetLogicalProcessorInformationEx
    size = ctypes.c_uint32(0)
    describe(_ALL, None, ctypes.byref(size))  # fails, and says how much room it needs
    records = ctypes.create_string_buffer(size.value)
    return records.raw[: size.value] if describe(_ALL, records, ctypes.byref(size)) else b""
