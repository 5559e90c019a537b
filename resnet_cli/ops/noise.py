"""Random numbers that are a pure function of a key, and so the same on every back end and after resuming."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from resnet_cli.ops.graph import Array, Namespace, Op, Shape, laid_out

LEVELS = 1 << 24  # float32 holds every whole number below this


def scrambled(bits: Array, key: Iterable[Array]) -> Array:
    """Hash unsigned 32-bit `bits`, an array (in place) or a traced vector, to numbers below LEVELS."""
    for word, multiplier in zip(key, (0x9E3779B1, 0x85EBCA6B), strict=True):
        bits += word
        bits *= multiplier
        bits ^= bits >> 15
    bits *= 0xC2B2AE35
    bits >>= 8
    return bits


@dataclass(frozen=True)
class Noise(Op):
    """Uniform whole numbers below LEVELS. Each is a hash of its index and the input, a two-number key."""

    shape: Shape

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, key: Array) -> Array:
        indices = xp.arange(math.prod(self.shape), dtype=xp.uint32)
        bits = scrambled(indices, key.astype(xp.uint32).reshape(2, 1))
        return laid_out(bits.view(xp.int32), self.shape)  # signed integers convert to floats faster
