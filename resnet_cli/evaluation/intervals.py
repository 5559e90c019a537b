"""How far a score on a test set may be from the score on all such images."""

import math
from typing import NamedTuple

_Z = 1.959964  # standard deviations that hold 95%


class Estimate(NamedTuple):
    """A share, and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def estimate(share: float, samples: float) -> Estimate:
    """With Wilson's interval, which keeps a width even when every sample is right."""
    pull = _Z**2 / samples
    centre = (share + pull / 2) / (1 + pull)
    radius = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, max(centre - radius, 0.0), min(centre + radius, 1.0))
