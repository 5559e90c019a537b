"""timm's models by their config.json: `predict`, `gen-net finetune -backbone` and the export back."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import resnet_cli
from resnet_cli import Classifier, Net, ResnetError
from resnet_cli.config import schema as pb
from resnet_cli.config import to_text
from resnet_cli.exports.command import export
from resnet_cli.exports.pytorch import to_state_dict
from resnet_cli.presets.backbones import network
from resnet_cli.presets.generate import generate
from resnet_cli.training.snapshot import load_into
from tests.support.torch_results import seeded_state

pytestmark = pytest.mark.usefixtures("reference_backend")

safetensors = pytest.importorskip("safetensors.numpy")

SMALL = "mobilenetv3_small_050"
IMAGES = dict(input_size=[3, 32, 32], mean=[0.5] * 3, std=[0.25] * 3, interpolation="bicubic", crop_pct=0.8)


@pytest.fixture(scope="module")
def state():
    net = Net(network(SMALL, (1, 3, 32, 32), classes=3), pb.TEST, fill=False)
    return seeded_state({key: array.shape for key, array in to_state_dict(net, SMALL).items()})


@pytest.fixture
def model(tmp_path, state):
    """Writes a timm model's two files, with any changes to its config, and gives the weights' path."""

    def write(images=IMAGES, **changes):
        config = dict(architecture=SMALL, num_classes=3, label_names=["a", "b", "c"], pretrained_cfg=images)
        (tmp_path / "config.json").write_text(json.dumps(config | changes), encoding="utf-8")
        safetensors.save_file(state, tmp_path / "model.safetensors")
        return tmp_path / "model.safetensors"

    return write


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(50, 74, 3), dtype=np.uint8)).save(
        tmp_path / "a.png"
    )
    return tmp_path / "a.png"


@pytest.mark.parametrize(("mode", "width", "left"), [("center", 59, 14), ("squash", 40, 4)])
def test_the_config_decides_the_pixels_and_the_class_names(model, photo, mode, width, left):
    """torchvision rounds the margin of 13.5 up."""
    classifier = Classifier(model(IMAGES | {"crop_mode": mode}))
    pixels = np.asarray(Image.open(photo).resize((width, 40), Image.Resampling.BICUBIC))[
        4:36, left : left + 32
    ]
    expected = (pixels.transpose(2, 0, 1) / 255 - 0.5) / 0.25
    np.testing.assert_allclose(classifier.preprocessor([photo])[0], expected, atol=1e-5)
    assert classifier.class_names == ["a", "b", "c"]


def test_a_given_net_gets_the_configs_pixels_too(model, tmp_path):
    (tmp_path / "deploy.cfg").write_text(to_text(network(SMALL, (1, 3, 64, 64), 3)), encoding="utf-8")
    transform = Classifier(model(), tmp_path / "deploy.cfg").preprocessing.transform
    assert (transform.resize, transform.crop_size, transform.mean_value) == (80, 64, [127.5] * 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            dict(architecture="resnetaa50"),
            r"(?s)'resnetaa50', which we cannot build.*convnext_atto.*seresnet50",
        ),
        (dict(model_args={"act_layer": "gelu"}), "act_layer.*which we cannot build"),
        (dict(global_pool="max"), "global_pool.*which we cannot build"),
        (dict(images=IMAGES | {"interpolation": "lanczos"}), "'lanczos' resizing"),
        (dict(images=IMAGES | {"std": [0, 0, 0]}), "wrong input_size, mean, std"),
        (dict(images={}), "has no 'input_size'"),
        (dict(images=None), "cannot be read"),
    ],
)
def test_what_we_cannot_reproduce_is_refused(model, changes, message):
    with pytest.raises(ResnetError, match=message):
        Classifier(model(**changes))
    with pytest.raises(ResnetError, match=message):
        generate("finetune", Path("run"), backbone=str(model(**changes)))


def test_weights_of_an_unknown_architecture_are_not_loaded_into_a_known_one(model):
    net = Net(network(SMALL, (1, 3, 32, 32), 3), pb.TEST, fill=False)
    with pytest.raises(ResnetError, match="which we cannot build"):
        load_into(net, [model(architecture="tf_mobilenetv3_small_050")])


def test_nor_are_they_tested_in_one(model, tmp_path):
    net = network(SMALL, (1, 3, 32, 32), 3)
    net.layer[0].type = "DummyData"
    net.layer[0].dummy_data_param.shape.extend(net.layer[0].input_param.shape)
    net.layer[0].ClearField("input_param")
    (tmp_path / "net.cfg").write_text(to_text(net))
    with pytest.raises(ResnetError, match="which we cannot build"):
        resnet_cli.test(tmp_path / "net.cfg", model(architecture="tf_mobilenetv3_small_050"))


def test_finetune_takes_the_net_and_the_pixels_from_the_config(model):
    run = generate("finetune", Path("run"), backbone=str(model().parent))
    assert run.solver.weights == [model().as_posix()]
    for layer in run.net.layer[:2]:
        pixels = layer.transform_param
        assert (pixels.mean_value, pixels.std_value) == ([127.5] * 3, [63.75] * 3)
        assert pixels.interpolation == pixels.BICUBIC
    net = Net(run.deploy, pb.TEST)
    assert load_into(net, run.solver.weights) == list(net.params)[:-1]


def test_the_export_gives_back_timms_tensors_and_describes_itself(model, state, photo, tmp_path):
    path = export(model(), tmp_path / "out" / "flowers.safetensors")
    exported = safetensors.load_file(path)
    assert exported.keys() == state.keys()
    assert all(np.array_equal(exported[key], state[key]) for key in state if "tracked" not in key)
    original, copy = Classifier(model()), Classifier(path)
    assert (copy.preprocessing, copy.class_names) == (original.preprocessing, original.class_names)
    with pytest.raises(ResnetError, match="another name"):
        export(path, path)


def test_onnx_resizes_bicubically_too(model, photo, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(export(model(), tmp_path / "model.onnx"))
    classifier = Classifier(model())
    (found,) = session.run(None, {"image": np.asarray(Image.open(photo))[None]})
    np.testing.assert_allclose(
        found, classifier.probabilities(classifier.preprocessor([photo]), 1), atol=2e-3
    )
