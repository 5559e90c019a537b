"""The names of a run's files, which all start with its snapshot prefix, and finding runs by those names."""

from __future__ import annotations

import glob
import logging
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.files import PathName
from resnet_cli.runs.snapshot_format import NewerFormatError, Snapshot, read_snapshot, read_weights
from resnet_cli.system import disk

logger = logging.getLogger(__name__)

_MODEL, _STATE, _METRICS = ".caffemodel", ".solverstate", "_metrics.csv"
_RUN_FILE = re.compile(
    r"(?P<prefix>.*)"
    r"(_iter_(?P<iteration>0|[1-9]\d*)\.(caffemodel|solverstate)|_best\.caffemodel|_metrics\.csv)"
)
_LONGEST_SUFFIX = f"_iter_2147483647{_STATE}.12345678.partial"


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
        return self._named(".log")

    @property
    def metrics(self) -> Path:
        return self._named(_METRICS)

    @property
    def best(self) -> Path:
        return self._named(f"_best{_MODEL}")

    def model(self, iteration: int) -> Path:
        return self._named(f"_iter_{iteration}{_MODEL}")

    def state(self, iteration: int) -> Path:
        return self._named(f"_iter_{iteration}{_STATE}")

    def iterations(self) -> list[int]:
        """Those of which either snapshot file exists, in rising order."""
        matches = filter(None, map(_RUN_FILE.fullmatch, os.listdir(self.prefix.parent)))
        numbers = (match["iteration"] for match in matches if match["prefix"] == self.prefix.name)
        return sorted({int(number) for number in numbers if number})

    def snapshots(self) -> list[Path]:
        paths = [
            path for iteration in self.iterations() for path in (self.state(iteration), self.model(iteration))
        ]
        return [path for path in (*paths, self.best) if path.exists()]

    def latest(self) -> Snapshot | None:
        """The newest snapshot that is complete and undamaged."""
        for iteration in reversed(self.iterations()):
            try:
                return read_snapshot(self.state(iteration))
            except NewerFormatError:
                raise
            except ResnetError as problem:
                logger.warning("Passing over the damaged or incomplete snapshot %d: %s", iteration, problem)
        return None

    def final_weights(self) -> Path | None:
        """The best weights if the run keeps them, else the newest.

        Weights without a state come last: they may be an earlier run's, from which this one started.
        """
        ranked = sorted(self.iterations(), key=lambda each: (self.state(each).exists(), each), reverse=True)
        newest = next(filter(Path.exists, map(self.model, ranked)), None)
        return self.best if self.best.exists() and not (newest and self._outdates_best(newest)) else newest

    def _outdates_best(self, newest: Path) -> bool:
        """A run without `keep_best` may have started from the best weights of one that had it."""
        with suppress(ResnetError):
            is_newer = newest.stat().st_mtime > self.best.stat().st_mtime
            return is_newer and not read_weights(newest).record.solver.keep_best
        return False

    def owns(self, snapshot: Snapshot) -> bool:
        own = self.state(snapshot.state.iter)
        return own.exists() and own.samefile(snapshot.path)

    def clear(self, spared: Collection[PathName] = ()) -> None:
        """Delete an earlier run's snapshots, which `latest` would take for the new run's."""
        for path in self._all_but(spared):
            disk.remove(path)

    def set_aside(self, spared: Collection[PathName] = ()) -> None:
        """Move files that no run can resume from out of a new run's way: their weights may still be good."""
        if leftovers := self._all_but(spared):
            folder = Path(tempfile.mkdtemp(prefix=f"{self.prefix.name}_earlier_", dir=self.prefix.parent))
            for path in leftovers:
                disk.rename(path, folder / path.name)
            logger.warning(
                "No snapshot can be resumed, so this run starts afresh. Their files are now in %s", folder
            )

    def _all_but(self, spared: Collection[PathName]) -> list[Path]:
        kept = {Path(path).resolve() for path in spared}
        return [path for path in self.snapshots() if path.resolve() not in kept]

    def prune(self, newest: int, keep: int) -> None:
        """Of the snapshots up to the iteration `newest`, delete all but the last `keep`."""
        whole = [each for each in self.iterations() if each <= newest and self.state(each).exists()]
        for iteration in whole[:-keep]:
            disk.remove(self.state(iteration))
            disk.remove(self.model(iteration))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Prove that the folder is writable, and keep other runs out of the prefix."""
        folder = self.prefix.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".") as probe:
                Path(probe, f".{self.prefix.name}{_LONGEST_SUFFIX}").write_bytes(b"probe")
            self.log.open("ab").close()
        except OSError as problem:
            raise ResnetError(
                f"Cannot write snapshots in {folder}: {problem.strerror}. Set another snapshot_prefix."
            ) from None
        with ExitStack() as held:
            self._lock(held)
            for suffix in "_iter_*", f"_best{_MODEL}", _METRICS:  # what a killed run left half written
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
