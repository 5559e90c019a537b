"""What is fitted after training: a temperature for honest probabilities, and the familiar features.

Neither changes which class wins, so they cannot flatter a test's accuracy.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import array_to_blob, blob_to_array
from resnet_cli.config import schema as pb
from resnet_cli.data.sources.source import Labels
from resnet_cli.evaluation.features import Rows, unit_length

_TEMPERATURES = 0.1, 10.0
_DIRECTIONS = 48
# Shares of the images that lie within the limit. They are above 95%, since it comes from a sample.
_KEPT, _KEPT_IF_FEW = 0.96, 0.975
_ENOUGH_FOR_LIMIT = 200  # held-out images
_FOLDS = 5


def softmax(scores: NDArray[Any]) -> NDArray[np.float64]:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def fit_temperature(scores: Rows, labels: Labels) -> float:
    """The divisor of the scores that makes the labels likeliest (Guo et al. 2017).

    One more image counts as if it had every label. So a few right answers do not lead to certainty.
    """
    doubt = 1 / (len(labels) + 1)
    target = (1 - doubt) * scores[np.arange(len(labels)), labels].mean() + doubt * scores.mean()
    low, high = _TEMPERATURES
    for _ in range(20):  # at the optimum, the expected score is the labels' score; it falls as it gets hotter
        middle = math.sqrt(low * high)
        expected = (softmax(scores / middle) * scores).sum(axis=1).mean()
        low, high = (middle, high) if expected > target else (low, middle)
    return math.sqrt(low * high)


class Familiar:
    """The plane near which the training images' features lie: their mean and their principal directions."""

    def __init__(self, mean: Rows, directions: Rows, limit: float = math.inf) -> None:
        self._mean, self._directions, self.limit = mean, directions, limit

    @classmethod
    def fit(cls, trained: Rows, held_out: Rows) -> "Familiar":
        """The limit comes from images that the plane was not fitted to. If too few are held out, the
        training images join them, each measured against a plane of the others."""
        familiar = cls._plane(trained)
        distances, kept = [familiar.distances(held_out)], _KEPT
        if len(held_out) < _ENOUGH_FOR_LIMIT and len(trained) >= _FOLDS:
            kept = _KEPT_IF_FEW
            for fold in range(_FOLDS):
                inside = np.arange(len(trained)) % _FOLDS == fold
                distances.append(cls._plane(trained[~inside]).distances(trained[inside]))
        # A net that knows its training images by heart gives them too short distances.
        pooled = np.quantile(np.concatenate(distances), kept, method="higher")
        familiar.limit = float(max(pooled, np.quantile(distances[0], 0.9)))
        return familiar

    @classmethod
    def _plane(cls, features: Rows) -> "Familiar":
        rows = unit_length(features)
        mean = rows.mean(axis=0)
        count = min(_DIRECTIONS, min(rows.shape) // 4)  # with many more, the plane would hold single images
        centred = rows - mean
        mixtures = np.linalg.eigh(centred @ centred.T)[1][:, ::-1][:, :count]
        return cls(mean, np.linalg.qr(centred.T @ mixtures)[0].T)

    def distances(self, features: Rows) -> NDArray[np.float32]:
        centred = unit_length(features) - self._mean
        return np.asarray(np.linalg.norm(centred - centred @ self._directions.T @ self._directions, axis=1))

    def to_message(self) -> pb.Familiar:
        return pb.Familiar(rows=array_to_blob(np.vstack([self._mean, self._directions])), limit=self.limit)

    @classmethod
    def from_message(cls, message: pb.Familiar, width: int) -> "Familiar | None":
        """None if it is not of features of this `width`."""
        rows = blob_to_array(message.rows) if message.HasField("rows") else np.empty(0, np.float32)
        return cls(rows[0], rows[1:], message.limit) if rows.shape[1:] == (width,) else None
