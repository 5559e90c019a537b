"""Which samples of a source a net gets, so that no test counts a training image as one of its own."""

import logging
import zlib
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.data.copies.fingerprints import Fingerprints, fingerprints
from resnet_cli.data.copies.matching import among
from resnet_cli.data.copies.seen import Seen, gone_error
from resnet_cli.data.sources.holdout import Mask
from resnet_cli.data.sources.source import Source, Subset
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

# A larger set is not read through before training, unless a holdout needs that.
MOST_IMAGES = 1_000_000
MOST_DATABASE_BYTES = 8 << 30


class Holdout(NamedTuple):
    share: float  # 0 for none
    seed: int
    test: bool  # the side that is wanted

    def __str__(self) -> str:
        return f"holdout {self.share:g} and holdout_seed {self.seed}" if self.share else "no holdout"


class Chooser(ABC):
    """Serves the data layers of one net. Layers of one size are paired, so they all follow the first."""

    def __init__(self, seen: Seen, threads: int | None) -> None:
        self.seen, self._threads = seen, threads
        self.checksum = 0  # of the chosen samples and their labels, in order
        self._first: tuple[tuple[int, Holdout], Mask] | None = None

    def __call__(self, source: Source, share: float, seed: int, test: bool) -> Source:
        holdout = Holdout(share, seed, test) if share else Holdout(0, 0, False)
        if not share and not self._is_worth_reading(source):
            return source
        prints = fingerprints(source, self._threads)
        if self._first and self._first[0] == (source.size, holdout):
            chosen = self._first[1]
        else:
            chosen = self._choose(source, prints, holdout)
            self._first = self._first or ((source.size, holdout), chosen)
        self._take(prints[chosen])
        self.checksum = zlib.crc32(prints["digest"][chosen].tobytes(), self.checksum)
        if source.quick_labels:
            self.checksum = zlib.crc32(source.all_labels()[chosen].tobytes(), self.checksum)
        return source if chosen.all() else Subset(source, np.flatnonzero(chosen))

    def _is_worth_reading(self, source: Source) -> bool:
        return source.size <= MOST_IMAGES and source.bytes <= MOST_DATABASE_BYTES

    @abstractmethod
    def _choose(self, source: Source, prints: Fingerprints, holdout: Holdout) -> Mask: ...

    def _take(self, prints: Fingerprints) -> None:  # noqa: B027
        """A layer gets these samples."""


class TrainingChooser(Chooser):
    def __init__(self, seen: Seen, threads: int | None = None) -> None:
        super().__init__(seen, threads)
        self.new_images = 0  # that the weights have not trained on yet
        self.splits: dict[int, Holdout] = {}  # how each whole source is split, by its checksum

    def _is_worth_reading(self, source: Source) -> bool:
        if not (worth := super()._is_worth_reading(source)):
            self.seen.is_complete = False
            logger.info("%s is too large to compare with the test images.", source.path)
        return worth

    def _choose(self, source: Source, prints: Fingerprints, holdout: Holdout) -> Mask:
        self.splits[_checksum(prints)] = holdout
        if not holdout.share:
            return np.ones(source.size, bool)
        held = self.seen.held_out_of(source, prints, holdout.share, holdout.seed)
        if held.all():
            raise ResnetError(f"Only the run's test images are left in {source.path}. Put the others back.")
        if holdout.test:  # the layer has split: TEST
            return held
        if not np.isin(prints["digest"][held], self.seen.held_out["digest"]).all():
            self.seen.held_out = prints[held]
        return ~held

    def _take(self, prints: Fingerprints) -> None:
        known = len(self.seen.trained)
        self.seen.add_trained(prints)
        self.new_images += len(self.seen.trained) - known


class TestChooser(Chooser):
    """Leaves the training images out of a test, unless they are meant to be there.

    They are if the set consists of them. They also are in the set that a run first finds, if that is a packed
    one, such as a published benchmark, or a list and `as_caffe`. `earlier` is the run's record of this test.
    """

    __test__ = False  # for pytest

    def __init__(
        self,
        seen: Seen,
        threads: int | None = None,
        earlier: pb.TestPart | None = None,
        as_caffe: bool = False,
        training: TrainingChooser | None = None,
    ) -> None:
        super().__init__(seen, threads)
        self._earlier, self._as_caffe = earlier, as_caffe
        self._splits = training.splits if training else {}
        self.part = pb.TestPart()
        self._held: Fingerprints | None = None  # the chosen samples that were not trained on
        self.trained_on: int | None = None  # how many of the chosen samples, if that is known

    @property
    def is_outdated(self) -> bool:
        """Whether a chosen sample has since turned out to be a training image."""
        return self._held is not None and bool(among(self._held, self.seen.trained).any())

    def _is_worth_reading(self, source: Source) -> bool:
        return bool(len(self.seen.trained)) and super()._is_worth_reading(source)

    def _choose(self, source: Source, prints: Fingerprints, holdout: Holdout) -> Mask:
        self._check_split(source, prints, holdout)
        chosen = np.ones(source.size, bool)
        if holdout.share:
            chosen = self.seen.held_out_of(source, prints, holdout.share, holdout.seed) == holdout.test
        if self._first:  # a further source of the net, such as a second domain
            return chosen
        trained = chosen & self._were_trained_on(source, prints)
        meant = trained & self._are_meant(source, prints["digest"], trained, chosen)
        chosen &= meant | ~trained
        if not chosen.any():
            raise gone_error(source)
        self._held = prints[chosen & ~meant]
        self.part = pb.TestPart(
            images=prints["digest"][chosen].tobytes(),
            trained=prints["digest"][meant].tobytes(),
            is_split=bool(holdout.share),
        )
        if len(self.seen.trained) and self.seen.is_complete:
            self.trained_on = int(meant.sum())
        self._report(source, left_out=np.flatnonzero(trained & ~meant).tolist())
        return chosen

    def _check_split(self, source: Source, prints: Fingerprints, holdout: Holdout) -> None:
        if self._earlier and self._earlier.images and holdout.share and not self._earlier.is_split:
            raise gone_error(source)
        training = self._splits.get(_checksum(prints), holdout)
        if (training.share, training.seed) != (holdout.share, holdout.seed):
            raise ResnetError(
                f"The training layer reads {source.path} with {training}, but the test layer with {holdout}. "
                "Give both the same, so that no training image is tested."
            )

    def _were_trained_on(self, source: Source, prints: Fingerprints) -> Mask:
        if source.file_of(0) is None:  # the parts of a packed set are made alike, so a copy is exact
            return np.isin(prints["digest"], self.seen.trained["digest"])
        return among(prints, self.seen.trained)

    def _are_meant(
        self, source: Source, digests: NDArray[np.uint64], trained: Mask, chosen: Mask
    ) -> Mask | bool:
        """Which samples stay in the test even though they were trained on."""
        if not self._earlier or not self._earlier.images:
            is_packed, is_list = source.file_of(0) is None, source.path.is_file()
            return bool(trained[chosen].all()) or is_packed or (is_list and self._as_caffe)
        if self._earlier.trained == self._earlier.images:
            return True
        if trained[chosen].mean() > 0.5 and not np.isin(_digests(self._earlier.images), digests).any():
            raise gone_error(source)
        return np.isin(digests, _digests(self._earlier.trained))

    def _report(self, source: Source, left_out: list[int]) -> None:
        now, trained = _digests(self.part.images), _digests(self.part.trained)
        if left_out:
            logger.warning(
                f"The test leaves out {len(left_out):,} training images or copies of them, such as "
                f"{source.name_of(left_out[0])}."
            )
        if len(trained):
            logger.warning("%s: %s", source.path, describe_overlap(len(trained), len(now)))
        if self._earlier and self._earlier.images:
            before = _digests(self._earlier.images)
            gone, new = len(np.setdiff1d(before, now)), len(np.setdiff1d(now, before))
            if gone or new:
                logger.warning(
                    f"The test set in {source.path} has changed: {gone:,} of its {len(before):,} images have "
                    f"gone, and {new:,} are new."
                )


def describe_overlap(trained_on: int, samples: int) -> str:
    if trained_on >= samples:
        return f"All {samples:,} images were trained on, so this is a training score, not a test."
    return f"{trained_on:,} of the {samples:,} images were trained on, or are copies of training images."


def _digests(content: bytes) -> NDArray[np.uint64]:
    return np.frombuffer(content, "<u8", len(content) // 8)


def _checksum(prints: Fingerprints) -> int:
    return zlib.crc32(prints["digest"].tobytes())
