"""Giving a set the labels of a net, by the names of its classes."""

from collections.abc import Sequence

import numpy as np

from resnet_cli.data.sources.classes import ClassMap, loosely
from resnet_cli.data.sources.source import Indices, Labels, Samples, Source, Subset


class _Relabelled(Subset):
    """Label n becomes `table[n]`. One that has no name, such as an ignored label, stays."""

    def __init__(self, whole: Source, table: Sequence[int]) -> None:
        super().__init__(whole, np.arange(whole.size))
        self._table = np.array(table, np.int32)

    def read(self, indices: Indices) -> tuple[Samples, Labels]:
        samples, labels = super().read(indices)
        return samples, self._translated(labels)

    def labels(self, indices: Indices) -> Labels:
        return self._translated(super().labels(indices))

    def _translated(self, labels: Labels) -> Labels:
        is_named = (labels >= 0) & (labels < len(self._table))
        return np.where(is_named, self._table.take(labels, mode="clip"), labels)


def with_classes(source: Source, names: Sequence[str], may_rename: bool = False) -> Source:
    """`source` with the labels that its classes have in `names`. A class that is not there is an error.

    With `may_rename`, such a class keeps its label and gets the new name, provided that no other moves.
    """
    own, known = source.class_names, set(map(loosely, names))
    if not names:
        return source
    if own != tuple(names[: len(own)]):
        classes = ClassMap(names)
        shared = {label: classes.label(name, "") for label, name in enumerate(own) if loosely(name) in known}
        if not may_rename or any(old != new for old, new in shared.items()):
            used = set(np.unique(source.all_labels()).tolist()) if len(shared) < len(own) else shared
            table = [classes.label(name, str(source.path)) if n in used else n for n, name in enumerate(own)]
            source = _Relabelled(source, table)
    source.class_names = tuple(names)
    return source
