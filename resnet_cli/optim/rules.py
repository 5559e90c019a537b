"""Update rules. Each is one formula of a gradient and its history, traced into a fused kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from resnet_cli.config import schema as pb
from resnet_cli.ops.formula import Expr, sign, sqrt


class Factors(NamedTuple):
    """What changes from one iteration to the next; t counts updates from 1."""

    rate: Expr  # the learning rate times lr_mult
    unbias_mean: Expr  # 1 / (1 - momentum^t)
    unbias_root: Expr  # 1 / sqrt(1 - momentum2^t)


# A formula returns the step to subtract from the weights, then the new history.
Terms = tuple[Expr, ...]


def _moving_average(old: Expr, new: Expr, decay: float) -> Expr:
    return old * decay + new * (1 - decay)


def sgd(config: pb.SolverParameter, now: Factors, gradient: Expr, velocity: Expr) -> Terms:
    """The rate is inside the velocity, so a drop in the rate takes effect gradually."""
    velocity = velocity * config.momentum + now.rate * gradient
    return velocity, velocity


def nesterov(config: pb.SolverParameter, now: Factors, gradient: Expr, previous: Expr) -> Terms:
    _, velocity = sgd(config, now, gradient, previous)
    return velocity * (1 + config.momentum) - previous * config.momentum, velocity


def adagrad(config: pb.SolverParameter, now: Factors, gradient: Expr, squares: Expr) -> Terms:
    squares = squares + gradient**2
    return now.rate * gradient / (sqrt(squares) + config.delta), squares


def rmsprop(config: pb.SolverParameter, now: Factors, gradient: Expr, square: Expr) -> Terms:
    square = _moving_average(square, gradient**2, config.rms_decay)
    return now.rate * gradient / (sqrt(square) + config.delta), square


def adadelta(config: pb.SolverParameter, now: Factors, gradient: Expr, square: Expr, moved: Expr) -> Terms:
    """`moved` averages the squares of past steps, before the rate scales them."""
    square = _moving_average(square, gradient**2, config.momentum)
    step = gradient * sqrt((moved + config.delta) / (square + config.delta))
    return now.rate * step, square, _moving_average(moved, step**2, config.momentum)


def _moments(config: pb.SolverParameter, gradient: Expr, mean: Expr, square: Expr) -> Terms:
    return (
        _moving_average(mean, gradient, config.momentum),
        _moving_average(square, gradient**2, config.momentum2),
    )


def adam(config: pb.SolverParameter, now: Factors, gradient: Expr, mean: Expr, square: Expr) -> Terms:
    """Caffe adds delta to the root before correcting its bias."""
    mean, square = _moments(config, gradient, mean, square)
    rate = now.rate * now.unbias_mean / now.unbias_root
    return rate * mean / (sqrt(square) + config.delta), mean, square


def adamw(config: pb.SolverParameter, now: Factors, gradient: Expr, mean: Expr, square: Expr) -> Terms:
    """As PyTorch has it: delta is added to the corrected root."""
    mean, square = _moments(config, gradient, mean, square)
    return now.rate * now.unbias_mean * mean / (sqrt(square) * now.unbias_root + config.delta), mean, square


def weight_decay(config: pb.SolverParameter, decay_mult: float, weight: Expr) -> Expr:
    return (sign(weight) if config.regularization_type == "L1" else weight) * (
        config.weight_decay * decay_mult
    )


@dataclass(frozen=True)
class Rule:
    formula: Callable[..., Terms]
    slots: int  # values of history for each weight
    decoupled: bool = False  # the decay goes straight to the weights, and not through the history

    def apply(
        self,
        config: pb.SolverParameter,
        now: Factors,
        decay_mult: float,
        weight: Expr,
        gradient: Expr,
        *history: Expr,
    ) -> Terms:
        """The new weight, then the new history."""
        strength = config.weight_decay * decay_mult
        decay = weight_decay(config, decay_mult, weight)
        if strength and self.decoupled:
            weight = weight - now.rate * decay
        elif strength:
            gradient = gradient + decay
        step, *updated = self.formula(config, now, gradient, *history)
        return weight - step, *updated


RULES = {
    "SGD": Rule(sgd, slots=1),
    "Nesterov": Rule(nesterov, slots=1),
    "AdaGrad": Rule(adagrad, slots=1),
    "RMSProp": Rule(rmsprop, slots=1),
    "AdaDelta": Rule(adadelta, slots=2),
    "Adam": Rule(adam, slots=2),
    "AdamW": Rule(adamw, slots=2, decoupled=True),
    "Muon": Rule(nesterov, slots=1),  # for all but the hidden matrices; muon.py moves those
}


def bias_corrections(config: pb.SolverParameter, step: int) -> tuple[float, float]:
    """`Factors.unbias_mean` and `unbias_root`, after `step` earlier updates."""
    return 1 / (1 - config.momentum ** (step + 1)), (1 - config.momentum2 ** (step + 1)) ** -0.5


def averaging_share(config: pb.SolverParameter, step: int) -> float:
    """The newest weights' share in their moving average. The initial weights get none."""
    return (1 - config.ema_decay) / (1 - config.ema_decay ** (step + 1))
