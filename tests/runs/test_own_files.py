"""A run changes only what it wrote, loses little, and gives away no path."""

import getpass
import shutil
import sys

import pytest

from resnet_cli import ResnetError, Solver, export, report, test, train
from resnet_cli.data.decoding import Decoder
from resnet_cli.runs.files import RunFiles
from resnet_cli.runs.snapshot_format import read_weights
from resnet_cli.runs.weights import weights_file
from scripts.checks import run_moves
from tests.support.noise_run import write_configs, write_photos
from tests.support.tiny_run import settings

pytestmark = pytest.mark.usefixtures("reference_backend")
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links or odd names")


@pytest.fixture
def solver(tmp_path):
    write_photos(tmp_path / "photos", 15)
    return write_configs(tmp_path / "run")


@pytest.fixture
def files(solver):
    return RunFiles(solver.with_suffix(""))


def test_random_moves(tmp_path):
    tallies = [run_moves.play(tmp_path / str(seed), seed) for seed in (0, 1, 2, 48, 165, 223)]
    assert set().union(*tallies) == {"tests", "finished", "killed", "refused"}


@pytest.mark.parametrize("named_by", ["flag", "field", "folder"])
def test_starting_weights_are_neither_deleted_nor_overwritten(solver, files, named_by):
    start = train(solver).model
    content, field = start.read_bytes(), ["weights=solver_iter_20.caffemodel"] * (named_by == "field")
    weights = {"flag": [start], "field": [], "folder": [solver.parent]}[named_by]
    with pytest.raises(ResnetError, match="would save over it"):
        train(solver, weights=weights, overrides=field, force=True)
    train(solver, weights=weights, overrides=[*field, *settings(max_iter=9, keep_last=1)], force=True)
    assert weights_file(solver.parent) == str(files.model(9))
    train(solver, "latest", overrides=settings(max_iter=30, snapshot=7, keep_last=1))
    assert start.read_bytes() == content and files.iterations() == [20, 30]


def test_force_keeps_snapshots_that_we_did_not_write(solver, files):
    files.model(20).write_bytes(b"Caffe's")
    train(solver, force=True)
    assert [path.read_bytes() for path in solver.parent.glob("*_earlier_*/*")] == [b"Caffe's"]


@needs_posix
def test_the_users_log_table_page_and_links_stay(solver, files, tmp_path):
    run, notes = solver.parent, tmp_path / "notes.txt"
    mine = {"solver_metrics.csv": "iteration,loss\n0,1\n", "report.html": "thesis", "solver.1.log": "Caffe"}
    for name, text in mine.items():
        (run / name).write_text(text)
    notes.write_text("")
    (run / "solver.log").symlink_to(notes)
    train(solver, overrides=["max_iter=10"])
    train(solver, "latest")
    assert report(run) == report(run) == run / "report.1.html"
    with pytest.raises(ResnetError, match="not a page that this command wrote"):
        report(run, run / "report.html")
    assert {name: (run / name).read_text() for name in mine} == mine and not notes.read_text()
    assert (run / "solver.2.log").read_text().count("Optimization Done") == 2
    assert files.metrics_to_read.name == "solver_metrics.1.csv"


def test_the_best_weights_never_give_way_to_worse_ones(solver, files, tmp_path):
    shutil.rmtree(tmp_path / "photos")
    for part in "train", "val":
        write_photos(tmp_path / "photos" / part, 10)
    fields = settings(keep_best="true", monitor="loss", test_interval=5)
    train(solver, overrides=[*fields, "max_iter=3"])  # its only test comes after its snapshot
    first = files.best.read_bytes()
    train(solver, "latest", overrides=[*fields, "weight_decay=1000"])
    assert files.best.read_bytes() == first
    next((tmp_path / "photos/val/a").iterdir()).unlink()  # the stored score no longer holds
    train(solver, "latest", overrides=[*fields, "max_iter=30"])
    assert files.best.read_bytes() == first


def test_a_folder_stands_for_the_line_that_ran_last(solver, files):
    train(solver, overrides=settings(snapshot=5, keep_best="true"))
    best = files.best.read_bytes()
    assert read_weights(files.best).record.iter > 5
    train(
        solver, files.state(5), overrides=settings(max_iter=8, base_lr=10, keep_best="true", monitor="loss")
    )
    assert weights_file(solver.parent) == str(files.model(8)) and files.latest().state.iter == 8
    assert files.best.read_bytes() == best and files.model(20).exists()


def test_one_rolling_snapshot_bounds_the_loss_from_a_kill(solver, files, monkeypatch):
    def step(self, step=Solver.step):
        if self.iter == 13:
            raise KeyboardInterrupt
        step(self)

    monkeypatch.setattr("resnet_cli.training.loop.ROLLING_SECONDS", -1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Solver, "step", step)
        train(solver, overrides=settings(snapshot=10, keep_last=1))
    assert files.iterations() == [10, 13]
    train(solver, "latest")
    assert files.iterations() == [10, 20]


def test_a_lack_of_memory_saves_and_names_the_sample(tmp_path, monkeypatch):
    def decode(self, sample, decode=Decoder.__call__):
        if sample.name == "041.png" and sample.parent.name == "b" and solving:
            raise MemoryError
        return decode(self, sample)

    def load(self, weights, load=Solver.load):
        solving.append(load(self, weights))

    solving = []
    write_photos(tmp_path / "photos/train", 50)
    write_photos(tmp_path / "photos/val", 1, first=50)
    monkeypatch.setattr(Decoder, "__call__", decode)
    monkeypatch.setattr(Solver, "load", load)
    with pytest.raises(ResnetError, match=r"041.png: there is not enough memory.*\nThe last good snapshot"):
        train(write_configs(tmp_path / "run"))


def test_any_other_failure_saves_too(solver, files, monkeypatch):
    monkeypatch.setattr(Solver, "test", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(solver)
    assert files.iterations() == [10]


@pytest.mark.parametrize("data_folder", ["project/photos", f"home/{getpass.getuser()}/photos"])
def test_no_path_leaks_and_the_data_is_still_found(tmp_path, data_folder, monkeypatch, caplog):
    monkeypatch.setenv("RESNET_CACHE", str(tmp_path / "cache"))
    caplog.set_level("INFO")
    photos = write_photos(tmp_path / "secret" / data_folder, 15)
    run = write_configs(tmp_path / "secret/project/run", photos.as_posix()).parent
    result = train(run / "solver.cfg", overrides=[f"snapshot_prefix={run.as_posix()}/x"])
    for file in *run.glob("x_iter_*"), report(run), export(run, run / "x.onnx"):
        assert not any(word in file.read_bytes() for word in (b"secret", b"home/", tmp_path.name.encode()))
    assert f"photos from {photos}" in caplog.text
    assert test(snapshot=shutil.copy(result.model, tmp_path)).outputs == result.outputs
    shutil.rmtree(tmp_path / "cache")
    assert (
        test(snapshot=(tmp_path / "secret/project").rename(tmp_path / "moved") / "run").outputs
        == result.outputs
    )


@needs_posix
def test_control_characters_in_names_are_escaped(solver, tmp_path, resnet):
    train(solver)
    name = "x\x1b[2J\x9b\n.png"
    photo = shutil.copy(tmp_path / "photos/a/000.png", tmp_path / name)
    (tmp_path / "photos/a" / name).touch()
    for flags, lines in ([], 1), (["-csv"], 2), (["-json"], 1):
        shown = resnet("predict", "-weights", solver.parent, photo, *flags).stdout
        assert shown.count("\n") == lines and shown.replace("\n", "").isprintable()
    assert "x\\x1b[2J\\x9b\\n.png" in resnet("train", "-solver", solver, "-force").stderr
