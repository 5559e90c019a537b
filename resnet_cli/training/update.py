"""The weight update as a program of its own: one fused pass over each group of parameters."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from resnet_cli.backends.base import ALIGNMENT
from resnet_cli.config import schema as pb
from resnet_cli.engine.parameters import ParameterGroup, ParameterStore
from resnet_cli.engine.program import Program
from resnet_cli.layer_types import Parameter
from resnet_cli.ops.formula import Expr, sqrt, where
from resnet_cli.ops.graph import Array, Tensor
from resnet_cli.ops.pointwise import pointwise, pointwise_many, total_of_rows
from resnet_cli.optim.muon import hidden_matrices, muon
from resnet_cli.optim.rates import learning_rate
from resnet_cli.optim.rules import RULES, Factors, Terms, averaging_share, bias_corrections


class Update:
    """Applies the store's gradients, which are sums over `iter_size` batches on each of `ranks` ranks.

    Call `prepare(step)`, then make `calls`. From the first update whose loss, gradients or statistics are
    not finite, the weights stand still. So the caller may check only now and then, and still find the
    iteration that failed and the weights that it failed with.
    """

    def __init__(self, config: pb.SolverParameter, store: ParameterStore, ranks: int = 1) -> None:
        self._config, self._store, self._ranks = config, store, ranks
        self._backend = backend = store.backend
        self._rule = RULES[config.type]
        self.history = [backend.zeros(store.learned) for _ in range(self._rule.slots)]
        self.average = backend.zeros(store.size) if config.ema_decay else None
        self.loss = backend.zeros(1)  # this iteration's, written by the caller
        self._factors = backend.zeros(4)  # those of `Factors`, then the averaging share
        self._health = backend.zeros(2)  # 1 until an update fails; the number of updates applied
        backend.assign(self._health, np.array([1, 0]))

        self._storage: dict[Tensor, Array] = {}
        self.calls = self._program(self._updates()).calls
        if self.average is not None:
            self.calls += self._program([self._averaged_weights(self.average)]).calls

    def prepare(self, step: int) -> None:
        config = self._config
        factors = learning_rate(config, step), *bias_corrections(config, step), averaging_share(config, step)
        with np.errstate(over="ignore"):
            self._backend.assign(self._factors, np.array(factors, self._backend.dtype))

    def take_count(self) -> int:
        """The number of updates applied since the last call. This waits for the device."""
        count = int(self._backend.to_host(self._health)[1])
        self._backend.assign(self._health[1:], 0)
        return count

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """For a while, give the nets the moving average of the weights, if one is kept."""
        if self.average is None:
            yield
            return
        values, raw = self._store.values, self._store.values.copy()
        values[...] = self.average
        try:
            yield
        finally:
            values[...] = raw

    def _updates(self) -> list[Tensor]:
        gradients = self._rows(self._store.gradients)
        scale = self._gradient_scale(gradients)
        healthy, count = self._check_health(gradients)
        factors = [self._scalar(self._factors, index) for index in range(3)]
        matrices = hidden_matrices(self._store.parameters) if self._config.type == "Muon" else []
        groups = [part for group in self._store.groups for part in self._without(matrices, group)]
        updated = [y for group in groups for y in self._update(group, healthy, scale, *factors)]
        updated += [y for matrix in matrices for y in self._update_matrix(matrix, healthy, scale, factors[0])]
        return [healthy, count, *updated]

    def _gradient_scale(self, gradients: Tensor) -> Tensor:
        """Averages and clips. Caffe measures the norm before it divides by iter_size."""
        limit, share = self._config.clip_gradients * self._ranks, 1 / (self._config.iter_size * self._ranks)
        if limit < 0:
            return pointwise(lambda: share, shape=())
        squares = total_of_rows(pointwise(lambda gradient: gradient**2, gradients))
        return pointwise(lambda total: where(sqrt(total) > limit, limit / sqrt(total), 1) * share, squares)

    def _check_health(self, gradients: Tensor) -> tuple[Tensor, ...]:
        statistics = self._rows(self._store.values[self._store.statistics])
        totals = [self._scalar(self.loss, 0), *(total_of_rows(x) for x in (gradients, statistics) if x.size)]

        def formula(healthy: Expr, count: Expr, *totals: Expr) -> Terms:
            for total in totals:
                healthy = where(abs(total) < math.inf, healthy, 0)
            return healthy, count + healthy

        health = self._scalar(self._health, 0), self._scalar(self._health, 1)
        return self._replacing(health, pointwise_many(formula, *health, *totals))

    def _update(self, group: ParameterGroup, *scalars: Tensor) -> tuple[Tensor, ...]:
        def formula(healthy: Expr, scale: Expr, rate: Expr, *operands: Expr) -> Terms:
            unbias_mean, unbias_root, gradient, weight, *history = operands
            now = Factors(rate * group.lr_mult, unbias_mean, unbias_root)
            scaled = gradient * scale
            moved, *history = self._rule.apply(self._config, now, group.decay_mult, weight, scaled, *history)
            return where(healthy > 0, moved, weight), *history

        flats = self._store.gradients, self._store.values, *self.history
        gradient, *state = (self._rows(flat[group.span]) for flat in flats)
        return self._replacing(tuple(state), pointwise_many(formula, *scalars, gradient, *state))

    def _without(self, left_out: Sequence[Parameter], group: ParameterGroup) -> list[ParameterGroup]:
        """The stretches of `group` that lie between the parameters which are `left_out`."""
        edges = [group.span.start]
        for span in map(self._store.span, left_out):
            if group.span.start <= span.start < group.span.stop:
                edges += span.start, span.stop
        stretches = zip(edges[::2], [*edges[1::2], group.span.stop], strict=True)
        return [replace(group, span=slice(start, stop)) for start, stop in stretches if start < stop]

    def _update_matrix(self, parameter: Parameter, *scalars: Tensor) -> tuple[Tensor, ...]:
        """The columns stay in memory order, since Muon treats them all alike."""
        span, size, rows = self._store.span(parameter), parameter.tensor.size, parameter.shape[0]
        flats = self._store.gradients, self._store.values, *self.history
        gradient, *state = (self._leaf(flat[span][:size].reshape(rows, -1)) for flat in flats)
        moved = muon(self._config, parameter, self._identity, scalars, gradient, *state)
        return self._replacing(tuple(state), moved)

    def _identity(self, size: int) -> Tensor:
        eye = self._backend.zeros(size * size)
        eye[:: size + 1] = 1
        return self._leaf(eye.reshape(size, size))

    def _averaged_weights(self, flat: Array) -> Tensor:
        average, weights = self._rows(flat), self._rows(self._store.values)
        share = self._scalar(self._factors, 3)
        moved = pointwise(lambda old, new, share: old + (new - old) * share, average, weights, share)
        return self._replacing((average,), (moved,))[0]

    def _rows(self, flat: Array) -> Tensor:
        return self._leaf(flat.reshape(-1, ALIGNMENT))

    def _scalar(self, flat: Array, index: int) -> Tensor:
        return self._leaf(flat[index : index + 1].reshape(()))

    def _leaf(self, array: Array) -> Tensor:
        leaf = Tensor(tuple(array.shape))
        self._storage[leaf] = array
        return leaf

    def _replacing(self, leaves: tuple[Tensor, ...], results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        self._storage.update({y: self._storage[x] for x, y in zip(leaves, results, strict=True)})
        return results

    def _program(self, outputs: list[Tensor]) -> Program:
        return Program(self._backend, outputs, self._storage)
