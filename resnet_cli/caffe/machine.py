"""Caffe's view of a running net: blobs that keep their values, and passes over any span of layers."""

import weakref
from collections.abc import Collection, Iterable
from functools import partial
from itertools import groupby

import numpy as np

from resnet_cli.caffe.data_layers import Counter, MemoryData, Reader
from resnet_cli.caffe.passes import Backward, Forward, Sections, Value
from resnet_cli.caffe.weights import Version, Weights
from resnet_cli.caffe.wiring import UNCOMPILED_TYPES, Wiring
from resnet_cli.data import FEED_TYPES
from resnet_cli.engine.net import Net
from resnet_cli.engine.sections import changing_leaves
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.layer_types import Layer
from resnet_cli.layer_types.python.blob import Blob, Floats, Mirror
from resnet_cli.layer_types.python.runner import Runner
from resnet_cli.ops.graph import Array, Shape


class Machine:
    """`fed` holds the weights and the data. `lender` has the weights that it shares, as a test net does."""

    def __init__(self, fed: FedNet, lender: Weights | None = None, reader: Reader | None = None) -> None:
        self.fed, self.reader = fed, reader or Counter()
        weakref.finalize(self, fed.close)  # pycaffe has no close()
        self.wiring, self.weights = Wiring(fed.net.model), Weights(fed.net, lender)
        self.everything = range(len(self.wiring.layers))
        self.blobs = {name: Blob() for name in self.wiring.blobs}
        self.memory = {each.name: MemoryData(each) for each in self._layers_of("MemoryData")}
        self._sections = Sections(fed.net, self.wiring)
        self._latest: dict[int, Forward] = {}  # the pass that last ran each compiled layer
        self._states: dict[int, list[Floats]] = {}  # what each recurrent layer starts its next pass with
        self._rng = np.random.default_rng(fed.net.seed)
        for layer in self._layers_of(*UNCOMPILED_TYPES):
            self._reshape_blobs(zip(layer.definition.top, (top.shape for top in layer.tops), strict=True))
        for layer in self._layers_of("DummyData"):
            self._assign(layer.definition.top, [self._host(fed.net.leaf(top)) for top in layer.tops])
        self.reshape()

    def reshape(self) -> None:
        """Give every blob the shape that follows from those of the inputs."""
        for span in self.wiring.flow(self.everything).runs:
            layer = self.wiring.layers[span.start]
            if runner := self._runner(span):
                runner.reshape([self.blobs[name].shape for name in layer.bottom])
                self._reshape_blobs(zip(layer.top, runner.top_shapes, strict=True))
            elif layer.type not in UNCOMPILED_TYPES:
                shapes = {name: self.blobs[name].shape for name in self.wiring.flow(span).entering}
                tops = self._sections.get(span, shapes).model.blobs
                self._reshape_blobs((name, tops[name].shape) for name in self.wiring.flow(span).tops)

    def forward(self, span: range, keep: Collection[str] = ()) -> None:
        """`keep` names blobs that will be read, besides those that were read after the last pass."""
        has_batch = False
        for run in self.wiring.flow(span).runs:
            layer, lowered = self.wiring.layers[run.start], self.wiring.lowered[run.start]
            if runner := self._runner(run):
                self._assign(layer.top, runner.forward([self.blobs[x].values.read() for x in layer.bottom]))
            elif layer.type in FEED_TYPES:
                if not has_batch:
                    self.fed.read(self.reader.position, self.fed.batch_size)
                    self.reader.position += self.fed.batch_size
                    has_batch = True
                self._assign(layer.top, [self._host(self.fed.net.inputs[name]) for name in layer.top])
            elif layer.type == "MemoryData":
                self._assign(layer.top, self.memory[layer.name].next_batch())
            elif layer.type == "DummyData" and lowered:
                for name, leaf in zip(layer.top, lowered.generated, strict=True):
                    if leaf.every_pass:
                        self._assign([name], [np.asarray(leaf.fill(self._rng), np.float32)])
            elif layer.type != "Input":
                self._compiled_forward(run, keep)

    def backward(self, span: range, keep: Collection[str] = ()) -> None:
        """Overwrite the bottoms' diffs, and add to those of the weights."""
        for run in reversed(self.wiring.flow(span).runs):
            if not any(self.wiring.needs_backward[index] for index in run):
                continue
            if runner := self._runner(run):
                diffs = [self.blobs[name].gradient.read() for name in self.wiring.layers[run.start].top]
                runner.backward(diffs, self.wiring.propagate_down[run.start])
                self._take_diffs(run.start, runner)
            elif self.wiring.layers[run.start].type not in UNCOMPILED_TYPES:
                for latest, indices in groupby(reversed(run), self._latest.get):
                    last, *others = indices
                    part = range(last - len(others), last + 1)
                    self._compiled_backward(latest.part(part) if latest else self._new_pass(part), keep)

    def adopt(self, net: Net, weights: Version, backward: bool) -> None:
        """Show the pass that a solver has just made in `net`, with the `weights` of that time."""
        model, runs = net.model, self.wiring.flow(self.everything).runs
        places = (index for index, layer in enumerate(self.wiring.lowered) if layer)
        layers = dict(zip(places, model.layers, strict=True))
        for run in runs:
            layer = self.wiring.layers[run.start]
            if runner := self._runner(run):
                self._assign(layer.top, [blob.values.read() for blob in runner.top])
            elif layer.type in UNCOMPILED_TYPES:
                self._assign(layer.top, [self._host(net.leaf(top)) for top in layers[run.start].tops])
            else:
                leaves = {
                    index: [np.array(self._host(net.leaf(leaf))) for leaf in changing]
                    for index in run
                    if index in layers and (changing := changing_leaves(layers[index]))
                }
                made = Forward(self._sections, run, self._entering(run), leaves, weights)
                tops = set(self.wiring.flow(run).tops)
                made.known = {
                    name: np.array(self._host(x)) for name, x in net.outputs.items() if name in tops
                }
                self._show(made)
        for run in reversed(runs) if backward else ():
            if runner := self._runner(run):
                self._take_diffs(run.start, runner)
            elif run.start in self._latest:
                self._show_diffs(self._new_backward(self._latest[run.start]))

    def fill(self, net: Net) -> None:
        """Before a solver's pass in `net`, give it the inputs that come from the script."""
        for layer in net.model.layers:
            definition = layer.definition
            if definition.type == "MemoryData":
                batch = self.memory[layer.name].next_batch()
                for top, values in zip(layer.tops, batch, strict=False):
                    net.backend.assign(net.leaf(top), values.reshape(top.shape))
            elif definition.type in ("Input", "DummyData"):  # a random top is then drawn afresh
                for name, top in zip(definition.top, layer.tops, strict=True):
                    if (shape := self.blobs[name].shape) != top.shape:
                        raise layer.error(f"'{name}' was reshaped to {shape}, but here it needs {top.shape}.")
                    net.backend.assign(net.leaf(top), self.blobs[name].values.read())

    def _compiled_forward(self, span: range, keep: Collection[str]) -> None:
        made = self._new_pass(span)
        section = made.section()
        statistics = [parameter.updated for parameter in section.model.parameters if parameter.updated]
        names = {
            name
            for name in self.wiring.flow(span).tops
            if name in keep or _is_watched(self.blobs[name].values)
        }
        names.update(self.wiring.flow(span).unread)
        if statistics:
            self.weights.history.before_change()
            made.weights = self.weights.history.now
        results = made.run(names, [*statistics, *section.model.carried.values()])
        if statistics:
            self.weights.pull(statistics_only=True)
        for index, layer in zip(span, section.layers, strict=True):
            if layer.carried:
                self._states[index] = [results[value] for value in layer.carried.values()]
        self._show(made)

    def _new_pass(self, span: range) -> Forward:
        self.weights.push()
        leaves: dict[int, list[Floats]] = {}
        made = Forward(self._sections, span, self._entering(span), leaves, self.weights.history.now)
        for index, layer in zip(span, made.section().layers, strict=True):
            if layer.generated or layer.carried:
                noise = [np.asarray(leaf.fill(self._rng)) for leaf in layer.generated if leaf.every_pass]
                fresh = [np.zeros(leaf.shape, np.float32) for leaf in layer.carried]
                states = self._states.get(index, fresh)
                leaves[index] = noise + (states if states and states[0].shape == fresh[0].shape else fresh)
        return made

    def _show(self, made: Forward) -> None:
        self._latest.update(dict.fromkeys(made.span, made))
        tops, names = made.section().model.blobs, self.wiring.flow(made.span).tops
        for name in names:
            self._reshape_diff(name, tops[name].shape)
            self.blobs[name].defer(tops[name].shape, partial(made.value, name))

    def _compiled_backward(self, forward: Forward, keep: Collection[str]) -> None:
        made, written = self._new_backward(forward), self.wiring.flow(forward.span).diffs
        needed = {*keep, *forward.inputs}
        names = [name for name in written if name in needed or _is_watched(self.blobs[name].gradient)]
        for (layer, number), gradient in made.run(names, with_weights=True).items():
            mirror = self.weights.blobs[layer][number].gradient
            gradient += mirror.read()
            mirror.defer(gradient.shape, partial(np.asarray, gradient))
        self._show_diffs(made)

    def _new_backward(self, forward: Forward) -> Backward:
        seeds = self.wiring.flow(forward.span).seeds
        return Backward(forward, {name: self.blobs[name].gradient.frozen() for name in seeds})

    def _show_diffs(self, made: Backward) -> None:
        for name in self.wiring.flow(made.forward.span).diffs:
            self.blobs[name].gradient.defer(self.blobs[name].shape, partial(made.diff, name))

    def _take_diffs(self, index: int, runner: Runner) -> None:
        bottoms = zip(self.wiring.layers[index].bottom, runner.bottom, strict=True)
        for (name, blob), flag in zip(bottoms, self.wiring.propagate_down[index], strict=True):
            if flag:
                self.blobs[name].gradient.assign(blob.gradient.read())

    def _entering(self, span: range) -> dict[str, Value]:
        blobs = {name: self.blobs[name] for name in self.wiring.flow(span).entering}
        return {name: Value(blob.shape, blob.values.frozen()) for name, blob in blobs.items()}

    def _assign(self, names: Iterable[str], arrays: Iterable[Floats]) -> None:
        for name, values in zip(names, arrays, strict=False):
            self._reshape_diff(name, values.shape)
            self.blobs[name].assign(values)

    def _reshape_blobs(self, shapes: Iterable[tuple[str, Shape]]) -> None:
        for name, shape in shapes:
            self._reshape_diff(name, shape)
            self.blobs[name].reshape(*shape)

    def _reshape_diff(self, name: str, shape: Shape) -> None:
        """A loss's diff holds its weight, and a backward pass starts from that."""
        weight, mirror = self.wiring.loss_weights.get(name), self.blobs[name].gradient
        if weight and (shape != mirror.shape or not mirror.revision):
            mirror.assign(np.full(shape, weight, np.float32))

    def _runner(self, span: range) -> Runner | None:
        layer = self.wiring.lowered[span.start]
        return layer.runner if layer else None

    def _layers_of(self, *types: str) -> list[Layer]:
        return [layer for layer in self.fed.net.model.layers if layer.definition.type in types]

    def _host(self, array: Array) -> Floats:
        return np.asarray(self.fed.net.backend.to_host(array))


def _is_watched(mirror: Mirror) -> bool:
    """Whether the script has read the result of the last pass here, or could read the next at any time."""
    return mirror.is_held or mirror.was_fetched
