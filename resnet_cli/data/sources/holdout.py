"""Setting a share of each class aside for testing."""

import hashlib
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress

import numpy as np

from resnet_cli.data.sources.source import Indices, Source, Subset
from resnet_cli.errors import ResnetError

DEFAULT_HOLDOUT = 0.2


def hold_out(source: Source, share: float, seed: int, test: bool) -> Source:
    """One side of a seeded split. Identical files stay together, and every class keeps a training image."""
    if not 0 < share < 1:
        raise ResnetError(f"holdout is {share:g}; it must be above 0 and below 1.")
    labels, groups = source.all_labels(), _groups(source)
    group_sizes, class_sizes = np.bincount(groups).tolist(), Counter(labels.tolist())
    held: Counter[int] = Counter()
    held_groups = []
    for group in np.random.default_rng(seed).permutation(np.unique(groups)).tolist():
        label = int(labels[group])
        wanted = max(1, round(share * class_sizes[label]))
        if held[label] < wanted and held[label] + group_sizes[group] < class_sizes[label]:
            held[label] += group_sizes[group]
            held_groups.append(group)
    if not held_groups:
        raise ResnetError(
            f"{source.path} has too few images to set some aside: a class needs two that differ."
        )
    return Subset(source, np.flatnonzero(np.isin(groups, held_groups) == test))


def _groups(source: Source) -> Indices:
    """For each sample, the first one with the same file content. Only files of equal size are read."""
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
