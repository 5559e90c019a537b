"""A model bound to memory and a back end: fill `inputs`, run a pass, read `outputs`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from resnet_cli import backends
from resnet_cli.config import schema as pb
from resnet_cli.config import suggest
from resnet_cli.engine.garbage import collector_paused
from resnet_cli.engine.limits import check_memory
from resnet_cli.engine.model import Model, warn_about
from resnet_cli.engine.parameters import ParameterStore
from resnet_cli.engine.program import Program
from resnet_cli.errors import ResnetError
from resnet_cli.layer_types import Generated, Layer, Parameter
from resnet_cli.layer_types.normalization import check_batch_statistics
from resnet_cli.layer_types.python.runner import paused
from resnet_cli.ops.graph import Array, Shape, Tensor, laid_out

# Where each parameter lives: a store, and the parameter by which that store knows it.
Homes = dict[Parameter, tuple[ParameterStore, Parameter]]


class _Inputs(dict[str, Array]):
    """Assigning to a name fills the net's array, which is the one that it reads."""

    def __init__(self, backend: backends.Backend, arrays: Mapping[str, Array]) -> None:
        super().__init__(arrays)
        self._backend = backend

    def __setitem__(self, name: str, values: Array) -> None:
        if name not in self:
            raise ResnetError(f"The net has no input '{name}'.{suggest(name, self)}")
        if values is not self[name]:
            values, shape = np.asarray(values, self[name].dtype), self[name].shape
            if values.shape not in (shape, ()):
                raise ResnetError(f"The input '{name}' has shape {shape}, not {values.shape}.")
            self._backend.assign(self[name], np.broadcast_to(values, shape))

    def update(self, *given: Any, **named: Array) -> None:
        for name, values in dict(*given, **named).items():
            self[name] = values


class Net:
    """The layers of `definition`, which `config.filter_net` has chosen for `phase`.

    Layers that `share` has too, by name, use its parameters. The others are filled from `seed`, unless
    `fill` is false because weights are about to be loaded. Only the outputs outlive a pass, and the blobs
    named in `keep`. Arrays are the back end's, except those of `blobs`. `like` is as in Model.
    """

    @collector_paused()
    def __init__(
        self,
        definition: pb.NetParameter,
        phase: pb.Phase,
        input_shapes: Mapping[str, Shape] | None = None,
        backend: backends.Backend | None = None,
        share: Net | None = None,
        seed: int = 0,
        keep: Iterable[str] = (),
        fill: bool = True,
        like: Model | None = None,
    ) -> None:
        self.definition, self.phase, self.seed = definition, phase, seed
        self.backend: backends.Backend = backend or (share.backend if share else backends.select())
        self.model = model = Model(definition, phase, input_shapes, like)
        self.loss_weights = model.loss_weights
        self._keep = {name: self._blob(name) for name in keep}
        model.log_warnings()
        check_memory(model, self.backend, backward=phase == pb.TRAIN, shares_parameters=share is not None)

        self.homes: Homes = self._borrow(share) if share else {}
        self.store = ParameterStore(self.backend, [p for p in model.parameters if p not in self.homes])
        self.homes.update({parameter: (self.store, parameter) for parameter in self.store.parameters})
        rng = self._generator()
        if fill:
            self.store.fill(rng)

        leaves = [*model.inputs.values(), *(s.tensor for s in model.generated), *model.carried]
        self._storage = {x: self._zeros(x) for x in (*leaves, *model.carried.values())}
        views = {p.tensor: store.view(store.values, own) for p, (store, own) in self.homes.items()}
        self._storage.update(views)
        self._storage.update({p.updated: self._storage[p.tensor] for p in model.parameters if p.updated})
        self._draw(model.generated, rng)
        self._noisy = [leaf for leaf in model.generated if leaf.every_pass]
        self._latest: Program | None = None  # what ran last, and so holds the outputs

        self.inputs = _Inputs(self.backend, {name: self._storage[x] for name, x in model.inputs.items()})
        self.params = {
            name: [self._storage[parameter.tensor] for parameter in layer.parameters]
            for name, layer in model.weighted_layers.items()
        }

    def forward(self, key: int = 0, same_weights: bool = False) -> dict[str, Array]:
        """Run the net and return its outputs. Dropout's noise is a function of the seed and `key`.

        `same_weights` promises that no parameter has changed since the last call, which saves repacking them.
        """
        if not same_weights or self._latest is not self.inference:
            self.inference.prepare()
        self.begin(self.inference, key).run()
        return self.outputs

    def forward_backward(self, key: int = 0) -> None:
        """Run the net, and overwrite the store's gradients with those of the loss."""
        self.begin(self.training, key).run()

    def begin(self, program: Program, key: int) -> Program:
        """Get ready for a pass of `inference` or `training`, whose calls the caller then makes."""
        for state, value in self.model.carried.items():
            self._storage[state][...] = self._storage[value]
        if self._noisy:
            self._draw(self._noisy, self._generator(1, key))
        self._latest = program
        return program

    @cached_property
    def inference(self) -> Program:
        results = self.model.results(False, self._keep.values())
        return Program(self.backend, results, self._storage, self.model.unchanging)

    @cached_property
    def training(self) -> Program:
        check_batch_statistics(self.model.layers)
        places = {
            self.model.gradients[parameter]: store.view(store.gradients, own)
            for parameter, (store, own) in self.homes.items()
            if parameter.learns and own.learns
        }
        return Program(self.backend, self.model.results(True, self._keep.values()), self._storage | places)

    @property
    def outputs(self) -> dict[str, Array]:
        """The tops that no layer reads, sorted by name. The next pass overwrites them."""
        return {name: self._result(x) for name, x in self.model.outputs.items()}

    @property
    def kept(self) -> dict[str, Array]:
        return {name: self._result(x) for name, x in self._keep.items()}

    @property
    def kept_names(self) -> list[str]:
        return list(self._keep)

    @property
    def carried(self) -> list[Array]:
        """The states that recurrent layers take into the next pass."""
        return [self._storage[value] for value in self.model.carried.values()]

    @property
    def loss(self) -> Array:
        """The weighted total, as one value."""
        return self._result(self.model.loss)

    @property
    def blobs(self) -> dict[str, Array]:
        """NumPy copies of all blobs. This is slow: it runs the net again, unfused, and changes nothing."""
        arrays = self._inspect()
        return {name: np.array(self.backend.to_host(arrays[x])) for name, x in self.model.blobs.items()}

    def leaf(self, x: Tensor) -> Array:
        """The memory of an input, or of a leaf that the net fills itself."""
        return self._storage[x]

    def first_bad_layer(self) -> str | None:
        """The first layer with a weight or top that is not finite, else the last with such a gradient."""
        arrays, xp = self._inspect(), self.backend.xp
        suspects = [
            (layer.name, arrays[x])
            for layer in self.model.layers
            for x in (*(parameter.tensor for parameter in layer.parameters), *layer.tops)
        ]
        if self._latest and self.phase == pb.TRAIN:
            learning = [parameter for parameter in reversed(self.store.parameters) if parameter.learns]
            suspects += [(p.layer, self.store.view(self.store.gradients, p)) for p in learning]
        return next((name for name, array in suspects if not xp.isfinite(array).all()), None)

    def resized(self, input_shapes: Mapping[str, Shape]) -> Net:
        """A twin with other input shapes, which shares this net's parameters."""
        shared = self.backend, self, self.seed, self._keep
        return type(self)(self.definition, self.phase, input_shapes, *shared, like=self.model)

    def with_batch(self, size: int) -> Net:
        return self.resized({name: (size, *x.shape[1:]) for name, x in self.model.inputs.items()})

    def _borrow(self, lender: Net) -> Homes:
        homes: Homes = {}
        for name, layer in self.model.weighted_layers.items():
            if theirs := lender.model.weighted_layers.get(name):
                _check_same_blobs(layer, theirs)
                lent = map(lender.homes.__getitem__, theirs.parameters)
                homes.update(zip(layer.parameters, lent, strict=True))
        alone = [layer for layer in self.model.layers if not all(p in homes for p in layer.parameters)]
        message = "the training net has no layer of this name, so its weights are never trained."
        warn_about(alone, message, "name")
        return homes

    def _blob(self, name: str) -> Tensor:
        if name not in self.model.blobs:
            raise ResnetError(f"The net has no blob '{name}'.{suggest(name, self.model.blobs)}")
        return self.model.blobs[name]

    def _zeros(self, x: Tensor) -> Array:
        return laid_out(self.backend.zeros(x.size), x.shape)

    def _generator(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([number % 2**64 for number in (self.seed, *keys)])

    def _draw(self, leaves: Iterable[Generated], rng: np.random.Generator) -> None:
        for leaf in leaves:
            self.backend.assign(self._storage[leaf.tensor], np.asarray(leaf.fill(rng)))

    def _result(self, x: Tensor) -> Array:
        if self._latest is None:
            raise ResnetError("The net has no results yet. Call forward() first.")
        return self._latest.arrays[x]

    def _inspect(self) -> Mapping[Tensor, Array]:
        with paused(self.model.runners):
            self._inspection.run()
        return self._inspection.arrays

    @cached_property
    def _inspection(self) -> Program:
        """Keeps every top, and writes nothing that the other programs read."""
        leaves = {x: array for x, array in self._storage.items() if x.node is None}
        return Program(self.backend, [top for layer in self.model.layers for top in layer.tops], leaves)


def _check_same_blobs(layer: Layer, theirs: Layer) -> None:
    needed, offered = ([parameter.shape for parameter in each.parameters] for each in (layer, theirs))
    if needed != offered:
        raise layer.error(
            f"it needs weights of shapes {needed}, but in the training net it has {offered}. "
            "Give both nets the same layer and the same input size."
        )
