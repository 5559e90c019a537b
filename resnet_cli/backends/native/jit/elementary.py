"""Exponentials, logarithms and the like in vector code, within a few units in the last place of float32."""

import math
from collections.abc import Sequence
from functools import reduce

from resnet_cli.backends.native.jit.trace import F32, I32, Value

_LN2_HIGH = 0.693359375  # has few bits, so that a whole multiple of it is exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_MANTISSA = 2**23
_ROUNDER = 1.5 * _MANTISSA  # a sum with it is a whole number, which its last bits hold
_BIAS = 127  # of float32's exponent
_EXP_SERIES = 1, 0.999999707, 0.499991495, 0.166676362, 0.0418979311, 0.00829031476  # to 9e-8 on ±log(2) / 2
_ROOT_HALF_BITS = 0x3F3504F3
# erf(x) / x as a ratio of polynomials in x², fitted on [0, 4] for the least relative error (2.5e-8).
_ERF_NUMERATOR = 1.12837914, 0.193547753, 0.0531020728, 0.0038834521, 0.000284567068, 1.98674477e-06
_ERF_DENOMINATOR = 1, 0.504859785, 0.115351086, 0.0152074678, 0.00118559505, 3.74198473e-05


def absolute(x: Value) -> Value:
    return x.apply("fabs")


def sqrt(x: Value) -> Value:
    return x.apply("sqrt")


def exp(x: Value) -> Value:
    """2^n * e^r for a small r. The power comes in halves, so that it overflows only if the result does."""
    t = x.trace
    x = t.minimum(t.maximum(x.to(F32), -104), 89)
    rounded = x * (1 / math.log(2)) + (_ROUNDER + 2 * _BIAS)
    n, exponents = rounded - (_ROUNDER + 2 * _BIAS), rounded.bits_as(I32)
    series, half = _polynomial(x - n * _LN2_HIGH - n * _LN2_LOW, _EXP_SERIES), exponents >> 1
    return series * _power_of_two(half) * _power_of_two(exponents - half)


def log(x: Value) -> Value:
    """n * log(2) + log(m), with m near 1 and log(m) = 2 * atanh((m - 1) / (m + 1))."""
    t, x = x.trace, x.to(F32)
    tiny = x < 2.0**-126
    bits = t.where(tiny, x * _MANTISSA, x).bits_as(I32)
    exponent = (bits - _ROOT_HALF_BITS).signed_shift(23)
    m = (bits - (exponent << 23)).bits_as(F32)
    n = exponent.floats() - t.where(tiny, t.constant(23), 0)
    s = (m - 1) / (m + 1)
    result = s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(5)]) + n * math.log(2)
    not_positive = t.where(x.equals(0), t.constant(-math.inf), math.nan)
    return t.where(x > 0, t.where(x < math.inf, result, x), not_positive)


def power(x: Value, exponent: Value) -> Value:
    """A negative `x` needs a whole exponent."""
    t = x.trace
    size = t.where(exponent.equals(0), 1, exp(log(absolute(x)) * exponent))
    parity = exponent - 2 * _floor(exponent * 0.5)
    return t.where(x < 0, size * t.where(_floor(parity).equals(parity), 1 - 2 * parity, math.nan), size)


def tanh(x: Value) -> Value:
    """Near 0, where the usual formula cancels, it is the Taylor series."""
    series = x * _polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835])
    return x.trace.where(absolute(x) < 0.25, series, 1 - x.trace.constant(2) / (exp(2 * x) + 1))


def sigmoid(x: Value) -> Value:
    """It needs no huge or tiny powers, so its exponential is simpler than `exp`."""
    t = x.trace
    x = t.minimum(t.maximum(x.to(F32), -80), 80)
    rounded = x * (-1 / math.log(2)) + (_ROUNDER + _BIAS)
    series = _polynomial((_ROUNDER + _BIAS - rounded) * math.log(2) - x, _EXP_SERIES)
    return t.constant(1) / (series * _power_of_two(rounded.bits_as(I32)) + 1)


def erf(x: Value) -> Value:
    """Past 4 the ratio stands still, so the product passes 1 and is cut off there."""
    t, square = x.trace, x.trace.minimum(x * x, 16)
    ratio = _polynomial(square, _ERF_NUMERATOR) / _polynomial(square, _ERF_DENOMINATOR)
    return t.minimum(t.maximum(x * ratio, -1), 1)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    return reduce(lambda total, c: total * x + c, coefficients[-2::-1], x.trace.constant(coefficients[-1]))


def _floor(x: Value) -> Value:
    return x.apply("floor")


def _power_of_two(exponent: Value) -> Value:
    """From integers whose last nine bits hold a biased exponent."""
    return (exponent << 23).bits_as(F32)
