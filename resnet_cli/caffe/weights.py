"""A net's parameters as blobs, kept in step with the engine's arrays."""

from __future__ import annotations

import io
import itertools
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from resnet_cli.config import array_to_blob
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.engine.parameters import ParameterStore
from resnet_cli.engine.weights import copy_weights
from resnet_cli.errors import ResnetError, require
from resnet_cli.files import write_atomically
from resnet_cli.layer_types import Parameter
from resnet_cli.layer_types.python.blob import Blob, BlobList, Floats, Mirror
from resnet_cli.ops.graph import Array
from resnet_cli.runs import wire
from resnet_cli.runs.weights import open_weights
from resnet_cli.training.snapshot import layer_field

_version_numbers = itertools.count()


class Version:
    """The weights at one time. `saved` gets their values if they change while something needs them."""

    def __init__(self) -> None:
        self.number = next(_version_numbers)
        self.saved: dict[ParameterStore, Array] = {}

    @contextmanager
    def restored(self) -> Iterator[None]:
        newer = {store: store.values.copy() for store in self.saved}
        for store, values in self.saved.items():
            store.values[...] = values
        try:
            yield
        finally:
            for store, values in newer.items():
                store.values[...] = values


class History:
    """The versions of the weights of a net, or of all nets of a solver."""

    def __init__(self) -> None:
        self.stores: list[ParameterStore] = []
        self.now = Version()

    def before_change(self) -> None:
        reference, self.now = weakref.ref(self.now), Version()
        if old := reference():
            old.saved = {store: store.values.copy() for store in self.stores}


class Weights:
    """Each layer's `blobs`. Call `push` before a pass, and `pull` after the engine has changed them."""

    def __init__(self, net: Net, lender: Weights | None = None) -> None:
        self._net = net
        self.history: History = lender.history if lender else History()
        self.history.stores.append(net.store)
        self.blobs: dict[str, BlobList] = {}
        self._blob_of: dict[Parameter, Blob] = {}
        self._pushed: dict[Parameter, tuple[Mirror, int]] = {}  # the revision that the engine has
        self._arrays: dict[Parameter, Array] = {}
        for name, layer in net.model.weighted_layers.items():
            blobs = layer.runner.layer.blobs if layer.runner else BlobList(Blob() for _ in layer.parameters)
            self.blobs[name] = blobs
            for parameter, blob, array in zip(layer.parameters, blobs, net.params[name], strict=True):
                first = self._blob_of.setdefault(parameter, blob)
                blob.values, blob.gradient = first.values, first.gradient
                self._arrays[parameter] = array
        self.pull()
        if lender:
            self.share(lender)

    def share(self, lender: Weights) -> None:
        """Use the values of the lender's layers of the same name. Each net keeps its own diffs."""
        layers = self._net.model.weighted_layers
        for name in self.blobs.keys() & lender.blobs.keys():
            ours, theirs = ([blob.shape for blob in each.blobs[name]] for each in (self, lender))
            if ours != theirs:
                raise layers[name].error(f"it has weights of shapes {ours}, and the other net has {theirs}.")
        lent = {
            ours.values: theirs.values
            for name in self.blobs.keys() & lender.blobs.keys()
            for ours, theirs in zip(self.blobs[name], lender.blobs[name], strict=True)
        }
        for blob in itertools.chain(*self.blobs.values()):
            blob.values = lent.get(blob.values, blob.values)

    def push(self) -> None:
        backend, changes = self._net.backend, []
        for parameter, blob in self._blob_of.items():
            mirror, array = blob.values, self._arrays[parameter]
            if self._pushed.get(parameter) == (mirror, mirror.revision):
                continue
            if mirror.shape != array.shape:
                raise ResnetError(
                    f"A parameter of layer '{parameter.layer}' was reshaped to {mirror.shape}, but the "
                    f"layer needs {array.shape}. Change the layer in the net's file instead."
                )
            values = mirror.read()
            if values is not array and not np.array_equal(values, backend.to_host(array)):
                changes.append((array, values))
            if not mirror.is_held:  # or else it may change without a new revision
                self._pushed[parameter] = mirror, mirror.revision
        if changes:
            self.history.before_change()
        for array, values in changes:
            backend.assign(array, values)

    def pull(self, statistics_only: bool = False) -> None:
        for parameter, blob in self._blob_of.items():
            if parameter.updated or not statistics_only:
                blob.defer(parameter.shape, partial(self._net.backend.to_host, self._arrays[parameter]))
                if not blob.values.is_held:
                    self._pushed[parameter] = blob.values, blob.values.revision

    def clear_diffs(self) -> None:
        for blob in self._blob_of.values():
            blob.gradient.defer(blob.shape, partial(np.broadcast_to, np.float32(0), blob.shape))

    def pull_diffs(self) -> None:
        """Show the gradients that a solver's pass has left in the store."""
        for blob, array in self._stored_gradients():
            blob.gradient.assign(self._net.backend.to_host(array))

    def push_diffs(self) -> None:
        for blob, array in self._stored_gradients():
            self._net.backend.assign(array, blob.gradient.read())

    def _stored_gradients(self) -> Iterator[tuple[Blob, Array]]:
        store = self._net.store
        return ((self._blob_of[p], store.view(store.gradients, p)) for p in store.parameters if p.learns)

    def show_update(self, before: Version, after: Version) -> None:
        """After a solver's step, Caffe's diffs hold what was subtracted from the weights."""
        self.clear_diffs()
        for parameter, blob in self._blob_of.items():
            if parameter.learns:
                blob.gradient.defer(blob.shape, partial(self._difference, parameter, before, after))

    def _difference(self, parameter: Parameter, before: Version, after: Version) -> Floats:
        store, own = self._net.homes[parameter]
        old, new = (store.view(each.saved.get(store, store.values), own) for each in (before, after))
        return np.asarray(store.backend.to_host(old - new))

    def copy_from(self, name: str, is_hdf5: bool = False) -> None:
        self.push()
        self.history.before_change()
        if is_hdf5 or name.endswith(".h5"):
            copy_weights(self._net, _read_hdf5(name), name)
        else:
            open_weights(name).copy_into(self._net)
        self.pull()

    def save(self, path: Path) -> None:
        content: wire.Chunks = [pb.NetParameter(name=self._net.definition.name).SerializeToString()]
        for layer in self._net.model.layers:
            content += layer_field(layer, [blob.values.read() for blob in self.blobs.get(layer.name, ())])
        write_atomically(path, wire.serialized(content))

    def save_hdf5(self, path: Path) -> None:
        content = io.BytesIO()
        with require("h5py", extra="hdf5").File(content, "w") as stored:
            for name, blobs in self.blobs.items():
                for index, blob in enumerate(blobs):
                    stored[f"data/{name}/{index}"] = blob.values.read()
        write_atomically(path, [content.getbuffer()])


def _read_hdf5(name: str) -> pb.NetParameter:
    """Caffe stores a layer's blobs as data/LAYER/0, data/LAYER/1 and so on."""
    h5py, layers = require("h5py", extra="hdf5"), pb.NetParameter()

    def visit(layer: str, group: Any) -> None:
        if isinstance(group, h5py.Group) and isinstance(group.get("0"), h5py.Dataset):
            layers.layer.add(name=layer, blobs=[array_to_blob(group[str(i)][()]) for i in range(len(group))])

    try:
        with h5py.File(name, "r") as stored:
            stored["data"].visititems(visit)
    except (OSError, KeyError) as problem:
        raise ResnetError(f"Cannot read {name} as HDF5 weights: {problem}") from None
    return layers
