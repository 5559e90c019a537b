"""What a classifier made of each test sample, and the figures that follow from that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from resnet_cli.evaluation.intervals import Estimate, estimate

FEWEST_TO_JUDGE = 10  # test images of a class; with fewer, even a perfect recall may really be 70%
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

    def accuracy(self) -> Estimate:
        return estimate(self.top_k(1), len(self.labels))

    def balanced_accuracy(self) -> Estimate:
        """The mean recall of the classes that have samples. The rarest ones decide how sure it is."""
        tested = [each for each in self.per_class() if each.samples]
        mean = sum(each.recall or 0 for each in tested) / len(tested)
        # An even set of this many samples would give a mean that varies as much (Kish's effective size).
        return estimate(mean, len(tested) ** 2 / sum(1 / each.samples for each in tested))

    def too_few(self) -> list[ClassFigures]:
        return [each for each in self.per_class() if each.samples < FEWEST_TO_JUDGE]

    def caution(self, most: int = 8) -> str:
        """A sentence on the classes that have too few samples, if there are any."""
        few = self.too_few()
        named = [f"{each.name} ({each.samples})" for each in few[:most]]
        named += [f"and {len(few) - most:,} more"] if len(few) > most else []
        return f"Too few test images to judge (under {FEWEST_TO_JUDGE}): {', '.join(named)}." if few else ""

    def as_dict(self) -> dict[str, Any]:
        """The figures that say how far the test can be trusted."""
        accuracy, balanced = self.accuracy(), self.balanced_accuracy()
        return {
            "accuracy": accuracy.value,
            "accuracy_interval": [accuracy.low, accuracy.high],
            "balanced_accuracy": balanced.value,
            "balanced_accuracy_interval": [balanced.low, balanced.high],
            "too_few": [each.name for each in self.too_few()],
        }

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
