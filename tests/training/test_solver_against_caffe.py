"""Real Caffe resumes our runs and we resume its, with the same weights and log in the end."""

import re
import subprocess

import numpy as np
import pytest

from resnet_cli.config import load_solver
from resnet_cli.evaluation.command import test
from resnet_cli.optim.checks import check_solver
from resnet_cli.training.command import train
from tests.support.tiny_run import settings, weights_in, write_run

pytestmark = pytest.mark.usefixtures("reference_backend")

BATCH = 5  # ten iterations are one epoch, so Caffe, which rewinds on resuming, reads the same samples


def caffe(caffe_bin, *words):
    return subprocess.run([caffe_bin / "caffe", *words], capture_output=True, text=True, check=True).stderr


def logged_numbers(log):
    """The losses, outputs and rates of training from iteration 12, by when the loss windows agree."""
    lines = log[log.index("Iteration 12 (") :].splitlines()
    trained = [line for line in lines if re.search(r"\] (Iteration \d+.*(loss|lr) =| +Train net)", line)]
    return [float(number) for line in trained for number in re.findall(r"= ([-\d.e]+)", line)]


@pytest.mark.parametrize("rule", ['type: "SGD"', 'type: "Adam" delta: 1e-3'])
def test_each_resumes_from_the_others_state(caffe_bin, tmp_path, rule, monkeypatch):
    monkeypatch.chdir(tmp_path)  # from where Caffe looks for the weights that our state names
    solver = write_run(tmp_path, random=False, batch=BATCH)
    solver.write_text(solver.read_text() + rule)
    state, final = tmp_path / "run_iter_10.solverstate", tmp_path / "run_iter_20.caffemodel"
    ours = weights_in(train(solver).model)
    our_log = (tmp_path / "run.log").read_text()
    their_log = caffe(caffe_bin, "train", "-solver", solver, "-snapshot", state)
    np.testing.assert_allclose(weights_in(final), ours, rtol=1e-3, atol=1e-4)
    assert logged_numbers(our_log) == pytest.approx(logged_numbers(their_log), rel=1e-3)

    caffe(caffe_bin, "train", "-solver", solver)
    resumed = train(solver, state, overrides=settings(snapshot_prefix=tmp_path / "ours"))
    np.testing.assert_allclose(weights_in(resumed.model), weights_in(final), rtol=1e-3, atol=1e-4)


def test_tests_give_caffes_numbers(caffe_bin, tmp_path):
    solver, net = write_run(tmp_path, random=False), tmp_path / "net.cfg"
    start = train(solver, overrides=settings(max_iter=3, snapshot_prefix=tmp_path / "start")).model
    train(solver, weights=start)
    logs = (tmp_path / "run.log").read_text(), caffe(caffe_bin, "train", "-solver", solver, "-weights", start)
    ours, theirs = ([float(x) for x in re.findall(r"Test net output #\d: \w+ = (\S+)", log)] for log in logs)
    assert len(ours) == 10
    assert ours == pytest.approx(theirs, rel=1e-3)

    log = caffe(caffe_bin, "test", "-model", net, "-weights", start, "-iterations", "7")
    reported = {name: float(value) for name, value in re.findall(r"\] (accuracy|loss) = (\S+)", log)}
    assert test(net, start, iterations=7).outputs == pytest.approx(reported, rel=1e-4)


def test_every_public_solver_is_accepted(corpus):
    solvers = list((corpus / "solvers").iterdir())
    assert solvers
    for path in solvers:
        check_solver(load_solver(path))
