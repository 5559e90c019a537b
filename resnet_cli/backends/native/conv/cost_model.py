"""Choosing a convolution's algorithm and its cut into blocks and tasks, by an estimate of the time."""

import json
from functools import cache
from operator import mul

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.cache import cached
from resnet_cli.backends.native.conv.algorithm import Algorithm, Work
from resnet_cli.backends.native.conv.depthwise import Depthwise
from resnet_cli.backends.native.conv.direct import Direct
from resnet_cli.backends.native.conv.sweep import Sweep
from resnet_cli.backends.native.conv.winograd import Winograd
from resnet_cli.backends.native.jit.compiler import code_version
from resnet_cli.backends.native.jit.target import Target

ALGORITHMS: list[type[Algorithm]] = [Direct, Winograd, Depthwise]

# The prices only have to rank the choices. scripts/benchmarks/fit_cost_model.py fits them.
CYCLES = Work(
    products=0.5,
    stalls=0.27,
    product_tiles=0.982,
    weight_loads=0.183,
    gradients=0.592,
    gradient_tiles=0.849,
    transforms=0.8,
    rereads=1.66,
    staged=11.2,
    unfetched=6.06,
    past_first_cache=1.15,
    past_second_cache=1.07,
    past_third_cache=10.4,
    streamed_weights=1.45,
    distant_weights=1.45,
    packed=25.1,
    blocks=182.0,
)
FIRST_CACHE_BYTES = 32 << 10
THIRD_CACHE_RATIO = 8  # a thread's share of it, over its second cache


def choices(sweep: Sweep, target: Target, threads: int) -> list[Algorithm]:
    return [choice for kind in ALGORITHMS for choice in kind.choices(sweep, target, threads)]


@cache
def fastest_algorithm(sweep: Sweep, target: Target, threads: int) -> Algorithm:
    """Rating every choice would take much of a warm start, so the winner is kept on disk."""

    def winner() -> bytes:
        best = min(choices(sweep, target, threads), key=lambda each: cycles(each, threads))
        return json.dumps(
            [best.name, best.unit, best.images, best.rows, best.slices, best.parts, best.span]
        ).encode()

    name, *cut = json.loads(cached(f"{code_version()} {sweep} {target} {threads}", winner))
    return next(kind for kind in ALGORITHMS if kind.name == name)(sweep, target, *cut)


def cycles(algorithm: Algorithm, threads: int) -> float:
    return float(sum(map(mul, work(algorithm, threads), CYCLES)))


def work(algorithm: Algorithm, threads: int) -> Work:
    """What the busiest thread does for the whole sweep, packing included."""
    sweep = algorithm.sweep
    # A thread that is held up delays the others by a fraction of one task.
    rounds = ceil_div(algorithm.tasks, threads) + (0.04 if threads > 1 else 0)
    blocks = rounds * ceil_div(algorithm.blocks, algorithm.parts)
    packed = algorithm.packed_floats * (sweep.product + algorithm.parts * sweep.gradient) / threads
    whole = Work(*(count * blocks for count in _block_work(algorithm)))
    return whole._replace(packed=packed / algorithm.target.lanes)


def _block_work(algorithm: Algorithm) -> Work:
    lanes, second = algorithm.target.lanes, algorithm.target.cache_bytes
    third = THIRD_CACHE_RATIO * second
    source, grids = algorithm.source.floats / lanes, algorithm.passes * algorithm.grid.floats / lanes
    scratch, weights = algorithm.scratch_floats / lanes, algorithm.passes * algorithm.slice_floats / lanes
    unfetched = (0 if algorithm.prefetches_source else source) + (0 if algorithm.prefetches_grid else grids)

    def overflow(vectors: float, cache_bytes: int) -> float:
        """The share that misses a cache. Conflicts begin when it is half full."""
        return max(0, 1 - cache_bytes / 2 / (4 * lanes * vectors))

    in_use = scratch + source + grids  # the maps pass through the cache too
    return algorithm.block_work._replace(
        staged=source + grids,
        unfetched=unfetched,
        past_first_cache=scratch * overflow(scratch, FIRST_CACHE_BYTES),
        past_second_cache=scratch * overflow(in_use, second),
        past_third_cache=scratch * overflow(in_use + weights, third),
        streamed_weights=weights * overflow(in_use + weights, second),
        distant_weights=weights * overflow(in_use + weights, third),
        blocks=1,
    )
