"""Summing gradients over MPI ranks in buckets, each sent off while the backward pass works on the next."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from resnet_cli.engine.net import Net
from resnet_cli.engine.parameters import ParameterStore
from resnet_cli.ops.graph import Array
from resnet_cli.system.ranks import MpiRanks

BUCKET_VALUES = 1 << 20  # large enough to fill a network link; a small net still gets FEWEST_BUCKETS
FEWEST_BUCKETS = 4
PROGRESS_CALLS = 32  # pauses in a pass, besides the buckets' own, in which MPI can pass data on


def buckets(net: Net, store: ParameterStore) -> Iterator[tuple[int, slice]]:
    """Spans that cover the gradient buffer, each with the number of calls after which it is left alone."""
    steps = net.training.steps
    gradients = {net.homes[parameter][1]: x for parameter, x in net.model.gradients.items()}
    done = {x: index + 1 for index, step in enumerate(steps) for x in (*step.reads, *step.writes)}
    most = min(BUCKET_VALUES, store.learned // FEWEST_BUCKETS)
    for group in store.groups:
        start, stop, ready = group.span.start, group.span.stop, 0
        for parameter in reversed([p for p in store.parameters if start <= store.offsets[p] < stop]):
            offset = store.offsets[parameter]
            ready = max(ready, done.get(gradients[parameter], len(steps)))
            if stop - offset >= most or offset == start:
                yield ready, slice(offset, stop)
                stop, ready = offset, 0


class Exchange:
    """Sums the gradients, and averages `loss` and BatchNorm's statistics, so that all ranks stay alike."""

    def __init__(self, net: Net, store: ParameterStore, loss: Array, ranks: MpiRanks) -> None:
        """`store` is that of `net`, or of the net whose parameters it shares."""
        self._net, self._store, self._ranks = net, store, ranks
        self._averaged = loss, store.values[store.statistics]
        self._sent: list[tuple[Array, Array]] = []  # each array, and its twin on the host
        calls, due = net.training.calls, defaultdict(list)
        for ready, span in buckets(net, store):
            due[ready].append(store.gradients[span])
        pauses = range(min(due), len(calls), max(len(calls) // PROGRESS_CALLS, 1))
        cuts = sorted({0, *due, *pauses, len(calls)})
        self._stages = [(net.backend.link(calls[start:stop]), due[stop]) for start, stop in pairwise(cuts)]

    def run_pass(self) -> None:
        """The net's forward and backward pass, sending each bucket as soon as it is complete."""
        for run, complete in self._stages:
            run()
            for bucket in complete:
                self._send(bucket)
            self._ranks.progress()

    def send_all(self) -> None:
        self._send(self._store.gradients)

    def _send(self, gradients: Array) -> None:
        self._sent.append((gradients, self._net.backend.to_host(gradients)))
        self._ranks.start_sum(self._sent[-1][1])

    def finish(self) -> None:
        backend = self._net.backend
        # In float64 the mean of equal values is exact, so frozen statistics do not drift.
        totals = [backend.to_host(array).astype(np.float64) for array in self._averaged]
        for total in totals:
            self._ranks.start_sum(total)
        self._ranks.finish_sums()
        for array, total in zip(self._averaged, totals, strict=True):
            backend.assign(array, total / self._ranks.size)
        for array, on_host in self._sent:
            if on_host is not array:
                backend.assign(array, on_host)
        self._sent.clear()
