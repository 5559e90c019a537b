import json
import sys

import numpy as np
import pytest
from google.protobuf import text_format

from resnet_cli import Net, ResnetError
from resnet_cli.config import schema as pb
from resnet_cli.presets.generate import generate
from resnet_cli.training.snapshot import load_into
from tests.support.torch_results import seeded_state

pytestmark = pytest.mark.usefixtures("reference_backend")

safetensors = pytest.importorskip("safetensors.numpy")

NET = """
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [2, 3, 1, 1] } } }
layer { name: "conv1" type: "Convolution" bottom: "x" top: "y"
        convolution_param { num_output: 4 kernel_size: 1 bias_term: false } }
layer { name: "bn1" type: "BatchNorm" bottom: "y" top: "y" }
layer { name: "any name" type: "Scale" bottom: "y" top: "y" scale_param { bias_term: true } }
layer { name: "fc" type: "InnerProduct" bottom: "y" top: "fc" inner_product_param { num_output: %d } }
"""
SHAPES = {"conv1.weight": (4, 3, 1, 1), "fc.weight": (5, 4), "fc.bias": 5}
SHAPES |= {f"bn1.{kind}": 4 for kind in ("weight", "bias", "running_mean", "running_var")}
TENSORS = {
    name: np.random.default_rng(seed).uniform(0.5, 2, shape).astype(np.float32)
    for seed, (name, shape) in enumerate(SHAPES.items())
} | {"bn1.num_batches_tracked": np.array(7)}


def small_net(classes=5):
    return Net(text_format.Parse(NET % classes, pb.NetParameter()), pb.TEST)


@pytest.fixture
def file(tmp_path):
    safetensors.save_file(TENSORS, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_batch_norm_fills_two_layers(file):
    net, t = small_net(), TENSORS
    assert load_into(net, [file]) == ["conv1", "bn1", "any name", "fc"]
    x = np.arange(6.0).reshape(2, 3)
    net.inputs["x"][..., 0, 0] = x
    normal = (x @ t["conv1.weight"][..., 0, 0].T - t["bn1.running_mean"]) / np.sqrt(
        t["bn1.running_var"] + 1e-5
    )
    expected = (normal * t["bn1.weight"] + t["bn1.bias"]) @ t["fc.weight"].T + t["fc.bias"]
    np.testing.assert_allclose(net.forward()["fc"], expected, rtol=1e-5)


def test_a_classifier_for_other_classes_starts_fresh(file):
    assert load_into(small_net(classes=2), [file]) == ["conv1", "bn1", "any name"]


def test_weights_for_more_layers_than_the_net_has(file, caplog):
    safetensors.save_file(TENSORS | {"a.weight": np.ones(1), "b.weight": np.ones(1)}, file)
    load_into(small_net(), [file])
    assert "2 layers that the net lacks" in caplog.text


@pytest.mark.parametrize("key", ["conv1.gain", "bn1.se.fc1.weight"])
def test_a_tensor_that_belongs_inside_the_net_is_never_left_over(file, key):
    safetensors.save_file(TENSORS | {key: np.ones(4)}, file)
    with pytest.raises(ResnetError, match=f"no place for '{key}'"):
        load_into(small_net(), [file])


def test_a_renamed_layer_starts_fresh_and_its_weights_are_named(file, caplog):
    safetensors.save_file({key.replace("conv1", "bn1.old"): array for key, array in TENSORS.items()}, file)
    net = Net(text_format.Parse(NET.replace("conv1", "bn1.new") % 5, pb.NetParameter()), pb.TEST)
    assert load_into(net, [file]) == ["bn1", "any name", "fc"]
    assert "'bn1.old'" in caplog.text


@pytest.mark.parametrize(
    "dtype, one_and_a_half", [("BF16", b"\xc0\x3f"), ("F16", b"\x00\x3e"), ("I16", b"\0\0")]
)
def test_half_precision(file, dtype, one_and_a_half):
    header = json.dumps({"module.conv1.weight": dict(dtype=dtype, shape=[4, 3, 1, 1], data_offsets=[0, 24])})
    file.write_bytes(len(header).to_bytes(8, "little") + header.encode() + one_and_a_half * 12)
    net = small_net()
    if dtype == "I16":
        with pytest.raises(ResnetError, match="has the type I16"):
            load_into(net, [file])
    else:
        load_into(net, [file])
        assert (net.params["conv1"][0] == 1.5).all()


def test_damaged_and_missing_files(file):
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ResnetError, match="is damaged"):
        load_into(small_net(), [file])
    with pytest.raises(ResnetError, match="Cannot read"):
        load_into(small_net(), [file.with_stem("other")])


def test_the_missing_extra_is_named(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(ResnetError, match=r"\[pretrained\]"):
        load_into(small_net(), [file])


@pytest.fixture
def hub(monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda **_: None)
    return hub


@pytest.mark.parametrize(
    "source, wanted",
    [
        ("hf://a/b.c", dict(repo_id="a/b.c", filename="model.safetensors", revision=None)),
        ("hf://a/b@v2/d/e.safetensors", dict(repo_id="a/b", filename="d/e.safetensors", revision="v2")),
    ],
)
def test_hub_names(hub, file, monkeypatch, source, wanted):
    asked = []
    monkeypatch.setattr(hub, "hf_hub_download", lambda **place: asked.append(place) or file)
    assert len(load_into(small_net(), [source])) == 4
    assert asked[-1] == wanted


def test_hub_failures(hub, monkeypatch):
    def offline(**_):
        raise ConnectionError("no route")

    monkeypatch.setattr(hub, "hf_hub_download", offline)
    with pytest.raises(ResnetError, match="from hf://a/b: no route"):
        load_into(small_net(), ["hf://a/b"])

    def forbidden(**_):
        raise hub.errors.LocalEntryNotFoundError("Not in the cache.") from OSError(
            "403 Forbidden.\nAsk for access."
        )

    monkeypatch.setattr(hub, "hf_hub_download", forbidden)
    with pytest.raises(ResnetError, match=r"403 Forbidden\. Ask for access"):
        load_into(small_net(), ["hf://a/b"])
    for source in "hf://resnet18", "hf://a/b/pytorch_model.bin":
        with pytest.raises(ResnetError, match="hf://OWNER/NAME"):
            load_into(small_net(), [source])


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_torchvisions_logits(name, tmp_path, from_torch):
    images = np.random.default_rng(0).normal(size=(2, 3, 40, 40)).astype(np.float32)

    def shapes_and_logits():
        import torch
        from torchvision.models import get_model

        model = get_model(name, num_classes=7).eval()
        shapes = {key: tensor.shape for key, tensor in model.state_dict().items()}
        model.load_state_dict({key: torch.tensor(array) for key, array in seeded_state(shapes).items()})
        return shapes, model(torch.tensor(images))

    shapes, expected = from_torch(shapes_and_logits)
    safetensors.save_file(seeded_state(shapes), tmp_path / "w.safetensors")
    deploy = generate(name, tmp_path, classes=7).deploy
    net = Net(deploy, pb.TEST, {"data": (2, 3, 40, 40)}, keep=["fc"], fill=False)
    load_into(net, [tmp_path / "w.safetensors"])
    net.inputs["data"][...] = images
    net.forward()
    np.testing.assert_allclose(net.kept["fc"], expected, rtol=1e-3, atol=1e-4)
