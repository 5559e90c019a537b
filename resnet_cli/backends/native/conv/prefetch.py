"""Prefetching: arithmetic hides the time that memory needs to deliver what comes next.

Processors drop the prefetches of a long burst, so they are spread evenly over the work. Work is counted in
slots, each the time of one vector multiply-add.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from resnet_cli.backends.native.jit.trace import LINE, Index, Pointer, Trace, Variable

TRANSFORM_SLOTS = 2  # for a load or a store in Winograd's transforms
STAGING_SLOTS = 8  # for a vector that goes into scratch space
LONGEST_BURST = 6  # cache lines


class _Stream(NamedTuple):
    starts: Sequence[Pointer]
    floats_per_slot: float
    position: Variable


class Prefetcher:
    def __init__(self, t: Trace, streams: Sequence[_Stream] = ()) -> None:
        self._t, self._streams = t, streams

    def also(self, starts: Sequence[Pointer], floats: int, slots: float) -> Prefetcher:
        """One that also fetches `floats` from each of `starts`, in the course of so many `slots`."""
        stream = _Stream(starts, floats / slots, Variable(self._t.integer(0)))
        return Prefetcher(self._t, [*self._streams, stream]) if starts else self

    def advance(self, slots: float) -> None:
        """Fetch the share of work that takes `slots`."""
        for stream in self._streams:
            self._advance(stream, slots)

    def unrolled(self, count: int, copies: int, slots: float) -> Iterator[tuple[Index, int]]:
        """Like `Trace.unrolled`, for steps of `slots` each. A slow stream stays out of the loop."""
        inside = []
        for stream in self._streams:
            if len(stream.starts) * stream.floats_per_slot * slots * count > LONGEST_BURST * LINE:
                inside.append(stream)
            else:
                self._advance(stream, slots * count)
        for base, offset in self._t.unrolled(count, copies):
            if offset == 0:
                steps = count - base if isinstance(base, int) else copies
                Prefetcher(self._t, inside).advance(slots * min(steps, copies))
            yield base, offset

    def _advance(self, stream: _Stream, slots: float) -> None:
        floats, position = math.ceil(stream.floats_per_slot * slots), stream.position.value
        for start in stream.starts:
            (start + position).prefetch(floats)
        stream.position.value = position + floats
        self._t.keep_order()  # or LLVM hoists all the loads that follow, and spills them
