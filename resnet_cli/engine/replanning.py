"""A net whose Python layers may change their tops' shapes in any pass."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import numpy as np

from resnet_cli.backends.base import Call, Step
from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.engine.program import Program
from resnet_cli.errors import ResnetError
from resnet_cli.layer_types.python.lowering import ShapesChanged
from resnet_cli.layer_types.python.runner import Runner, paused
from resnet_cli.ops.graph import Array, Shape, Tensor

KEPT_PLANS = 4  # each has an arena of its own


class _OneCall:
    """What a solver uses of a Program, for a pass whose steps are known only once it runs."""

    def __init__(self, run: Call, arrays: Mapping[Tensor, Array]) -> None:
        self.run, self.calls, self.arrays = run, [run], arrays
        self.steps = [Step((), "planned as it runs", (), (), lambda _: run)]


class ReplanningNet(Net):
    """Holds the parameters and the inputs. Its passes are made by plans: twins that have fixed shapes.

    When a layer's shapes do not fit the plan, the pass starts again with one that they do fit. The Python
    layers that have run are paused meanwhile, so each is called once a pass, as in Caffe.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._key = 0
        if self.backend.xp is not np:
            message = "Python layers run only on the CPU. Leave out -gpu, and set solver_mode: CPU."
            raise error_at(self.model.runners[0].definition, message)

    def forward(self, key: int = 0, same_weights: bool = False) -> dict[str, Array]:
        self._key = key
        self._run(lambda plan: plan.forward(key))
        return self.outputs

    def begin(self, program: Program, key: int) -> Program:
        self._key = key
        return program

    @cached_property
    def training(self) -> Program:
        loss = self.backend.zeros(1).reshape(())

        def run() -> None:
            self._run(lambda plan: plan.forward_backward(self._key))
            loss[...] = self.loss

        return cast(Program, _OneCall(run, {self.model.loss: loss}))

    @property
    def plan(self) -> Net:
        return self._plans[0]

    @property
    def outputs(self) -> dict[str, Array]:
        return self.plan.outputs

    @property
    def kept(self) -> dict[str, Array]:
        return self.plan.kept

    @property
    def carried(self) -> list[Array]:
        return self.plan.carried

    @property
    def loss(self) -> Array:
        return self.plan.loss

    @property
    def blobs(self) -> dict[str, Array]:
        return self.plan.blobs

    def first_bad_layer(self) -> str | None:
        return self.plan.first_bad_layer()

    @cached_property
    def _plans(self) -> deque[Net]:
        """The latest first."""
        return deque([self._planned(self.definition)], KEPT_PLANS)

    def _run(self, make_pass: Callable[[Net], object]) -> None:
        statistics = self.store.values[self.store.statistics]
        saved, passes = statistics.copy(), {runner: runner.passes for runner in self.model.runners}
        plan = self.plan
        while True:
            for name, array in plan.inputs.items():
                array[...] = self.inputs[name]
            finished = [runner for runner, count in passes.items() if runner.passes > count]
            with suppress(ShapesChanged), paused(finished):
                if plan is self.plan:
                    make_pass(plan)
                    return
                plan.forward(self._key)  # only the first layers
            statistics[...] = saved
            plan = self._next_plan([runner for runner, count in passes.items() if runner.passes > count])

    def _next_plan(self, finished: list[Runner]) -> Net:
        """A plan that fits the tops of the `finished` layers: the new `plan`, or else the start of one."""
        for plan in self._plans:
            if all(_planned_tops(plan)[runner] == tuple(runner.top_shapes) for runner in finished):
                self._plans.remove(plan)
                break
        else:
            try:
                plan = self._planned(self.definition)
            except ResnetError:
                # A layer that sets its shapes only in `forward` still has its old ones. Run as far as that.
                layers = self.model.layers
                waiting = [i for i, each in enumerate(layers) if each.runner and each.runner not in finished]
                if not waiting:
                    raise
                return self._planned(pb.NetParameter(layer=self.definition.layer[: waiting[0] + 1]))
        self._plans.appendleft(plan)
        return plan

    def _planned(self, definition: pb.NetParameter) -> Net:
        shapes = {name: x.shape for name, x in self.model.inputs.items()}
        keep = self._keep if definition is self.definition else ()
        return Net(definition, self.phase, shapes, self.backend, self, self.seed, keep, like=self.model)


def _planned_tops(plan: Net) -> dict[Runner, tuple[Shape, ...]]:
    return {each.runner: tuple(top.shape for top in each.tops) for each in plan.model.layers if each.runner}
