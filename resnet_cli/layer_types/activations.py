"""Layers that apply one formula to each value. Their gradients are derived from the formulas."""

import math
from collections.abc import Callable

from resnet_cli.config import schema as pb
from resnet_cli.layer_types.fillers import factors
from resnet_cli.layer_types.layer import Layer
from resnet_cli.layer_types.registry import layer_type
from resnet_cli.ops.formula import Expr, Term, erf, exp, log, maximum, minimum, sigmoid, tanh, where
from resnet_cli.ops.graph import Tensor
from resnet_cli.ops.noise import LEVELS, Noise
from resnet_cli.ops.pointwise import per_pixel, per_sample, pointwise


def hard_sigmoid(x: Expr) -> Expr:
    """A straight ramp from 0 at -3 to 1 at 3, as in MobileNetV3."""
    return minimum(maximum(x / 6 + 0.5, 0), 1)


def softplus(x: Expr) -> Expr:
    """log(1 + exp(x)), in a form that cannot overflow."""
    larger = maximum(x, 0)
    return larger + log(exp(-larger) + exp(x - larger))


def gelu(x: Expr) -> Expr:
    """x times the normal distribution's share below x (Hendrycks and Gimpel 2016)."""
    return x * (erf(x * math.sqrt(0.5)) * 0.5 + 0.5)


def _leaky(x: Expr, slope: Term) -> Expr:
    return maximum(x, 0) if slope == 0 else where(x > 0, x, x * slope)


def _inner(x: Expr, settings: pb.PowerParameter | pb.ExpParameter | pb.LogParameter) -> Expr:
    return x * settings.scale + settings.shift


def _log_of_base(layer: Layer, base: float) -> float:
    """A base of -1 stands for e."""
    usable = base > 0 and (base != 1 or layer.definition.type == "Exp")
    layer.check(base == -1 or usable, "base", base, "above 0 (and for Log not 1), or -1 for e")
    return 1 if base == -1 else math.log(base)


def _clip(x: Expr, layer: Layer, settings: pb.ClipParameter) -> Expr:
    layer.check(settings.min < settings.max, "max", settings.max, f"above min ({settings.min:g})")
    return maximum(settings.min, minimum(settings.max, x))


# Functions of the value, the layer, and its definition.
FORMULAS: dict[str, Callable[[Expr, Layer, pb.LayerParameter], Term]] = {
    "AbsVal": lambda x, _, d: abs(x),
    "BNLL": lambda x, _, d: softplus(x),
    "Clip": lambda x, layer, d: _clip(x, layer, d.clip_param),
    "ELU": lambda x, _, d: where(x > 0, x, (exp(minimum(0, x)) - 1) * d.elu_param.alpha),
    "Exp": lambda x, layer, d: exp(_inner(x, d.exp_param) * _log_of_base(layer, d.exp_param.base)),
    "GELU": lambda x, _, d: gelu(x),
    "HardSigmoid": lambda x, _, d: hard_sigmoid(x),
    "HardSwish": lambda x, _, d: x * hard_sigmoid(x),
    "Log": lambda x, layer, d: log(_inner(x, d.log_param)) / _log_of_base(layer, d.log_param.base),
    "Power": lambda x, _, d: _inner(x, d.power_param) ** d.power_param.power if d.power_param.power else 1,
    "ReLU": lambda x, _, d: _leaky(x, d.relu_param.negative_slope),
    "ReLU6": lambda x, _, d: maximum(0, minimum(6, x)),
    "Sigmoid": lambda x, _, d: sigmoid(x),
    "Swish": lambda x, _, d: x * sigmoid(x * d.swish_param.beta),
    "TanH": lambda x, _, d: tanh(x),
    "Threshold": lambda x, _, d: where(x > d.threshold_param.threshold, 1, 0),
}


@layer_type(*FORMULAS)
def activation(layer: Layer, x: Tensor) -> Tensor:
    return pointwise(lambda x: FORMULAS[layer.definition.type](x, layer, layer.definition), x)


@layer_type("PReLU")
def prelu(layer: Layer, x: Tensor) -> Tensor:
    settings = layer.definition.prelu_param
    layer.check_axes(x, 2)
    slopes = factors(layer, settings, () if settings.channel_shared else x.shape[1:2], 0.25)
    return pointwise(_leaky, x, slopes)


@layer_type("Dropout")
def dropout(layer: Layer, x: Tensor) -> Tensor:
    settings = layer.definition.dropout_param
    ratio = settings.dropout_ratio
    layer.check(0 <= ratio < 1, "dropout_ratio", ratio, "at least 0 and below 1")
    if layer.phase == pb.TEST or ratio == 0:
        return x
    shape = per_pixel(per_sample(x.shape)) if settings.per_sample else x.shape
    noise = Noise(shape)(layer.generate((2,), lambda rng: rng.integers(LEVELS, size=2), every_pass=True))
    return pointwise(lambda x, noise: where(noise >= ratio * LEVELS, x / (1 - ratio), 0), x, noise)
