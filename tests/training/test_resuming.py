import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resnet_cli.config import read_binary
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.command import test
from resnet_cli.files import replacing
from resnet_cli.runs.files import RunFiles
from resnet_cli.runs.snapshot_format import read_model, write_sealed
from resnet_cli.runs.weights import weights_file
from resnet_cli.training.command import train
from resnet_cli.training.solver import Solver
from scripts.checks import kills
from tests.support.tiny_run import settings, weights_in, write_run

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.fixture
def files(tmp_path):
    return RunFiles(tmp_path / "run")


@pytest.fixture
def signal_at(monkeypatch):
    """Raise signals in the course of an iteration."""

    def arrange(iteration, *numbers):
        step = Solver.step

        def signalled_step(self):
            for number in numbers * (self.iter == iteration):
                signal.raise_signal(number)
            step(self)

        monkeypatch.setattr(Solver, "step", signalled_step)

    return arrange


@pytest.mark.parametrize(
    ("backend", "fields"),
    [
        ("native", dict(ema_decay=0.8)),
        ("reference", dict(type="Adam", iter_size=2, random_seed=-1, test_initialization="false")),
    ],
)
def test_resuming_repeats_the_unbroken_run_bit_for_bit(solver, files, monkeypatch, backend, fields):
    monkeypatch.setenv("RESNET_BACKEND", backend)
    overrides = settings(snapshot=7, **fields)
    unbroken = train(solver, overrides=overrides)
    weights, rows = weights_in(unbroken.model), kills.metrics_without_times(files.metrics)
    unbroken.model.unlink()
    resumed = train(solver, files.state(7), overrides=overrides)
    assert weights_in(resumed.model).tobytes() == weights.tobytes()
    assert resumed.outputs == unbroken.outputs
    assert kills.metrics_without_times(files.metrics) == rows


def test_a_killed_run_ends_as_the_unbroken_one(tmp_path):
    assert kills.check(tmp_path, kills=3).total() == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_signal_saves_and_stops(solver, files, signal_at, number):
    signal_at(2, number)
    result = train(solver, overrides=settings(snapshot_after_train="false"))
    assert (result.interrupted, result.iteration, files.iterations()) == (True, 3, [3])


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no SIGHUP")
def test_sighup_saves_and_goes_on(solver, files, signal_at):
    signal_at(2, signal.SIGHUP, signal.SIGINT)
    train(solver, sigint_effect="none")
    assert files.iterations() == [3, 10, 20]


def test_a_second_interrupt_stops_at_once(solver, files, signal_at):
    signal_at(2, signal.SIGINT, signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train(solver)
    assert files.iterations() == []


def test_latest_passes_over_a_damaged_snapshot(solver, files, caplog):
    caplog.set_level("INFO")
    weights = weights_in(train(solver).model)
    files.model(20).write_bytes(files.model(20).read_bytes()[:-1])
    assert (weights_in(train(solver, "latest").model) == weights).all()
    assert "damaged or incomplete snapshot 20" in caplog.text
    assert f"Resuming from {files.state(10)}" in caplog.text


def test_latest_keeps_weights_that_it_cannot_resume_from(solver, files):
    earlier = train(solver).model.read_bytes()
    for iteration in files.iterations():
        files.state(iteration).unlink()
    train(solver, "latest", overrides=["base_lr=0.001"])
    (kept,) = files.prefix.parent.glob(f"*_earlier_*/{files.model(20).name}")
    assert kept.read_bytes() == earlier != files.model(20).read_bytes()


def test_a_run_works_after_its_folder_has_moved(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    solver = write_run(before)
    for config in (solver, before / "net.cfg"):  # relative inputs, and the default prefix
        config.write_text(
            config.read_text().replace(f"{before.as_posix()}/", "").replace('snapshot_prefix: "run"', "")
        )
    train(solver)
    expected = test(snapshot=before / "solver_iter_20.caffemodel").outputs
    shutil.move(before, after)
    assert test(snapshot=after / "solver_iter_20.solverstate").outputs == expected
    assert train(after / "solver.cfg", "latest", overrides=["max_iter=22"]).model.parent == after


def test_another_runs_snapshots_go_only_with_force(solver, files):
    train(solver)
    log = files.log.read_text()
    with pytest.raises(ResnetError, match="-force"):
        train(solver)
    with pytest.raises(ResnetError, match="Cannot read"):
        train(solver, weights="missing.caffemodel", force=True)
    assert (files.iterations(), files.log.read_text()) == ([10, 20], log)
    train(solver, weights=files.model(20), overrides=["max_iter=4"], force=True)
    assert files.snapshots() == [files.state(4), files.model(4), files.model(20)]
    assert weights_file(solver.parent) == str(files.model(4))


def test_two_runs_cannot_share_a_prefix(solver, files):
    with files.claimed(), pytest.raises(ResnetError, match="Another run is using"):
        train(solver)


def test_an_unwritable_folder_is_found_before_training(solver):
    with pytest.raises(ResnetError, match="Cannot write snapshots"):
        train(solver, overrides=settings(snapshot_prefix=solver / "under_a_file"))


def test_a_full_disk_leaves_earlier_snapshots_whole(solver, files, monkeypatch):
    def sync(descriptor):
        if files.model(20).exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(ResnetError, match="No space left"):
        train(solver)
    assert files.latest().state.iter == 10
    assert not list(solver.parent.glob(".*partial"))


def test_a_disk_with_room_for_one_file_gets_the_weights(solver, files, monkeypatch):
    refusals = [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))]

    def replacing_once_refused(path):
        if path == files.model(10) and refusals:
            raise refusals.pop()
        return replacing(path)

    monkeypatch.setattr("resnet_cli.runs.snapshot_format.replacing", replacing_once_refused)
    with pytest.raises(ResnetError, match="No space left"):
        train(solver)
    assert read_model(files.model(10)).record.iter == 10


def test_no_state_appears_when_its_weights_cannot_be_written(solver, files):
    train(solver, overrides=settings(max_iter=10))
    files.model(20).mkdir()
    with pytest.raises(ResnetError, match=r"Cannot write .*_20\.caffemodel"):
        train(solver, snapshot=files.state(10))
    assert not files.state(20).exists()


def test_a_folder_stands_for_its_best_weights_only_if_its_run_keeps_them(solver, files):
    train(solver, overrides=settings(keep_best="true"))
    assert weights_file(solver.parent) == str(files.best)
    train(solver, weights=files.best, force=True)
    assert files.best.exists() and weights_file(solver.parent) == str(files.model(20))


def test_keep_last_deletes_older_snapshots(solver, files):
    train(solver, overrides=settings(snapshot=3, keep_last=2))
    assert files.iterations() == [18, 20]


def test_the_wrong_file_is_named_for_what_it_is(solver, files, tmp_path):
    train(solver)
    (tmp_path / "empty").touch()
    (tmp_path / "hdf5").write_bytes(b"\x89HDF\r\n\x1a\n")
    for arguments, message in [
        (dict(snapshot=files.model(10)), "holds weights, not a solver state"),
        (dict(weights=files.state(10), force=True), "is a solver state"),
        (dict(snapshot=tmp_path / "empty"), "is empty"),
        (dict(snapshot=tmp_path / "hdf5"), "HDF5"),
        (dict(snapshot=files.state(10), weights=files.model(10)), "not both"),
        (dict(snapshot=files.state(10), overrides=["type=Adam"]), "history of SGD, not of Adam"),
    ]:
        with pytest.raises(ResnetError, match=message):
            train(solver, **arguments)
    shutil.copy(files.model(20), files.model(10))
    with pytest.raises(ResnetError, match="not the file that was saved with"):
        train(solver, files.state(10))


def test_a_snapshot_of_format_1_still_opens(solver, tmp_path):
    """The files are of this same run at iteration 10, and the losses are those that their release gave."""
    for kind in ("caffemodel", "solverstate"):
        shutil.copy(Path(__file__).with_name("format_1") / f"{kind}.bin", tmp_path / f"run_iter_10.{kind}")
    assert test(snapshot=tmp_path).outputs["loss"] == pytest.approx(1.537096, rel=1e-4)
    resumed = train(solver, "latest", overrides=settings(ema_decay=0.5, test_whole_set="true"))
    assert resumed.outputs["loss"] == pytest.approx(1.432968, rel=1e-3)


def test_a_newer_format_is_neither_read_nor_passed_over(solver, files):
    train(solver)
    state = read_binary(files.state(20), pb.SolverState)
    state.record.format_version += 1
    state.ClearField("checksum")
    write_sealed(files.state(20), [state.SerializeToString()])
    with pytest.raises(ResnetError, match="Upgrade"):
        train(solver, "latest")


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    solver = write_run(tmp_path_factory.mktemp("finished"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RESNET_BACKEND", "reference")
        model = train(solver, overrides=settings(max_iter=2, ema_decay=0.5)).model
    return solver, {path: path.read_bytes() for path in (model, model.with_suffix(".solverstate"))}


@st.composite
def mutations(draw, content):
    start = draw(st.integers(0, len(content) - 1))
    removed = draw(st.sampled_from([0, 1, 1, 4, len(content)]))
    return content[:start] + draw(st.binary(max_size=4)) + content[start + removed :]


@given(st.data())
def test_damage_behind_the_checksum_is_always_found(finished_run, data):
    _, originals = finished_run
    victim = data.draw(st.sampled_from(sorted(originals)))
    tag, rest = originals[victim][:2], originals[victim][2:]
    for path, content in originals.items():
        path.write_bytes(content)
    victim.write_bytes(tag + data.draw(mutations(rest).filter(rest.__ne__)))
    with pytest.raises(ResnetError, match="truncated or damaged"):
        read_model(victim)


@given(st.data())
def test_a_damaged_snapshot_without_checksums_gives_a_result_or_an_error(finished_run, data):
    """So Caffe's files are, and ours once another program has rewritten them."""
    solver, originals = finished_run
    model, state = originals
    plain = {
        model: pb.NetParameter.FromString(originals[model]),
        state: pb.SolverState.FromString(originals[state]),
    }
    plain[state].record.ClearField("model_checksum")
    victim = data.draw(st.sampled_from([model, state]))
    for path, message in plain.items():
        content = message.SerializeToString()
        path.write_bytes(data.draw(mutations(content)) if path == victim else content)
    overrides = settings(max_iter=3, snapshot_after_train="false", snapshot_prefix=solver.parent / "next")
    for use in (lambda: test(snapshot=state), lambda: train(solver, state, overrides=overrides)):
        try:
            assert use().outputs is not None
        except ResnetError as problem:
            assert str(problem)
