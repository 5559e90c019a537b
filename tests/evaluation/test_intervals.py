import numpy as np
import pytest

from resnet_cli.evaluation.classification import Classification, verdicts
from resnet_cli.evaluation.intervals import estimate


def classified(labels, predicted, names=()):
    classes = max(len(names), *labels) + (not names)
    return Classification.of(verdicts(0, np.eye(classes)[predicted], np.array(labels), None), classes, names)


@pytest.mark.parametrize(
    ("right", "samples", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilsons_intervals_are_those_of_newcombe_1998(right, samples, interval):
    assert estimate(right / samples, samples)[1:] == pytest.approx(interval, abs=1e-4)


def test_a_rare_class_counts_as_much_as_a_common_one():
    figures = classified([0] * 18 + [1] * 2, [0] * 19 + [1], ["common", "rare", "absent"])
    assert (figures.accuracy().value, figures.balanced_accuracy().value) == (0.95, 0.75)
    assert figures.caution() == "Too few test images to judge (under 10): rare (2), absent (0)."
    assert not classified([0, 1] * 10, [0] * 20).caution()


@pytest.mark.parametrize("recalls", [[0.98, 0.95, 0.85, 0.7, 0.6], [0.9] * 5, [0.5] * 5])
def test_the_balanced_interval_covers_the_truth_with_very_uneven_classes(recalls):
    rng, labels = np.random.default_rng(0), np.repeat(range(5), [30, 12, 5, 2, 1])
    covered = []
    for _ in range(300):
        is_right = rng.random(len(labels)) < np.take(recalls, labels)
        _, low, high = classified(labels, np.where(is_right, labels, (labels + 1) % 5)).balanced_accuracy()
        covered.append(low <= np.mean(recalls) <= high)
    assert np.mean(covered) >= 0.88
