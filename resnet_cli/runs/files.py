"""The names of a run's files, which all start with its snapshot prefix, and finding runs by those names."""

from __future__ import annotations

import glob
import json
import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.files import own_name, write_atomically
from resnet_cli.runs.log import is_run_log
from resnet_cli.runs.metrics import is_run_metrics
from resnet_cli.runs.snapshot_format import NewerFormatError, Snapshot, read_snapshot, read_weights
from resnet_cli.system import disk

logger = logging.getLogger(__name__)

_MODEL, _STATE, _METRICS = ".caffemodel", ".solverstate", "_metrics.csv"
_RUN_FILE = re.compile(
    r"(?P<prefix>.*)"
    r"(_iter_(?P<iteration>0|[1-9]\d*)\.(caffemodel|solverstate)|_best\.caffemodel|_metrics(\.\d+)?\.csv)"
)
_LONGEST_SUFFIX = f"_iter_2147483647{_STATE}.12345678.partial"


@dataclass
class Strays:
    """The names of the files that are called like a run's snapshots, but are not in its line of training."""

    starting: set[str] = field(default_factory=set)  # the weights that it started from
    abandoned: set[str] = field(default_factory=set)  # by going back to an earlier snapshot

    @property
    def names(self) -> set[str]:
        return self.starting | self.abandoned

    def write(self, path: Path) -> None:
        if self.names:
            content = {"starting": sorted(self.starting), "abandoned": sorted(self.abandoned)}
            write_atomically(path, [json.dumps(content, indent=2).encode()])
        else:
            disk.remove(path)


@dataclass(frozen=True)
class RunFiles:
    prefix: Path

    @classmethod
    def of(cls, config: pb.SolverParameter) -> RunFiles:
        """As in Caffe master, the solver file's name replaces a missing prefix, or completes a folder."""
        source, prefix = Path(os.fsdecode(config.origin.file) or "solver"), config.snapshot_prefix
        if "\0" in prefix:
            raise error_at(config, "snapshot_prefix holds a NUL character.", "snapshot_prefix")
        if not prefix:
            folder = source.parent
            if folder.is_relative_to(Path.cwd()):
                folder = folder.relative_to(Path.cwd())
            return cls(folder / source.stem)
        is_folder = prefix.endswith("/") or os.path.isdir(prefix)
        return cls(Path(prefix, source.stem) if is_folder else Path(prefix))

    def _named(self, suffix: str) -> Path:
        return self.prefix.parent / (self.prefix.name + suffix)

    @property
    def log(self) -> Path:
        return own_name(self._named(".log"), is_run_log)

    @property
    def metrics(self) -> Path:
        return own_name(self._named(_METRICS), is_run_metrics)

    @property
    def metrics_to_read(self) -> Path:
        """The run's own file if it has one, else whatever has its usual name."""
        return own if (own := self.metrics).exists() else self._named(_METRICS)

    @property
    def strays_file(self) -> Path:
        return self._named(".strays")

    def strays(self) -> Strays:
        with suppress(OSError, ValueError, TypeError, KeyError):
            content = json.loads(self.strays_file.read_bytes())
            return Strays(set(content["starting"]), set(content["abandoned"]))
        return Strays()

    @property
    def best(self) -> Path:
        return self._named(f"_best{_MODEL}")

    def model(self, iteration: int) -> Path:
        return self._named(f"_iter_{iteration}{_MODEL}")

    def state(self, iteration: int) -> Path:
        return self._named(f"_iter_{iteration}{_STATE}")

    def pair(self, iteration: int) -> tuple[Path, Path]:
        return self.state(iteration), self.model(iteration)

    def iterations(self) -> list[int]:
        """Those of which either snapshot file exists, in rising order."""
        names = os.listdir(self.prefix.parent) if self.prefix.parent.is_dir() else []
        matches = filter(None, map(_RUN_FILE.fullmatch, names))
        numbers = (match["iteration"] for match in matches if match["prefix"] == self.prefix.name)
        return sorted({int(number) for number in numbers if number})

    def iterations_in_line(self) -> list[int]:
        """Those of the line of training that ran last."""
        strays = self.strays().names
        return [each for each in self.iterations() if strays.isdisjoint(x.name for x in self.pair(each))]

    def snapshots(self) -> list[Path]:
        paths = [path for iteration in self.iterations() for path in self.pair(iteration)]
        return [path for path in (*paths, self.best) if path.exists()]

    def latest(self) -> Snapshot | None:
        """The newest snapshot in line that is complete and undamaged."""
        for iteration in reversed(self.iterations_in_line()):
            try:
                return read_snapshot(self.state(iteration))
            except NewerFormatError:
                raise
            except ResnetError as problem:
                logger.warning("Passing over the damaged or incomplete snapshot %d: %s", iteration, problem)
        return None

    def final_weights(self) -> Path | None:
        """Of the line of training that ran last: the best weights if it keeps them, else the newest.

        Weights without a state come after those with one, and the weights that the run started from last.
        """
        strays = self.strays()
        ranked = sorted(self.iterations_in_line(), key=lambda each: (self.state(each).exists(), each))
        newest = next(filter(Path.exists, map(self.model, reversed(ranked))), None)
        has_best = self.best.exists() and self.best.name not in strays.names
        if has_best and not (newest and self._outdates_best(newest)):
            return self.best
        starting = (
            path for path in self.snapshots() if path.name in strays.starting and path.suffix == _MODEL
        )
        return newest or next(starting, None)

    def _outdates_best(self, newest: Path) -> bool:
        """A run without `keep_best` may have started from the best weights of one that had it."""
        with suppress(ResnetError):
            is_newer = newest.stat().st_mtime > self.best.stat().st_mtime
            return is_newer and not read_weights(newest).record.solver.keep_best
        return False

    def owns(self, snapshot: Snapshot) -> bool:
        own = self.state(snapshot.state.iter)
        return own.exists() and own.samefile(snapshot.path)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Prove that the folder is writable, and keep other runs out of the prefix."""
        folder = self.prefix.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".") as probe:
                Path(probe, f".{self.prefix.name}{_LONGEST_SUFFIX}").write_bytes(b"probe")
        except OSError as problem:
            raise ResnetError(
                f"Cannot write snapshots in {folder}: {problem.strerror}. Set another snapshot_prefix."
            ) from None
        with ExitStack() as held:
            self._lock(held)
            # What a killed run left half written:
            for suffix in "_iter_*", f"_best{_MODEL}", "_metrics*.csv", ".strays":
                for leftover in folder.glob(f".{glob.escape(self.prefix.name)}{suffix}.*.partial"):
                    leftover.unlink()
            yield

    def _lock(self, held: ExitStack) -> None:
        try:
            held.enter_context(disk.locked(self.prefix.parent / f".{self.prefix.name}.lock"))
        except disk.LockedError:
            raise ResnetError(
                f"Another run is using the snapshot prefix {self.prefix}. "
                "Stop it, or give this one its own with -set snapshot_prefix=..."
            ) from None
        except OSError as problem:
            logger.warning(
                "%s cannot be locked (%s): start no second run there.", self.prefix, problem.strerror
            )


def is_snapshot_name(path: Path) -> bool:
    return path.suffix in (_MODEL, _STATE)


def find_runs(place: Path) -> list[RunFiles]:
    """The runs in a folder or, failing that, in its subfolders; or the one that a prefix or file is of."""
    if place.is_dir():
        runs = _runs_among(place.glob("[!.]*")) or _runs_among(place.glob("*/[!.]*"))
    else:  # a solver's file and a log have the prefix for their stem
        names = _prefix_of(place) or place.name, place.stem
        runs = [run for run in _runs_among(place.parent.glob("*")) if run.prefix.name in names][-1:]
    if not runs:
        raise ResnetError(f"There is no run at {place}: no snapshot and no *{_METRICS}. Train one first.")
    return runs


def _prefix_of(file: Path) -> str | None:
    match = _RUN_FILE.fullmatch(file.name)
    return match["prefix"] if match else None


def _runs_among(files: Iterable[Path]) -> list[RunFiles]:
    prefixes = {file.parent / prefix for file in files if (prefix := _prefix_of(file))}
    return [RunFiles(prefix) for prefix in sorted(prefixes)]
