"""Cores and memory, from files and records as each system lays them out."""

import struct

import pytest

from resnet_cli.system import cgroups, cores
from resnet_cli.system.memory import free_host_bytes
from resnet_cli.system.processor import (
    Processor,
    allowed_cpus,
    from_linux,
    from_macos,
    from_windows,
    processor,
)

JOB = "slurm/job_7"
V1 = f"5:cpu,cpuacct:/{JOB}/task_0\n4:memory:/{JOB}/task_0\n0::/\n"
V2 = f"0::/{JOB}/task_0\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.fixture
def join_group(tmp_path, monkeypatch):
    def join(membership, files):
        write(tmp_path, {"proc/self/cgroup": membership.strip()})
        write(tmp_path / "sys/fs/cgroup", files)
        monkeypatch.setattr(cgroups, "ROOT", tmp_path)

    return join


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (V2, {f"{JOB}/cpu.max": "150000 100000", f"{JOB}/task_0/cpu.max": "max 100000"}, 2),
        (V2, {"slurm/job_8/cpu.max": "100000 100000"}, 8),
        (V2, {"cpu.max": "50000 100000"}, 1),  # a container sees its own group at the top
        (V1, {f"cpu/{JOB}/cpu.cfs_quota_us": 300000, f"cpu/{JOB}/cpu.cfs_period_us": 100000}, 3),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 8),
    ],
)
def test_the_quota_of_the_own_group_caps_the_threads(membership, files, expected, join_group, monkeypatch):
    monkeypatch.setattr(cores, "allowed_cpus", lambda: frozenset(range(8)))
    join_group(membership, files)
    assert cores.usable_cores() == expected


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (V2, {f"{JOB}/memory.max": 9000, f"{JOB}/memory.stat": "anon 2000\nfile 6000"}),
        (V2, {"slurm/memory.max": "max", "slurm/memory.high": 8000, "slurm/memory.stat": "anon 1000"}),
        (V1, {f"memory/{JOB}/memory.limit_in_bytes": 9000, f"memory/{JOB}/memory.stat": "total_rss 2000"}),
    ],
)
def test_the_limit_of_the_own_group_caps_the_memory(membership, files, join_group):
    join_group(membership, files)
    assert free_host_bytes() == 7000


def test_linux_on_a_laptop_with_two_kinds_of_core(tmp_path):
    siblings = {0: "0-1", 1: "0-1", 2: "2-3", 3: "2-3"} | {cpu: cpu for cpu in range(4, 12)}
    write(tmp_path, {f"system/cpu/cpu{n}/topology/thread_siblings_list": s for n, s in siblings.items()})
    write(tmp_path, {"cpu_atom/cpus": "4-11", "system/cpu/cpu0/cache/index2/size": "1280K"})
    assert from_linux(tmp_path, set(siblings)) == Processor(2, 8, 1280 * 1024)
    assert from_linux(tmp_path, {0, 1, 5}) == Processor(1, 1, 1280 * 1024)
    assert from_linux(tmp_path, {4, 5}).performance_cores == 2


def test_linux_on_arm_with_little_cores(tmp_path):
    write(tmp_path, {f"system/cpu/cpu{n}/cpu_capacity": 414 if n < 4 else 1024 for n in range(6)})
    assert from_linux(tmp_path, set(range(6))) == Processor(2, 4, 2**20)


def test_macos_on_an_m1():
    levels = {"physicalcpu": 4, "l2cachesize": 12 * 2**20, "cpusperl2": 4}
    values = {"hw.physicalcpu": 8, "hw.l2cachesize": 4 * 2**20}
    values |= {f"hw.perflevel0.{name}": value for name, value in levels.items()}
    assert from_macos(lambda name: values.get(name, 0)) == Processor(4, 4, 3 * 2**20)


def test_windows_on_a_laptop_with_two_kinds_of_core():
    def core(speed_class, mask):
        return struct.pack("<IIBB20xHQH6x", 0, 48, 0, speed_class, 1, mask, 0)

    def cache(level, size, mask):
        return struct.pack("<IIBBHII18xHQH6x", 2, 56, level, 8, 64, size, 0, 1, mask, 0)

    records = core(0, 0b10000) + core(0, 0b100000) + cache(2, 2048, 0b110000)
    for mask in 0b11, 0b1100:
        records += core(1, mask) + cache(1, 48, mask) + cache(2, 1280, mask)
    assert from_windows(records, set(range(6))) == Processor(2, 2, 1280)
    assert from_windows(records, {4, 5}) == Processor(2, 0, 1024)


@pytest.mark.parametrize(
    ("threads", "fast", "slow", "expected"),
    [(16, 8, 0, 8), (8, 4, 4, 4), (12, 2, 8, 10), (2, 1, 0, 2), (1, 1, 0, 1)],
)
def test_kernels_get_a_thread_for_each_useful_core(threads, fast, slow, expected, monkeypatch):
    monkeypatch.setattr(cores, "usable_cores", lambda: threads)
    monkeypatch.setattr(cores, "processor", lambda cpus: Processor(fast, slow, 2**20))
    assert cores.compute_cores() == expected


def test_this_machine_is_described():
    found = processor(allowed_cpus())
    assert 1 <= found.performance_cores <= len(allowed_cpus()) - found.efficiency_cores
    assert 2**16 <= found.cache_bytes <= 2**27
