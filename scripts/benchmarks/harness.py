"""Side-by-side timing. Each contender has a process of its own, and they take turns."""

from __future__ import annotations

import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

Action = Callable[[], object]
RESNET = [sys.executable, "-m", "resnet_cli"]
TABLE_HEAD = "| what | ours, ms | others, ms | ratio |\n| --- | ---: | --- | ---: |"
TURN_SECONDS = 0.6
SETTLING_SECONDS = 0.05  # for the last contender's threads to stop spinning


@dataclass(frozen=True)
class Contender:
    prepare: Callable[[], Action]  # runs in the contender's process, and returns what is timed
    environment: Mapping[str, str] = field(default_factory=dict)


class Result(NamedTuple):
    seconds: float  # the median call
    peak_bytes: int  # of the whole process


def race(contenders: Mapping[str, Contender], rounds: int, warm_up: int = 2) -> dict[str, Result]:
    with ExitStack() as stack:
        pipes = {name: stack.enter_context(_started(each, warm_up)) for name, each in contenders.items()}
        times: dict[str, list[float]] = {name: [] for name in pipes}
        peaks = {}
        for _ in range(rounds):
            for name, pipe in pipes.items():
                os.sync()  # or one side would wait for the disk to take what the other left unwritten
                time.sleep(SETTLING_SECONDS)
                pipe.send(TURN_SECONDS)
                seconds, peaks[name] = pipe.recv()
                times[name] += seconds
    return {name: Result(statistics.median(times[name]), peaks[name]) for name in pipes}


def command(arguments: list[str], fresh_cache: bool = False) -> Action:
    """A whole process, from start to exit."""

    def run() -> None:
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | ({"RESNET_CACHE": empty} if fresh_cache else {})
            subprocess.run(arguments, env=environment, check=True, capture_output=True)

    return run


@contextmanager
def _started(contender: Contender, warm_up: int) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, contender.prepare, warm_up))
    with patch.dict(os.environ, contender.environment):
        process.start()
    theirs.close()
    try:
        ours.recv()
        yield ours
        ours.send(None)
        process.join(10)
    finally:
        process.kill()


def _serve(pipe: Connection, prepare: Callable[[], Action], warm_up: int) -> None:
    action = prepare()
    for _ in range(warm_up):
        action()
    pipe.send("ready")
    while budget := pipe.recv():
        seconds: list[float] = []
        while sum(seconds) < budget:
            start = time.perf_counter()
            action()
            seconds.append(time.perf_counter() - start)
        pipe.send((seconds, _peak_bytes()))


def _peak_bytes() -> int:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def report(what: str, results: dict[str, Result], against: list[str] | None = None) -> float:
    """Print one row of a table. The ratio is the fastest rival's time, of those `against`, over ours."""
    mine = results.pop("ours").seconds
    ratio = min(results[name].seconds for name in against or results) / mine
    others = ", ".join(f"{name} {milliseconds(result.seconds)}" for name, result in results.items())
    print(f"| {what} | {milliseconds(mine)} | {others} | {ratio:.2f} |", flush=True)
    return ratio


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{0 if seconds > 0.1 else 1 if seconds > 0.01 else 2}f}"
