import pytest
from PIL import Image

from tests.support.tiny_run import write_lmdb

pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.fixture
def run_with(tmp_path, train_run):
    """Trains on raw colour Datums under keys that neither of Caffe's converters writes."""
    write_lmdb(tmp_path / "lmdb", 8)
    Image.new("RGB", (6, 6), "red").save(tmp_path / "red.png")
    source = f'data_param {{ source: "{tmp_path}/lmdb" backend: LMDB batch_size: 4 }}'
    return lambda name, fields: train_run(
        tmp_path / name, f'type: "Data" {source} transform_param {{ scale: 0.01 {fields} }}', classes=4
    )


def test_an_unknown_channel_order_is_asked_for(run_with, resnet, tmp_path):
    unknown, declared = run_with("unknown", ""), run_with("declared", "channel_order: RGB")
    predict = "predict", tmp_path / "red.png", "-json", "-weights"
    for words in (predict, ("export", "-out", tmp_path / "model.onnx", "-weights")):
        refusal = resnet(*words, unknown)
        assert refusal.exit_code == 1 and "-order" in refusal.stderr and "channel_order" in refusal.stderr
    rgb, bgr = (resnet(*predict, unknown, "-order", order).stdout for order in ("rgb", "bgr"))
    assert resnet(*predict, declared).stdout == rgb != bgr
    assert resnet("test", "-snapshot", unknown).exit_code == 0
