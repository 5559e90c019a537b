import json
import shutil

import numpy as np
import pytest
from PIL import Image

import resnet_cli
from resnet_cli.config import blob_to_array, load_weights
from resnet_cli.prediction.keeping import _folder_names
from tests.support import patches
from tests.support.tiny_run import weights_in

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    for seed, (part, count) in enumerate({"train": 20, "val": 8}.items()):
        patches.write_patches(folder / part, count, seed)
    return folder


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    folder = patches.write_run(tmp_path_factory.mktemp("seeing") / "run", data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RESNET_BACKEND", "reference")
        assert resnet_cli.train(folder).outputs["accuracy"] == 1
    return folder


@pytest.fixture
def stranger(tmp_path):
    Image.new("RGB", (24, 16), "yellow").save(tmp_path / "yellow.png")
    return tmp_path / "yellow.png"


def test_the_heat_peaks_on_the_patch_in_the_uncropped_photo(run, data, tmp_path, resnet):
    assert resnet("predict", run, data / "val", "-explain", tmp_path).exit_code == 0
    maps = list(tmp_path.glob("*.jpg"))
    assert len(maps) == 24
    for file in maps:
        with Image.open(file) as picture:
            warmth = np.asarray(picture, float) @ [1, 1, -0.5]
        peak = np.array(np.unravel_index(warmth.argmax(), warmth.shape)) * patches.HEIGHT / len(warmth)
        centre = np.array(file.stem.split("_")[1:], float) + patches.PATCH / 2
        assert abs(peak - centre).max() <= patches.PATCH / 2


def test_heat_maps_replace_their_own_kind_and_never_a_photo(run, tmp_path, resnet):
    Image.new("RGB", (24, 16), "red").save(photo := tmp_path / "a.jpg")
    before = photo.read_bytes()
    for _ in range(2):
        resnet("predict", run, photo, "-explain", tmp_path)
    assert photo.read_bytes() == before and {file.name for file in tmp_path.iterdir()} == {"a.jpg", "a.1.jpg"}


def test_features_are_what_the_last_layer_reads(run, data, tmp_path, resnet):
    printed = resnet("predict", run, data / "val", "-json", "-features", tmp_path / "f.npy").stdout
    features, stored = np.load(tmp_path / "f.npy"), load_weights(run / "solver_iter_40.caffemodel")
    matrix, bias = map(blob_to_array, next(layer for layer in stored.layer if layer.name == "fc").blobs)
    odds = np.exp((features @ matrix.T + bias) / stored.record.calibration.temperature)
    assert stored.record.calibration.temperature != 1
    best = [row["probabilities"][0] for row in json.loads(printed)]
    assert best == pytest.approx(odds.max(axis=1) / odds.sum(axis=1), abs=1e-5)
    assert resnet_cli.Classifier(run).features(data / "val") == pytest.approx(features, abs=1e-6)
    assert "ends in .npy" in resnet("predict", run, data / "val", "-features", tmp_path / "f.csv").stderr


def test_an_exported_model_is_calibrated_as_predict_is(run, data, tmp_path):
    session = pytest.importorskip("onnxruntime").InferenceSession(resnet_cli.export(run, tmp_path / "m.onnx"))
    (prediction,) = resnet_cli.predict(run, file := next((data / "val" / "red").iterdir()))
    with Image.open(file) as image:
        (theirs,) = session.run(None, {"image": np.asarray(image)[None]})
    assert theirs[0, prediction.labels] == pytest.approx(prediction.probabilities, abs=1e-5)


def test_none_of_these(run, data, stranger, resnet):
    assert np.mean([each.unfamiliar for each in resnet_cli.predict(run, data / "val")]) < 0.15
    assert resnet("predict", run, stranger).stdout.endswith("% (or none of these)\n")
    assert resnet("predict", run, stranger, "-reject").stdout == f"{stranger}: none of these\n"
    assert resnet_cli.predict(run, stranger, reject=True)[0].labels[0] == -1
    early = run / "solver_iter_20.caffemodel"
    assert resnet_cli.predict(early, stranger)[0].unfamiliar is None
    assert "calibrate: true" in resnet("predict", early, stranger, "-reject").stderr


def test_sorting_copies_each_file_once_and_keeps_namesakes(run, data, stranger, tmp_path, resnet):
    (sorted_ := tmp_path / "sorted" / "none of these").mkdir(parents=True)
    (sorted_ / stranger.name).write_bytes(b"the user's")
    for _ in range(2):
        resnet("predict", run, stranger, "-reject", "-sort", sorted_.parent)
        resnet("predict", run, data / "val", "-sort", sorted_.parent)
    assert {file.read_bytes() for file in sorted_.iterdir()} == {b"the user's", stranger.read_bytes()}
    assert len(list(sorted_.iterdir())) == 2
    for name in patches.COLOURS:
        copies, originals = (
            {f.name for f in (top / name).iterdir()} for top in (sorted_.parent, data / "val")
        )
        assert copies == originals


def test_class_names_cannot_leave_the_folder_or_share_one():
    names = _folder_names(["../up", "a/b", "a:b", "Cat", "cat", "nul", "", "猫"])
    assert names == ["_._up", "a_b (1)", "a_b (2)", "Cat (3)", "cat (4)", "_nul", "_", "猫"]


def test_calibrating_changes_no_weight_and_survives_resuming(run, data, tmp_path):
    plain = resnet_cli.train(patches.write_run(tmp_path / "plain", data), overrides=["calibrate=false"]).model
    resumed = resnet_cli.train(
        patches.write_run(tmp_path / "resumed", data), run / "solver_iter_20.solverstate"
    )
    own = run / "solver_iter_40.caffemodel"
    assert np.array_equal(weights_in(plain), weights_in(own))
    assert load_weights(resumed.model).record.calibration == load_weights(own).record.calibration


def test_a_run_that_stops_early_and_its_best_weights_are_calibrated(data, tmp_path):
    settings = ["max_iter=200", "early_stop_patience=1", "keep_best=true"]
    result = resnet_cli.train(patches.write_run(tmp_path / "run", data), overrides=settings)
    assert result.iteration < 200
    assert all(
        load_weights(each).record.HasField("calibration") for each in (result.model, result.best_model)
    )


def test_the_audit_finds_a_wrong_label_a_copy_and_a_stranger(run, data, stranger, tmp_path, resnet):
    pytest.importorskip("jinja2")
    folder = shutil.copytree(data / "train", tmp_path / "set")
    moved = min((folder / "red").iterdir()).rename(folder / "blue" / "a&b.png")
    copy = shutil.copy(original := min((folder / "green").iterdir()), folder / "green" / "z.png")
    odd = shutil.copy(stranger, folder / "red")
    (folder / "red" / "broken.png").write_bytes(b"broken")
    result = resnet("data", "audit", folder, "-weights", run, "-json", "-out", tmp_path / "audit.html")
    found = json.loads(result.stdout)
    worst = next(each for each in found["suspects"] if each["image"] != str(odd))
    assert (worst["image"], worst["label"], worst["likely"]) == (str(moved), "blue", "red")
    assert [str(original), str(copy)] in [pair["images"] for pair in found["duplicates"]]
    assert found["outliers"][0]["image"] == str(odd) and "broken.png" in result.stderr
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert "a&amp;b.png" in page and str(tmp_path) not in page
    assert f"{moved}: blue, likely red" in resnet("data", "audit", folder, "-weights", run).stdout


def test_the_report_draws_seeds_as_one_line(run, data, tmp_path):
    pytest.importorskip("matplotlib")
    others = {"seed": "random_seed=2", "rate": "base_lr=0.01"}
    for name, setting in others.items():
        resnet_cli.train(patches.write_run(tmp_path / name, data), overrides=[setting])
    page = resnet_cli.report([run, tmp_path / "seed", tmp_path / "rate"], tmp_path / "all.html")
    text = page.read_text(encoding="utf-8")
    assert text.count("mean of ") == 1 and "mean of 2 seeds" in text and 'title="run, seed"' in text
