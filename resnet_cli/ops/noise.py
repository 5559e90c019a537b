"""Random numbers that are a pure function of a key, and so the same on every back end and after resuming."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from resnet_cli.ops.graph import Array, Namespace, Op, Shape, laid_out

LEVELS = 1 << 24  # float32 holds every whole number below this


@dataclass(frozen=True)
class Noise(Op):
    """A key of two whole numbers below LEVELS gives uniform ones: a hash of the key and each one's place."""

    shape: Shape

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, key: Array) -> Array:
        words = key.astype(xp.uint32)
        bits = xp.arange(math.prod(self.shape), dtype=xp.uint32)
        for word, multiplier in ((words[:1], 0x9E3779B1), (words[1:], 0x85EBCA6B)):
            bits += word
            bits *= xp.uint32(multiplier)
            bits ^= bits >> 15
        bits *= xp.uint32(0xC2B2AE35)
        bits >>= 8
        return laid_out(bits.view(xp.int32), self.shape)  # signed integers convert to floats faster
