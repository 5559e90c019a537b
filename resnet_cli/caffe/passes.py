"""Passes that remember what they started from, so that any blob can be computed when it is asked for.

A pass stores its outputs, and the blobs that the script read after the last one. Any other blob costs one
more run, and a second one costs a run that stores them all.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

from resnet_cli.caffe.weights import Version
from resnet_cli.caffe.wiring import Wiring
from resnet_cli.engine.net import Net
from resnet_cli.engine.sections import Section
from resnet_cli.layer_types.python.blob import Floats, Source
from resnet_cli.ops.graph import Shape, Tensor

KEPT_SHAPES = 4  # for each run of layers


class Value(NamedTuple):
    shape: Shape
    source: Source


class Sections:
    """The compiled runs of one net's layers."""

    def __init__(self, owner: Net, wiring: Wiring) -> None:
        self._owner, self.wiring = owner, wiring
        self._by_span: dict[range, Callable[..., Section]]
        self._by_span = defaultdict(lambda: lru_cache(KEPT_SHAPES)(self._build))

    def get(self, span: range, shapes: Mapping[str, Shape], for_gradients: bool = False) -> Section:
        return self._by_span[span](span, tuple(shapes.items()), for_gradients)

    def _build(self, span: range, shapes: tuple[tuple[str, Shape], ...], for_gradients: bool) -> Section:
        wiring = self.wiring
        layers = wiring.for_gradients(span) if for_gradients else wiring.layers[span.start : span.stop]
        return Section(self._owner, list(layers), dict(shapes))


@dataclass(eq=False)
class Forward:
    """A pass over the layers of `span`. `leaves` has their `changing_leaves`, by layer index."""

    sections: Sections
    span: range
    inputs: Mapping[str, Value]
    leaves: Mapping[int, Sequence[Floats]]
    weights: Version
    known: dict[str, Floats] = field(default_factory=dict)
    _has_missed: bool = False

    def section(self, for_gradients: bool = False) -> Section:
        shapes = {name: value.shape for name, value in self.inputs.items()}
        return self.sections.get(self.span, shapes, for_gradients)

    def run(self, names: Iterable[str], effects: Iterable[Tensor] = ()) -> dict[Tensor, Floats]:
        """Compute the blobs `names`, and return the `effects`."""
        section = self.loaded()
        wanted = {name: section.model.blobs[name] for name in names}
        results = self.compute(section, [*wanted.values(), *effects])
        self.known.update({name: results[x] for name, x in wanted.items()})
        return results

    def value(self, name: str) -> Floats:
        if name not in self.known:
            self.run(self.sections.wiring.flow(self.span).tops if self._has_missed else [*self.known, name])
            self._has_missed = True
        return self.known[name]

    def part(self, span: range) -> Forward:
        """The same pass, over only some of its layers."""
        if span == self.span:
            return self
        wiring, inputs = self.sections.wiring, dict(self.inputs)
        if earlier := range(self.span.start, span.start):
            start = self.part(earlier)
            blobs = start.section().model.blobs
            inputs |= {n: Value(blobs[n].shape, partial(start.value, n)) for n in wiring.flow(earlier).tops}
        entering = {name: inputs[name] for name in wiring.flow(span).entering}
        return Forward(self.sections, span, entering, self.leaves, self.weights)

    def loaded(self, for_gradients: bool = False) -> Section:
        """The section, holding all that this pass started from."""
        inputs = {name: value.source() for name, value in self.inputs.items()}
        section = self.section(for_gradients)
        for name, values in inputs.items():
            section.load(section.model.inputs[name], values)
        stored = [values for index, arrays in self.leaves.items() if index in self.span for values in arrays]
        for leaf, values in zip(section.changing_leaves, stored, strict=True):
            section.load(leaf, values)
        return section

    def compute(self, section: Section, results: Iterable[Tensor]) -> dict[Tensor, Floats]:
        with self.weights.restored():
            return section.run(results, self.weights.number)


@dataclass(eq=False)
class Backward:
    """The gradients of a forward pass, from the diffs `seeds`. It computes the forward pass again."""

    forward: Forward
    seeds: Mapping[str, Source]
    known: dict[str, Floats] = field(default_factory=dict)
    _has_missed: bool = False

    def run(self, names: Iterable[str], with_weights: bool = False) -> dict[tuple[str, int], Floats]:
        """Compute the diffs of the blobs `names`. Return those of the weights, by layer and number."""
        seeds = {name: source() for name, source in self.seeds.items()}
        section = self.forward.loaded(for_gradients=True)
        for name, values in seeds.items():
            section.load(section.seed(name), values)
        first = _first_values(section)
        blobs = {name: first[name] for name in names}
        weights = self._learning(section) if with_weights else {}
        found = section.gradients(seeds, [*blobs.values(), *weights.values()])
        results = self.forward.compute(section, found.values())
        self.known.update({name: results[found[x]] for name, x in blobs.items()})
        return {place: results[found[x]] for place, x in weights.items()}

    def diff(self, name: str) -> Floats:
        if name not in self.known:
            everything = self.forward.sections.wiring.flow(self.forward.span).diffs
            self.run(everything if self._has_missed else [name])
            self._has_missed = True
        return self.known[name]

    def _learning(self, section: Section) -> dict[tuple[str, int], Tensor]:
        """Each parameter that gets a gradient, under the first layer that uses it."""
        wiring = self.forward.sections.wiring
        places: dict[Tensor, tuple[str, int]] = {}
        for index in self.forward.span:
            if wiring.needs_backward[index] and (lowered := wiring.lowered[index]):
                for number, parameter in enumerate(lowered.parameters):
                    if parameter.learns or (wiring.is_forced and not parameter.is_statistic):
                        own = section.model.weighted_layers[lowered.name].parameters[number]
                        places.setdefault(own.tensor, (lowered.name, number))
        return {place: x for x, place in places.items()}


def _first_values(section: Section) -> dict[str, Tensor]:
    """Each blob before any layer changes it in place. In the end, its diff is the gradient of that."""
    return {
        name: top
        for layer in reversed(section.model.layers)
        for name, top in zip(layer.definition.top, layer.tops, strict=True)
    }
