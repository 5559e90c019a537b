"""Memory planning: tensors whose lifetimes do not overlap share one arena."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate

from resnet_cli.backends.base import ALIGNMENT, Step
from resnet_cli.ops.graph import Tensor


@dataclass(frozen=True)
class MemoryPlan:
    offsets: dict[Tensor, int]
    size: int  # in values, like the offsets


def plan_memory(steps: Sequence[Step], lasting: Set[Tensor], elsewhere: Set[Tensor]) -> MemoryPlan:
    """Place all that `steps` write, except tensors stored `elsewhere`. `lasting` ones are never reused.

    The tensors of the fullest step are packed without a gap, those that live longest first. The others are
    fitted in by walking from that step to each end of the program.
    """
    last_use = {x: index for index, step in enumerate(steps) for x in (*step.reads, *step.writes)}
    lives: dict[Tensor, range] = {}
    for index, step in enumerate(steps):
        for x in step.writes:
            if x not in lives and x not in elsewhere:
                lives[x] = range(len(steps)) if x in lasting else range(index, last_use[x] + 1)
    born: list[list[Tensor]] = [[] for _ in steps]
    dying: list[list[Tensor]] = [[] for _ in steps]
    for x, life in lives.items():
        born[life[0]].append(x)
        dying[life[-1]].append(x)

    growth = (_total(new) - _total(old) for new, old in zip(born, [[], *dying], strict=False))
    fullness = list(accumulate(growth))
    peak = max(range(len(steps)), key=fullness.__getitem__, default=0)
    packed = sorted((x for x in lives if peak in lives[x]), key=lambda x: -len(lives[x]))
    later = _walk(packed, zip(dying[peak:], born[peak + 1 :], strict=False))
    earlier = _walk(packed, ((born[index], dying[index - 1]) for index in range(peak, 0, -1)))
    return MemoryPlan(later.offsets | earlier.offsets, max(later.size, earlier.size))


def _walk(packed: Sequence[Tensor], changes: Iterable[tuple[list[Tensor], list[Tensor]]]) -> MemoryPlan:
    """`changes` has the tensors that leave and those that enter, from each step to the next."""
    arena = _Arena()
    offsets: dict[Tensor, int] = {}
    for leaving, entering in [([], packed), *changes]:
        for x in leaving:
            arena.give_back(offsets[x], _span(x))
        for x in entering:
            offsets[x] = arena.take(_span(x))
    return MemoryPlan(offsets, arena.size)


def _total(tensors: Iterable[Tensor]) -> int:
    return sum(map(_span, tensors))


def _span(x: Tensor) -> int:
    return (x.size // ALIGNMENT + 1) * ALIGNMENT


class _Arena:
    """A best-fit allocator of offsets."""

    def __init__(self) -> None:
        self.size = 0
        # The gaps never touch. They are found by size, by start and by stop.
        self._by_size: list[tuple[int, int]] = []  # (size, start), in order
        self._stop_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}

    def take(self, size: int) -> int:
        best = bisect_left(self._by_size, (size, 0))
        if best < len(self._by_size):
            room, start = self._by_size[best]
            self._remove_gap(start)
            if room > size:
                self.give_back(start + size, room - size)
            return start
        start = self._start_of.get(self.size, self.size)  # a gap at the end can grow
        if start < self.size:
            self._remove_gap(start)
        self.size = start + size
        return start

    def give_back(self, start: int, size: int) -> None:
        stop = start + size
        if stop in self._stop_of:
            stop = self._remove_gap(stop)
        if start in self._start_of:
            start = self._start_of[start]
            self._remove_gap(start)
        self._stop_of[start], self._start_of[stop] = stop, start
        insort(self._by_size, (stop - start, start))

    def _remove_gap(self, start: int) -> int:
        """Returns its stop."""
        stop = self._stop_of.pop(start)
        del self._start_of[stop]
        del self._by_size[bisect_left(self._by_size, (stop - start, start))]
        return stop
