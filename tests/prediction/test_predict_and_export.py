import csv
import io
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import resnet_cli
from resnet_cli.config import array_to_blob, load_weights
from tests.support.fixtures import CLASSES, ITALIC

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.fixture
def runtime():
    pytest.importorskip("onnx")
    return pytest.importorskip("onnxruntime").InferenceSession


def onnx_probabilities(session, files, mode="RGB"):
    images = (np.atleast_3d(Image.open(file).convert(mode))[None] for file in files)
    return np.concatenate([session.run(None, {"image": image})[0] for image in images])


def in_label_order(predictions):
    return np.array(
        [[p for _, p in sorted(zip(x.labels, x.probabilities, strict=True))] for x in predictions]
    )


def assert_all_agree(run, folder, runtime, mode="RGB", tolerance=0.01):
    """`folder` holds the run's test images, in a folder for each class."""
    tested = resnet_cli.test(snapshot=run / "solver_iter_12.caffemodel")
    predictions = resnet_cli.predict(run, folder, top=100)
    truth = [tested.classification.class_names.index(Path(each.image).parent.name) for each in predictions]
    pairs = zip(tested.classification.labels, tested.classification.predicted, strict=True)
    assert sorted(zip(truth, (each.labels[0] for each in predictions), strict=True)) == sorted(pairs)
    assert len({each.labels[0] for each in predictions}) > 1
    right = [each.classes[0] == Path(each.image).parent.name for each in predictions]
    assert np.mean(right) == pytest.approx(tested.outputs["accuracy"])
    ours = in_label_order(predictions)
    own = ours[range(len(ours)), truth]
    assert -np.log(own).mean() == pytest.approx(tested.outputs["loss"], rel=1e-4)

    session = runtime(resnet_cli.export(run, run / "out" / "model.onnx"))
    theirs = onnx_probabilities(session, [each.image for each in predictions], mode)
    np.testing.assert_allclose(theirs, ours, atol=tolerance)
    assert theirs.argmax(1).tolist() == ours.argmax(1).tolist()
    names = json.loads(session.get_modelmeta().custom_metadata_map["class_names"])
    assert names == list(tested.classification.class_names)


def test_folders_of_photos(photo_run, photos, runtime):
    assert_all_agree(photo_run, photos / "val", runtime)


@pytest.mark.parametrize("colour", [True, False])
def test_caffes_stretch_and_mean_image(photos, train_run, tmp_path, runtime, colour):
    mean = np.random.default_rng(0).uniform(80, 140, (1, 3 if colour else 1, 12, 15))
    (tmp_path / "mean.binaryproto").write_bytes(array_to_blob(mean).SerializeToString())
    layer = f"""type: "ImageData" transform_param {{ crop_size: 9 scale: 0.02 mean_file: "mean.binaryproto" }}
        image_data_param {{ source: "{photos}" batch_size: 8 new_height: 12
                            new_width: 15 is_color: {colour} }}"""
    run = train_run(tmp_path, layer)
    (run / "mean.binaryproto").rename(run / "elsewhere")
    assert resnet_cli.predict(run, photos / "val")  # the snapshot holds the mean
    (run / "elsewhere").rename(run / "mean.binaryproto")
    assert_all_agree(run, photos / "val", runtime, "RGB" if colour else "L", tolerance=1e-5)


def test_cifar_binaries_are_rgb(train_run, tmp_path, runtime):
    labels = np.arange(30) // 10
    images = np.random.default_rng(0).integers(0, 200, (30, 3, 32, 32)) + 8 * np.eye(3)[labels, :, None, None]
    records = np.column_stack([labels, images.reshape(30, -1)]).astype(np.uint8)
    for name in "data_batch_1.bin", "test_batch.bin":
        (tmp_path / name).write_bytes(records.tobytes())
    (tmp_path / "batches.meta.txt").write_text("a\nb\nc\n")
    for index, (image, label) in enumerate(zip(images.astype(np.uint8), labels, strict=True)):
        (folder := tmp_path / "val" / "abc"[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).save(folder / f"{index:02}.png")
    layer = f"""type: "Data" data_param {{ source: "{tmp_path}" backend: CIFAR batch_size: 8 shuffle: true }}
        transform_param {{ mean_value: 100 scale: 0.01 }}"""
    assert_all_agree(train_run(tmp_path / "run", layer), tmp_path / "val", runtime, tolerance=1e-5)


def test_a_raw_model_takes_the_nets_own_input(photo_run, photos, runtime, resnet, tmp_path):
    assert resnet("export", "-weights", photo_run, "-raw", "-out", tmp_path / "m.onnx").exit_code == 0
    predictions = resnet_cli.predict(photo_run, photos / "val")[:5]
    batch = resnet_cli.Classifier(photo_run).preprocessor(each.image for each in predictions)
    (theirs,) = runtime(tmp_path / "m.onnx").run(None, {"data": np.ascontiguousarray(batch)})
    np.testing.assert_allclose(theirs, in_label_order(predictions), atol=1e-5)


def test_export_never_overwrites_the_weights(photo_run, resnet):
    weights = photo_run / "solver_iter_12.caffemodel"
    before = weights.read_bytes()
    assert resnet("export", "-weights", weights, "-out", weights).exit_code == 1
    assert weights.read_bytes() == before


def test_one_image_gets_what_it_gets_in_a_batch(photo_run, photos):
    classifier = resnet_cli.Classifier(photo_run / "solver_iter_12.solverstate")
    last = resnet_cli.predict(classifier, photos / "val")[-1]
    (alone,) = resnet_cli.predict(classifier, last.image)
    assert alone.probabilities == pytest.approx(last.probabilities, abs=1e-6)


def test_compiled_kernels_agree_with_array_code(photo_run, photos):
    compiled, plain = (
        resnet_cli.predict(photo_run, photos / "val", backend=b) for b in ("native", "reference")
    )
    np.testing.assert_allclose(in_label_order(compiled), in_label_order(plain), atol=1e-5)


def test_names_stay_text_in_every_format(photo_run, photos, resnet):
    image = photos / "val" / CLASSES[0] / f"照片 {ITALIC}0.png"
    text, as_json, as_csv = (
        resnet("predict", "-weights", photo_run, image, *flags).stdout for flags in ([], ["-json"], ["-csv"])
    )
    assert text.startswith(f"{image}: ") and f"{CLASSES[0]} " in text and "玫瑰 $x$ " in text
    (result,) = json.loads(as_json)
    assert result["image"] == str(image) and sorted(result["classes"]) == CLASSES
    (row,) = csv.DictReader(io.StringIO(as_csv))
    assert row["image"] == str(image)
    assert {row["class"], row["class_2"], row["class_3"]} == {CLASSES[0], "'=SUM(A1)", "玫瑰 $x$"}
    assert float(row["probability"]) == pytest.approx(result["probabilities"][0], rel=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8(photo_run, photos, resnet, tmp_path):
    odd = os.fsdecode(bytes(tmp_path) + b"/caf\xe9 \x1b[2J.png")
    shutil.copy(next(photos.rglob("*.png")), odd)
    assert json.loads(resnet("predict", "-weights", photo_run, tmp_path, "-json").stdout)[0]["image"] == odd
    for flags in [], ["-csv"]:
        assert r"caf\udce9 \x1b[2J.png" in resnet("predict", "-weights", photo_run, tmp_path, *flags).stdout


def test_an_unreadable_image_is_named_and_the_others_are_done(photo_run, photos, resnet, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"not a photo")
    result = resnet("predict", "-weights", photo_run, tmp_path, photos / "val", "-json")
    assert result.exit_code == 1 and len(json.loads(result.stdout)) == 39
    assert "broken.jpg" in result.stderr and "1 of 40 images" in result.stderr
    with pytest.raises(resnet_cli.ResnetError, match=r"broken\.jpg"):
        resnet_cli.predict(photo_run, tmp_path)


def test_a_run_folder_means_its_best_or_else_its_newest_weights(photo_run, photos, tmp_path):
    run, image = shutil.copytree(photo_run, tmp_path / "run"), next(photos.rglob("*.png"))
    early, late = (resnet_cli.predict(run / f"solver_iter_{n}.caffemodel", image) for n in (6, 12))
    assert resnet_cli.predict(run, image) == late != early
    shutil.copy(run / "solver_iter_6.caffemodel", run / "solver_best.caffemodel")
    assert resnet_cli.predict(run, image) == early
    shutil.copy(run / "solver_iter_6.caffemodel", run / "other_iter_6.caffemodel")
    with pytest.raises(resnet_cli.ResnetError, match="several runs"):
        resnet_cli.predict(run, image)


def test_weights_without_a_record_take_all_from_the_training_net(photo_run, photos, tmp_path):
    bare = load_weights(photo_run / "solver_iter_12.caffemodel")
    bare.ClearField("record")
    bare.ClearField("checksum")
    (tmp_path / "bare.caffemodel").write_bytes(bare.SerializeToString())
    found = resnet_cli.predict(tmp_path / "bare.caffemodel", photos / "val", model=photo_run / "net.cfg")
    assert found == resnet_cli.predict(photo_run, photos / "val")
