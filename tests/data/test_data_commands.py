import dataclasses
import hashlib
import http.server
import io
import json
import shutil
import tarfile
import threading

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import ExifTags, Image

from resnet_cli.cli.main import main
from resnet_cli.config import blob_to_array, read_binary
from resnet_cli.config import schema as pb
from resnet_cli.data import describe
from resnet_cli.data.sources.download import PUBLISHED
from resnet_cli.data.sources.lmdb import Database
from resnet_cli.errors import ResnetError
from tests.support.data_sets import (
    cifar_of,
    class_folders,
    data_layer,
    image_layer,
    lmdb_of,
    noise,
    raw_datum,
    read,
    save,
)


def data(*words, status=0):
    result = CliRunner().invoke(main, ["data", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_convert_and_mean_of_cifar(tmp_path):
    images = noise(6, 3, 32, 32)
    data("convert", cifar_of(tmp_path / "bin", images, range(6)), tmp_path / "out")
    assert np.array_equal(read(data_layer(tmp_path / "out" / "test_lmdb"))[0], images[4:])
    assert describe(tmp_path / "out").train.source.order == pb.RGB
    printed = data("mean", tmp_path / "out" / "train_lmdb", tmp_path / "mean").stdout
    mean = blob_to_array(read_binary(tmp_path / "mean", pb.BlobProto))
    np.testing.assert_allclose(mean, images[:4].mean(axis=0, keepdims=True))
    assert printed.splitlines()[2] == f"mean_value: {images[:4, 2].mean():g}"
    assert "exists already" in data("convert", tmp_path / "bin", tmp_path / "out", status=1).output


def test_resized_cifar_keeps_a_known_channel_order(tmp_path):
    red = np.zeros((6, 3, 32, 32), np.uint8)
    red[:, 0] = 200
    size = ["-resize_height", 8, "-resize_width", 8]
    data("convert", cifar_of(tmp_path / "bin", red, range(6)), tmp_path / "out", *size)
    assert describe(tmp_path / "out").train.source.order == pb.BGR
    assert read(data_layer(tmp_path / "out" / "test_lmdb"))[0][0, :, 0, 0].tolist() == [0, 0, 200]


@pytest.mark.parametrize("shape", [(3, 2, 5), (3, 110, 100)])
@pytest.mark.parametrize("odd_one", [None, "floats", "png"])
def test_the_mean_of_an_lmdb_is_exact_however_its_records_are_stored(tmp_path, shape, odd_one):
    images = noise(300, *shape) | 0xF0  # so bright that a sum of all would overflow 16 bits
    datums = [raw_datum(image, label) for label, image in enumerate(images)]
    if odd_one == "floats":
        datums[7] = raw_datum(images[7].astype(np.float32))
    if odd_one == "png":
        file = save(tmp_path / "a.png", images[7, ::-1].transpose(1, 2, 0))
        datums[7] = pb.Datum(data=file.read_bytes(), encoded=True).SerializeToString()
    data("mean", lmdb_of(tmp_path / "db", datums), tmp_path / "mean")
    mean = blob_to_array(read_binary(tmp_path / "mean", pb.BlobProto))
    assert np.array_equal(mean[0], images.mean(axis=0).astype(np.float32))


def test_the_mean_names_a_record_of_another_shape(tmp_path):
    database = lmdb_of(tmp_path / "db", [raw_datum(noise(1, 2, 6)), raw_datum(noise(1, 6, 2))])
    assert "1': the image has shape (6, 2, 1)" in data("mean", database, status=1).output


def test_encoded_conversion_keeps_the_bytes_of_files_that_fit(tmp_path):
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    files = [
        save(tmp_path / "plain.jpg", noise(8, 16, 3)),
        save(tmp_path / "grey.jpg", noise(8, 16)),
        save(tmp_path / "turned.jpg", noise(16, 8, 3), exif=turned),
        save(tmp_path / "other.png", noise(8, 16, 3)),
    ]
    (tmp_path / "list.txt").write_text("".join(f"{file.name} {n}\n" for n, file in enumerate(files)))
    data("convert", tmp_path / "list.txt", tmp_path / "db", "-encoded")
    stored = Database(tmp_path / "db").read(np.arange(4))[0]
    assert stored[0] == files[0].read_bytes()
    images = [Image.open(io.BytesIO(content)) for content in stored]
    assert {(image.format, image.mode, image.size) for image in images} == {("JPEG", "RGB", (16, 8))}


def test_mean_replaces_only_a_mean_file(tmp_path):
    images = cifar_of(tmp_path / "bin", noise(3, 3, 32, 32), range(3))
    for _ in range(2):
        data("mean", images, tmp_path / "mean")
    (tmp_path / "list.txt").write_text("a.png 0\n")
    assert "is no mean file" in data("mean", images, tmp_path / "list.txt", status=1).output
    assert (tmp_path / "list.txt").read_text() == "a.png 0\n"


@pytest.mark.parametrize("flags", [[], ["-encode_type=png"], ["--gray"], ["-shuffle"]])
def test_a_converted_list_reads_as_the_list_does(tmp_path, flags):
    class_folders(tmp_path / "photos", {"a": 6})
    (tmp_path / "list.txt").write_text("".join(f"a/{n}.png class{n}\n" for n in range(6)))
    size = ["-resize_height", 5, "-resize_width", 7]
    data("convert", tmp_path / "list.txt", tmp_path / "db", "-root", tmp_path / "photos", *size, *flags)
    fields = {"new_height": 5, "new_width": 7, "is_color": flags != ["--gray"], "root_folder": "photos/"}
    images, labels = read(data_layer(tmp_path / "db"))
    assert np.array_equal(images[labels.argsort()], read(image_layer(tmp_path / "list.txt", **fields))[0])
    assert (labels.tolist() == list(range(6))) == (flags != ["-shuffle"])
    assert (tmp_path / "db" / "classes.txt").read_text().split()[5] == "class5"


def test_check_reports_balance_unreadable_files_and_duplicates(tmp_path):
    class_folders(tmp_path / "train", {"[red]cat": 3, "狗": 1})
    class_folders(tmp_path / "val", {"狗": 1}, seed=50)
    assert "Unreadable images: 0" in data("check", tmp_path).stdout
    shutil.copy(tmp_path / "train/狗/0.png", tmp_path / "val/狗/copy.png")
    (tmp_path / "train/狗/bad.jpg").write_text("no image")
    assert "3         0  [red]cat" in data("check", tmp_path, status=1).stdout
    report = json.loads(data("check", tmp_path, "-json", status=1).stdout)
    assert report["classes"] == [["[red]cat", 3, 0], ["狗", 2, 2]]
    assert report["duplicates"] == [[str(tmp_path / "train/狗/0.png"), str(tmp_path / "val/狗/copy.png")]]
    assert ["bad.jpg" in line for line in report["unreadable"]] == [True]


class Publisher(http.server.BaseHTTPRequestHandler):
    """Serves one archive. For each of `faults` in turn, it answers with that status or hangs up half way."""

    archive, faults, starts, resumes = None, (), (), True

    def do_GET(self):
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int) or not self.archive.exists():
            return self.send_error(fault or 404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.resumes else 0
        self.starts.append(start)
        content = self.archive.read_bytes()[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A local server that stands in for the publisher of the flowers. Yields the archive that it serves."""
    archive = tmp_path / "served" / "photos.tgz"
    class_folders(archive.parent, {"top/rose": 2, "top/tulip": 2}, size=(100, 100))
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(archive.parent / "top", "top")
    for name, value in dict(archive=archive, faults=[], starts=[]).items():
        monkeypatch.setattr(Publisher, name, value)
    monkeypatch.setattr("resnet_cli.data.sources.fetching._PAUSES", (0, 0))
    with http.server.HTTPServer(("127.0.0.1", 0), Publisher) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        files = {archive.name: f"sha256:{hashlib.sha256(archive.read_bytes()).hexdigest()}"}
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setitem(
            PUBLISHED, "flowers", dataclasses.replace(PUBLISHED["flowers"], url=url, files=files)
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield archive
        server.shutdown()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_download_retries_and_resumes(publisher, tmp_path, monkeypatch, resumes):
    monkeypatch.setattr(Publisher, "resumes", resumes)
    Publisher.faults += ["cut", 503, 503, 503]
    assert "503" in data("download", "flowers", "-out", tmp_path / "sets", status=1).output
    Publisher.faults[:] = ["cut"]
    data("download", "flowers", "-out", tmp_path / "sets")
    assert [path.name for path in (tmp_path / "sets").iterdir()] == ["flowers"]
    first, second, third = Publisher.starts
    assert 0 == first < second < third if resumes else third == 0


def test_an_archive_that_was_fetched_by_hand_is_checked_and_kept(publisher, tmp_path):
    mine = tmp_path / "photos (1).tgz"
    mine.write_bytes(publisher.read_bytes()[:-1])
    assert "checksum" in data("download", "flowers", "-out", tmp_path, "-from", mine, status=1).output
    shutil.copy(publisher, mine)
    data("download", "flowers", "-out", tmp_path, "-from", mine)
    assert describe(tmp_path / "flowers").class_names == ("rose", "tulip")
    assert mine.exists() and not Publisher.starts


def test_download_unpacks_once(publisher, tmp_path):
    assert data("download", "flowers", "-out", tmp_path / "sets").stdout.strip() == str(
        tmp_path / "sets/flowers"
    )
    assert describe(tmp_path / "sets/flowers").class_names == ("rose", "tulip")
    publisher.unlink()
    data("download", "flowers", "-out", tmp_path / "sets")


@pytest.mark.parametrize(("damage", "message"), [("changed", "SHA256"), ("missing", "404")])
def test_a_failed_download_leaves_nothing(publisher, tmp_path, damage, message):
    publisher.unlink()
    if damage == "changed":
        publisher.write_bytes(b"something else")
    assert message in data("download", "flowers", "-out", tmp_path / "sets", status=1).output
    assert not list((tmp_path / "sets").iterdir())


def test_a_missing_standard_set_prints_its_download_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ResnetError, match=r"resnet data download cifar10$"):
        read(data_layer("data/cifar-10-batches-bin", backend="CIFAR"))
    with pytest.raises(ResnetError, match=r"resnet data download mnist -out ['\"]my sets['\"]"):
        describe("my sets/mnist")
