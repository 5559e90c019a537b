"""Setting a share of each class aside for testing."""

import hashlib
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from resnet_cli.data.copies.fingerprints import fingerprints
from resnet_cli.data.copies.matching import copy_groups
from resnet_cli.data.sources.source import Indices, Labels, Source, Subset
from resnet_cli.errors import ResnetError

DEFAULT_HOLDOUT = 0.2

Mask: TypeAlias = NDArray[np.bool_]  # one value for each sample


def hold_out(source: Source, share: float, seed: int, test: bool, groups: Indices | None = None) -> Source:
    """One side of a seeded split. Each of `groups` stays together; by default, the copies of a picture."""
    held = draw(source, share, seed, copy_groups(fingerprints(source)) if groups is None else groups)
    return Subset(source, np.flatnonzero(held == test))


def draw(source: Source, share: float, seed: int, groups: Indices, barred: Mask | None = None) -> Mask:
    """The samples to set aside. None is `barred`, and every class keeps a training image.

    `groups` gives each sample the index of the first in its group.
    """
    if not 0 < share < 1:
        raise ResnetError(f"holdout is {share:g}; it must be above 0 and below 1.")
    labels, group_sizes = _strata(source.all_labels()).tolist(), np.bincount(groups).tolist()
    class_sizes = Counter(labels)
    candidates = np.random.default_rng(seed).permutation(np.unique(groups))
    held: Counter[int] = Counter()
    held_groups = []
    for group in (candidates if barred is None else candidates[~barred[candidates]]).tolist():
        label = labels[group]
        wanted = max(1, round(share * class_sizes[label]))
        if held[label] < wanted and held[label] + group_sizes[group] < class_sizes[label]:
            held[label] += group_sizes[group]
            held_groups.append(group)
    if not held_groups:
        raise ResnetError(
            f"{source.path} has too few images to set some aside: a class needs two that do not look "
            "the same. Add more, or choose the test images yourself, in a val folder."
        )
    return np.isin(groups, held_groups)


def _strata(labels: Labels) -> Labels:
    """The classes. An image with tags counts under its rarest, so that each tag falls on both sides."""
    if labels.ndim == 1:
        return labels
    if not np.isin(labels, (0, 1)).all():  # measurements
        return np.zeros(len(labels), np.int32)
    rarest = np.where(labels, labels.sum(axis=0), np.inf).argmin(axis=1)
    return np.where(labels.any(axis=1), rarest, -1).astype(np.int32)


def identical_files(source: Source) -> Indices:
    """The groups that the runs of snapshot format 1 were split by: files with the same bytes."""
    files = {
        index: file for index in range(source.size) if (file := source.file_of(index)) and file.is_file()
    }
    sizes = {index: file.stat().st_size for index, file in files.items()}
    files_of_size = Counter(sizes.values())
    groups = np.arange(source.size)
    first: dict[Hashable, int] = {}
    for index, file in files.items():
        if files_of_size[sizes[index]] > 1:
            with suppress(OSError):  # the loader reports it
                groups[index] = first.setdefault(hashlib.sha1(file.read_bytes()).digest(), index)
    return groups
