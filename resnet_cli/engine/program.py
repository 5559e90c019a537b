"""From a graph to a flat list of calls on planned memory."""

from collections.abc import Collection, Iterable, Mapping

from resnet_cli.backends.base import Backend, Call, Step
from resnet_cli.engine.garbage import collector_paused
from resnet_cli.engine.memory import plan_memory
from resnet_cli.ops.graph import Array, Tensor, ancestors, laid_out


class Plan:
    """The steps that compute `outputs`, and the arena that they need. Nothing is allocated or compiled.

    `stored` tensors have memory of their own. Steps that read only `constants` (the weights of a test net)
    are set apart in `preparation`, to be run only when those change.
    """

    @collector_paused()
    def __init__(
        self,
        backend: Backend,
        outputs: Iterable[Tensor],
        stored: Collection[Tensor] = (),
        constants: Iterable[Tensor] = (),
    ) -> None:
        kept, settled = set(outputs), set(constants)
        self.preparation: list[Step] = []
        self.steps: list[Step] = []
        for step in backend.lower(ancestors(kept), kept | set(stored)):
            if step.reads and settled.issuperset(step.reads) and not any(y in stored for y in step.writes):
                settled.update(step.writes)
                self.preparation.append(step)
            else:
                self.steps.append(step)
        prepared = settled.intersection(x for step in self.steps for x in step.reads)
        self.memory = plan_memory([*self.preparation, *self.steps], kept | prepared, set(stored))


class Program(Plan):
    """A plan bound to arrays: call `run()`, then read `arrays[output]`.

    `storage` gives a `laid_out` array for every leaf, and for any output that belongs in a particular place.
    To update a leaf, give its new value the leaf's own array; the node that computes that value must be
    pointwise, and the leaf's last reader.
    """

    @collector_paused()
    def __init__(
        self,
        backend: Backend,
        outputs: Iterable[Tensor],
        storage: Mapping[Tensor, Array],
        constants: Iterable[Tensor] = (),
    ) -> None:
        super().__init__(backend, outputs, storage.keys(), constants)
        arena = backend.zeros(self.memory.size)
        self.arrays: dict[Tensor, Array] = dict(storage)
        for x, offset in self.memory.offsets.items():
            self.arrays[x] = laid_out(arena[offset : offset + x.size], x.shape)
        self.prepare: Call = backend.link([step.bind(self.arrays) for step in self.preparation])
        self.calls = [step.bind(self.arrays) for step in self.steps]  # `backend.link` joins any run of them
        self.run: Call = backend.link(self.calls)
