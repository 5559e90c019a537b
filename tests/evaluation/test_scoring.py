import json

import numpy as np
import pytest

from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.classification import Classification, verdicts
from resnet_cli.evaluation.command import test
from resnet_cli.training.command import train
from tests.support.tiny_run import TEST_SIZE

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.fixture
def model(solver):
    return train(solver).model


@pytest.mark.parametrize(
    ("accuracy", "loss"),
    [
        ("", ""),
        ('top: "per_class" accuracy_param { ignore_label: 1 }', "loss_param { ignore_label: 1 }"),
        ("", "loss_param { class_weight: [1, 5, 0.5, 2] }"),
    ],
)
def test_short_batches_give_the_values_of_one_whole_batch(model, tmp_path, edit_net, accuracy, loss):
    edit_net('top: "accuracy"', f'top: "accuracy" {accuracy}')
    edit_net('top: "loss"', f'top: "loss" {loss}')
    in_fives = test(tmp_path / "net.cfg", model)
    edit_net("batch_size: 5", f"batch_size: {TEST_SIZE}")
    at_once = test(tmp_path / "net.cfg", model, iterations=1)
    assert in_fives.samples == TEST_SIZE
    for name, value in at_once.outputs.items():
        assert in_fives.outputs[name] == pytest.approx(value, rel=1e-5)
    assert in_fives.classification.top_k(1) == pytest.approx(at_once.outputs["accuracy"])


def test_iterations_take_whole_batches_and_wrap_around(model):
    labels = test(snapshot=model, iterations=5).classification.labels
    assert len(labels) == 25
    assert (labels[TEST_SIZE:] == labels[:2]).all()


def test_figures_of_a_worked_example():
    scores = np.array([[3, 1, 0], [2, 2, 0], [0, 9, 1], [0, 5, 1], [7, 7, 7]])
    figures = Classification.of(verdicts(0, scores, np.array([0, 0, 0, 1, 9]), ignored=9), 3, ["a", "b"])
    assert figures.confusion().tolist() == [[1, 2, 0], [0, 1, 0], [0, 0, 0]]  # the tie goes to class 1
    assert [figures.top_k(k) for k in (1, 2, 3)] == [0.5, 0.75, 1]
    assert figures.per_class() == [("a", 3, 1, 1 / 3), ("b", 1, 1 / 3, 1), ("2", 0, None, None)]
    assert figures.mistakes(5) == [2, 1]


def test_the_command_prints_text_or_json(model, resnet):
    text = resnet("test", "-snapshot", model.with_suffix(".solverstate")).stdout
    result = json.loads(resnet("test", "--snapshot", model, "-json", "-top=2").stdout)
    assert text.splitlines()[-2:] == [f"{name} = {value:g}" for name, value in result["outputs"].items()]
    assert "precision" in text
    assert np.trace(result["confusion"]) / TEST_SIZE == pytest.approx(result["outputs"]["accuracy"])
    assert result["top_k"]["2"] >= result["top_k"]["1"]


def test_a_layer_left_unloaded_is_refused(model, tmp_path, edit_net):
    edit_net('name: "fc"', 'name: "head"')
    with pytest.raises(ResnetError, match="nothing for 'head'"):
        test(tmp_path / "net.cfg", model)


def test_a_solver_without_tests_still_saves_the_test_net(solver):
    solver.write_text(solver.read_text().replace("test_iter: 2", ""))
    assert test(snapshot=train(solver).model).samples == TEST_SIZE
