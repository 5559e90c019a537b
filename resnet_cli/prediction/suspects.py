"""What a set's features say of its images: wrong labels, near-duplicates and outliers.

`features` is (N, D) throughout, centred on the set's mean and then given unit length.
"""

import numpy as np
from numpy.typing import NDArray

from resnet_cli.data.sources.source import Indices, Labels, chunks, evenly_spaced
from resnet_cli.evaluation.features import Rows, unit_length

Scores = NDArray[np.float32]  # (N,)

_RIDGE = 0.3
_DOUBTED_WEIGHT = 0.1  # of an image whose label the first fit disagrees with
_SKETCH = 128  # dimensions in which a large set's neighbours are sought
_SKETCHED_FROM = 4000  # images
_ROWS_AT_ONCE = 512


def standardised(features: Rows) -> Rows:
    features = unit_length(features)
    return unit_length(features - features.mean(axis=0))


def label_margins(features: Rows, labels: Labels) -> tuple[Scores, Indices]:
    """By how much each label beats the best other class, and that class, as the other images would have it.

    The second fit hardly listens to the images that the first one doubts.
    """
    counts = np.bincount(labels)
    weights = np.sqrt(counts.max() / counts[labels]).astype(np.float32)  # or rare classes are all suspect
    weights /= weights.mean()
    margins, _ = _left_out_margins(features, labels, weights)
    margins, rivals = _left_out_margins(
        features, labels, np.where(margins < 0, _DOUBTED_WEIGHT * weights, weights)
    )
    return np.where(counts[labels] > 1, margins, 0), rivals  # nothing can speak for a class's only image


def _left_out_margins(features: Rows, labels: Labels, weights: Scores) -> tuple[Scores, Indices]:
    """Ridge regression on one-hot labels, for which leaving each image out has a closed form."""
    roots = np.sqrt(weights)[:, None]
    scaled = np.hstack([features, np.ones_like(roots)]) * roots
    inverse = np.linalg.inv(scaled.T @ scaled + _RIDGE * np.eye(scaled.shape[1])).astype(np.float32)
    present, places = np.unique(labels, return_inverse=True)
    sums = np.stack([roots[labels == label, 0] @ scaled[labels == label] for label in present], axis=1)
    coefficients = inverse @ sums

    margins, rivals = np.empty(len(labels), np.float32), np.empty(len(labels), np.intp)
    for part in chunks(np.arange(len(labels)), _ROWS_AT_ONCE):
        rows, own = scaled[part], (np.arange(len(part)), places[part])
        leverage = ((rows @ inverse) * rows).sum(axis=1)
        fitted = rows @ coefficients / roots[part]
        label_scores = fitted[own] - leverage
        fitted[own] = -np.inf
        margins[part] = (label_scores - fitted.max(axis=1)) / (1 - leverage)
        rivals[part] = present[fitted.argmax(axis=1)]
    return margins, rivals


def nearest_neighbours(features: Rows) -> tuple[Indices, Scores]:
    """Each image's most similar other one, and their cosine."""
    sketch = features
    if len(features) >= _SKETCHED_FROM:
        some = features[evenly_spaced(len(features), _SKETCHED_FROM)]
        sketch = unit_length(features @ np.linalg.eigh(some.T @ some)[1][:, -_SKETCH:])
    nearest, cosines = np.empty(len(features), np.intp), np.empty(len(features), np.float32)
    for part in chunks(np.arange(len(features)), _ROWS_AT_ONCE):
        similarities = sketch[part] @ sketch.T
        similarities[np.arange(len(part)), part] = -np.inf
        nearest[part] = similarities.argmax(axis=1)
        cosines[part] = (features[part] * features[nearest[part]]).sum(axis=1)
    return nearest, cosines


def strangeness(features: Rows, labels: Labels) -> Scores:
    """How unlike every class each image is, in robust standard deviations from the usual image.

    These `features` are not centred: strange images would then have in common that they are strange.
    """
    features = unit_length(features)
    present, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.stack([features[labels == label].sum(axis=0) for label in present])
    centres, likeness = unit_length(sums), np.empty(len(labels), np.float32)
    for part in chunks(np.arange(len(labels)), _ROWS_AT_ONCE):
        rows, own = features[part], places[part]
        cosines = rows @ centres.T
        without_itself = unit_length(sums[own] - rows) * (counts[own, None] > 1)
        cosines[np.arange(len(part)), own] = (rows * without_itself).sum(axis=1)
        likeness[part] = cosines.max(axis=1)
    shortfall = np.median(likeness) - likeness
    return np.asarray(shortfall / max(1.4826 * np.median(abs(shortfall)), 1e-6), np.float32)
