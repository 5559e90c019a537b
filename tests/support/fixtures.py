"""Fixtures for the tests that train and use small runs."""

import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import resnet_cli
from resnet_cli.cli.main import main
from tests.support.tiny_run import write_run

# Names that would be markup in a page. Windows allows no angle brackets in them.
BOLD, ITALIC = ("&lt;b&gt;", "&lt;i&gt;") if sys.platform == "win32" else ("<b>", "<i>")
CLASSES = [f"{BOLD}=1+1", "=SUM(A1)", "玫瑰 $x$"]
BODY = """
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 stride: 2 weight_filler { type: "msra" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
        inner_product_param { num_output: %d weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy" }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
SOLVER = """net: "net.cfg" base_lr: 0.002 lr_policy: "fixed" momentum: 0.9 max_iter: 12 display: 2 snapshot: 6
test_iter: 1 test_interval: 6 test_whole_set: true random_seed: 1"""


@pytest.fixture(scope="module")
def reference_backend():
    """For tests of code that is the same on every back end: this one compiles nothing."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RESNET_BACKEND", "reference")
        yield


@pytest.fixture(scope="session")
def resnet():
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def train_run():
    """Trains a small net in a folder, briefly, so that it still makes mistakes."""

    def train(folder, data_layer, classes=3):
        folder.mkdir(parents=True, exist_ok=True)
        text = f'layer {{ name: "data" top: "data" top: "label" {data_layer} }}' + BODY % classes
        (folder / "net.cfg").write_text(text, encoding="utf-8")
        (folder / "solver.cfg").write_text(SOLVER)
        resnet_cli.train(folder / "solver.cfg")
        return folder

    return train


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """train/ and val/, with images of many sizes. Each class leans a little to one colour."""
    root, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for part in "train", "val":
        for label, name in enumerate(CLASSES):
            (root / part / name).mkdir(parents=True)
            for number in range(13):
                pixels = rng.integers(0, 200, (4, 4, 3)) + 30 * np.eye(3)[label]
                image = Image.fromarray(pixels.astype(np.uint8)).resize(rng.integers(15, 40, 2).tolist())
                image.save(root / part / name / f"照片 {ITALIC}{number}.png")
    return root


@pytest.fixture(scope="module")
def photo_run(photos, train_run, tmp_path_factory, reference_backend) -> Path:
    return train_run(
        tmp_path_factory.mktemp("runs") / "first",
        f"""type: "ImageData" image_data_param {{ source: "{photos}" batch_size: 8 shuffle: true }}
        transform_param {{ resize: 14 crop_size: 11 mean_value: [100, 110, 120] std_value: [50, 60, 70] }}""",
    )


@pytest.fixture
def solver(tmp_path):
    return write_run(tmp_path)


@pytest.fixture
def edit_net(tmp_path):
    def edit(old, new):
        net = tmp_path / "net.cfg"
        assert old in net.read_text()
        net.write_text(net.read_text().replace(old, new))

    return edit
