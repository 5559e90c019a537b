"""Runs by their folders, from earlier runs, and on a program's arrays."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import resnet_cli
from resnet_cli import ResnetError
from resnet_cli.config import blob_to_array, load_weights
from tests.support.fixtures import BODY, CLASSES, SOLVER

pytestmark = pytest.mark.usefixtures("reference_backend")


def write_configs(folder, source, classes=3):
    folder.mkdir()
    data = f"""layer {{ name: "data" type: "ImageData" top: "data" top: "label"
        image_data_param {{ source: "{source.as_posix()}" batch_size: 8 shuffle: true }}
        transform_param {{ resize: 14 crop_size: 11 mean_value: 100 std_value: 50 }} }}"""
    (folder / "net.cfg").write_text(data + BODY % classes, encoding="utf-8")
    (folder / "solver.cfg").write_text(SOLVER)
    return folder


def coloured(count, seed):
    """The label is the brightest channel."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    pixels = rng.integers(0, 120, (count, 14, 14, 3)) + 120 * np.eye(3, dtype=int)[labels, None, None]
    return pixels.astype(np.uint8), labels


def blobs_of(model, name):
    (layer,) = (layer for layer in load_weights(model).layer if layer.name == name)
    return list(map(blob_to_array, layer.blobs))


def test_a_folder_is_enough_for_each_command(resnet, photos, tmp_path):
    run, image = write_configs(tmp_path / "run", photos), next(photos.rglob("*.png"))
    assert resnet("train", run).exit_code == 0
    assert json.loads(resnet("test", run, "-json").stdout) == resnet_cli.test(run).as_dict()
    assert resnet("predict", run, image).stdout == resnet("predict", "-weights", run, image).stdout != ""
    assert "Give a run's folder" in resnet("predict", image, image).stderr
    assert "holds no solver.cfg" in resnet("train", photos).stderr


def test_known_classes_keep_their_weights_when_one_is_added(photo_run, photos, tmp_path):
    more = shutil.copytree(photos, tmp_path / "more")
    for part in "train", "val":
        (more / part / "!first").mkdir()
        Image.fromarray(coloured(1, len(part))[0][0]).save(more / part / "!first" / "a.png")
    run = write_configs(tmp_path / "run", more, classes=4)
    result = resnet_cli.train(run, weights=photo_run, overrides=["base_lr=1e-30", "max_iter=1"])
    assert resnet_cli.Classifier(run).class_names == ["!first", *sorted(CLASSES)]
    earlier = blobs_of(photo_run / "solver_iter_12.caffemodel", "fc")
    for new, old in zip(blobs_of(result.model, "fc"), earlier, strict=True):
        np.testing.assert_array_equal(new[1:], old)


def test_images_in_memory_get_the_answer_of_their_file(photo_run, photos):
    file, classifier = next(photos.rglob("*.png")), resnet_cli.Classifier(photo_run)
    with Image.open(file) as picture:
        pixels = np.asarray(picture)
        forms = [
            file,
            file.read_bytes(),
            picture,
            picture.convert("RGBA"),
            pixels,
            pixels / 255,
            pixels * 1.0,
        ]
        results = resnet_cli.predict(classifier, [*forms, np.stack([pixels] * 2)])
    assert [result.image for result in results[-2:]] == ["<image 7>", "<image 8>"]
    for result in results + resnet_cli.predict(classifier, pixels):
        assert result.probabilities == pytest.approx(results[0].probabilities, abs=1e-6)
    for bad, cause in (
        (pixels / 128 - 1, "plain pixels"),
        (pixels.transpose(2, 0, 1), "channels at the end"),
        (b"text", "not an image"),
        (7, "not int"),
    ):
        with pytest.raises(ResnetError, match=cause):
            resnet_cli.predict(classifier, bad)


def test_arrays_are_held_out_resumed_and_recognised(photos, tmp_path):
    (images, labels), longer = coloured(60, 0), ["max_iter=24"]
    data = images / 255, np.array(["red", "green", "blue"])[labels]
    whole, halves = (write_configs(tmp_path / name, photos) for name in ("whole", "halves"))
    unbroken = resnet_cli.train(whole, overrides=longer, data=data)
    resnet_cli.train(halves, data=data)
    resumed = resnet_cli.train(halves, "latest", overrides=longer, data=data)
    np.testing.assert_array_equal(blobs_of(resumed.model, "fc")[0], blobs_of(unbroken.model, "fc")[0])

    held_out = resnet_cli.test(whole)
    assert (held_out.samples, held_out.trained_on) == (12, 0)
    assert held_out.outputs["accuracy"] > 0.9
    assert resnet_cli.test(whole, data=data).trained_on == 48
    assert resnet_cli.predict(whole, images[1])[0].classes[0] == "green"
    with pytest.raises(ResnetError, match="N labels"):
        resnet_cli.test(whole, data=(images, labels[1:]))


@pytest.mark.parametrize(("setup", "is_silent"), [("", True), ("level=logging.INFO", False)])
def test_the_library_prints_only_what_is_asked_for(photos, tmp_path, setup, is_silent):
    run = write_configs(tmp_path / "run", photos)
    code = f"import logging, sys, resnet_cli; logging.basicConfig({setup}); resnet_cli.train(sys.argv[1])"
    done = subprocess.run(
        [sys.executable, "-c", code, run], capture_output=True, encoding="utf-8", check=True
    )
    assert (done.stdout + done.stderr == "") == is_silent
    assert "Optimization Done" in (run / "solver.log").read_text(encoding="utf-8")
