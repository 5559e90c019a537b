"""Parameters and their gradients in flat buffers, so that an update is a few long loops."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from resnet_cli.backends.base import ALIGNMENT, Backend, round_up
from resnet_cli.layer_types import Parameter
from resnet_cli.ops.graph import Array, laid_out


@dataclass(frozen=True)
class ParameterGroup:
    """Neighbouring parameters that a solver treats alike."""

    lr_mult: float
    decay_mult: float
    span: slice


class ParameterStore:
    """`values` holds the groups that learn, then the frozen parameters, then BatchNorm's statistics.

    Each parameter is aligned, with zeros in the gaps. `gradients` covers the first `learned` values.
    """

    def __init__(self, backend: Backend, parameters: Sequence[Parameter]) -> None:
        self.backend = backend
        self.parameters = parameters  # in the order of Caffe's solver history
        self.offsets: dict[Parameter, int] = {}
        self.size = 0
        alike = defaultdict(list)
        for parameter in parameters:
            if parameter.learns:
                alike[parameter.lr_mult, parameter.decay_mult].append(parameter)
        self.groups = [ParameterGroup(*mults, self._place(members)) for mults, members in alike.items()]
        self.learned = self.size
        self._place(p for p in parameters if not p.learns and not p.is_statistic)
        self.statistics = self._place(p for p in parameters if p.is_statistic)
        self.values: Array = backend.zeros(self.size)

    def _place(self, parameters: Iterable[Parameter]) -> slice:
        start = self.size
        for parameter in parameters:
            self.offsets[parameter] = self.size
            self.size += round_up(parameter.tensor.size, ALIGNMENT)
        return slice(start, self.size)

    @cached_property
    def gradients(self) -> Array:
        return self.backend.zeros(self.learned)

    def span(self, parameter: Parameter) -> slice:
        """Where `parameter` lies, with the gap after it."""
        start = self.offsets[parameter]
        return slice(start, start + round_up(parameter.tensor.size, ALIGNMENT))

    def view(self, flat: Array, parameter: Parameter) -> Array:
        """The part of `flat` that belongs to `parameter`, in its shape. `flat` is laid out like `values`."""
        start = self.offsets[parameter]
        return laid_out(flat[start : start + parameter.tensor.size], parameter.shape)

    def fill(self, rng: np.random.Generator) -> None:
        for parameter in self.parameters:
            self.backend.assign(self.view(self.values, parameter), np.asarray(parameter.fill(rng)))
