"""Memory planning: tensors whose lifetimes do not overlap share one arena."""

from bisect import insort
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass

from resnet_cli.backends.base import ALIGNMENT, Step
from resnet_cli.ops.graph import Tensor


@dataclass(frozen=True)
class MemoryPlan:
    offsets: dict[Tensor, int]
    size: int  # in values, like the offsets


def plan_memory(steps: Sequence[Step], lasting: Set[Tensor], elsewhere: Set[Tensor]) -> MemoryPlan:
    """Place all that `steps` write, except tensors stored `elsewhere`. `lasting` ones are never reused."""
    last_use = {x: index for index, step in enumerate(steps) for x in (*step.reads, *step.writes)}
    arena, offsets, expiring = _Arena(), {}, defaultdict(list)
    # Lasting tensors come first: they must also survive the earlier steps of the next run.
    for x in (x for step in steps for x in step.writes if x in lasting and x not in elsewhere):
        offsets[x] = arena.take(_span(x))
    for index, step in enumerate(steps):
        for x in step.writes:
            if x not in offsets and x not in elsewhere:
                offsets[x] = arena.take(_span(x))
                expiring[last_use[x]].append(x)
        for x in expiring.pop(index, ()):
            arena.give_back(offsets[x], _span(x))
    return MemoryPlan(offsets, arena.size)


def _span(x: Tensor) -> int:
    return (x.size // ALIGNMENT + 1) * ALIGNMENT


class _Arena:
    """A best-fit allocator of offsets."""

    def __init__(self) -> None:
        self.size = 0
        self.gaps: list[tuple[int, int]] = []  # (start, stop), in order, never touching

    def take(self, size: int) -> int:
        fitting = [(stop - start, start, stop) for start, stop in self.gaps if stop - start >= size]
        if fitting:
            _, start, stop = min(fitting)
            self.gaps.remove((start, stop))
            if start + size < stop:
                insort(self.gaps, (start + size, stop))
            return start
        start = self.gaps.pop()[0] if self.gaps and self.gaps[-1][1] == self.size else self.size
        self.size = start + size
        return start

    def give_back(self, start: int, size: int) -> None:
        stop = start + size
        for gap in [gap for gap in self.gaps if gap[1] == start or gap[0] == stop]:
            self.gaps.remove(gap)
            start, stop = min(start, gap[0]), max(stop, gap[1])
        insort(self.gaps, (start, stop))
