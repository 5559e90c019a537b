"""CUDA graphs: calls are recorded once, without being run, and then replayed with one launch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cupy

from resnet_cli.backends.base import Call


@dataclass(eq=False)
class Work:
    """A call that can be recorded, with the addresses that it touches."""

    call: Call
    reads: Sequence[range] = ()
    writes: Sequence[range] = ()
    aside: bool = False  # nothing is likely to wait for it, so it goes on a branch of its own

    def __call__(self) -> None:
        self.call()

    def must_follow(self, earlier: Work) -> bool:
        touched = [*earlier.reads, *earlier.writes]
        return _overlap(self.reads, earlier.writes) or _overlap(self.writes, touched)


def _overlap(these: Sequence[range], those: Sequence[range]) -> bool:
    return any(a.start < b.stop and b.start < a.stop for a in these for b in those)


class Recorder:
    """Its graphs share the memory for their temporary arrays, so they must be launched on one stream."""

    def __init__(self) -> None:
        self.streams = self._main, self._side = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
        self._blocks: list[Any] = []
        self._temporaries = cupy.cuda.MemoryPool(self._allocate)

    def record(self, works: Sequence[Work]) -> Any:
        """A graph with the effect of making the calls in order."""
        with cupy.cuda.using_allocator(self._temporaries.malloc):
            return self.record_trial(works)

    def record_trial(self, works: Sequence[Work]) -> Any:
        """A graph whose temporary arrays are only valid until memory is next allocated."""
        with self._main:
            self._main.begin_capture()
            try:
                self._issue(works)
            finally:
                graph = self._main.end_capture()
        return graph

    def can_record(self, call: Call) -> bool:
        """Some of CuPy's routines, such as sorting, upload a table or wait for the device."""
        try:
            self.record_trial([Work(call)])
        except RuntimeError:
            return False
        return True

    def _issue(self, works: Sequence[Work]) -> None:
        running: dict[Work, Any] = {}  # on the side branch, with the event that ends each
        for work in works:
            if work.aside:
                self._side.wait_event(_mark(self._main))
                with self._side:
                    work()
                running[work] = _mark(self._side)
            else:
                for earlier in list(filter(work.must_follow, running)):
                    self._main.wait_event(running.pop(earlier))
                work()
        if running:
            self._main.wait_event(_mark(self._side))

    def _allocate(self, size: int) -> Any:
        """A graph holds bare addresses, so these blocks must outlive the pool's attempts to free them."""
        self._blocks.append(cupy.cuda.Memory(size))
        return cupy.cuda.MemoryPointer(self._blocks[-1], 0)


def _mark(stream: Any) -> Any:
    return stream.record(cupy.cuda.Event(disable_timing=True))


class Replay:
    """Launches its works as one graph, which is recorded when it is first needed."""

    def __init__(self, recorder: Recorder, works: Sequence[Work]) -> None:
        self._recorder, self._works = recorder, works
        self._graph: Any = None
        self._previous: Any = None

    def __call__(self) -> None:
        self._graph = self._graph or self._recorder.record(self._works)
        self._graph.launch()
        # One launch ahead keeps the device busy. More would only pile up batches, and delay Ctrl-C.
        previous, self._previous = self._previous, _mark(cupy.cuda.get_current_stream())
        if previous:
            previous.synchronize()
