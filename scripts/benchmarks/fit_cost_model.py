"""Fit the prices of the convolutions' cost model to this processor, and print them.

It times many ways to compute each of some random convolutions, inside a residual net's usual prologue and
epilogue. The fit minimises the error in the ratio of two ways' times, since the model only has to rank them.
"""

import math
import pickle
import random
import timeit
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np

from resnet_cli.backends.base import Call
from resnet_cli.backends.native import backend as native
from resnet_cli.backends.native.conv import cost_model
from resnet_cli.backends.native.conv.algorithm import Algorithm, Work
from resnet_cli.backends.native.conv.sweep import sweep_of
from resnet_cli.engine.program import Program
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.formula import maximum, where
from resnet_cli.ops.graph import Node, Tensor, laid_out
from resnet_cli.ops.pointwise import ChannelSum, Moments, pointwise
from resnet_cli.ops.window import Window
from resnet_cli.system.cores import compute_cores
from tests.support.graphs import leaves

RESTRAINT = 0.3  # how hard a price is held to its present value, since timings are noisy
Timings = list[tuple[Algorithm, float]]  # ways to compute one convolution, with their seconds


def random_pass(rng: random.Random) -> tuple[Node, list[Tensor]]:
    """A forward or backward convolution, and the results of the formulas around it."""
    kernel, stride = rng.choice(
        [(1, 1), (1, 1), (1, 1), (1, 2), (3, 1), (3, 1), (3, 1), (3, 1), (3, 2), (5, 1)]
    )
    side = rng.choice([4, 6, 7, 8, 10, 12, 14, 16, 20, 28, 32, 40, 56])
    usual = rng.choice([512, 1024, 2048, 3584]) / side
    inputs, outputs = (
        16 * math.ceil(usual * rng.choice([1, 1, 2, 4] if kernel == 1 else [1, 1, 1.5]) / 16) for _ in "io"
    )
    groups = 1
    if kernel > 1 and rng.random() < 0.3:
        outputs = inputs = 2 * inputs
        groups = inputs // rng.choice([1, 1, 1, 4, 8, 32])
    flops = 2 * side**2 * inputs * max(outputs // groups, 16) * min(kernel**2, 4)
    batch = min(256, max(8, round(rng.choice([3e8, 1e9, 3e9]) / flops / 8) * 8))
    op = Convolution(Window((kernel, kernel), (stride, stride), (kernel // 2, kernel // 2)), groups)
    raw, w = Tensor((batch, inputs, side, side)), Tensor((outputs, inputs // groups, kernel, kernel))
    x = pointwise(lambda x, gain: maximum(x * gain + 1, 0), raw, Tensor((inputs,)))
    y = op(x, w)
    if rng.random() < 0.5:
        return y.node, [y, *Moments().apply(y)]
    dx, dw = ConvolutionBackward(op, x.shape, to_weights=True).apply(Tensor(y.shape), w, x)
    masked = pointwise(lambda dx, x: where(x > 0, dx, 0), dx, x)
    return dx.node, [masked, ChannelSum()(masked), dw]


def compiled(algorithm: Algorithm, outputs: list[Tensor], backend: native.NativeBackend) -> Call:
    arrays = {x: laid_out(backend.zeros(x.size), x.shape) for x in leaves(outputs)}
    for array in arrays.values():
        array[...] = 1
    with patch.object(native, "fastest_algorithm", lambda *_: algorithm):
        return Program(backend, outputs, arrays).run


def seconds_of(runs: list[Call]) -> list[float]:
    """They take turns, and each runs twice in a row, so that its maps are as warm as in a net."""
    rounds = [[min(timeit.repeat(run, number=1, repeat=2)) for run in runs] for _ in range(3)]
    return np.median(rounds, axis=0).tolist()


def measure(shapes: int, ways: int, seed: int, threads: int) -> Iterator[Timings]:
    """Only ways that the present model rates within 60% of its best are tried, and that best is one."""
    rng, backend = random.Random(seed), native.NativeBackend(threads)
    for _ in range(shapes):
        node, outputs = random_pass(rng)
        choices = cost_model.choices(sweep_of(node), backend.target, threads)
        cycles = {each: cost_model.cycles(each, threads) for each in choices}
        best, *others = sorted(cycles, key=cycles.get)
        close = [each for each in others if cycles[each] < 1.6 * cycles[best]]
        tried = [best, *rng.sample(close, min(ways - 1, len(close)))]
        yield list(zip(tried, seconds_of([compiled(each, outputs, backend) for each in tried]), strict=True))


def fit(counts: list[np.ndarray], seconds: list[np.ndarray], start: np.ndarray) -> np.ndarray:
    """Gauss-Newton on the prices' logarithms, held weakly to `start`. The first price sets the unit."""
    logs = np.zeros(len(start))
    for _ in range(200):
        shares = [count * start * np.exp(logs) for count in counts]
        slopes = _centred([share / share.sum(1, keepdims=True) for share in shares])
        errors = _centred(
            [np.log(times / share.sum(1)) for share, times in zip(shares, seconds, strict=True)]
        )
        slopes, errors = [*slopes, RESTRAINT * np.eye(len(start))], [*errors, -RESTRAINT * logs]
        logs[1:] += 0.3 * np.linalg.lstsq(np.vstack(slopes)[:, 1:], np.concatenate(errors), rcond=None)[0]
    return start * np.exp(logs)


def _centred(values: list[np.ndarray]) -> list[np.ndarray]:
    """Without their overall mean, and with most of each shape's own mean taken out too."""
    overall = np.concatenate(values).mean(0)
    return [each - 0.7 * each.mean(0) - 0.3 * overall for each in values]


def regret(counts: list[np.ndarray], seconds: list[np.ndarray], prices: np.ndarray) -> float:
    """How much slower the model's pick is than the fastest way, on average."""
    pairs = zip(counts, seconds, strict=True)
    return float(
        np.mean([measured[np.argmin(count @ prices)] / measured.min() - 1 for count, measured in pairs])
    )


@click.command(help=__doc__)
@click.option("-shapes", default=40, show_default=True)
@click.option("-ways", default=10, show_default=True, help="For each shape.")
@click.option("-seed", default=0, show_default=True)
@click.option("-timings", type=click.Path(path_type=Path), help="A file of earlier timings, to add to.")
def main(shapes: int, ways: int, seed: int, timings: Path | None) -> None:
    threads = compute_cores()
    timed = pickle.loads(timings.read_bytes()) if timings and timings.exists() else []
    timed += measure(shapes, ways, seed, threads)
    if timings:
        timings.write_bytes(pickle.dumps(timed))
    counts = [np.array([cost_model.work(each, threads) for each, _ in shape]) for shape in timed]
    seconds = [np.array([measured for _, measured in shape]) for shape in timed]
    present = np.array(cost_model.CYCLES)
    fitted = fit(counts, seconds, present)
    click.echo(Work(*(float(f"{price:.3g}") for price in fitted)))
    for name, prices in ("present", present), ("fitted", fitted):
        click.echo(f"The {name} prices lose {regret(counts, seconds, prices):.1%} against the fastest way.")


if __name__ == "__main__":
    main()
