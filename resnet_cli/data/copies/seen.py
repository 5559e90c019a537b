"""What a run knows of its data: the pictures that it has trained on, and those that it tests on."""

from __future__ import annotations

import logging
from collections.abc import Iterable

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data.copies.fingerprints import FINGERPRINT, Fingerprints
from resnet_cli.data.copies.matching import copy_groups
from resnet_cli.data.sources.holdout import Mask, draw, identical_files
from resnet_cli.data.sources.source import Source
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)


class Seen:
    """Starts from a snapshot's `record`, or from nothing."""

    def __init__(self, record: pb.ModelRecord | None = None) -> None:
        record = record or pb.ModelRecord()
        self.trained, self.held_out = _parsed(record.seen.trained), _parsed(record.seen.held_out)
        self.tests = list(record.seen.test)
        self.is_complete = not record.seen.incomplete  # whether `trained` has all that was trained on
        self._is_format_1 = record.format_version == 1

    def inherit(self, records: Iterable[pb.ModelRecord]) -> bool:
        """Add what the starting weights were trained on, and say whether any of it is new."""
        known = len(self.trained)
        for record in records:
            self.add_trained(_parsed(record.seen.trained))
            self.is_complete &= not record.seen.incomplete
        return len(self.trained) > known

    def add_trained(self, prints: Fingerprints) -> None:
        joined = np.concatenate([self.trained, prints])
        self.trained = joined[np.unique(joined["digest"], return_index=True)[1]]

    def held_out_of(self, source: Source, prints: Fingerprints, share: float, seed: int) -> Mask:
        """The test part of a source that is split. Once it has been drawn, it is never drawn again."""
        if self._is_format_1:
            logger.warning(
                f"The snapshot has format 1, which does not record its images. Its test part is drawn from "
                f"{source.path} again, and is the same only if no image has been added, removed or renamed."
            )
            return draw(source, share, seed, identical_files(source))
        known = len(self.trained) + len(self.held_out)
        groups = copy_groups(np.concatenate([self.trained, self.held_out, prints]))[known:]
        is_trained = groups < len(self.trained)
        if is_trained.all():
            raise ResnetError(
                f"The weights have trained on every image of {source.path}, so none can be held out. "
                "If the test images have gone, put them back. Otherwise, test on new images "
                "(resnet test -data PATH, or a val folder), or on the training images with holdout: 0."
            )
        if not len(self.held_out) or not (groups < known).any():
            _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
            return draw(source, share, seed, firsts[group_of], barred=is_trained)
        if not (held := (groups < known) & ~is_trained).any():
            raise gone_error(source)
        return held

    def to_message(self) -> pb.Seen:
        return pb.Seen(
            trained=self.trained.tobytes(),
            held_out=self.held_out.tobytes(),
            test=self.tests,
            incomplete=not self.is_complete,
        )


def gone_error(source: Source) -> ResnetError:
    return ResnetError(
        f"The run's test images have gone, and {source.path} has training images in their place. Put them "
        "back, score another set with resnet test -data PATH, or start a new run with -weights."
    )


def _parsed(content: bytes) -> Fingerprints:
    return np.frombuffer(content, FINGERPRINT, len(content) // FINGERPRINT.itemsize)
