"""Reports training as Caffe's log lines and as rows of the metrics CSV."""

import logging
import time
from pathlib import Path

from resnet_cli.engine.net import Net
from resnet_cli.evaluation.tester import Outputs, TestResult, read_outputs
from resnet_cli.optim.rates import learning_rate
from resnet_cli.runs import log
from resnet_cli.runs.metrics import MetricsWriter
from resnet_cli.training.solver import Solver

logger = logging.getLogger(__name__)


class Reporter:
    """Ranks that do not lead have no `path`, and write nothing. The run has had `seconds` so far."""

    def __init__(self, solver: Solver, path: Path | None, seconds: float = 0) -> None:
        self._solver = solver
        self._started = time.monotonic() - seconds
        self._last_display = time.monotonic(), solver.iter
        columns = ["epoch", "seconds", "lr", "loss", *_training_columns(solver.net)]
        for index, tester in enumerate(solver.testers):
            columns += [f"{_test_name(index)}_{name}" for name in tester.scalars]
        self._metrics = MetricsWriter(path, columns, solver.iter) if path else None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def trained(self) -> None:
        """Report the iteration that has just been done."""
        solver, config = self._solver, self._solver.config
        iteration, now, (then, earlier) = solver.iter - 1, time.monotonic(), self._last_display
        self._last_display = now, solver.iter
        loss, rate, outputs = self._loss(), learning_rate(config, iteration), read_outputs(solver.running)
        if config.display:
            per_second = (solver.iter - earlier) / (now - then)
            speed = f"{per_second:g} iter/s, {now - then:g}s/{config.display} iters"
            _routine(f"Iteration {iteration} ({speed}), loss = {loss:g}")
            _log_outputs("Train", outputs, solver.net.loss_weights)
            _routine(f"Iteration {iteration}, lr = {rate:g}")
        self._add(iteration, {"lr": rate, "loss": loss} | _cells("train", outputs))

    def closing_pass(self) -> None:
        _routine(f"Iteration {self._solver.iter}, loss = {self._loss():g}")
        self._add(self._solver.iter, {"loss": self._loss()})

    def testing(self, index: int) -> None:
        _routine(f"Iteration {self._solver.iter}, Testing net (#{index})")

    def tested(self, index: int, result: TestResult) -> None:
        if self._solver.config.test_compute_loss:
            weighted = (
                weight * sum(log.listed(result.outputs.get(name, 0)))
                for name, weight in result.loss_weights.items()
            )
            _routine(f"Test loss: {sum(weighted):g}")
        _log_outputs("Test", result.outputs, result.loss_weights)
        self._add(self._solver.iter, _cells(_test_name(index), result.outputs))

    def flush(self) -> None:
        """End the row of the current iteration."""
        if self._metrics:
            self._metrics.flush()

    def _loss(self) -> float:
        losses = self._solver.recent_losses
        return sum(losses) / len(losses)

    def _add(self, iteration: int, cells: dict[str, float]) -> None:
        solver = self._solver
        if solver.fed.size:
            position = solver.position - (solver.iter - iteration) * solver.samples_per_step
            cells["epoch"] = position / solver.fed.size
        if self._metrics:
            self._metrics.add(iteration, cells | {"seconds": round(self.seconds, 2)})


def _routine(line: str) -> None:
    logger.info("%s", line, extra=log.ROUTINE, stacklevel=2)


def _log_outputs(phase: str, outputs: Outputs, loss_weights: dict[str, float]) -> None:
    for number, line in enumerate(log.output_lines(outputs, loss_weights)):
        _routine(f"    {phase} net output #{number}: {line}")


def _test_name(index: int) -> str:
    return f"test{index or ''}"


def _training_columns(net: Net) -> list[str]:
    return [f"train_{name}" for name, top in net.model.outputs.items() if top.size == 1]


def _cells(net_name: str, outputs: Outputs) -> dict[str, float]:
    return {f"{net_name}_{name}": value for name, value in outputs.items() if isinstance(value, float)}
