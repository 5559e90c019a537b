"""Real Caffe's data layers and converters beside ours. Files are lossless: JPEG decoders differ a little."""

import subprocess

import lmdb
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from resnet_cli.cli.main import main
from resnet_cli.config import blob_to_array, read_binary, to_text
from resnet_cli.config import schema as pb
from tests.support.data_sets import data_layer, image_layer, lmdb_of, noise, raw_datum, read, save

FORWARD = """
import sys, caffe, numpy
for path in sys.argv[1:]:
    net = caffe.Net(path, caffe.TEST)
    numpy.savez(path, **net.forward())
"""
SIZE = ["-resize_height=16", "-resize_width=21"]


def run(*words):
    subprocess.run(list(map(str, words)), check=True, capture_output=True)


def ours(*words):
    assert CliRunner().invoke(main, ["data", *map(str, words)]).exit_code == 0


@pytest.fixture
def listing(tmp_path):
    files = [
        save(tmp_path / "small.png", noise(11, 13, 3)),
        save(tmp_path / "double.png", noise(32, 42, 3)),
        save(tmp_path / "large.png", noise(97, 211, 3)),
        save(tmp_path / "grey.png", noise(40, 20)),
        save(tmp_path / "alpha.png", noise(20, 30, 4)),
        save(tmp_path / "deep.png", noise(20, 30).astype(np.uint16) * 255),
        save(tmp_path / "palette.png", Image.fromarray(noise(20, 30, 3)).quantize()),
    ]
    (tmp_path / "list.txt").write_text("".join(f"{file} {label}\n" for label, file in enumerate(files)))
    return tmp_path / "list.txt"


def test_our_converter_and_mean_write_what_caffes_do(caffe_bin, listing, tmp_path):
    for name in "alpha.png", "deep.png":  # ours keeps such images visible, and Caffe's does not
        save(tmp_path / name, noise(20, 30, 3))
    run(caffe_bin / "convert_imageset", *SIZE, "", listing, tmp_path / "theirs")
    run(caffe_bin / "compute_image_mean", tmp_path / "theirs", tmp_path / "theirs.mean")
    ours("convert", listing, tmp_path / "ours", *SIZE)
    ours("mean", tmp_path / "theirs", tmp_path / "ours.mean")
    records, means = [], []
    for name in ("ours", "theirs"):
        with lmdb.open(str(tmp_path / name), readonly=True) as database, database.begin() as reader:
            records.append([pb.Datum.FromString(record) for _, record in reader.cursor()])
        means.append(blob_to_array(read_binary(tmp_path / f"{name}.mean", pb.BlobProto)))
    assert records[0] == records[1]
    np.testing.assert_allclose(*means, rtol=1e-6, strict=True)


def test_data_layers_give_caffes_batches(caffe_bin, listing, tmp_path):
    ours("convert", listing, tmp_path / "raw", *SIZE)
    ours("convert", listing, tmp_path / "png", "-encode-type", "png")
    ours("mean", tmp_path / "raw", tmp_path / "mean")
    run(caffe_bin / "convert_imageset", "-gray", "-encode_type=png", *SIZE, "", listing, tmp_path / "grey")
    floats = lmdb_of(tmp_path / "floats", map(raw_datum, noise(3, 2, 5, 6) / np.float32(7)))
    centred = {"crop_size": 9, "mean_value": [104, 117, 123], "scale": 0.017}
    stretched = {"new_height": 16, "new_width": 21, "batch_size": 9}
    cases = [  # each with the difference that is allowed
        (image_layer(listing, centred, batch_size=9), 0),
        (image_layer(listing, {"mean_file": str(tmp_path / "mean"), "crop_size": 13}, **stretched), 0),
        (image_layer(listing, is_color=False, **stretched), 2),  # libpng rounds grey otherwise
        (
            data_layer(
                tmp_path / "raw", {"mean_file": str(tmp_path / "mean"), "crop_size": 13}, batch_size=9
            ),
            0,
        ),
        (data_layer(tmp_path / "png", centred, batch_size=9), 0),
        (data_layer(tmp_path / "grey", {"mean_value": [5]}, batch_size=9), 0),
        (data_layer(tmp_path / "grey", {"force_color": True}, batch_size=9), 0),
        (data_layer(floats, {"crop_size": 4, "scale": 3}, batch_size=9), 0),
    ]
    nets = [tmp_path / f"net{number}" for number in range(len(cases))]
    for net, (layer, _) in zip(nets, cases, strict=True):
        net.write_text(to_text(pb.NetParameter(layer=[layer])))
    run(caffe_bin / "python", "-c", FORWARD, *nets)
    for net, (layer, allowed) in zip(nets, cases, strict=True):
        images, labels = read(layer, count=9)
        with np.load(f"{net}.npz") as theirs:
            np.testing.assert_allclose(images, theirs["data"], rtol=0, atol=allowed, err_msg=to_text(layer))
            assert np.array_equal(labels, theirs["label"])
