"""The figures of a test whose images have tags or measurements. They are defined as in scikit-learn."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb

PRESENT = 0.5  # the probability above which an image has a tag


@dataclass(frozen=True)
class TargetFigures(ABC):
    """`truth` and `scores` have a row for each sample, and a column for each of `names`."""

    key: ClassVar[str]  # of `rows` in JSON

    names: Sequence[str]
    positions: NDArray[np.int_]  # in the test feed
    truth: NDArray[np.float64]
    scores: NDArray[np.float64]

    @abstractmethod
    def outputs(self) -> dict[str, float]:
        """The figures of the whole test."""

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]:
        """The figures of each name. None stands where there is nothing to divide by."""

    @abstractmethod
    def mistakes(self, most: int) -> list[tuple[int, str, str]]:
        """The worst samples: position, truth and answer."""


class Tagging(TargetFigures):
    """The scores are logits, so a tag is given where its score is above 0."""

    key = "tags"

    def outputs(self) -> dict[str, float]:
        areas = [row["average_precision"] for row in self.rows() if row["samples"]]
        present, given = self.truth > PRESENT, self.scores > 0
        return {
            "mAP": float(np.mean(areas)) if areas else 0.0,
            "precision": _share(present & given, given) or 0.0,
            "recall": _share(present & given, present) or 0.0,
        }

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "samples": int(present.sum()),
                "precision": _share(present & (scores > 0), scores > 0),
                "recall": _share(present & (scores > 0), present),
                "average_precision": average_precision(present, scores),
            }
            for name, present, scores in zip(self.names, self.truth.T > PRESENT, self.scores.T, strict=True)
        ]

    def mistakes(self, most: int) -> list[tuple[int, str, str]]:
        present, given = self.truth > PRESENT, self.scores > 0
        wrong = np.flatnonzero((present != given).any(axis=1))
        certainty = (np.abs(self.scores) * (present != given)).max(axis=1)
        return [
            (int(self.positions[index]), self._listed(present[index]), self._listed(given[index]))
            for index in wrong[np.argsort(-certainty[wrong], kind="stable")][:most]
        ]

    def _listed(self, mask: NDArray[np.bool_]) -> str:
        return "; ".join(self.names[index] for index in np.flatnonzero(mask).tolist()) or "no tags"


class Measuring(TargetFigures):
    """The scores are in the table's units."""

    key = "measurements"

    def outputs(self) -> dict[str, float]:
        """Errors in different units have no mean, so several measurements give only R²."""
        rows = self.rows()
        explained = [row["r2"] for row in rows if row["r2"] is not None]
        error = {"mean_error": rows[0]["mean_error"]} if len(rows) == 1 else {}
        return error | {"r2": float(np.mean(explained)) if explained else 0.0}

    def rows(self) -> list[dict[str, Any]]:
        errors = (self.scores - self.truth).T
        return [
            {
                "name": name,
                "mean_error": float(np.abs(error).mean()),
                "rms_error": float(np.sqrt(np.square(error).mean())),
                "r2": float(1 - np.square(error).mean() / truth.var()) if np.ptp(truth) else None,
            }
            for name, error, truth in zip(self.names, errors, self.truth.T, strict=True)
        ]

    def mistakes(self, most: int) -> list[tuple[int, str, str]]:
        spread = self.truth.std(axis=0)
        distance = (np.abs(self.scores - self.truth) / np.where(spread, spread, 1)).max(axis=1)
        return [
            (int(self.positions[index]), _numbers(self.truth[index]), _numbers(self.scores[index]))
            for index in np.argsort(-distance, kind="stable")[:most]
        ]


def figures_of(
    task: int, names: Sequence[str], batches: Sequence[tuple[int, NDArray[Any], NDArray[Any]]]
) -> TargetFigures:
    """Each batch is its position, its truth (N, K) and its scores (N, K)."""
    positions = np.concatenate([position + np.arange(len(truth)) for position, truth, _ in batches])
    _, truth, scores = zip(*batches, strict=True)
    kind = Tagging if task == pb.TAGS else Measuring
    return kind(names, positions, np.concatenate(truth, dtype=float), np.concatenate(scores, dtype=float))


def output_names(task: int, count: int) -> list[str]:
    """The keys of `outputs`, for `count` tags or measurements."""
    blank = np.zeros((1, count))
    return list(figures_of(task, [""] * count, [(0, blank, blank)]).outputs())


def average_precision(present: NDArray[np.bool_], scores: NDArray[Any]) -> float | None:
    """The precision among all that score at least as high as a positive sample, averaged over those."""
    if not present.any():
        return None
    positives, everything = np.sort(scores[present]), np.sort(scores)
    hits = len(positives) - np.searchsorted(positives, positives)
    chosen = len(everything) - np.searchsorted(everything, positives)
    return float(np.mean(hits / chosen))


def _share(part: NDArray[np.bool_], whole: NDArray[np.bool_]) -> float | None:
    return float(part.sum() / whole.sum()) if whole.any() else None


def _numbers(values: NDArray[Any]) -> str:
    return "; ".join(f"{value:.6g}" if abs(value) >= 1000 else f"{value:.4g}" for value in values)
