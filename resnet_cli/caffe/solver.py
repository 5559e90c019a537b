"""pycaffe's solvers: the engine's solver and loop, with their nets shown as pycaffe's."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from resnet_cli.backends.base import Call
from resnet_cli.caffe import settings
from resnet_cli.caffe.machine import Machine
from resnet_cli.caffe.net import Net
from resnet_cli.caffe.weights import Version
from resnet_cli.config import load_solver, solver_nets
from resnet_cli.config import schema as pb
from resnet_cli.engine import net as engine
from resnet_cli.engine.replanning import ReplanningNet
from resnet_cli.evaluation.tester import TestResult
from resnet_cli.files import PathName
from resnet_cli.runs.files import RunFiles
from resnet_cli.runs.snapshot_format import read_snapshot
from resnet_cli.system.signals import Signals
from resnet_cli.training import solver as training
from resnet_cli.training.loop import Loop
from resnet_cli.training.snapshot import restore

logger = logging.getLogger(__name__)


class _ScriptedSolver(training.Solver):
    """A solver whose nets a script may read, write and run between its steps."""

    def __init__(self, config: pb.SolverParameter) -> None:
        self.callbacks: list[tuple[Call, Call]] = []
        self._reshaped: engine.Net | None = None  # a twin, once the script has reshaped an input
        self._has_started = False
        self.test_machines: list[Machine] = []
        self._unshown: Version | None = None  # the weights of the last pass, until its blobs are shown
        first, tests = solver_nets(config)
        seed = config.random_seed if config.random_seed >= 0 else settings.next_seed()
        super().__init__(config, settings.backend_for([first, *tests]), seed=seed)
        self.load()
        self.machine = Machine(self.fed, reader=self)
        self.test_machines = [Machine(tester.fed, self.machine.weights) for tester in self.testers]
        self.fed.fill_others = self._fill_training_net
        for machine in self.test_machines:
            machine.fed.fill_others = machine.fill

    def check_weights(self) -> None:
        if self._has_started:  # until then, the script may load weights
            super().check_weights()

    def learn_of(self, records: Iterable[pb.ModelRecord]) -> None:
        """Once the script has the test nets, they are not opened again."""
        if self.test_machines:
            self.seen.inherit(records)
        else:
            super().learn_of(records)

    @property
    def running(self) -> engine.Net:
        return self._reshaped or super().running

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """Take over what the script has written, and afterwards show it what has happened."""
        self._push()
        try:
            with settings.shown_log():
                yield
        finally:
            self._show()

    def start(self) -> None:
        if not self._has_started:
            self._has_started = True
            if self.update.average is not None and not self.iter:
                self.update.average[...] = self.net.store.values
            self.check_weights()

    def step(self) -> None:
        if self.callbacks:
            self._show()
            for on_start, _ in self.callbacks:
                on_start()
            self._push()
        self._follow_inputs()
        self._unshown = None
        before = self.machine.weights.history.now
        self.machine.weights.history.before_change()
        super().step()
        self._unshown = before

    def forward(self) -> None:
        """The closing pass moves BatchNorm's sums and, as in Caffe, the data."""
        self._follow_inputs()
        self.machine.weights.history.before_change()
        super().forward()
        self.position += self.fed.batch_size
        self.machine.weights.pull()
        self.machine.adopt(_planned(self.running), self.machine.weights.history.now, backward=False)

    def test(self, index: int = 0, abandon: Callable[[], bool] = lambda: False) -> TestResult:
        """As in Caffe, a test goes on in the data where the script's own passes stopped."""
        if self.config.test_whole_set:
            return super().test(index, abandon)
        machine, history = self.test_machines[index], self.machine.weights.history
        first = machine.reader.position // machine.fed.batch_size
        batches = range(first, first + self.config.test_iter[index])
        self._show()
        history.before_change()
        with self.update.averaged():
            result = self.testers[index].run(batches, abandon=abandon)
            machine.adopt(_planned(machine.fed.net), history.now, backward=False)
            history.before_change()
        machine.reader.position = batches.stop * machine.fed.batch_size
        return result

    def add_callback(self, on_start: Call, on_gradients_ready: Call) -> None:
        self.callbacks.append((on_start, on_gradients_ready))
        self.compile()

    def apply_diffs(self) -> None:
        weights, history = self.machine.weights, self.machine.weights.history
        weights.push_diffs()
        before = history.now
        history.before_change()
        self.update.loss[...] = 0
        self.update.prepare(self.iter)
        self.backend.link(self.update.calls)()
        self.iter += 1
        self.check()
        weights.pull()
        weights.show_update(before, history.now)

    def _gradient_calls(self) -> list[Call]:
        return [*super()._gradient_calls(), *([self._gradients_ready] if self.callbacks else [])]

    def _gradients_ready(self) -> None:
        weights = self.machine.weights
        weights.pull()
        weights.pull_diffs()
        self.machine.adopt(_planned(self.running), weights.history.now, backward=True)
        for _, on_gradients_ready in self.callbacks:
            on_gradients_ready()
        weights.push_diffs()
        weights.history.before_change()

    def _push(self) -> None:
        for machine in (self.machine, *self.test_machines):
            machine.weights.push()

    def _show(self) -> None:
        weights, before, self._unshown = self.machine.weights, self._unshown, None
        if before:
            weights.pull()
            weights.show_update(before, weights.history.now)
            self.machine.adopt(_planned(self.running), before, backward=True)

    def _follow_inputs(self) -> None:
        """Compile the iteration again if the script has reshaped an input."""
        given = {name: self.machine.blobs[name].shape for name in self.machine.wiring.inputs}
        inputs = (self._reshaped or self.net).inputs
        if any(inputs[name].shape != shape for name, shape in given.items()):
            self._reshaped = self.net.resized({name: x.shape for name, x in inputs.items()} | given)
            self.compile()

    def _fill_training_net(self, net: engine.Net) -> None:
        self.machine.fill(self._reshaped or net)
        for name in net.inputs.keys() - self.fed.unfed if self._reshaped else ():
            self.running.inputs[name][...] = net.inputs[name]


def _planned(net: engine.Net) -> engine.Net:
    return net.plan if isinstance(net, ReplanningNet) else net


class Solver:
    """Trains as the solver file says. `net` is the training net, and `param` the file's message."""

    _type: str | None = None  # the update rule, if the class and not the file chooses it

    def __init__(self, filename: PathName) -> None:
        self.param = config = load_solver(filename)
        config.max_iter = config.max_iter  # sets it: a script that steps by itself needs none
        if self._type and config.type != self._type:
            if config.HasField("type"):
                logger.warning("%s asks for %s, but this class uses %s.", filename, config.type, self._type)
            config.type = self._type
        self._solver = solver = _ScriptedSolver(config)
        files = RunFiles.of(config)
        if config.snapshot_prefix:
            files.prefix.parent.mkdir(parents=True, exist_ok=True)
        self._loop = Loop(solver, files, Signals("none", "none"), pb.RunRecord())
        self.net, self.test_nets = Net._of(solver.machine), list(map(Net._of, solver.test_machines))

    @property
    def iter(self) -> int:
        return self._solver.iter

    def step(self, iters: int) -> None:
        """Make these iterations, with the tests, displays and snapshots that fall due."""
        with self._solver.in_charge():
            self._solver.start()
            self._loop.advance(iters)

    def solve(self, resume_file: PathName | None = None) -> None:
        """Train until max_iter."""
        if resume_file:
            self.restore(resume_file)
        settings.log(f"Solving {self._solver.net.definition.name}")
        self.step(self.param.max_iter - self.iter)
        with self._solver.in_charge():
            self._loop.finish()

    def snapshot(self) -> None:
        with self._solver.in_charge():
            self._loop.snapshot()

    def restore(self, state_file: PathName) -> None:
        """Load a .solverstate and its weights. As in Caffe, the data layers stay where they are."""
        solver, position = self._solver, self._solver.position
        with solver.in_charge():
            solver.machine.weights.history.before_change()
            restore(solver, read_snapshot(Path(state_file)))
            solver.position = position
            solver.machine.weights.pull()

    def apply_update(self) -> None:
        """Update the weights by the diffs that the script has left in them, and count an iteration."""
        with self._solver.in_charge():
            self._solver.apply_diffs()

    def add_callback(self, on_start: Call, on_gradients_ready: Call) -> None:
        """They are called in each iteration: before its passes, and between those and the update."""
        self._solver.add_callback(on_start, on_gradients_ready)

    def share_weights(self, net: Net) -> None:
        net.share_with(self.net)


class SGDSolver(Solver):
    _type = "SGD"


class NesterovSolver(Solver):
    _type = "Nesterov"


class AdaGradSolver(Solver):
    _type = "AdaGrad"


class RMSPropSolver(Solver):
    _type = "RMSProp"


class AdaDeltaSolver(Solver):
    _type = "AdaDelta"


class AdamSolver(Solver):
    _type = "Adam"


def get_solver(filename: PathName) -> Solver:
    """The solver of the type that the file names."""
    classes = {each._type: each for each in Solver.__subclasses__() if each.__module__ == __name__}
    return classes.get(load_solver(filename).type, Solver)(filename)
