"""How long a pass takes, as a whole and step by step."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from resnet_cli.backends.base import Backend, Call, Step
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net


@dataclass(frozen=True)
class Timings:
    """Mean seconds. The two passes are timed as one call, and divided in the ratio of their steps' times."""

    forward: float
    backward: float  # 0 in the TEST phase, or if nothing learns
    steps: list[tuple[Step, float]]


def time_net(net: Net, iterations: int) -> Timings:
    """The inputs are random values from 0 to 1, which as labels are all class 0."""
    rng, backend = np.random.default_rng(0), net.backend
    for array in net.inputs.values():
        backend.assign(array, rng.random(array.shape, np.float32))
    for layer in net.model.layers:
        for array in net.params[layer.name][1:] if layer.uses_stored_statistics else ():
            backend.assign(array, 1)  # untrained statistics would overflow

    backward = net.phase == pb.TRAIN and bool(net.model.losses)
    program = net.begin(net.training if backward else net.inference, key=0)
    program.prepare()
    (whole,) = _mean_times(backend, [program.calls], iterations)
    each = _mean_times(backend, [[call] for call in program.calls], iterations)
    steps = list(zip(program.steps, each, strict=True))
    back = whole * sum(seconds for step, seconds in steps if step.nodes[0].backward) / (sum(each) or 1)
    return Timings(whole - back, back, steps)


def _mean_times(backend: Backend, runs: Sequence[Sequence[Call]], iterations: int) -> list[float]:
    calls = [backend.link(run) for run in runs]
    seconds = np.zeros((1 + iterations, len(calls)))  # the first round only warms up
    for row in seconds:
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            backend.synchronize()
            row[index] = time.perf_counter() - start
    return [float(mean) for mean in seconds[1:].mean(axis=0)]
