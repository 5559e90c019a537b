"""The thread pool. Each thread runs a whole list of kernels in compiled code, without the GIL."""

import ctypes
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import accumulate
from queue import SimpleQueue

import numpy as np
from llvmlite import ir

from resnet_cli.backends.native.jit.compiler import Kernel, address_of
from resnet_cli.backends.native.jit.target import Target
from resnet_cli.backends.native.jit.trace import ADDRESS, I32, I64, KERNEL, Pointer, Trace, Value
from resnet_cli.ops.graph import Array
from resnet_cli.system.cores import yield_address

_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_LINE_WORDS = 8
_SPINS = 2000  # checks before a waiting thread offers its core to others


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
        build = t.builder
        table, counters, give_way = map(t.argument, self.arguments)

        def word(base: Pointer, index: Value | int) -> ir.Value:
            return build.bitcast((base + index * 2).ir, I64.as_pointer())

        for launch in t.range(0, t.task):
            code, arguments, tasks, at = (build.load(word(table, launch * 4 + field)) for field in range(4))
            count, first = Value(t, tasks), Value(t, at)
            finished = word(counters, first)
            for step in t.range(0, count):
                task = (t.thread * count // self.threads + step) % count
                claim = word(counters, first + _LINE_WORDS + task)
                with (
                    t.when(Value(t, build.load_atomic(claim, "monotonic", 8)).equals(0)),
                    t.when(Value(t, build.atomic_rmw("xchg", claim, I64(1), "monotonic")).equals(0)),
                ):
                    pointers = build.inttoptr(arguments, ADDRESS.as_pointer())
                    build.call(build.inttoptr(code, KERNEL.as_pointer()), [pointers, task.ir, t.thread.ir])
                    build.atomic_rmw("add", finished, I64(1), "release")

            wait, spin, done = (build.append_basic_block() for _ in range(3))
            build.branch(wait)
            build.position_at_end(wait)
            for _ in t.range(0, _SPINS):
                count_finished = build.load_atomic(finished, "acquire", 8)
                build.cbranch(build.icmp_signed("==", count_finished, tasks), done, spin)
                build.position_at_end(spin)
            build.call(build.bitcast(give_way.ir, ir.FunctionType(I32, []).as_pointer()), [])
            build.branch(wait)

            build.position_at_end(done)


@cache
def _inbox(thread: int, process: int) -> SimpleQueue[Callable[[], None]]:
    """Start a helper thread; a forked `process` needs its own."""
    inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            inbox.get()()

    threading.Thread(target=serve, name=f"resnet-{thread}", daemon=True).start()
    return inbox
