"""The progress bar that a terminal gets in place of Caffe's log lines."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

from resnet_cli.evaluation.tester import Outputs
from resnet_cli.terminal import printable
from resnet_cli.training.solver import Solver


class ProgressBar:
    """Drawn only when `update` is called, so that no thread competes with training."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._accuracy = ""
        self._marks = deque([(time.monotonic(), solver.iter)], maxlen=200)  # for measuring the speed
        self._bar = Progress(
            BarColumn(bar_width=None, table_column=Column(ratio=1)),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
            expand=True,
        )
        self._task = self._bar.add_task("starting", total=solver.config.max_iter, completed=solver.iter)

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self._bar:
            yield

    def note_test(self, outputs: Outputs) -> None:
        scores = {name: value for name, value in outputs.items() if isinstance(value, float)}
        if name := next((name for name in scores if "loss" not in name), None):
            self._accuracy = f"{printable(name)} {scores[name]:.4f}"

    def update(self) -> None:
        solver, now = self._solver, time.monotonic()
        self._marks.append((now, solver.iter))
        then, iteration = self._marks[0]
        speed, losses = (solver.iter - iteration) / (now - then), solver.recent_losses
        left = round(max(solver.config.max_iter - solver.iter, 0) / speed) if speed else 0
        size = solver.fed.size
        parts = [
            f"epoch {solver.position / size:.1f}" if size else f"iteration {solver.iter}",
            f"loss {sum(losses) / len(losses):.3g}" if losses else "",
            self._accuracy,
            f"{speed * solver.samples_per_step:,.0f} images/s",
            f"{timedelta(seconds=left)} left",
        ]
        text = "  ".join(filter(None, parts))
        self._bar.update(self._task, description=text, completed=solver.iter, refresh=True)
