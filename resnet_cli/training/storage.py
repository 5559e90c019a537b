"""The files of a run, which all start with its snapshot prefix."""

from __future__ import annotations

import errno
import fcntl
import glob
import logging
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.training.snapshot import NewerFormatError, Snapshot, read_snapshot

logger = logging.getLogger(__name__)

METRICS_SUFFIX = "_metrics.csv"
_LONGEST_SUFFIX = "_iter_2147483647.solverstate.12345678.partial"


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
            return cls(
                (folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
                / source.stem
            )
        return cls(
            Path(prefix, source.stem) if prefix.endswith("/") or os.path.isdir(prefix) else Path(prefix)
        )

    def _named(self, suffix: str) -> Path:
        return self.prefix.parent / (self.prefix.name + suffix)

    @property
    def log(self) -> Path:
        return self._named(".log")

    @property
    def metrics(self) -> Path:
        return self._named(METRICS_SUFFIX)

    @property
    def best(self) -> Path:
        return self._named("_best.caffemodel")

    def model(self, iteration: int) -> Path:
        return self._named(f"_iter_{iteration}.caffemodel")

    def state(self, iteration: int) -> Path:
        return self._named(f"_iter_{iteration}.solverstate")

    def iterations(self) -> list[int]:
        """Those of which either snapshot file exists, in rising order."""
        pattern = re.compile(re.escape(self.prefix.name) + r"_iter_(0|[1-9][0-9]*)\.(caffemodel|solverstate)")
        return sorted(
            {int(match[1]) for match in map(pattern.fullmatch, os.listdir(self.prefix.parent)) if match}
        )

    def snapshots(self) -> list[Path]:
        paths = [
            path for iteration in self.iterations() for path in (self.state(iteration), self.model(iteration))
        ]
        return [path for path in (*paths, self.best) if path.exists()]

    def latest(self) -> Snapshot | None:
        """The newest whole snapshot."""
        for iteration in reversed(self.iterations()):
            try:
                return read_snapshot(self.state(iteration))
            except NewerFormatError:
                raise
            except ResnetError as problem:
                logger.warning("Passing over the damaged or incomplete snapshot %d: %s", iteration, problem)
        return None

    def owns(self, snapshot: Snapshot) -> bool:
        own = self.state(snapshot.state.iter)
        return own.exists() and own.samefile(snapshot.path)

    def clear(self, spared: Collection[str | os.PathLike[str]] = ()) -> None:
        """Delete an earlier run's snapshots, which `latest` would take for the new run's."""
        for path in self._all_but(spared):
            path.unlink()

    def set_aside(self, spared: Collection[str | os.PathLike[str]] = ()) -> None:
        """Move files that no run can resume from out of a new run's way: their weights may still be good."""
        if leftovers := self._all_but(spared):
            folder = Path(tempfile.mkdtemp(prefix=f"{self.prefix.name}_earlier_", dir=self.prefix.parent))
            for path in leftovers:
                path.rename(folder / path.name)
            logger.warning(
                "No snapshot can be resumed, so this run starts afresh. Their files are now in %s", folder
            )

    def _all_but(self, spared: Collection[str | os.PathLike[str]]) -> list[Path]:
        kept = {Path(path).resolve() for path in spared}
        return [path for path in self.snapshots() if path.resolve() not in kept]

    def prune(self, newest: int, keep: int) -> None:
        """Of the snapshots up to the iteration `newest`, delete all but the last `keep`."""
        whole = [each for each in self.iterations() if each <= newest and self.state(each).exists()]
        for iteration in whole[:-keep]:
            self.state(iteration).unlink()
            self.model(iteration).unlink(missing_ok=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Prove that the folder is writable, and keep other runs out of the prefix.

        The lock is on the log file. The system drops it when the process ends, however it ends.
        """
        folder = self.prefix.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".") as probe:
                Path(probe, f".{self.prefix.name}{_LONGEST_SUFFIX}").write_bytes(b"probe")
            holder = self.log.open("ab")
        except OSError as problem:
            raise ResnetError(
                f"Cannot write snapshots in {folder}: {problem.strerror}. Set another snapshot_prefix."
            ) from None
        with holder:
            self._lock(holder.fileno())
            for suffix in (
                "_iter_*",
                "_best.caffemodel",
                METRICS_SUFFIX,
            ):  # what a killed run left half written
                for leftover in folder.glob(f".{glob.escape(self.prefix.name)}{suffix}.*.partial"):
                    leftover.unlink()
            yield

    def _lock(self, descriptor: int) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as problem:
            if problem.errno in (errno.EAGAIN, errno.EACCES):
                raise ResnetError(
                    f"Another run is using the snapshot prefix {self.prefix}. "
                    "Stop it, or give this one its own with -set snapshot_prefix=..."
                ) from None
            logger.warning("%s cannot be locked (%s): start no second run there.", self.log, problem.strerror)
