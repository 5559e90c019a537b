import numpy as np
import pytest

from resnet_cli.evaluation.calibration import Familiar, fit_temperature
from resnet_cli.prediction import suspects


@pytest.mark.parametrize("temperature", [0.5, 3])
def test_the_temperature_is_that_at_which_the_labels_were_drawn(temperature):
    rng = np.random.default_rng(0)
    scores = 2 * temperature * rng.normal(size=(5000, 4))
    labels = (scores / temperature + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_temperature(scores, labels) == pytest.approx(temperature, rel=0.06)


def test_a_few_right_answers_do_not_make_the_net_certain():
    labels = np.arange(8) % 2
    lead = 1 / fit_temperature(np.eye(2)[labels], labels)
    assert 1 / (1 + np.exp(-lead)) == pytest.approx(8.5 / 9, abs=1e-3)


@pytest.mark.parametrize("held_out", [30, 500])
def test_the_limit_keeps_fresh_images_and_not_strange_ones(held_out):
    rng = np.random.default_rng(0)
    plane = rng.normal(size=(6, 80))
    like = (rng.normal(size=(3000, 6)) + 2) @ plane + 0.3 * rng.normal(size=(3000, 80))
    familiar = Familiar.from_message(Familiar.fit(like[:200], like[200 : 200 + held_out]).to_message(), 80)
    assert 0.93 < np.mean(familiar.distances(like[1000:]) <= familiar.limit) < 0.999
    assert (familiar.distances(rng.normal(size=(100, 80))) > familiar.limit).all()


def test_the_closed_form_is_a_fit_without_each_image():
    rng = np.random.default_rng(0)
    features, labels, weights = rng.normal(size=(20, 5)), np.arange(20) % 3, rng.uniform(0.2, 2, 20)
    margins, rivals = suspects._left_out_margins(features, labels, weights)
    rows, targets = np.column_stack([features, np.ones(20)]), np.eye(3)[labels]
    for index in range(20):
        weighted = rows.T * weights * (np.arange(20) != index)
        scores = rows[index] @ np.linalg.solve(weighted @ rows + 0.3 * np.eye(6), weighted @ targets)
        others = np.where(targets[index], -np.inf, scores)
        assert margins[index] == pytest.approx(scores[labels[index]] - others.max(), abs=1e-4)
        assert rivals[index] == others.argmax()
