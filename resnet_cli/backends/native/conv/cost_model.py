"""Choosing a convolution's algorithm and its cut into blocks and tasks, by an estimate of the time."""

import math
from functools import cache
from operator import mul

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.native.conv.algorithm import Algorithm, Work
from resnet_cli.backends.native.conv.direct import Depthwise, Direct
from resnet_cli.backends.native.conv.sweep import Sweep
from resnet_cli.backends.native.conv.winograd import Winograd
from resnet_cli.backends.native.jit.target import Target

ALGORITHMS: list[type[Algorithm]] = [Direct, Winograd, Depthwise]

# The prices only have to rank the choices. scripts/benchmarks/fit_cost_model.py fits them.
CYCLES = Work(
    products=0.5,
    product_tiles=1.25,
    gradients=0.625,
    gradient_tiles=1.5,
    transforms=1.35,
    staged=4.5,
    fetched=0.5,
    packed=1.5,
    blocks=300,
)


def choices(sweep: Sweep, target: Target, threads: int) -> list[Algorithm]:
    return [choice for kind in ALGORITHMS for choice in kind.choices(sweep, target, threads)]


@cache
def fastest_algorithm(sweep: Sweep, target: Target, threads: int) -> Algorithm:
    return min(choices(sweep, target, threads), key=lambda each: cycles(each, threads))


def cycles(algorithm: Algorithm, threads: int) -> float:
    return float(sum(map(mul, work(algorithm, threads), CYCLES)))


def work(algorithm: Algorithm, threads: int) -> Work:
    """What the busiest thread does for the whole sweep, packing included."""
    sweep, block = algorithm.sweep, algorithm.block_work
    maps = algorithm.source.floats + algorithm.passes * algorithm.grid.floats
    fetched = block.fetched + _fetched(algorithm, maps)
    block = block._replace(staged=maps / algorithm.target.lanes, fetched=fetched, blocks=1)
    # A thread that is held up delays the others by a fraction of one task.
    rounds = ceil_div(algorithm.tasks, threads) + (0.04 if threads > 1 else 0)
    blocks = rounds * ceil_div(algorithm.blocks, algorithm.parts)
    packed = algorithm.packed_floats * (sweep.product + algorithm.parts * sweep.gradient) / threads
    return Work(*(count * blocks for count in block))._replace(packed=packed)


def _fetched(algorithm: Algorithm, maps: int) -> float:
    """The floats that a block waits for, of its `maps`, its scratch space and its weights."""

    def overflow(floats: int, caches: float) -> float:  # how many times it doubles past so many caches
        return max(0, math.log2(4 * floats / (caches * algorithm.target.cache_bytes)))

    scratch, weights = algorithm.scratch_floats, algorithm.passes * algorithm.slice_floats
    evicted = min(1, overflow(scratch + maps, 1 / 2) / 2)
    late = algorithm.sliced_waits if algorithm.slices > 1 else evicted
    streamed = algorithm.streams_weights / 16 + overflow(weights, 8) / 4
    return maps * late + scratch * overflow(scratch, 4) + weights * streamed
