"""Caffe's training loop: when to test, display, snapshot and stop. Every rank runs it in step."""

import logging
import math
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.tester import Outputs
from resnet_cli.runs import log
from resnet_cli.runs.files import RunFiles
from resnet_cli.runs.line import Line
from resnet_cli.system.ranks import JobError
from resnet_cli.system.signals import Request, Signals
from resnet_cli.training.best import Best
from resnet_cli.training.reporter import Reporter
from resnet_cli.training.snapshot import Saver, carried_states, read_for_all
from resnet_cli.training.solver import DivergedError, Solver

if TYPE_CHECKING:
    from resnet_cli.training.progress_bar import ProgressBar

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.25  # between reading the device for the progress bar and the check for non-finite values
ROLLING_SECONDS = 300  # without a snapshot; half of what a kill may cost, since a test can come between
QUIET_INTERVAL = 100  # iterations between rows of metrics, when the solver displays none


@dataclass(frozen=True)
class TrainResult:
    iteration: int
    model: Path | None  # the newest .caffemodel
    best_model: Path | None  # with `keep_best`
    outputs: Outputs  # of the first test net, if it was tested at the last iteration
    interrupted: bool  # by a signal
    leads: bool  # under MPI, whether this is the rank that logs and saves


class Loop:
    """`saved` is the record of the snapshot that `solver` was restored from, or an empty one.

    `line` says which of the `files` the run may change. By default, those that any run of ours wrote.
    """

    def __init__(
        self, solver: Solver, files: RunFiles, signals: Signals, saved: pb.RunRecord, line: Line | None = None
    ) -> None:
        self._line = line or Line(files, None, ())
        self._solver, self._config, self._ranks = solver, solver.config, solver.ranks
        self._files, self._signals, self._seconds = files, signals, saved.seconds
        self._saver = Saver(solver)
        self._best = None
        if self._config.keep_best or self._config.early_stop_patience:
            self._best = Best(solver, saved)
        self._saved_iter: int | None = None
        self._rolling_iter = solver.iter if saved.rolling and self._line.continues else None
        self._next_rolling = math.inf
        self._resumed_iter = solver.iter or None
        self._tested: tuple[int, Outputs] = -1, {}
        self._next_look = 0.0
        self._interrupted = self._is_out_of_patience = False
        self._bar: ProgressBar | None = None
        self._reporter = Reporter(solver, None, self._seconds)

    def run(self, already_saved: bool) -> TrainResult:
        """Train to the end. `already_saved` says that the run's files hold the present iteration."""
        solver, files = self._solver, self._files
        self._saved_iter = solver.iter if already_saved else None
        self._next_rolling = time.monotonic() + ROLLING_SECONDS
        if self._best and self._config.keep_best:
            self._defend_best(self._best)
        with self._ranks.together():
            self._reporter = Reporter(solver, files.metrics if self._ranks.leads else None, self._seconds)
        if self._ranks.leads and log.on_terminal():
            from resnet_cli.training.progress_bar import ProgressBar

            self._bar = ProgressBar(solver)
        logger.info("Solving %s", solver.net.definition.name)
        logger.info("Learning Rate Policy: %s", self._config.lr_policy, extra=log.ROUTINE)
        with ExitStack() as running:
            running.enter_context(self._signals.caught())
            if self._bar:
                running.enter_context(self._bar.shown())
            try:
                self.advance(self._config.max_iter - solver.iter)
                self.finish()
            except DivergedError as problem:
                raise DivergedError(f"{problem}\n{self._last_snapshot()}") from None
        newest = None if self._saved_iter is None else files.model(self._saved_iter)
        best = (
            files.best
            if self._config.keep_best and self._ranks.broadcast(self._line.has(files.best))
            else None
        )
        outputs = self._tested[1] if self._tested[0] == solver.iter else {}
        return TrainResult(solver.iter, newest, best, outputs, self._interrupted, self._ranks.leads)

    def advance(self, iterations: int) -> None:
        """Make these iterations, with all that falls due. Outside `run`, only snapshots are written."""
        solver, config, end = self._solver, self._config, self._solver.iter + iterations
        solver.check(weights=True)
        while solver.iter < end and not self._interrupted:
            if self._is_due(config.test_interval) and (solver.iter or config.test_initialization):
                self._test()
                if self._interrupted or self._out_of_patience():
                    return
            displayed = self._is_due(config.display or QUIET_INTERVAL)
            self._saving_on_error(solver.step)
            if displayed:
                solver.check()
                self._reporter.trained()
            self._reporter.flush()
            if self._is_due(config.snapshot):
                self._snapshot()
            self._serve_requests()

    def finish(self) -> None:
        solver, config = self._solver, self._config
        solver.check(weights=True)
        if config.snapshot_after_train or self._interrupted:
            self._snapshot()
        if not self._interrupted and solver.iter >= config.max_iter:
            if self._is_due(config.display):
                self._saving_on_error(self._closing_pass)
            if self._is_due(config.test_interval) or config.test_whole_set:
                self._test()
        self._reporter.flush()
        self._look()
        if (best := self._best) and best.output in self._tested[1]:
            logger.info("The best %s was %g, at iteration %d.", best.output, best.score, best.iteration)
        if self._interrupted:
            logger.info("Optimization stopped early. To go on, run the same command with -snapshot latest.")
        elif solver.iter == self._resumed_iter:
            logger.warning(
                f"Nothing was trained: the run had already ended at iteration {solver.iter}. To train on, "
                f"raise {'max_iter' if solver.iter >= config.max_iter else 'early_stop_patience'}."
            )
        else:
            logger.info("Optimization Done.")

    def snapshot(self) -> None:
        """Save now, even if this iteration has been saved before."""
        self._saved_iter = None
        self._snapshot()

    def _is_due(self, interval: int) -> bool:
        return interval > 0 and self._solver.iter % interval == 0

    def _saving_on_error(self, action: Callable[[], None]) -> None:
        """A failure ends the run, but must not cost the work since the last snapshot."""
        try:
            action()
        except Exception as problem:
            if not self._ranks.shares(problem) or not self._solver.iter:
                raise
            traceback.clear_frames(problem.__traceback__)  # they may hold the memory that saving needs
            self._snapshot()
            if isinstance(problem, ResnetError | OSError):
                raise JobError(f"{problem}\n{self._last_snapshot()}") from None
            if isinstance(problem, MemoryError):
                cause = (
                    f"Out of memory at iteration {self._solver.iter}. Free some, or use a smaller batch size."
                )
                raise JobError(f"{cause}\n{self._last_snapshot()}") from None
            logger.warning("%s", self._last_snapshot())
            raise

    def _serve_requests(self) -> None:
        requests = self._signals.take()
        if time.monotonic() > self._next_look:
            requests |= Request.LOOK
        if self._ranks.leads and time.monotonic() > self._next_rolling:
            is_free = not any(map(self._line.is_in_the_way, self._files.pair(self._solver.iter)))
            requests |= Request.ROLL if is_free else Request.NONE
        requests = Request(self._ranks.any_bits(requests))
        if Request.LOOK in requests:
            self._look()
        if Request.SNAPSHOT in requests:
            self._snapshot()
        elif Request.ROLL in requests:
            self._snapshot(rolling=True)
        self._interrupted |= Request.STOP in requests

    def _look(self) -> None:
        self._solver.check()
        if self._bar:
            self._bar.update()
        self._next_look = time.monotonic() + LOOK_SECONDS

    def _closing_pass(self) -> None:
        """In Caffe this moves BatchNorm's statistics, so the last test is not quite of the saved weights.

        Caffe's own solvers get Caffe's numbers. One that asks for exact tests has the statistics put back.
        """
        store = self._solver.net.store
        statistics = store.values[store.statistics].copy()
        self._solver.forward()
        self._reporter.closing_pass()
        if self._config.test_whole_set or self._best:
            store.values[store.statistics] = statistics

    def _test(self) -> None:
        if self._solver.testers:
            self._solver.check(weights=True)
        for index in range(len(self._solver.testers)):
            if not self._interrupted:
                self._saving_on_error(partial(self._test_net, index))

    def _test_net(self, index: int) -> None:
        solver = self._solver
        self._reporter.testing(index)
        result = solver.test(index, abandon=lambda: self._signals.stopping)
        if self._ranks.any_bits(self._signals.stopping):
            self._interrupted = True
            return
        self._reporter.tested(index, result)
        if index > 0:
            return
        self._tested = solver.iter, result.outputs
        if self._bar:
            self._bar.note_test(result.outputs)
        if self._best and self._best.improved(solver.iter, result.outputs) and self._config.keep_best:
            with self._ranks.together():
                if self._ranks.leads:
                    self._line.make_way([self._files.best])
                    self._saver.calibrate()
                    self._saver.save_model(self._files.best, self._best.for_model())
                    self._line.adopt([self._files.best])

    def _defend_best(self, best: Best) -> None:
        """The best weights so far give way only to better ones. Those that cannot be tested are set aside."""
        path = self._files.best
        exists, in_line = self._ranks.broadcast((path.exists(), self._line.has(path)))
        try:
            if exists:
                best.defend(read_for_all(self._ranks, path), in_line)
        except ResnetError as problem:
            logger.warning("%s cannot be compared with new weights: %s", path, problem)
            if self._ranks.leads:
                self._line.set_aside(path)

    def _out_of_patience(self) -> bool:
        if stop := bool(self._best and self._best.out_of_patience(self._solver.iter)):
            logger.info("Stopping early: no gain in %d tests.", self._config.early_stop_patience)
            self._is_out_of_patience = True
            if self._config.calibrate and self._saved_iter == self._solver.iter:
                self.snapshot()  # again, now that it is known to be the last
        return stop

    def _snapshot(self, rolling: bool = False) -> None:
        """A `rolling` snapshot is deleted once there is a later one."""
        iteration, files = self._solver.iter, self._files
        if self._saved_iter == iteration and (rolling or self._rolling_iter != iteration):
            return
        self._solver.check(weights=True)
        progress = self._best.for_state() if self._best else pb.RunRecord()
        progress.seconds, progress.rolling = self._reporter.seconds, rolling
        progress.carried.extend(carried_states(self._solver))
        state, model = pair = files.pair(iteration)
        with self._ranks.together():
            if self._ranks.leads:
                logger.info("Snapshotting to binary proto file %s", model, extra=log.ROUTINE)
                logger.info("Snapshotting solver state to binary proto file %s", state, extra=log.ROUTINE)
                if iteration >= self._config.max_iter or self._is_out_of_patience:
                    self._saver.calibrate()
                self._line.make_way(pair)
                self._saver.save(model, state, progress)
                self._line.adopt(pair)
                if self._rolling_iter is not None and self._rolling_iter != iteration:
                    self._line.delete(self._rolling_iter)
                if self._config.keep_last and not rolling:
                    self._line.prune(iteration, self._config.keep_last)
        self._saved_iter, self._rolling_iter = iteration, iteration if rolling else None
        if self._next_rolling < math.inf:
            self._next_rolling = time.monotonic() + ROLLING_SECONDS

    def _last_snapshot(self) -> str:
        if self._saved_iter is None:
            return "No snapshot has been written."
        return f"The last good snapshot is {self._files.state(self._saved_iter)}."
