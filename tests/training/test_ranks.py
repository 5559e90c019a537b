"""Jobs of several processes on this machine, started by a real launcher."""

import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import lmdb
import numpy as np
import pytest

from resnet_cli.evaluation.command import test
from resnet_cli.runs.files import RunFiles
from resnet_cli.system.cores import compute_cores
from resnet_cli.training.command import train
from tests.support.small_nets import layer
from tests.support.tiny_run import settings, train_command, weights_in, write_run

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.fixture
def mpiexec(monkeypatch):
    for name in (
        "OMPI_MCA_rmaps_base_oversubscribe",
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
    ):
        monkeypatch.setenv(name, "1")  # Open MPI refuses more ranks than cores, and containers' only user
    launcher = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if not launcher or not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py and a launcher")
    return lambda ranks, *arguments, **fields: [
        launcher,
        "-n",
        str(ranks),
        *train_command(*arguments, **fields),
    ]


def finished(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(("ranks", "iter_size"), [(2, 1), (3, 1), (2, 2)])
def test_ranks_give_the_weights_of_one_process_with_iter_size(mpiexec, tmp_path, ranks, iter_size):
    solver, fields = write_run(tmp_path, norm=False), dict(max_iter=6, test_whole_set="true")
    alone = train(
        solver, overrides=settings(iter_size=ranks * iter_size, snapshot_prefix=tmp_path / "one", **fields)
    )
    job = finished(mpiexec(ranks, solver, iter_size=iter_size, **fields))
    assert (job.returncode, job.stderr.count("Optimization Done")) == (0, 1), job.stderr
    np.testing.assert_allclose(
        weights_in(tmp_path / "run_iter_6.caffemodel"), weights_in(alone.model), atol=1e-5
    )
    printed = {name: float(value) for name, value in re.findall(r"(\w+) = (\S+)", job.stdout)}
    assert printed == pytest.approx(alone.outputs, rel=1e-4)


def test_ranks_share_muons_steps_on_cropped_images(mpiexec, tmp_path):
    solver, net = write_run(tmp_path, norm=False), tmp_path / "net.cfg"
    pooling = layer("Pooling", "pooling_param { global_pooling: true }", "conv", "conv", name="pool")
    net.write_text(net.read_text().replace('layer { name: "fc"', pooling + 'layer { name: "fc"'))
    fields = dict(type="Muon", max_iter=6, image_size=4, image_size_until=3, image_size_crop="true")
    alone = train(solver, overrides=settings(iter_size=2, snapshot_prefix=tmp_path / "one", **fields))
    job = finished(mpiexec(2, solver, **fields))
    assert job.returncode == 0, job.stderr
    np.testing.assert_allclose(
        weights_in(tmp_path / "run_iter_6.caffemodel"), weights_in(alone.model), atol=1e-5
    )


def test_a_job_resumes_exactly_and_goes_on_with_other_ranks(mpiexec, solver, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("RESNET_BACKEND", "native")
    files, fields = RunFiles(tmp_path / "run"), dict(max_iter=6, snapshot=3, test_whole_set="true")
    job = finished(mpiexec(2, solver, "-threads=1", **fields))
    weights = weights_in(files.model(6))
    # The sharded test agrees with the saved weights only if all ranks hold the same BatchNorm statistics.
    loss = float(re.search(r"loss = (\S+)", job.stdout)[1])
    assert loss == pytest.approx(test(snapshot=files.model(6), threads=1).outputs["loss"], rel=1e-5)
    files.model(6).unlink()
    finished(mpiexec(2, solver, "-threads=1", "-snapshot=latest", **fields))
    assert weights_in(files.model(6)).tobytes() == weights.tobytes()
    train(solver, "latest", overrides=settings(max_iter=7), threads=1)
    assert "saved by 2 rank(s)" in caplog.text
    assert files.latest().state.record.train_position == 6 * 16 + 8


def test_processes_with_different_settings_are_a_sweep(mpiexec, solver, tmp_path):
    first, second = (
        mpiexec(1, solver, snapshot_prefix=tmp_path / name, base_lr=rate)
        for name, rate in (("a", 0.01), ("b", 0.02))
    )
    job = finished([*first, ":", *second[1:]])
    assert (job.returncode, job.stderr.count("1 rank(s)")) == (0, 2), job.stderr
    alone = train(solver, overrides=settings(base_lr=0.02))
    np.testing.assert_allclose(
        weights_in(tmp_path / "b_iter_20.caffemodel"), weights_in(alone.model), atol=1e-6
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not bind ranks")
def test_a_rank_is_bound_to_one_core_only_if_the_user_asks(mpiexec, solver):
    launcher, *job = mpiexec(1, solver, "-force", max_iter=1)
    assert f"with {compute_cores()} thread(s)" in finished([launcher, *job]).stderr
    assert "with 1 thread(s)" in finished([launcher, "--bind-to", "hwthread", *job]).stderr


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks in /proc")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_signal_to_one_rank_ends_the_job_with_a_whole_snapshot(mpiexec, solver, tmp_path, name):
    command = mpiexec(2, solver, max_iter=10**6, snapshot=2)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        leader = int(next(line for line in job.stderr if "Iteration 2, lr" in line).split()[2])
        parent = re.search(r"PPid:\s*(\d+)", Path(f"/proc/{leader}/status").read_text())[1]
        pids = set(map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split()))
        (follower,) = pids - {leader}
        os.kill(follower, getattr(signal, name))
        job.communicate(timeout=60)
    assert (job.returncode == 0) == (name == "SIGTERM")
    assert RunFiles(tmp_path / "run").latest().state.iter >= 2
    deadline = time.monotonic() + 10
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_an_error_on_one_rank_is_shown_once_after_a_snapshot(mpiexec, tmp_path):
    solver = write_run(tmp_path, random=False)
    with lmdb.open(str(tmp_path / "train")) as database, database.begin(write=True) as transaction:
        transaction.put(b"00000042", b"\xff not a Datum")
    job = finished(mpiexec(2, solver))
    assert (job.returncode, job.stderr.count("Error:")) == (1, 1), job.stderr
    assert "00000042" in job.stderr


def test_a_launcher_without_mpi4py_gives_the_install_command(solver, tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError('not installed')")
    environment = os.environ | {"PMI_SIZE": "2", "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    job = subprocess.run(train_command(solver), env=environment, capture_output=True, text=True)
    assert job.returncode == 1
    assert "pip install" in job.stderr
