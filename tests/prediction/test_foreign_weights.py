"""A stranger's caffemodel, in a net so plain that its scores are the means of its input's channels."""

import json

import numpy as np
import pytest
from PIL import Image

import resnet_cli
from resnet_cli.config import array_to_blob
from resnet_cli.config import schema as pb

pytestmark = pytest.mark.usefixtures("reference_backend")

RED, GREEN, BLUE = 11, 13, 14
INPUT = 'input: "data" input_dim: [10, 3, 4, 4]\n'
POOL = """layer { name: "pool" type: "Pooling" bottom: "data" top: "pool"
                  pooling_param { pool: AVE global_pooling: true } }
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc"
        inner_product_param { num_output: 3 bias_term: false } }
"""


def after(kind, fields="", bottom="fc"):
    return f'layer {{ name: "{kind}" type: "{kind}" bottom: "{bottom}" top: "{kind}" {fields} }}\n'


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (9, 7), (RED, GREEN, BLUE)).save("x.png")
    (tmp_path / "net.prototxt").write_text(INPUT + POOL)
    write_weights(tmp_path)


def write_weights(folder, *layers):
    fc = pb.LayerParameter(name="fc", blobs=[array_to_blob(np.eye(3))])
    (folder / "w.caffemodel").write_bytes(pb.NetParameter(layer=[*layers, fc]).SerializeToString())


@pytest.fixture
def predict(resnet):
    return lambda *flags: resnet(
        "predict", "-weights", "w.caffemodel", "-model", "net.prototxt", "x.png", *flags
    )


def probabilities(result):
    assert result.exit_code == 0, result.stderr
    (found,) = json.loads(result.stdout)
    return [p for _, p in sorted(zip(found["labels"], found["probabilities"], strict=True))]


def softmax(*scores):
    return pytest.approx(np.exp(scores) / np.exp(scores).sum(), abs=1e-5)


@pytest.mark.parametrize(
    "flags, scores",
    [
        ("", (BLUE, GREEN, RED)),
        ("-order RGB", (RED, GREEN, BLUE)),
        ("-mean 10,12,7", (BLUE - 10, GREEN - 12, RED - 7)),
        ("-order rgb -mean 10 -scale 0.5 -std 1,2,4 -resize 6", (1 / 2, 3 / 4, 4 / 8)),
    ],
)
def test_flags_set_the_preprocessing(predict, flags, scores):
    assert probabilities(predict("-json", *flags.split())) == softmax(*scores)


def test_what_is_assumed_is_said(predict):
    assert "BGR from 0 to 255; stretch to 4x4" in predict().stderr
    assert predict("-order", "bgr", "-mean", "0").stderr == ""


@pytest.mark.parametrize("name", ["mean.binaryproto", "mean.npy"])
def test_a_larger_mean_image_is_cropped_with_the_image(predict, tmp_path, name):
    mean = np.full((3, 6, 6), 200.0)
    mean[:, 1:5, 1:5] = np.reshape([10, 12, 7], (3, 1, 1))
    np.save("mean.npy", mean)
    (tmp_path / "mean.binaryproto").write_bytes(array_to_blob(mean[None]).SerializeToString())
    assert probabilities(predict("-json", "-mean", name)) == softmax(BLUE - 10, GREEN - 12, RED - 7)


def test_the_data_layer_that_caffe_saved_is_heeded(predict, tmp_path):
    transform = pb.TransformationParameter(mean_value=[10, 12, 7], scale=0.5)
    write_weights(tmp_path, pb.LayerParameter(name="data", type="Data", transform_param=transform))
    assert probabilities(predict("-json")) == softmax(2, 0.5, 2)
    transform = pb.TransformationParameter(mean_file="far/mean.binaryproto")
    write_weights(tmp_path, pb.LayerParameter(name="data", type="Data", transform_param=transform))
    assert "far/mean.binaryproto. Give it to -mean" in predict().stderr


@pytest.mark.parametrize(
    "ending",
    [
        after("Softmax"),
        after("Softmax") + after("ArgMax", bottom="Softmax"),
        after("Reshape", "reshape_param { shape { dim: [10, 3] } }") + after("Softmax", bottom="Reshape"),
    ],
)
def test_softmax_is_applied_once(predict, tmp_path, ending):
    (tmp_path / "net.prototxt").write_text(INPUT + POOL + ending)
    assert probabilities(predict("-json")) == softmax(BLUE, GREEN, RED)


def test_a_training_net_whose_data_is_gone(predict, tmp_path):
    data = """layer { name: "data" type: "Data" top: "data" top: "label"
        data_param { source: "gone" backend: LMDB batch_size: 5 }
        transform_param { crop_size: 4 scale: 0.1 } }"""
    (tmp_path / "net.prototxt").write_text(data + POOL + after("SigmoidCrossEntropyLoss", 'bottom: "label"'))
    expected = 1 / (1 + np.exp(-0.1 * np.array([BLUE, GREEN, RED])))
    assert probabilities(predict("-json")) == pytest.approx(expected, abs=1e-5)


def test_labels_as_windows_saves_them(predict, tmp_path):
    (tmp_path / "labels.txt").write_bytes("\ufeffblue, sky\r\ngreen\r\nred\r\n\r\n".encode())
    assert predict("-labels", "labels.txt", "-top", "1").stdout == "x.png: blue, sky 70.5%\n"


@pytest.mark.parametrize(
    "flags, message",
    [
        ("-mean 0.485,0.456,0.406", "0 to 255"),
        ("-mean 1,2", "one for each of 3 channels"),
        ("-mean nowhere.binaryproto", "Cannot read nowhere.binaryproto"),
        ("-std 0", "above 0"),
        ("-resize 3", "-resize must be from 4"),
        ("-labels net.prototxt", "name 5 classes, but the net has 3"),
        ("missing.jpg", "no image or folder missing.jpg"),
    ],
)
def test_bad_flags(predict, flags, message):
    result = predict(*flags.split())
    assert result.exit_code == 1 and message in result.stderr


@pytest.mark.parametrize(
    "net, message",
    [
        (INPUT + POOL + after("EuclideanLoss", 'bottom: "fc"'), "no classifier"),
        (INPUT + after("ReLU", bottom="data"), "no classifier"),
        (INPUT + POOL + after("InnerProduct", "inner_product_param { num_output: 2 }"), "would be random"),
        ('input: "data" input_shape { dim: [1, 3] }' + after("Softmax", bottom="data"), "not an image's"),
    ],
)
def test_nets_that_cannot_classify_images(predict, tmp_path, net, message):
    (tmp_path / "net.prototxt").write_text(net)
    result = predict()
    assert result.exit_code == 1 and message in result.stderr


def test_the_net_is_asked_for():
    with pytest.raises(resnet_cli.ResnetError, match="-model"):
        resnet_cli.predict("w.caffemodel", "x.png")


@pytest.mark.parametrize(
    "ending, batch",
    [
        (after("Reshape", "reshape_param { shape { dim: [-1, 3, 1, 1] } }"), 2),
        (after("Reshape", "reshape_param { shape { dim: [10, 3] } }"), 10),
    ],
)
def test_export_takes_the_same_flags(tmp_path, ending, batch):
    pytest.importorskip("onnx")
    (tmp_path / "net.prototxt").write_text(INPUT + POOL + ending)
    path = resnet_cli.export(
        "w.caffemodel", "m.onnx", model="net.prototxt", mean=[10, 12, 7], labels=[*"abc"]
    )
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    (found,) = session.run(None, {"image": np.stack([Image.open("x.png")] * batch)})
    assert found.shape == (batch, 3) and found[-1] == softmax(BLUE - 10, GREEN - 12, RED - 7)
