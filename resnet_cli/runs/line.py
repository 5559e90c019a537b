"""A line of training: the snapshots that led to the newest one. It changes no other file with such a name."""

import logging
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.files import PathName
from resnet_cli.runs.files import RunFiles, Strays
from resnet_cli.runs.snapshot_format import Snapshot, is_sealed, read_weights
from resnet_cli.system import disk

logger = logging.getLogger(__name__)


class Line:
    """The run that is about to train: it goes on from `resumed`, or else begins with the `starting` files."""

    def __init__(self, files: RunFiles, resumed: Snapshot | None, starting: Sequence[PathName]) -> None:
        self.files = files
        self.continues = bool(resumed and files.owns(resumed))
        self._spared = [path for path in files.snapshots() if any(_is_same(path, x) for x in starting)]
        self._aside: Path | None = None
        if resumed and self.continues:
            self._strays = self._strays_of(resumed)
        else:
            self._strays = Strays(starting={path.name for path in self._spared})

    def _strays_of(self, resumed: Snapshot) -> Strays:
        """Going back to an earlier snapshot abandons those after it, and the best weights among them."""
        files, strays, iteration = self.files, self.files.strays(), resumed.state.iter
        later = [each for each in files.iterations() if each > iteration]
        was_newest = max(filter(self._is_whole, files.iterations_in_line()), default=None) == iteration
        strays.abandoned |= {path.name for each in later for path in files.pair(each) if path.exists()}
        strays.abandoned -= {path.name for path in files.pair(iteration)}
        if files.best.exists() and not was_newest:
            strays.abandoned.discard(files.best.name)
            if not _led_to(files.best, resumed):
                strays.abandoned.add(files.best.name)
        if later:
            logger.warning(
                f"This run goes on from iteration {iteration}, so its folder no longer stands for the later "
                f"snapshots, up to {files.model(later[-1])}. It overwrites those that it reaches."
            )
        return strays

    def _is_whole(self, iteration: int) -> bool:
        return all(path.exists() for path in self.files.pair(iteration))

    def check_starting_weights(self, config: pb.SolverParameter, first: int) -> None:
        """Refuse a run that would save over them, on its way from the iteration `first`."""
        planned = [self.files.best] if config.keep_best else []
        for iteration in self.files.iterations():
            is_due = config.snapshot > 0 and iteration % config.snapshot == 0
            is_last = config.snapshot_after_train and iteration == config.max_iter
            if first < iteration <= config.max_iter and (is_due or is_last):
                planned.append(self.files.model(iteration))
        for path in planned:
            if path.name in self._strays.starting and path.exists():
                message = (
                    f"the run starts from {path}, and would save over it. Give the run a prefix of its own "
                    "(-set snapshot_prefix=...), or rename that file."
                )
                raise error_at(config, message, "snapshot_prefix")

    def begin(self, force: bool) -> None:
        """Clear an earlier run's snapshots out of the way: with `force`, by deleting those that we wrote."""
        if not self.continues:
            earlier = [path for path in self.files.snapshots() if path not in self._spared]
            if earlier and not force:
                logger.warning("No snapshot can be resumed, so this run starts afresh.")
            theirs = self.files.strays().starting
            if earlier:  # the earlier line ends in one step, so a kill cannot leave half of it
                Strays(self._strays.starting | theirs, {path.name for path in earlier}).write(
                    self.files.strays_file
                )
            for path in earlier:
                if force and is_sealed(path) and path.name not in theirs:
                    disk.remove(path)
                else:
                    self.set_aside(path)
        self._strays.write(self.files.strays_file)

    def make_way(self, paths: Iterable[Path]) -> None:
        """Before `paths` are written."""
        for path in paths:
            if self.is_in_the_way(path):
                self.set_aside(path)

    def is_in_the_way(self, path: Path) -> bool:
        return os.path.lexists(path) and not path.is_dir() and not self._is_own(path)

    def adopt(self, paths: Iterable[Path]) -> None:
        """After `paths` have been written."""
        if names := self._strays.names.intersection(path.name for path in paths):
            self._strays.abandoned -= names
            self._strays.starting -= names
            self._strays.write(self.files.strays_file)

    def has(self, path: Path) -> bool:
        return path.exists() and path.name not in self._strays.names

    def delete(self, iteration: int) -> None:
        if all(self._is_own(path) and path not in self._spared for path in self.files.pair(iteration)):
            for path in self.files.pair(iteration):
                disk.remove(path)

    def prune(self, newest: int, keep: int) -> None:
        """Of the snapshots up to the iteration `newest`, delete all but the last `keep`."""
        whole = [each for each in self.files.iterations_in_line() if each <= newest and self._is_whole(each)]
        for iteration in whole[:-keep]:
            self.delete(iteration)

    def set_aside(self, path: Path) -> None:
        if not self._aside:
            prefix = self.files.prefix
            self._aside = (
                prefix.parent / Path(tempfile.mkdtemp("", f"{prefix.name}_earlier_", prefix.parent)).name
            )
        disk.rename(path, self._aside / path.name)
        logger.warning("Files that were in this run's way are now in %s", self._aside)

    def _is_own(self, path: Path) -> bool:
        return is_sealed(path) and path.name not in self._strays.starting


def _led_to(best: Path, snapshot: Snapshot) -> bool:
    """Whether the weights in `best` are the snapshot's own, or those that it knows as its best."""
    try:
        weights, state = read_weights(best), snapshot.state.record
    except ResnetError:
        return False
    if weights.record.iter == snapshot.state.iter:
        return weights.layer == snapshot.model.layer
    score = weights.record.best.score if weights.record.HasField("best") else state.best_score
    return state.HasField("best_iter") and (weights.record.iter, score) == (state.best_iter, state.best_score)


def _is_same(path: Path, other: PathName) -> bool:
    return os.path.exists(other) and path.samefile(other)
