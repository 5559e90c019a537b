"""The endless order of samples, and their random numbers, as pure functions of a seed and a position."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from resnet_cli.data.sources.source import Indices

# The numbers, uniform on [0, 1), that each position may use.
_DRAW = np.dtype(
    [
        (name, float)
        for name in ("y", "x", "mirror", "hole_y", "hole_x", "brightness", "contrast", "saturation")
    ]
    + [("areas", float, 10), ("aspects", float, 10)]
)
_DRAW_SIZE = _DRAW.itemsize // 8
_SHUFFLE, _SKIP, _DRAWS, _MIXUP, _MIRROR = range(5)  # independent streams

Draws: TypeAlias = NDArray[np.void]


class SampleOrder:
    """Position p lies in epoch p // size, and each epoch holds every sample once."""

    def __init__(
        self, size: int, seed: int, shuffle: bool = False, rand_skip: int = 0, alternate_mirror: bool = False
    ) -> None:
        self._size, self._seed, self.shuffle = size, seed % (1 << 64), shuffle
        self._skip = int(self._generator(_SKIP).integers(rand_skip)) if rand_skip else 0
        self._first_sides = (
            self._generator(_MIRROR).integers(2, size=size, dtype=bool) if alternate_mirror else None
        )
        self._permutation = lru_cache(maxsize=2)(
            lambda epoch: self._generator(_SHUFFLE, epoch).permutation(size)
        )

    def _generator(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(self._seeds(*stream))

    def _seeds(self, *stream: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self._seed, spawn_key=stream)

    def indices(self, position: int, count: int) -> Indices:
        positions = np.arange(position, position + count)
        epochs, places = positions // self._size, positions % self._size
        if not self.shuffle:
            return (places + self._skip) % self._size
        shuffled = [self._permutation(e)[places[epochs == e]] for e in range(epochs[0], epochs[-1] + 1)]
        return np.concatenate(shuffled)

    def draws(self, position: int, count: int) -> Draws:
        """A position's numbers do not depend on the batch that it falls in."""
        bits = np.random.PCG64(self._seeds(_DRAWS))
        bits.advance(position * _DRAW_SIZE)
        draws = np.random.Generator(bits).random(count * _DRAW_SIZE).view(_DRAW)
        if self._first_sides is not None:  # each sample shows its two sides in turn (Jordan 2024)
            epochs = np.arange(position, position + count) // self._size
            draws["mirror"] = (self._first_sides[self.indices(position, count)] + epochs) % 2 / 2
        return draws

    def mixup_weight(self, position: int, alpha: float) -> float:
        """The partner's weight for the batch that starts at `position`."""
        return float(self._generator(_MIXUP, position).beta(alpha, alpha))
