"""A net's layers and blobs as Caffe numbers them: with its Split layers, and its rule for gradients."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.layer_types import Layer
from resnet_cli.layer_types.inputs import INPUT_TYPES

UNCOMPILED_TYPES = (*INPUT_TYPES, "DummyData", "Python")  # these run on the blobs themselves
UNNAMED_TOP = "(automatic)"


class Flow(NamedTuple):
    """What passes through a span of layers."""

    runs: list[range]  # the span cut into single uncompiled layers, and the runs of others between them
    entering: list[str]  # the blobs that it reads before it writes them
    tops: list[str]
    unread: list[str]  # the tops that none of its layers reads
    seeds: list[str]  # the blobs whose diffs its backward pass starts from
    diffs: list[str]  # and those whose diffs it writes


class Wiring:
    """Each value has one reader at most, so that a blob's diff is that reader's gradient.

    The lists have an entry for each layer. `lowered` has None for a Split that was put in.
    """

    def __init__(self, model: Model) -> None:
        self.layers: list[pb.LayerParameter] = []
        self.lowered: list[Layer | None] = []
        self.loss_weights: dict[str, float] = {}
        self._add_layers(model)
        self.is_forced = model.definition.force_backward
        self.propagate_down = [[False] * len(layer.bottom) for layer in self.layers]
        self.needs_backward = [False] * len(self.layers)
        self._mark_gradients()

        self._flows: dict[range, Flow] = {}
        _, self.blobs, unread = _blobs(self.layers)
        self.inputs = [top for layer in self.layers if layer.type == "Input" for top in layer.top]
        self.outputs = sorted(name for name in unread if not name.startswith(UNNAMED_TOP))

    def flow(self, span: range) -> Flow:
        if span not in self._flows:
            layers = self.layers[span.start : span.stop]
            self._flows[span] = Flow(self._runs(span), *_blobs(layers), *self._diffs(span))
        return self._flows[span]

    def _runs(self, span: range) -> list[range]:
        runs = []
        for _, indices in groupby(span, lambda i: i if self.layers[i].type in UNCOMPILED_TYPES else None):
            first, *others = indices
            runs.append(range(first, first + 1 + len(others)))
        return runs

    def _diffs(self, span: range) -> tuple[list[str], list[str]]:
        seeds: dict[str, None] = {}
        written: dict[str, None] = {}
        for index in reversed(span):
            layer = self.layers[index]
            if self.needs_backward[index]:
                seeds.update({name: None for name in layer.top if name not in written})
                flags = zip(layer.bottom, self.propagate_down[index], strict=True)
                written.update({name: None for name, flag in flags if flag})
        return list(seeds), list(written)

    def for_gradients(self, span: range) -> Iterator[pb.LayerParameter]:
        """The layers with propagate_down set, and with a value of its own for each top of a Split."""
        for index in span:
            layer = self.layers[index]
            if layer.type == "Split":
                for top in layer.top:
                    yield pb.LayerParameter(name=layer.name, type="Power", bottom=layer.bottom, top=[top])
            else:
                marked = _copy(layer)
                marked.propagate_down[:] = self.propagate_down[index]
                yield marked

    def _add_layers(self, model: Model) -> None:
        readers = _readers(model)
        aliases: dict[str, list[str]] = {}  # the Split tops that a blob's next readers take
        for index, lowered in enumerate(model.layers):
            layer = _copy(lowered.definition)
            layer.bottom[:] = [aliases[name].pop(0) if aliases.get(name) else name for name in layer.bottom]
            if len(layer.top) < len(lowered.tops):
                layer.top.append(UNNAMED_TOP + " " * sum(UNNAMED_TOP in name for name in self.loss_weights))
            self.layers.append(layer)
            self.lowered.append(lowered)
            for place, (top, weight) in enumerate(zip(layer.top, lowered.loss_weights, strict=True)):
                counts_as_reader = bool(weight and layer.loss_weight)
                weighted, count = top, readers[index, top] + counts_as_reader
                if count > 1:
                    name = f"{top}_{layer.name}_{place}_split"
                    copies = [f"{name}_{number}" for number in range(count)]
                    self.layers.append(pb.LayerParameter(name=name, type="Split", bottom=[top], top=copies))
                    self.lowered.append(None)
                    weighted, aliases[top] = copies[0], copies[counts_as_reader:]
                if weight:
                    self.loss_weights[weighted] = weight

    def _mark_gradients(self) -> None:
        """A gradient flows where something learns below and a loss lies above, or everywhere if forced."""
        learning: set[str] = set()
        for index, (layer, lowered) in enumerate(zip(self.layers, self.lowered, strict=True)):
            below = [name in learning for name in layer.bottom]
            self.propagate_down[index] = list(layer.propagate_down) or below
            if any(below) or (lowered and any(parameter.learns for parameter in lowered.parameters)):
                self.needs_backward[index] = True
                learning.update(layer.top)
        reached = set(self.loss_weights)
        for index, layer in reversed(list(enumerate(self.layers))):
            self.needs_backward[index] &= not reached.isdisjoint(layer.top)
            flags = [flag and self.needs_backward[index] for flag in self.propagate_down[index]]
            reached.difference_update(layer.top)
            reached.update(name for name, flag in zip(layer.bottom, flags, strict=True) if flag)
            self.propagate_down[index] = [flag or self.is_forced for flag in flags]
            self.needs_backward[index] |= self.is_forced


def _blobs(layers: Iterable[pb.LayerParameter]) -> tuple[list[str], list[str], list[str]]:
    entering: dict[str, None] = {}
    is_unread: dict[str, bool] = {}
    for layer in layers:
        entering.update({name: None for name in layer.bottom if name not in is_unread})
        is_unread.update({name: False for name in layer.bottom if name in is_unread})
        is_unread.update(dict.fromkeys(layer.top, True))
    return list(entering), list(is_unread), [name for name, unread in is_unread.items() if unread]


def _readers(model: Model) -> dict[tuple[int, str], int]:
    """How many bottoms read each top, by its layer's index and its name."""
    counts: dict[tuple[int, str], int] = defaultdict(int)
    writers: dict[str, int] = {}
    for index, layer in enumerate(model.definition.layer):
        for name in layer.bottom:
            counts[writers[name], name] += 1
        for name in set(layer.top).intersection(layer.bottom):
            counts[writers[name], name] = 0  # an in-place layer cannot read a Split's top
        writers.update(dict.fromkeys(layer.top, index))
    return counts


def _copy(layer: pb.LayerParameter) -> pb.LayerParameter:
    copy = pb.LayerParameter()
    copy.CopyFrom(layer)
    copy.ClearField("blobs")
    return copy
