"""No score counts a training image, whatever happens to the data."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from resnet_cli import ResnetError, Solver, test, train
from resnet_cli.evaluation.tester import Tester
from tests.support.data_sets import lmdb_of, raw_datum
from tests.support.noise_run import write_configs, write_photos
from tests.support.tiny_run import weights_in

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", 20)


@pytest.fixture
def split(tmp_path):
    write_photos(tmp_path / "photos" / "train", 10)
    write_photos(tmp_path / "photos" / "val", 3, first=100)
    return tmp_path / "photos"


@pytest.fixture
def run(tmp_path):
    return write_configs(tmp_path / "run").parent


@pytest.fixture
def scored(monkeypatch):
    """The files of the latest test, as "class/name"."""
    files, run = set(), Tester.run

    def watched(self, *arguments, **options):
        feed = self.fed.feeds[0]
        files.clear()
        files.update("/".join(Path(feed.name_of(n)).parts[-2:]) for n in range(feed.size))
        return run(self, *arguments, **options)

    monkeypatch.setattr(Tester, "run", watched)
    return files


def resume(run, *overrides):
    return train(run / "solver.cfg", "latest", overrides=["max_iter=30", *overrides])


def test_the_holdout_stays_while_photos_are_added_renamed_and_relabelled(photos, run, scored, caplog):
    outputs = train(run / "solver.cfg").outputs
    held = set(scored)
    trained = sorted({f"a/{number:03}.png" for number in range(20)} - held)
    write_photos(photos, 7, first=20)
    (photos / trained[0]).rename(photos / "b" / "relabelled.png")
    with Image.open(photos / trained[1]) as image:
        image.save(photos / "a" / "again.jpg", quality=95)
    assert (test(snapshot=run).outputs, scored) == (outputs, held)
    resume(run)
    assert scored == held and len(held) == 8
    assert "it had 32 samples, and has 47, of which 15 are new" in caplog.text


def test_a_run_from_earlier_weights_holds_out_none_of_their_images(photos, run, tmp_path, scored):
    first, held = train(run / "solver.cfg").model, set(scored)
    write_photos(photos, 1, first=20)
    second = write_configs(tmp_path / "second")
    train(second, weights=first)
    assert scored <= held | {"a/020.png", "b/020.png"}
    with closing(Solver(second)) as solver:
        solver.load([first])
        solver.test()
    assert scored <= held | {"a/020.png", "b/020.png"}


def test_copies_stay_on_one_side(photos, tmp_path, scored):
    for file in list(photos.glob("*/*.png")):
        with Image.open(file) as image:
            image.resize((32, 32)).save(file.with_suffix(".jpg"), quality=95)
    size = "new_height: 8 new_width: 8"
    train(write_configs(tmp_path / "run", train_fields=size, test_fields=size))
    assert len(scored) == 16 and len({name[:-4] for name in scored}) == 8


def test_a_training_image_in_val_is_left_out(split, run, scored, caplog):
    shutil.copy(split / "train/a/000.png", split / "val/a/copy.png")
    train(run / "solver.cfg")
    (split / "train/a/001.png").rename(split / "val/b/moved.png")
    assert test(snapshot=run).samples == 6 and "leaves out 2 training images" in caplog.text
    assert not scored & {"a/copy.png", "b/moved.png"}


@pytest.mark.parametrize("new_photos", [0, 5])
def test_a_test_part_that_has_gone_is_an_error(split, run, new_photos):
    train(run / "solver.cfg")
    shutil.rmtree(split / "val")
    write_photos(split / "train", new_photos, first=50)
    for attempt in (lambda: test(snapshot=run), lambda: resume(run)):
        with pytest.raises(ResnetError, match="test images have gone"):
            attempt()


@pytest.mark.parametrize("fields", ["holdout: 0.1", "holdout_seed: 1", "holdout: 0"])
def test_the_phases_cannot_split_a_source_in_two_ways(photos, tmp_path, fields):
    with pytest.raises(ResnetError, match="Give both the same"):
        train(write_configs(tmp_path / "run", test_fields=fields))


def test_testing_on_the_training_set_is_called_that(photos, tmp_path, resnet):
    train(write_configs(tmp_path / "run", train_fields="holdout: 0", test_fields="holdout: 0"))
    assert "All 40 images were trained on" in resnet("test", tmp_path / "run").stdout


@pytest.mark.parametrize(("whole_set", "samples", "trained_on"), [("true", 4, 0), ("false", 6, 2)])
def test_only_caffes_own_solvers_test_a_list_as_it_stands(photos, tmp_path, whole_set, samples, trained_on):
    for name, numbers in ("train", range(5)), ("val", range(4, 7)):
        rows = (f"{c}/{number:03}.png {label}\n" for number in numbers for label, c in enumerate("ab"))
        (photos / f"{name}.txt").write_text("".join(rows), encoding="utf-8")
    solver = write_configs(tmp_path / "run", "../photos/train.txt", "../photos/val.txt")
    result = test(snapshot=train(solver, overrides=[f"test_whole_set={whole_set}"]).model)
    assert (result.samples, result.trained_on) == (samples, trained_on)


def test_any_set_is_scored_by_class_name(split, run, tmp_path, resnet):
    train(run / "solver.cfg")
    folder = write_photos(tmp_path / "other", 3, first=8)  # 8 and 9 were trained on
    shutil.rmtree(folder / "a")
    files = sorted(folder.glob("b/*"))
    planes = (np.asarray(Image.open(file)).transpose(2, 0, 1)[::-1] for file in files)
    database = lmdb_of(tmp_path / "db", map(raw_datum, planes), key=b"%08d_")
    (tmp_path / "list.txt").write_text("".join(f"{file.as_posix()} 0\n" for file in files), encoding="utf-8")
    for names in database / "classes.txt", tmp_path / "classes.txt":
        names.write_text("b\na\n", encoding="utf-8")
    results = [
        json.loads(resnet("test", run, "-data", path, "-json").stdout)
        for path in (folder, database, tmp_path / "list.txt")
    ]
    assert results[0] == results[1] == results[2]
    assert (results[0]["trained_on"], [each["samples"] for each in results[0]["classes"]]) == (2, [0, 3])
    (folder / "b").rename(folder / "c")
    assert "'c' is not one of the 2 known classes" in resnet("test", run, "-data", folder).stderr


def test_weights_without_class_names_take_folders_by_their_numbers(solver, tmp_path):
    write_photos(tmp_path / "other", 2)
    for old, new in zip("ab", ["1", "03"], strict=True):
        (tmp_path / "other" / old).rename(tmp_path / "other" / new)
    net = tmp_path / "net.cfg"
    net.write_text(net.read_text().replace("crop_size: 6", "crop_size: 6 channel_order: RGB"))
    result = test(snapshot=train(solver).model, data=tmp_path / "other")
    assert result.classification.labels.tolist() == [3, 3, 1, 1]


def test_resuming_says_what_has_changed(photos, run, caplog):
    caplog.set_level("INFO")
    train(run / "solver.cfg")
    train(run / "solver.cfg", "latest")
    assert "Nothing was trained" in caplog.text and caplog.text.count("Optimization Done") == 1
    assert "changed" not in caplog.text
    net = run / "net.cfg"
    net.write_text(net.read_text(encoding="utf-8").replace("size: 10", "size: 5"), encoding="utf-8")
    with pytest.raises(ResnetError, match=r"(?s)net has changed.*nothing would be learnt.*-force"):
        train(run / "solver.cfg", "latest")
    assert resume(run, "random_seed=7").iteration == 30
    assert "layer 'data' has another batch_size" in caplog.text and "keeps its first seed, 1" in caplog.text


def test_new_data_renews_the_patience(photos, run):
    overrides = ["max_iter=500", "early_stop_patience=2", "base_lr=1e-9"]
    stopped = resume(run, *overrides).iteration
    write_photos(photos, 2, first=20)
    assert (stopped, resume(run, *overrides).iteration) == (30, 50)


@pytest.mark.parametrize(("version", "loss", "size"), [(1, 0.650601, 33.06989), (2, 0.864455, 32.95205)])
def test_stored_snapshots_keep_their_test_part(tmp_path, run, version, loss, size):
    """The files are of iteration 10. Their release gave this `loss`, and resumed to weights of `size`."""
    photos = write_photos(tmp_path / "photos", 30)
    shutil.copy(photos / "a/000.png", photos / "a/000 copy.png")
    with Image.open(photos / "b/003.png") as image:
        image.save(photos / "b/003.bmp")
    for kind in ("caffemodel", "solverstate"):
        stored = Path(__file__).with_name(f"format_{version}_folder") / f"{kind}.bin"
        shutil.copy(stored, run / f"solver_iter_10.{kind}")
    assert test(snapshot=run).outputs["loss"] == pytest.approx(loss, rel=1e-4)
    assert abs(weights_in(train(run / "solver.cfg", "latest").model)).sum() == pytest.approx(size, rel=1e-5)
    if version == 2:  # the stored looks must still be those that are computed
        for file in list(photos.glob("*/*.png")):
            with Image.open(file) as image:
                image.save(file.with_suffix(".jpg"), quality=100)
            file.unlink()
        assert test(snapshot=run / "solver_iter_10.caffemodel").samples == 12
