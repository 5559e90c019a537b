"""`caffe.Net`."""

from __future__ import annotations

import logging
import os
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from resnet_cli.caffe import settings
from resnet_cli.caffe.machine import Machine
from resnet_cli.config import filter_net, load_net, suggest
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.files import PathName
from resnet_cli.layer_types.python.blob import Blob, BlobList, Floats
from resnet_cli.layer_types.python.runner import UserLayer

logger = logging.getLogger(__name__)

Arrays: TypeAlias = dict[str, Floats]
Hook: TypeAlias = Callable[[int], object]  # is given a layer's index


class Net:
    """`Net(file, phase, level=0, stages=None, weights=None)`, or the older `Net(file, weights, phase)`."""

    def __init__(self, network_file: PathName, *args: Any, **kwargs: Any) -> None:
        if args and isinstance(args[0], str | os.PathLike):
            kwargs["weights"], args = args[0], args[1:]
        self._open(network_file, *args, **kwargs)

    def _open(
        self,
        path: PathName,
        phase: pb.Phase,
        level: int = 0,
        stages: Sequence[str] | None = None,
        weights: PathName | None = None,
    ) -> None:
        if phase not in (pb.TRAIN, pb.TEST):
            raise ResnetError(f"The phase must be caffe.TRAIN or caffe.TEST, not {phase!r}.")
        definition = filter_net(load_net(path), phase, stages or (), level)
        fed = FedNet(definition, settings.backend_for([definition]), settings.next_seed())
        self._attach(Machine(fed))
        if weights is not None:
            self.copy_from(weights)

    @classmethod
    def _of(cls, machine: Machine) -> Net:
        net = cls.__new__(cls)
        net._attach(machine)
        return net

    def _attach(self, machine: Machine) -> None:
        self._machine, wiring = machine, machine.wiring
        self._layer_names, self._blob_names = [layer.name for layer in wiring.layers], wiring.blobs
        self._hooks: dict[str, list[Hook]] = {}
        self.blobs: dict[str, Blob] = OrderedDict(machine.blobs)
        self.params: dict[str, BlobList] = OrderedDict(machine.weights.blobs)
        self.layers = [self._layer(index) for index in machine.everything]
        self.layer_dict = OrderedDict(zip(self._layer_names, self.layers, strict=True))
        self.inputs, self.outputs = list(wiring.inputs), list(wiring.outputs)
        self.top_names = OrderedDict((layer.name, list(layer.top)) for layer in wiring.layers)
        self.bottom_names = OrderedDict((layer.name, list(layer.bottom)) for layer in wiring.layers)
        self.blob_loss_weights = OrderedDict((x, wiring.loss_weights.get(x, 0.0)) for x in wiring.blobs)

    def _layer(self, index: int) -> UserLayer:
        wiring = self._machine.wiring
        lowered, layer = wiring.lowered[index], UserLayer()
        if lowered and lowered.runner:
            return lowered.runner.layer
        layer.type = wiring.layers[index].type
        if lowered and lowered.parameters:
            layer.blobs = self.params[lowered.name]
        return layer

    def forward(
        self,
        blobs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **inputs: NDArray[Any],
    ) -> Arrays:
        """Run the layers from `start` to `end`. Returns the data of the last tops, and of `blobs`."""
        names = self._known([*(self.top_names[self._named(end)] if end else self.outputs), *(blobs or ())])
        for name, values in self._checked(inputs, self.inputs, "inputs").items():
            self.blobs[name].data[...] = values
        self._run("forward", self._span(start, end), names)
        return {name: self.blobs[name].data for name in names}

    def backward(
        self,
        diffs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **outputs: NDArray[Any],
    ) -> Arrays:
        """Go back from `start` to `end`. Returns the diffs of the last bottoms, and of the blobs `diffs`."""
        names = self._known([*(self.bottom_names[self._named(end)] if end else self.inputs), *(diffs or ())])
        for name, values in self._checked(outputs, self.outputs, "outputs").items():
            self.blobs[name].diff[...] = values
        if not any(self._machine.wiring.needs_backward):
            logger.warning("backward() does nothing in a net without a loss. Add force_backward: true to it.")
        self._run("backward", self._span(end, start), names)
        return {name: self.blobs[name].diff for name in names}

    def forward_all(self, blobs: Iterable[str] | None = None, **inputs: NDArray[Any]) -> Arrays:
        """`forward` for any number of samples."""
        names = list(blobs or ())
        results = [_copies(self.forward(names, **batch)) for batch in self._batch(inputs)]
        return self._joined(results, inputs)

    def forward_backward_all(
        self, blobs: Iterable[str] | None = None, diffs: Iterable[str] | None = None, **arrays: NDArray[Any]
    ) -> tuple[Arrays, Arrays]:
        """`forward` and `backward` for any number of samples. The keywords are inputs and outputs' diffs."""
        data, gradients, blobs, diffs = [], [], list(blobs or ()), list(diffs or ())
        sides = ({x: arrays[x] for x in names if x in arrays} for names in (self.inputs, self.outputs))
        nothing: dict[str, Any] = {}
        for inputs, outputs in zip_longest(*map(self._batch, sides), fillvalue=nothing):
            data.append(_copies(self.forward(blobs, **inputs)))
            gradients.append(_copies(self.backward(diffs, **outputs)))
        return self._joined(data, arrays), self._joined(gradients, arrays)

    def reshape(self) -> None:
        """Bring all blobs to the shapes that follow from the inputs'. `forward` does so too."""
        self._machine.reshape()

    def clear_param_diffs(self) -> None:
        self._machine.weights.clear_diffs()

    def set_input_arrays(self, data: NDArray[Any], labels: NDArray[Any]) -> None:
        """Give the MemoryData layer its samples."""
        if not self._machine.memory:
            raise ResnetError("set_input_arrays needs a net with a MemoryData layer.")
        next(iter(self._machine.memory.values())).set(data, labels)

    def copy_from(self, weights: PathName) -> None:
        """Load the layers of the same name from a weights file."""
        self._machine.weights.copy_from(os.fspath(weights))

    def load_hdf5(self, weights: PathName) -> None:
        self._machine.weights.copy_from(os.fspath(weights), is_hdf5=True)

    def share_with(self, other: Net) -> None:
        """From now on, use the weights of the layers of `other` that have the same name."""
        self._machine.weights.share(other._machine.weights)

    def save(self, path: PathName) -> None:
        self._machine.weights.save(Path(path))

    def save_hdf5(self, path: PathName) -> None:
        self._machine.weights.save_hdf5(Path(path))

    def before_forward(self, hook: Hook) -> None:
        """With any hook, `forward` and `backward` go one layer at a time, which is slower."""
        self._hooks.setdefault("before forward", []).append(hook)

    def after_forward(self, hook: Hook) -> None:
        self._hooks.setdefault("after forward", []).append(hook)

    def before_backward(self, hook: Hook) -> None:
        self._hooks.setdefault("before backward", []).append(hook)

    def after_backward(self, hook: Hook) -> None:
        self._hooks.setdefault("after backward", []).append(hook)

    # These are private in pycaffe too, but scripts use them.

    def _forward(self, first: int, last: int) -> float:
        """Returns the weighted loss of these layers."""
        wiring, span = self._machine.wiring, range(first, last + 1)
        losses = [name for name in wiring.flow(span).tops if name in wiring.loss_weights]
        self._run("forward", span, losses)
        return sum(float(self.blobs[name].data.sum()) * wiring.loss_weights[name] for name in losses)

    def _backward(self, last: int, first: int) -> None:
        self._run("backward", range(first, last + 1), [])

    def _top_ids(self, index: int) -> list[int]:
        return list(map(self._blob_names.index, self._machine.wiring.layers[index].top))

    def _bottom_ids(self, index: int) -> list[int]:
        return list(map(self._blob_names.index, self._machine.wiring.layers[index].bottom))

    def _batch(self, arrays: Mapping[str, NDArray[Any]]) -> Iterator[dict[str, Any]]:
        """Whole batches, the last one filled up with zeros."""
        for start in range(0, _samples(arrays), self._batch_size):
            parts = {name: np.asarray(x[start : start + self._batch_size]) for name, x in arrays.items()}
            yield {
                name: np.pad(part, [(0, self._batch_size - len(part))] + [(0, 0)] * (part.ndim - 1))
                for name, part in parts.items()
            }

    @property
    def _batch_size(self) -> int:
        return next(iter(self.blobs.values())).shape[0]

    def _joined(self, results: Sequence[Arrays], given: Mapping[str, NDArray[Any]]) -> Arrays:
        """The batches' results end to end, without those of the zeros that filled the last one up."""
        if not results:
            raise ResnetError(f"Give an array of at least one sample for each of {self.inputs}.")
        joined, padded = {}, len(results) * self._batch_size
        for name in results[0]:
            whole = np.concatenate([np.atleast_1d(each[name]) for each in results])
            joined[name] = whole[: _samples(given)] if len(whole) == padded else whole
        return joined

    def _run(self, direction: str, span: range, keep: Sequence[str]) -> None:
        run = self._machine.forward if direction == "forward" else self._machine.backward
        before, after = (self._hooks.get(f"{when} {direction}", []) for when in ("before", "after"))
        if not before and not after:
            return run(span, keep)
        for index in span if direction == "forward" else reversed(span):
            for hook in before:
                hook(index)
            run(range(index, index + 1), keep)
            for hook in after:
                hook(index)

    def _span(self, first: str | None, last: str | None) -> range:
        start = self._layer_names.index(self._named(first)) if first else 0
        return range(start, self._layer_names.index(self._named(last)) + 1 if last else len(self.layers))

    def _named(self, layer: str) -> str:
        if layer not in self.top_names:
            raise ResnetError(f"The net has no layer '{layer}'.{suggest(layer, self._layer_names)}")
        return layer

    def _known(self, names: list[str]) -> list[str]:
        for name in names:
            if name not in self.blobs:
                raise ResnetError(f"The net has no blob '{name}'.{suggest(name, self.blobs)}")
        return names

    def _checked(self, arrays: Mapping[str, Any], names: list[str], kind: str) -> Mapping[str, Any]:
        if arrays and set(arrays) != set(names):
            raise ResnetError(f"The keywords must be all of the net's {kind}, {names}, not {list(arrays)}.")
        for name, values in arrays.items():
            if np.shape(values)[:1] != self.blobs[name].shape[:1]:
                raise ResnetError(
                    f"'{name}' has shape {self.blobs[name].shape}, and the array has {np.shape(values)}. "
                    "Reshape the input blob first, or use forward_all."
                )
        return arrays


def _copies(arrays: Arrays) -> Arrays:
    return {name: array.copy() for name, array in arrays.items()}


def _samples(arrays: Mapping[str, NDArray[Any]]) -> int:
    if len(counts := {len(array) for array in arrays.values()}) > 1:
        raise ResnetError(f"The arrays must have the same number of samples, but have {sorted(counts)}.")
    return min(counts, default=0)
