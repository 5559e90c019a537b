"""Learning-rate policies, as functions of the number of updates done so far."""

import math
from collections.abc import Callable
from typing import NamedTuple

from resnet_cli.config import schema as pb


def stage(config: pb.SolverParameter, step: int) -> int:
    """How often "step" or "multistep" has applied gamma: the `current_step` of Caffe's solver state."""
    if config.lr_policy == "step":
        return max(step, 0) // config.stepsize
    passed, due = 0, -1
    for boundary in config.stepvalue if config.lr_policy == "multistep" else ():
        due = max(boundary, due + 1)  # Caffe passes one boundary an iteration, even of two equal ones
        passed += step >= due
    return passed


def _staged(config: pb.SolverParameter, step: int) -> float:
    return config.base_lr * config.gamma ** stage(config, step)


def _polynomial(config: pb.SolverParameter, step: int) -> float:
    return config.base_lr * math.pow(max(1 - step / max(config.max_iter, 1), 0), config.power)


def _sigmoid(config: pb.SolverParameter, step: int) -> float:
    return config.base_lr / (1 + math.exp(min(-config.gamma * (step - config.stepsize), 700)))


def _half_cosine(progress: float) -> float:
    """Rises from 0 to 1, slowly at both ends."""
    return (1 - math.cos(math.pi * progress)) / 2


def _straight(progress: float) -> float:
    return progress


def _annealed(curve: Callable[[float], float]) -> Callable[[pb.SolverParameter, int], float]:
    """From base_lr at the end of the warm-up to final_lr at max_iter."""

    def rate(config: pb.SolverParameter, step: int) -> float:
        progress = (step - config.warmup_iter) / max(config.max_iter - config.warmup_iter, 1)
        return config.base_lr + (config.final_lr - config.base_lr) * curve(min(max(progress, 0), 1))

    return rate


class Policy(NamedTuple):
    rate: Callable[[pb.SolverParameter, int], float]
    needs: tuple[str, ...] = ()  # fields whose default would ruin the run
    rise: Callable[[float], float] = _straight  # the shape of the warm-up


POLICIES = {
    "fixed": Policy(lambda config, step: config.base_lr),
    "step": Policy(_staged, ("gamma", "stepsize")),
    "multistep": Policy(_staged, ("gamma", "stepvalue")),
    "exp": Policy(lambda config, step: config.base_lr * config.gamma**step, ("gamma",)),
    "inv": Policy(lambda c, step: c.base_lr * math.pow(1 + c.gamma * step, -c.power), ("gamma", "power")),
    "poly": Policy(_polynomial, ("power",)),
    "sigmoid": Policy(_sigmoid, ("gamma", "stepsize")),
    "cosine": Policy(_annealed(_half_cosine)),
    "linear": Policy(_annealed(_straight)),
    "one_cycle": Policy(_annealed(_half_cosine), ("warmup_iter",), rise=_half_cosine),
}


def learning_rate(config: pb.SolverParameter, step: int) -> float:
    policy = POLICIES[config.lr_policy]
    rate = policy.rate(config, step)
    if step >= config.warmup_iter:
        return rate
    if config.warmup_start == 0:  # start one step up the slope, and waste no batch on a rate of zero
        return rate * policy.rise((step + 1) / config.warmup_iter)
    return rate * (config.warmup_start + (1 - config.warmup_start) * policy.rise(step / config.warmup_iter))
