"""From gen-net to predict and export: what decides an image's class reaches the net."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from resnet_cli import Classifier, ResnetError
from resnet_cli.config import load_net
from resnet_cli.config import schema as pb
from tests.support.data_sets import data_layer, image_layer, noise, photo, read, save
from tests.support.layouts import build, gen_net, resnet


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RESNET_BACKEND", "reference")


def deep_set(kind, step):
    """Values from 10 to 130 steps: the class 'dim' starts at 10, and 'lit' at 70."""
    for name, low in ("dim", 10), ("lit", 70):
        for seed in range(4):
            values = low + noise(32, 32, seed=seed + low).astype(int) % 61
            save(Path(f"d/{name}/{seed}.tif"), (values * step).astype(kind))


@pytest.mark.parametrize(("kind", "step", "data"), [("u2", 1, "d"), ("f4", 1 / 128, "d"), ("u2", 8, "db")])
def test_deep_images_are_seen_alike_everywhere(kind, step, data):
    deep_set(kind, step)
    resnet("data convert d db")
    assert f"values {10 * step:g} to {130 * step:g} become" in gen_net(f"{data} -epochs 1")
    resnet("train -solver run/solver.cfg -threads 1")
    values = np.asarray(Image.open("d/lit/0.tif"), np.float32)
    seen = Classifier("run").preprocessor.pixels("d/lit/0.tif")[..., 0]
    np.testing.assert_allclose(seen, (values / step - 10) * 255 / 120, atol=0.501)
    resnet("export -weights run -out model.onnx")
    (exported,) = onnxruntime.InferenceSession("model.onnx").run(
        None, {"image": np.dstack([values] * 3)[None]}
    )
    (predicted,) = json.loads(resnet("predict -weights run d/lit/0.tif -json"))
    np.testing.assert_allclose(exported[0, predicted["labels"]], predicted["probabilities"], atol=1e-5)


def test_a_caffe_config_whose_images_are_all_blank_is_refused():
    deep_set("u2", 1)
    with pytest.raises(ResnetError, match="blank"):
        read(image_layer("d"))
    assert read(image_layer("d", dict(pixel_range=dict(high=255))))[0].max() == 130


def test_converted_drawings_stay_visible():
    for seed in range(4):
        ink = np.zeros((8, 8, 4), np.uint8)
        ink[..., 3] = (noise(8, 8, seed=seed) > 127) * 255
        save(Path(f"d/{'ab'[seed % 2]}/{seed}.png"), ink)
    resnet("data convert d db")
    assert [np.unique(image).tolist() for image in read(data_layer("db/train_lmdb"))[0]] == [[0, 255]] * 2


@pytest.mark.parametrize(
    ("arguments", "size"),
    [
        ("finetune", (96, 384)),
        ("finetune -image-size 32x96", (32, 96)),
        ("resnet18 -image-size 64", (64, 64)),
        ("cifar10-lenet", (32, 32)),
    ],
)
def test_wide_images_are_seen_whole(arguments, size):
    for seed in range(4):
        strip = photo(20, 80, seed) // 2
        strip[:, :8] = strip[:, -8:] = 255
        save(Path(f"d/{'ab'[seed % 2]}/{seed}.png"), strip)
    resnet(f"gen-net {arguments} -data d -out run")
    training, test = load_net("run/net.cfg").layer[:2]
    images = read(test)[0]
    assert images.shape[2:] == size
    assert min(images[..., 0].min(), images[..., -1].min()) > images[..., size[1] // 2].max()
    height, width = read(training, pb.TRAIN)[0].shape[2:]
    assert width / height == pytest.approx(size[1] / size[0], rel=0.03)


@pytest.mark.parametrize(("flags", "flips"), [("", False), ("-mirror", True)])
def test_finetune_flips_only_when_asked(flags, flips):
    build("{left,right}/{0..2}.png")
    assert ("mirror images" in resnet(f"gen-net finetune -data d -out run {flags}")) == flips
    assert load_net("run/net.cfg").layer[0].transform_param.mirror == flips


def test_test_takes_the_flags_for_tables():
    build("{ant,bee}/{0..2}.png", "new/{0..2}.png", {"new.csv": ["a,b,c", "{0,1},bee,x", "2,ant,x"]})
    gen_net("d/new.csv -root d/new -label-column b -test-data d/new.csv -epochs 1")
    resnet("train -solver run/solver.cfg -threads 1")
    assert "no column 'kind'" in resnet("test run -data d/new.csv -root d/ant -label-column kind", status=1)
    assert "0 of these images" in resnet(
        "test run -data d/new.csv -root d/ant -image-column a -label-column b"
    )
