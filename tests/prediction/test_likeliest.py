"""Picking the best of many classes without sorting them all."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from resnet_cli.prediction.command import _likeliest


@given(arrays(np.float32, (3, 40), elements=st.sampled_from([0, 0.125, 0.25, 0.5])), st.integers(1, 40))
def test_the_likeliest_classes_are_those_of_a_whole_sort_with_ties_to_the_higher_label(probabilities, count):
    labels, best = _likeliest(probabilities, count)
    for row, own, values in zip(probabilities.tolist(), labels.tolist(), best.tolist(), strict=True):
        expected = sorted(zip(row, range(40), strict=True), reverse=True)[:count]
        assert list(zip(values, own, strict=True)) == expected
