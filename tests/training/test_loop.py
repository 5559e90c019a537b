import csv
import os
import re
import subprocess

import numpy as np
import pytest

from resnet_cli.config import load_solver
from resnet_cli.data.feeds.images import ImageFeed
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.command import test
from resnet_cli.runs.snapshot_format import read_model
from resnet_cli.training.command import train
from resnet_cli.training.solver import DivergedError, Solver
from tests.support.tiny_run import settings, train_command, weights_in

pytestmark = pytest.mark.usefixtures("reference_backend")


def metrics(folder):
    with (folder / "run_metrics.csv").open() as file:
        return {int(row["iteration"]): row for row in csv.DictReader(file)}


def test_training_learns_and_its_last_test_is_of_the_saved_weights(solver):
    result = train(solver, overrides=settings(max_iter=152, stepvalue=100, test_whole_set="true"))
    assert result.outputs["accuracy"] > 0.7
    assert test(snapshot=result.model).outputs == result.outputs


def test_the_log_has_caffes_lines(solver, resnet, tmp_path):
    run = resnet("train", "-solver", solver, "-set", "max_iter=2", "--set=test_interval=2")
    assert run.stderr.splitlines()[0].startswith("W")  # test_iter does not cover the test set
    prefix = r"[IW]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \w+\.py:\d+\] "
    lines = [re.fullmatch(prefix + "(.*)", line)[1] for line in run.stderr.splitlines()]
    shapes = [re.sub(r"(?<== )[-\d.e]+|\(.* iters\)", "_", line) for line in lines if "napshot" not in line]
    test_lines = ["    Test net output #0: accuracy = _", "    Test net output #1: loss = _ (* 1 = _ loss)"]
    assert shapes[shapes.index("Solving tiny") + 2 :] == [
        "Iteration 0, Testing net (#0)",
        *test_lines,
        "Iteration 0 _, loss = _",
        *(line.replace("Test", "Train") for line in test_lines),
        "Iteration 0, lr = _",
        "Iteration 2, loss = _",
        "Iteration 2, Testing net (#0)",
        *test_lines,
        "Optimization Done.",
    ]
    assert (tmp_path / "run.log").read_text() == run.stderr
    assert run.stdout.splitlines()[-2].startswith("accuracy = ")


def test_the_displayed_loss_is_the_mean_of_the_window(solver, tmp_path):
    train(solver, overrides=settings(display=1, max_iter=6))
    rows = metrics(tmp_path)
    single = [float(rows[iteration]["train_loss"]) for iteration in range(6)]
    shown = [float(rows[iteration]["loss"]) for iteration in range(6)]
    assert shown == pytest.approx([np.mean(single[max(end - 3, 0) : end]) for end in range(1, 7)], rel=1e-5)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="Windows has no pseudo-terminals")
def test_a_terminal_gets_a_progress_bar_and_no_log_lines(solver):
    reader, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    subprocess.run(
        train_command(solver), stderr=terminal, stdout=subprocess.DEVNULL, env=environment, check=True
    )
    shown = os.read(reader, 1 << 16).decode()
    os.close(reader)
    os.close(terminal)
    assert re.search(r"epoch 3\.2 +loss \S+ +\S+ images/s +0:00:00 left", shown)
    lines = re.split(r"[\r\n]+", re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", shown))
    assert all(len(line) <= 80 or " " not in line for line in lines)  # a long path stays whole
    header = [line.split() for line in lines].index(
        ["epoch", "train", "loss", "test", "accuracy", "test", "loss"]
    )
    rows = [line.split() for line in lines[header:] if re.fullmatch(r"( +[-\d.]+){4}", line)]
    assert [row[0] for row in rows] == ["0.0", "0.8", "1.6", "2.4", "3.2"]
    assert "Iteration" not in shown


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_a_late_check_still_names_the_first_bad_iteration_and_layer(solver, monkeypatch, backend):
    monkeypatch.setenv("RESNET_BACKEND", backend)
    fill = ImageFeed.fill

    def poisoned(self, position, outputs, stride=None):
        fill(self, position, outputs, stride)
        outputs[0][0, 0, 3, 3] *= np.inf if position == 5 * 8 else 1

    monkeypatch.setattr(ImageFeed, "fill", poisoned)
    engine = Solver(load_solver(solver))
    engine.load()
    for _ in range(30):
        engine.step()
    with pytest.raises(DivergedError, match="at iteration 5, first in layer 'data'"):
        engine.check()
    engine.close()


def test_divergence_keeps_the_last_good_snapshot(solver, tmp_path):
    overrides = settings(lr_policy="exp", gamma=100, max_iter=100, snapshot=2, display=0, test_interval=1000)
    with pytest.raises(DivergedError, match=r"(?s)first in layer '\w+'.*lower base_lr") as raised:
        train(solver, overrides=overrides)
    last = re.search(r"last good snapshot is (.*)\.solverstate", str(raised.value))[1]
    assert np.isfinite(weights_in(f"{last}.caffemodel")).all()
    assert all(np.isfinite(weights_in(model)).all() for model in tmp_path.glob("*.caffemodel"))
    assert "not finite" in (tmp_path / "run.log").read_text()


def test_a_bad_sample_in_mid_run_costs_no_work(solver, tmp_path, monkeypatch):
    fill = ImageFeed.fill

    def failing(self, position, outputs, stride=None):
        if position == 13 * 8:
            raise ResnetError("cat.jpg is corrupt.")
        fill(self, position, outputs, stride)

    monkeypatch.setattr(ImageFeed, "fill", failing)
    with pytest.raises(ResnetError, match=r"(?s)cat.jpg is corrupt.*run_iter_13.solverstate"):
        train(solver)
    assert read_model(tmp_path / "run_iter_13.solverstate").record.iter == 13


@pytest.mark.parametrize(("monitor", "pick"), [("accuracy", max), ("loss", min)])
def test_the_best_weights_are_kept_and_patience_ends_the_run(solver, tmp_path, monitor, pick):
    fields = dict(keep_best="true", early_stop_patience=3, test_whole_set="true", keep_last=1, base_lr=0.1)
    overrides = settings(max_iter=1000, monitor=monitor, **fields)
    result = train(solver, overrides=overrides)
    scores = {i: float(cell) for i, row in metrics(tmp_path).items() if (cell := row[f"test_{monitor}"])}
    best = pick(scores, key=scores.get)
    assert (read_model(result.best_model).record.iter, result.iteration) == (best, best + 3 * 5)
    assert test(snapshot=result.best_model).outputs[monitor] == pytest.approx(scores[best])
    assert train(solver, "latest", overrides=overrides).iteration == result.iteration


def test_weights_load_by_name_and_the_rest_starts_fresh(solver, tmp_path, edit_net, caplog):
    caplog.set_level("INFO")
    first = train(solver).model
    edit_net('name: "fc"', 'name: "head"')
    second = train(solver, overrides=settings(max_iter=0, weights=first, snapshot_prefix=tmp_path / "next"))
    assert "Starting fresh: head" in caplog.text
    convolution = slice(6 * 27)
    assert (weights_in(second.model)[convolution] == weights_in(first)[convolution]).all()


def test_several_test_nets_have_columns_of_their_own(solver, tmp_path):
    solver.write_text(solver.read_text() + "test_iter: 1\n")
    train(solver)
    row = metrics(tmp_path)[20]
    assert float(row["test_loss"]) != float(row["test1_loss"])


def test_gpu_mode_falls_back_but_the_flag_does_not(solver, resnet, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    fallen = resnet("train", "-solver", solver, "-set", "solver_mode=GPU", "-set", "device_id=99")
    assert (fallen.exit_code, fallen.stderr.count("running on the CPU")) == (0, 1)
    assert resnet("train", "-solver", solver, "-force", "-gpu", "99").exit_code == 1
    assert "mpiexec -n 2" in resnet("train", "-solver", solver, "-force", "-gpu", "0,1").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('type: "SoftmaxWithLoss"', 'type: "Accuracy"', "has no loss"),
        ("num_output: 4", "num_output: 3", "label 3 is outside 0 to 2"),
    ],
)
def test_a_net_that_cannot_train_is_refused(solver, edit_net, tmp_path, old, new, message):
    edit_net(old, new)
    with pytest.raises(ResnetError, match=message):
        train(solver)
    assert not (tmp_path / "run_metrics.csv").exists()


def test_phases_that_normalise_differently_get_a_warning(solver, edit_net, resnet):
    words = "train", "-solver", solver, "-set", "max_iter=1", "-force"
    assert "layers differ" not in resnet(*words).stderr
    edit_net("scale: 0.02 mean_value: 128 crop_size: 6 }", "crop_size: 6 }")
    assert "layers differ in having a mean and scale" in resnet(*words).stderr


def test_a_run_without_tests_still_records_how_a_test_prepares_images(solver, edit_net):
    edit_net("mean_value: 128 crop_size: 6 }", "mean_value: 120 crop_size: 6 }")
    model = train(solver, overrides=["test_iter=", "max_iter=1"]).model
    assert read_model(model).record.preprocessing.transform.mean_value == [120]
