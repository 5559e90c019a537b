"""The tutorial's commands, in its order. Made-up photos and weights stand in for its two downloads."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import resnet_cli
from resnet_cli.data.sources import download
from resnet_cli.exports.pytorch import to_state_dict
from resnet_cli.presets.backbones import network
from resnet_cli.presets.finetune import DEFAULT_BACKBONE
from resnet_cli.runs.hub import WEIGHTS_FILE, HubFile
from resnet_cli.runs.timm_config import CONFIG_FILE, TimmConfig
from tests.support.torch_results import seeded_state

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
FLOWERS = "daisy", "dandelion", "tulips"
BRIEFLY = {"gen-net": ["-epochs", 1, "-image-size", 32, "-batch-size", 8]}


def write_flowers(published, out, *_):
    rng = np.random.default_rng(0)
    for name in FLOWERS:
        (folder := out / published.folder / name).mkdir(parents=True)
        for number in range(5):
            pixels = rng.integers(0, 256, (5, 5, 3), np.uint8)
            Image.fromarray(pixels).resize((40, 30)).save(folder / f"{number}.jpg")
    return folder.parent


def write_backbone(folder):
    architecture = DEFAULT_BACKBONE.removeprefix("timm/").partition(".")[0]
    net = resnet_cli.Net(network(architecture, (1, 3, 32, 32), 1000), resnet_cli.TEST)
    shapes = {name: values.shape for name, values in to_state_dict(net, architecture).items()}
    pytest.importorskip("safetensors.numpy").save_file(seeded_state(shapes), folder / WEIGHTS_FILE)
    (folder / CONFIG_FILE).write_text(TimmConfig(architecture).to_json())


def test_the_tutorial_runs(resnet, reference_backend, tmp_path, monkeypatch):
    for extra in "onnx", "onnxruntime", "matplotlib", "jinja2":
        pytest.importorskip(extra)
    write_backbone(tmp_path)
    monkeypatch.setattr(HubFile, "fetch", lambda file: tmp_path / file.filename)
    monkeypatch.setattr(download, "download", write_flowers)
    monkeypatch.chdir(tmp_path)
    text, variables = PAGE.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, variables)
            continue
        for _, command, *words in map(shlex.split, code.splitlines()):
            done = resnet(command, *words, *BRIEFLY.get(command, []))
            assert done.exit_code == 0, done.stderr
    assert variables["names"] == list(FLOWERS)
    for result in "audit.html", "run/report.html", "maps/0.jpg", "sorted", "flowers-small.onnx":
        assert Path(result).exists()
    for picture in re.findall(r"\]\((images/.*?)\)", text):
        assert (PAGE.parent / picture).is_file()
