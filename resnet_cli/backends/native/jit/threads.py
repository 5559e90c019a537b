"""The thread pool. Each thread runs a whole list of kernels in compiled code, without the GIL."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import accumulate
from queue import SimpleQueue

import numpy as np

from resnet_cli.backends.native.jit.compiler import Kernel, address_of
from resnet_cli.backends.native.jit.target import Target
from resnet_cli.backends.native.jit.trace import I32, I64, Pointer, Trace, Value, Variable
from resnet_cli.ops.graph import Array
from resnet_cli.system.cores import yield_address

_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_LINE_WORDS = 8
_SPINS = 200  # pauses before a waiting thread offers its core to others
_X86_FLUSH, _ARM_FLUSH = 1 << 15, 1 << 24  # in the floating-point control register


class Launch:
    """A kernel bound to its arrays. Calling it runs it alone; `LaunchList` runs many at less cost."""

    def __init__(self, kernel: Kernel, arrays: Sequence[Array], target: Target, threads: int) -> None:
        self.kernel, self.target, self.threads, self._arrays = kernel, target, threads, arrays
        self._pointers = np.array([array.ctypes.data for array in arrays], np.uint64)

    @cached_property
    def row(self) -> tuple[int, int, int]:
        """What the dispatcher needs: the code, its arguments and the number of tasks."""
        return address_of(self.kernel, self.target), self._pointers.ctypes.data, self.kernel.tasks

    def __call__(self) -> None:
        LaunchList([self])()


class LaunchList:
    """Launches that run in order, each shared among the threads."""

    def __init__(self, launches: Sequence[Launch]) -> None:
        self._launches = launches
        # A launch has a cache line that counts finished tasks, then a word for each task to claim it.
        words = (2 * _LINE_WORDS + launch.row[2] for launch in launches)
        *starts, self._counters = accumulate(words, initial=0)
        rows = [(*launch.row, at) for launch, at in zip(launches, starts, strict=True)]
        self._table = np.array(rows, np.uint64)
        self._helpers = min(launches[0].threads, int(self._table[:, 2].max())) - 1
        self._dispatch = _ENTRY(address_of(_Dispatcher(launches[0].threads), launches[0].target))

    def __call__(self) -> None:
        # Fresh counters make it harmless for a helper to wake up after the others have finished.
        counters = np.zeros(self._counters, np.int64)
        arguments = np.array([self._table.ctypes.data, counters.ctypes.data, yield_address()], np.uint64)
        for thread in range(1, self._helpers + 1):
            _inbox(thread, os.getpid()).put(partial(self._work, arguments, counters, thread))
        self._work(arguments, counters, 0)

    def _work(self, arguments: Array, counters: Array, thread: int) -> None:
        self._dispatch(arguments.ctypes.data, len(self._table), thread)


@dataclass(frozen=True)
class _Dispatcher(Kernel):
    """For each launch: claim and run tasks until none is left, then wait for those that others claimed.

    Each thread starts on a share of its own, whose images it has in cache from the launches before.
    """

    threads: int
    tasks = 1
    name = "dispatcher"
    arguments = ("table", "counters", "give_way")

    def trace(self, t: Trace) -> None:
        table, counters, give_way = map(t.argument, self.arguments)
        with _flushing_denormals(t):
            for launch in t.range(0, t.task):
                row = table + launch * 8  # a word is two floats
                code, arguments = row.scalar("ptr"), (row + 2).scalar("ptr")
                tasks, finished = (row + 4).scalar(I64), counters + (row + 6).scalar(I64) * 2
                for step in t.range(0, tasks):
                    task = (t.thread * tasks // self.threads + step) % tasks
                    claim = finished + (task + _LINE_WORDS) * 2
                    with t.when(_read(claim).equals(0)), t.when(_add_one(claim).equals(0)):
                        t.do(f"call void {code.name}({arguments}, {task}, {t.thread})")
                        _add_one(finished)
                _wait(t, finished, tasks, give_way)


def _read(counter: Pointer) -> Value:
    return counter.trace.task.derived(f"load atomic i64, {counter.address()} acquire, align 8")


def _add_one(counter: Pointer) -> Value:
    """The value before."""
    return counter.trace.task.derived(f"atomicrmw add {counter.address()}, i64 1 release")


def _wait(t: Trace, counter: Pointer, count: Value, give_way: Pointer) -> None:
    spins = Variable(t.integer(0))
    for _ in t.repeat(lambda: _read(counter) < count):
        t.do(t.call("void", "x86.sse2.pause") if t.target.is_x86 else t.call("void", "aarch64.hint", "i32 1"))
        spins.value += 1
        with t.when((spins.value % _SPINS).equals(0)):
            t.do(f"call i32 {give_way.address().removeprefix('ptr ')}()")


@contextmanager
def _flushing_denormals(t: Trace) -> Iterator[None]:
    """Results below 1e-38 become 0. Momentum decays to such values, and they slow some processors sharply."""
    if t.target.is_x86:
        before, flushing = t.buffer(1), t.buffer(1)
        t.do(t.call("void", "x86.sse.stmxcsr", before.address()))
        flushing.store(before.scalar(I32) | _X86_FLUSH)
        t.do(t.call("void", "x86.sse.ldmxcsr", flushing.address()))
        yield
        t.do(t.call("void", "x86.sse.ldmxcsr", before.address()))
    else:
        mode = t.task.derived(t.call(I64, "aarch64.get.fpcr"))
        t.do(t.call("void", "aarch64.set.fpcr", mode | _ARM_FLUSH))
        yield
        t.do(t.call("void", "aarch64.set.fpcr", mode))


@cache
def _inbox(thread: int, process: int) -> SimpleQueue[Callable[[], None]]:
    """Start a helper thread; a forked `process` needs its own."""
    inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            inbox.get()()

    threading.Thread(target=serve, name=f"resnet-{thread}", daemon=True).start()
    return inbox
