"""What a classifier made of each test sample, and the figures that follow from that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

VERDICT = np.dtype([("position", int), ("label", int), ("predicted", int), ("rank", int), ("margin", float)])


def verdicts(position: int, scores: NDArray[Any], labels: NDArray[Any], ignored: int | None) -> NDArray[Any]:
    """A `VERDICT` for each sample: scores (N, classes), labels (N,). Ties go to the higher class."""
    counted = np.flatnonzero(labels != ignored)
    scores, labels = scores[counted], labels[counted].astype(int)
    classes = np.arange(scores.shape[1])
    own = np.take_along_axis(scores, labels[:, None], axis=1)
    result = np.empty(len(counted), VERDICT)
    result["position"], result["label"] = position + counted, labels
    result["predicted"] = classes[-1] - scores[:, ::-1].argmax(axis=1)
    result["rank"] = ((scores > own) | (scores == own) & (classes > labels[:, None])).sum(axis=1)
    result["margin"] = scores.max(axis=1) - own[:, 0]
    return result


class ClassFigures(NamedTuple):
    name: str
    samples: int
    precision: float | None  # None for a class that was never predicted
    recall: float | None  # None for a class that has no samples


@dataclass(frozen=True)
class Classification:
    """One entry in each array for each sample that counts."""

    class_names: Sequence[str]
    positions: NDArray[np.int_]  # in the test feed
    labels: NDArray[np.int_]
    predicted: NDArray[np.int_]
    ranks: NDArray[np.int_]  # the number of classes that scored above the label
    margins: NDArray[np.float64]  # the best score less the label's

    @classmethod
    def of(cls, judged: NDArray[Any], classes: int, names: Sequence[str]) -> Classification:
        """Classes without a name go by their number."""
        names = [*names[:classes], *map(str, range(len(names), classes))]
        return cls(names, *(judged[field] for field in VERDICT.names or ()))

    def top_k(self, k: int) -> float:
        return float(np.mean(self.ranks < k))

    def confusion(self) -> NDArray[np.int_]:
        """Counts, with a row for each true class and a column for each predicted one."""
        counts = np.zeros((len(self.class_names),) * 2, int)
        np.add.at(counts, (self.labels, self.predicted), 1)
        return counts

    def per_class(self) -> list[ClassFigures]:
        right = self.labels[self.labels == self.predicted]
        counts = (
            np.bincount(classes, minlength=len(self.class_names)).tolist()
            for classes in (right, self.labels, self.predicted)
        )
        return [
            ClassFigures(
                name, present, hits / chosen if chosen else None, hits / present if present else None
            )
            for name, hits, present, chosen in zip(self.class_names, *counts, strict=True)
        ]

    def mistakes(self, most: int) -> list[int]:
        """Indices into the arrays, the most confident mistake first."""
        wrong = np.flatnonzero(self.ranks)
        return [int(index) for index in wrong[np.argsort(-self.margins[wrong], kind="stable")][:most]]
