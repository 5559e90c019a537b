"""The small matrices of Winograd's method for one axis of a sweep, and how to multiply by them cheaply."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from resnet_cli.backends.native.conv.sweep import Axis, Tap
from resnet_cli.backends.native.jit.trace import Value
from resnet_cli.ops.graph import Array

POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2)  # and infinity; more points would lose too much precision


class Matrices(NamedTuple):
    """A tile's results are `results.T @ ((weights @ taps) * (window @ pixels))`."""

    window: Array
    weights: Array
    results: Array


def correlation(outputs: int, taps: int) -> Matrices:
    """F(outputs, taps) at stride 1: polynomials are multiplied by their values at a few points."""
    if taps == 1:
        return Matrices(np.eye(outputs), np.ones((outputs, 1)), np.eye(outputs))
    points = np.array(POINTS[: outputs + taps - 2], float)
    others = [np.delete(points, index) for index in range(len(points))]
    window = [[*np.poly(roots)[::-1], 0] for roots in others] + [np.poly(points)[::-1]]
    scales = [np.prod(point - roots) for point, roots in zip(points, others, strict=True)] + [1]

    def powers(count: int) -> Array:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    return Matrices(np.array(window), powers(taps) / np.array(scales)[:, None], powers(outputs))


def strands(axis: Axis) -> list[list[Tap]]:
    """A strided axis is several correlations at stride 1, each with every `stride`-th tap."""
    found = defaultdict(list)
    for tap in axis.taps:
        found[tap.phase, tap.offset % axis.step].append(tap)
    return list(found.values())


@cache
def matrices(axis: Axis, cells: int) -> Matrices:
    """For a tile of `cells` cells. The columns of `weights` follow `axis.taps`."""
    parts = []
    for taps in strands(axis):
        strand = correlation(cells, len(taps))
        pixels = taps[0].offset + axis.step * np.arange(cells + len(taps) - 1)
        parts.append(
            (
                strand.window @ np.eye(axis.reach(cells))[pixels],
                strand.weights @ np.eye(axis.kernel)[[axis.taps.index(tap) for tap in taps]],
                strand.results @ np.eye(cells * axis.phases)[taps[0].phase :: axis.phases],
            )
        )
    return Matrices(*map(np.vstack, zip(*parts, strict=True)))


def transform(
    rows: Array, columns: Array, load: Callable[[int, int], Value], store: Callable[[int, int, Value], None]
) -> None:
    """Store `rows @ X @ columns.T`, where `load` gives X. It goes line by line, to keep few values live."""
    halfway = [_times(rows, [load(y, x) for y in range(rows.shape[1])]) for x in range(columns.shape[1])]
    for y, line in enumerate(zip(*halfway, strict=True)):
        for x, value in enumerate(_times(columns, line)):
            store(y, x, value)


def _times(matrix: Array, vector: Sequence[Value]) -> list[Value]:
    """The points p and -p give columns, or rows, that differ only in signs, and so share their work."""
    matrix, values = matrix.copy(), list(vector)
    for a, b in _twins(matrix.T):
        values[a], values[b] = values[a] + values[b], values[a] - values[b]
        matrix[:, a], matrix[:, b] = (matrix[:, a] + matrix[:, b]) / 2, (matrix[:, a] - matrix[:, b]) / 2
    results = {}
    for a, b in _twins(matrix):
        even, odd = _dot((matrix[a] + matrix[b]) / 2, values), _dot((matrix[a] - matrix[b]) / 2, values)
        results[a], results[b] = even + odd, even - odd
    return [results.get(index) or _dot(row, values) for index, row in enumerate(matrix)]


def _twins(rows: Array) -> list[tuple[int, int]]:
    """Neighbours with equal magnitudes, and with signs that agree in some places but not in all."""
    return [
        (index, index + 1)
        for index, (a, b) in enumerate(itertools.pairwise(rows))
        if np.array_equal(abs(a), abs(b)) and (a + b).any() and (a - b).any()
    ]


def _dot(row: Array, values: Sequence[Value]) -> Value:
    """A factor of 1 goes first, so that every further term is one fused multiply-add."""
    terms = sorted(
        ((float(factor), x) for factor, x in zip(row, values, strict=True) if factor),
        key=lambda term: term[0] != 1,
    )
    products = (x if factor == 1 else x * factor for factor, x in terms)
    return reduce(Value.__add__, products)
