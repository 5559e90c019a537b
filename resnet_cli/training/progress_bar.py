"""What a terminal gets in place of Caffe's log lines: a row for each test, and a progress bar."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

from resnet_cli.evaluation.tester import Outputs
from resnet_cli.terminal import one_line
from resnet_cli.training.solver import Solver

_CELL = 15  # characters; five of them fit a line
_MOST_OUTPUTS = 3


class ProgressBar:
    """Drawn only when `update` is called, so that no thread competes with training."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._has_header = False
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
        """Add a row to the table above the bar."""
        scores = [(name, x) for name, x in outputs.items() if isinstance(x, float)][:_MOST_OUTPUTS]
        (unit, place), loss = self._place(), self._loss()
        if not self._has_header:
            self._print_row([unit, "train loss", *(f"test {name}" for name, _ in scores)])
            self._has_header = True
        self._print_row([place, "-" if math.isnan(loss) else f"{loss:.4f}", *(f"{x:.4f}" for _, x in scores)])

    def update(self) -> None:
        solver, now = self._solver, time.monotonic()
        self._marks.append((now, solver.iter))
        then, iteration = self._marks[0]
        speed, loss = (solver.iter - iteration) / (now - then) if now > then else 0, self._loss()
        left = round(max(solver.config.max_iter - solver.iter, 0) / speed) if speed else 0
        parts = [
            " ".join(self._place()),
            "" if math.isnan(loss) else f"loss {loss:.3g}",
            f"{speed * solver.samples_per_step:,.0f} images/s",
            f"{timedelta(seconds=left)} left",
        ]
        text = "  ".join(filter(None, parts))
        self._bar.update(self._task, description=text, completed=solver.iter, refresh=True)

    def _place(self) -> tuple[str, str]:
        solver, size = self._solver, self._solver.fed.size
        return ("epoch", f"{solver.position / size:.1f}") if size else ("iteration", str(solver.iter))

    def _loss(self) -> float:
        losses = self._solver.recent_losses
        return sum(losses) / len(losses) if losses else math.nan

    def _print_row(self, cells: Iterable[str]) -> None:
        row = " ".join(f"{one_line(cell)[:_CELL]:>{_CELL}}" for cell in cells)
        with suppress(OSError):  # a closed terminal must not end a run
            self._bar.console.out(row, highlight=False)
