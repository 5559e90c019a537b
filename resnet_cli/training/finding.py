"""Finding a run's files from what a user calls it: its folder, its snapshot prefix, or any one of them."""

import os
import re
from contextlib import suppress
from pathlib import Path

from resnet_cli.errors import ResnetError
from resnet_cli.training.snapshot import read_weights
from resnet_cli.training.storage import METRICS_SUFFIX, RunFiles

_ENDING = re.compile(rf"(_iter_\d+|_best)\.(caffemodel|solverstate)$|{re.escape(METRICS_SUFFIX)}$")


def find_runs(place: Path) -> list[RunFiles]:
    """The runs in a folder or, failing that, in its subfolders; or the one that a prefix or file is of."""
    if place.is_dir():
        runs = _runs_among(list(place.glob("[!.]*"))) or _runs_among(list(place.glob("*/[!.]*")))
    else:  # a solver's file and a log have the prefix for their stem
        names = _ENDING.sub("", place.name), place.stem
        runs = [run for run in _runs_among(list(place.parent.glob("*"))) if run.prefix.name in names][-1:]
    if not runs:
        raise ResnetError(
            f"There is no run at {place}: no snapshot and no *{METRICS_SUFFIX}. Train one first."
        )
    return runs


def _runs_among(files: list[Path]) -> list[RunFiles]:
    prefixes = {file.parent / name for file in files if file.name != (name := _ENDING.sub("", file.name))}
    return [RunFiles(prefix) for prefix in sorted(prefixes)]


def final_weights(run: RunFiles) -> Path | None:
    """The best weights if the run keeps them, else the newest.

    Weights without a state come last: they may be an earlier run's, from which this one started.
    """
    newest_first = sorted(run.iterations(), key=lambda each: (run.state(each).exists(), each), reverse=True)
    newest = next(filter(Path.exists, map(run.model, newest_first)), None)
    return run.best if run.best.exists() and not (newest and _outdates(newest, run.best)) else newest


def _outdates(newest: Path, best: Path) -> bool:
    """A run without `keep_best` may have started from the best weights of one that had it."""
    with suppress(ResnetError):
        return (
            newest.stat().st_mtime > best.stat().st_mtime and not read_weights(newest).record.solver.keep_best
        )
    return False


def weights_file(name: str | os.PathLike[str]) -> str:
    """`name` itself, unless it is the folder of a run."""
    if not os.path.isdir(name):
        return os.fspath(name)
    found = [str(path) for path in map(final_weights, find_runs(Path(name))) if path]
    if len(found) != 1:
        choices = (
            f"several runs. Name one of their files: {', '.join(found)}" if found else "no snapshot yet."
        )
        raise ResnetError(f"{name} holds {choices}")
    return found[0]
