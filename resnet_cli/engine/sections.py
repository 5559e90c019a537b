"""Any run of a net's layers as programs of its own, which store only the blobs that are asked for."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.engine.program import Program
from resnet_cli.layer_types import Layer
from resnet_cli.ops.gradients import gradients
from resnet_cli.ops.graph import Array, Shape, Tensor, label, laid_out

KEPT_PROGRAMS = 3  # each has an arena, and a packed copy of the weights


def changing_leaves(layer: Layer) -> list[Tensor]:
    """What a layer reads besides its bottoms and weights: Dropout's key, or the state of an RNN."""
    return [*(leaf.tensor for leaf in layer.generated if leaf.every_pass), *layer.carried]


class Section:
    """`layers` of the net `owner`, working on its parameters. `shapes` has those of the blobs they read."""

    def __init__(self, owner: Net, layers: Sequence[pb.LayerParameter], shapes: Mapping[str, Shape]) -> None:
        entry = pb.LayerParameter(name="(entry)", type="Input", top=shapes)
        self.model = model = Model(pb.NetParameter(layer=[entry, *layers]), owner.phase, shapes)
        self.layers = model.layers[1:]
        self.changing_leaves = [leaf for layer in self.layers for leaf in changing_leaves(layer)]
        self._backend, self._storage = owner.backend, self._parameters(owner)
        self._gradients: dict[tuple[frozenset[str], frozenset[Tensor]], dict[Tensor, Tensor]] = {}
        self._seeds: dict[str, Tensor] = {}
        self._prepared: dict[frozenset[Tensor], int] = {}
        self._program = lru_cache(KEPT_PROGRAMS)(self._compiled)
        for leaf in model.generated:
            if not leaf.every_pass:
                self.load(leaf.tensor, np.asarray(leaf.fill(np.random.default_rng(0))))

    def load(self, leaf: Tensor, values: NDArray[Any]) -> None:
        if leaf not in self._storage:
            self._storage[leaf] = laid_out(self._backend.zeros(leaf.size), leaf.shape)
        self._backend.assign(self._storage[leaf], values)

    def seed(self, name: str) -> Tensor:
        """The leaf that holds the gradient of a blob, for `gradients` to start from."""
        return self._seeds.setdefault(name, Tensor(self.model.blobs[name].shape))

    def gradients(self, seeds: Iterable[str], wanted: Iterable[Tensor]) -> dict[Tensor, Tensor]:
        seeds, wanted = list(seeds), list(dict.fromkeys(wanted))
        if (key := (frozenset(seeds), frozenset(wanted))) not in self._gradients:
            found = gradients({self.model.blobs[name]: self.seed(name) for name in seeds}, wanted)
            label(found, "(gradient)", backward=True)
            self._gradients[key] = dict(zip(wanted, found, strict=True))
        return self._gradients[key]

    def run(self, results: Iterable[Tensor], weights_version: int) -> dict[Tensor, NDArray[Any]]:
        """NumPy copies of `results`. The weights are packed again whenever their version is another."""
        program = self._program(results := frozenset(results))
        if self._prepared.get(results) != weights_version:
            program.prepare()
            self._prepared[results] = weights_version
        program.run()
        return {x: np.array(self._backend.to_host(program.arrays[x])) for x in results}

    def _compiled(self, results: frozenset[Tensor]) -> Program:
        self._prepared.pop(results, None)
        return Program(self._backend, results, self._storage, self.model.unchanging)

    def _parameters(self, owner: Net) -> dict[Tensor, Array]:
        storage = {}
        for name, layer in self.model.weighted_layers.items():
            for parameter, array in zip(layer.parameters, owner.params[name], strict=True):
                if parameter.shape != array.shape:
                    raise layer.error(
                        f"with these input shapes it needs weights of shape {parameter.shape}, but it has "
                        f"{array.shape}. Only a net without InnerProduct layers takes any image size."
                    )
                storage[parameter.tensor] = array
                if parameter.updated:
                    storage[parameter.updated] = array
        return storage
