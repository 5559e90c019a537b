import mmap
import shutil
import sys
from contextlib import closing
from pathlib import Path

import lmdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resnet_cli.config import schema as pb
from resnet_cli.data import DEMO_DATA, describe, open_feed
from resnet_cli.data.sources.lmdb import Database, write_lmdb
from resnet_cli.data.sources.lmdb_pages import RecordIndex
from resnet_cli.errors import ResnetError
from tests.support.data_sets import (
    cifar_of,
    data_layer,
    encoded_datum,
    idx_of,
    lmdb_of,
    noise,
    raw_datum,
    read,
    take,
)


def test_cifar_binaries(tmp_path):
    images = noise(6, 3, 32, 32)
    layer = data_layer(cifar_of(tmp_path, images, range(6)), backend="CIFAR")
    for phase, part in ((pb.TRAIN, slice(4)), (pb.TEST, slice(4, 6))):
        pixels, labels = read(layer, phase)
        assert np.array_equal(pixels, images[part]) and labels.tolist() == list(range(6))[part]
    layer.data_param.split = pb.TRAIN
    assert len(read(layer, pb.TEST)[1]) == 4
    (tmp_path / "data_batch_2.bin").write_bytes(bytes(4000))
    with pytest.raises(ResnetError, match=r"data_batch_2\.bin has 4,000 bytes"):
        read(layer)


def test_cifar_100_gives_the_fine_label(tmp_path):
    (tmp_path / "test.bin").write_bytes(bytes([3, 77]) + bytes(3072))
    assert read(data_layer(tmp_path, backend="CIFAR"))[1].tolist() == [77]


@pytest.mark.parametrize("name", ["t10k-{}-idx{}-ubyte", "t10k-{}-idx{}-ubyte.gz", "t10k-{}.idx{}-ubyte"])
def test_idx_files(tmp_path, name):
    images, labels, file = noise(5, 4, 6), noise(5), tmp_path / name.format("images", 3)
    idx_of(file, images)
    idx_of(tmp_path / name.format("labels", 1), labels)
    found = read(data_layer(tmp_path, backend="IDX"))
    assert np.array_equal(found[0], images[:, None]) and np.array_equal(found[1], labels)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ResnetError, match=file.name):
        read(data_layer(tmp_path, backend="IDX"))


def test_the_demo_sample_is_balanced_and_small():
    data = describe(DEMO_DATA)
    assert (data.kind, data.shape, data.class_names[9]) == ("idx", (1, 28, 28), "Ankle boot")
    assert np.bincount(data.train.source.all_labels()).tolist() == [700] * 10
    assert np.bincount(data.test.source.all_labels()).tolist() == [100] * 10
    assert sum(file.stat().st_size for file in DEMO_DATA.iterdir()) < 4_000_000


def test_describe_finds_a_pair_of_databases(tmp_path):
    images = noise(6, 2, 4, 5)
    lmdb_of(tmp_path / "x_train_lmdb", [raw_datum(image, n % 3) for n, image in enumerate(images)])
    lmdb_of(tmp_path / "x_val_lmdb", [raw_datum(images[0], 1)])
    data = describe(tmp_path)
    assert (data.classes, data.shape, data.train.size, data.test.size) == (3, (2, 4, 5), 6, 1)
    assert data.test.fields["source"] == str(tmp_path / "x_val_lmdb")
    np.testing.assert_allclose(data.statistics(), [images.mean((0, 2, 3)), images.std((0, 2, 3))])
    held = describe(tmp_path, holdout=0.5)
    assert sorted(held.test.source.all_labels()) == sorted(held.train.source.all_labels()) == [0, 1, 2]


def test_float_datums_with_any_channels(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 5, 4, 4)).astype(np.float32)
    layer = data_layer(lmdb_of(tmp_path / "db", map(raw_datum, values)), {"crop_size": 2}, tops=1)
    assert np.array_equal(*read(layer), values[:, :, 1:3, 1:3])


def test_encoded_datums_are_bgr_or_as_forced(tmp_path):
    rgb = noise(4, 5, 3)
    colour = lmdb_of(tmp_path / "colour", [encoded_datum(rgb)])
    grey = lmdb_of(tmp_path / "grey", [encoded_datum(rgb[..., 0])])
    assert np.array_equal(read(data_layer(colour))[0][0], rgb.transpose(2, 0, 1)[::-1])
    assert np.array_equal(read(data_layer(grey))[0][0], rgb[None, ..., 0])
    assert read(data_layer(grey, {"force_color": True}))[0].shape == (1, 3, 4, 5)
    assert np.abs(read(data_layer(colour, {"force_gray": True}))[0] - rgb @ [0.299, 0.587, 0.114]).max() < 1


def test_a_database_with_other_class_numbers_is_matched_by_name(tmp_path):
    source = lmdb_of(tmp_path / "db", [raw_datum(noise(1, 2, 2), label) for label in (0, 2, 0)])
    (source / "classes.txt").write_text("dog\nunused\nCat\n")
    assert read(data_layer(source), count=3, class_names=["cat", "dog"])[1].tolist() == [1, 0, 1]
    with pytest.raises(ResnetError, match="'dog' is not one of the 2 known classes"):
        read(data_layer(source), class_names=["cow", "cat"])


@pytest.mark.parametrize("options", [{}, {"lib_version": 1}] if lmdb.__version__ >= "3" else [{}])
def test_records_are_those_that_lmdb_finds_even_while_it_has_the_file_open(tmp_path, options):
    if options and sys.platform == "win32":
        pytest.skip("under Wine, the library cannot write its format 1")
    rng = np.random.default_rng(0)
    with lmdb.open(str(tmp_path), map_size=1 << 25, sync=False, **options) as database:
        for _ in range(3):
            with database.begin(write=True) as writer:
                for number in rng.integers(2000, size=1000):
                    key = b"%0100d" % number  # long keys make a deep tree
                    writer.put(key, rng.bytes(rng.choice([0, 9, 5000]))) if number % 7 else writer.delete(key)
        with database.begin() as reader, (tmp_path / "data.mdb").open("rb") as file:
            index = RecordIndex(file)
            found = [(key, index.read(file, place)) for place, key in enumerate(index.keys)]
            assert database.stat()["depth"] > 2 and found == list(reader.cursor())


def test_a_database_whose_free_pages_are_cut_off_is_read(tmp_path):
    file = lmdb_of(tmp_path / "db", [raw_datum(noise(3, 32, 32), 1)]) / "data.mdb"
    content = bytearray(file.read_bytes())
    content[mmap.PAGESIZE + 136] += 5  # the number of the last page in use
    file.write_bytes(content)
    assert read(data_layer(file.parent))[1].tolist() == [1]


@given(st.data())
def test_damage_to_the_pages_gives_records_or_an_error(tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp() / "damaged_pages"
    if not folder.exists():
        records = [raw_datum(noise(3, side, side)) for side in [2, 2, 2, 40] * 12]
        lmdb_of(folder, records, key=b"%0200d").joinpath("data.mdb").rename(folder / "sound")
    content = bytearray((folder / "sound").read_bytes())
    page = data.draw(st.integers(0, len(content) // mmap.PAGESIZE - 1)) * mmap.PAGESIZE
    place = page + data.draw(st.integers(0, 150) | st.integers(0, mmap.PAGESIZE - 4))
    content[place : place + 4] = data.draw(st.binary(min_size=4, max_size=4))
    (folder / "data.mdb").write_bytes(content)
    try:
        assert len(Database(folder).labels(np.arange(48))) == 48
    except ResnetError as error:
        assert "damaged_pages" in str(error)


@pytest.mark.parametrize("kept", [0, 100, 0.5])
def test_a_truncated_database_is_an_error(tmp_path, kept):
    file = lmdb_of(tmp_path / "db", [raw_datum(noise(3, 32, 32))] * 50) / "data.mdb"
    content = file.read_bytes()
    file.write_bytes(content[: int(kept * len(content)) if kept < 1 else kept])
    with pytest.raises(ResnetError, match="Cannot read the LMDB"):
        read(data_layer(file.parent))


def test_a_record_that_claims_to_run_past_the_file_does_not_kill_the_process(tmp_path):
    file = lmdb_of(tmp_path / "db", [raw_datum(noise(3, 32, 32))]) / "data.mdb"
    content = bytearray(file.read_bytes())
    content[content.index(b"00000000") - 6] = 0x40  # the third byte of the size in the record's header
    file.write_bytes(content)
    with pytest.raises(ResnetError, match="Cannot read the LMDB"):
        read(data_layer(file.parent))


def test_a_written_database_takes_no_more_room_than_its_pages(tmp_path):
    records = [(b"%08d" % index, raw_datum(noise(3, 32, 32))) for index in range(300)]
    write_lmdb(tmp_path / "db", [records[:200], records[200:]])
    assert (tmp_path / "db" / "data.mdb").stat().st_size < 400 * mmap.PAGESIZE  # a page for each record
    assert len(read(data_layer(tmp_path / "db"))[1]) == 300


def test_a_streamed_database_stays_out_of_memory(tmp_path):
    if not (status := Path("/proc/self/status")).exists():
        pytest.skip("needs Linux's /proc")

    def resident_kb():
        return int(status.read_text().partition("VmRSS:")[2].split()[0])

    source = lmdb_of(tmp_path / "db", (raw_datum(noise(3, 32, 32), n) for n in range(10_000)))  # 40 MB
    with closing(open_feed(data_layer(source, cache_mb=0), pb.TRAIN, 0)) as feed:
        take(feed, 0, 50)
        before = resident_kb()
        labels = np.concatenate([take(feed, position, 50)[1] for position in range(0, 10_000, 50)])
        assert resident_kb() - before < 20_000
    assert np.array_equal(labels, np.arange(10_000))


RECORDS = [
    raw_datum(noise(3, 4, 4), 1),
    raw_datum(np.ones((3, 4, 4), np.float32)),
    encoded_datum(noise(4, 4, 3)),
]


@pytest.mark.filterwarnings("ignore")
@given(
    record=st.sampled_from(RECORDS),
    place=st.integers(0, 200),
    removed=st.sampled_from([0, 1, 2, 1000]),
    inserted=st.binary(max_size=4),
    first=st.booleans(),
    crop_size=st.sampled_from([0, 3]),
)
def test_a_mutated_record_gives_a_batch_or_an_error(
    tmp_path_factory, record, place, removed, inserted, first, crop_size
):
    place %= len(record)
    mutated = record[:place] + inserted + record[place + removed :]
    source = tmp_path_factory.getbasetemp() / "mutated_lmdb"
    shutil.rmtree(source, ignore_errors=True)
    lmdb_of(source, [mutated, record] if first else [record, mutated])
    try:
        assert np.isfinite(
            read(data_layer(source, {"crop_size": crop_size, "mirror": True}), pb.TRAIN)[0]
        ).all()
    except ResnetError as error:
        assert "mutated_lmdb, key" in str(error)


@pytest.fixture
def hdf5_layer(tmp_path):
    h5py = pytest.importorskip("h5py")
    for name, rows in (("a.h5", np.arange(3)), ("b.h5", np.arange(3, 8))):
        with h5py.File(tmp_path / name, "w") as file:
            file["x"], file["y"] = rows[:, None, None] + np.arange(6).reshape(2, 3) / 8, rows
    (tmp_path / "list.txt").write_text("a.h5\r\n\r\nb.h5\r\n")
    fields = {"source": str(tmp_path / "list.txt"), "batch_size": 4, "shuffle": True}
    return pb.LayerParameter(type="HDF5Data", top=["x", "y"], hdf5_data_param=fields)


@pytest.mark.parametrize("memory", [0, 1 << 20])
def test_hdf5_rows_stay_together_across_files(hdf5_layer, monkeypatch, memory):
    monkeypatch.setattr("resnet_cli.data.feeds.fields.MAX_CACHE_BYTES", memory)
    x, y = read(hdf5_layer, count=11)
    assert sorted(y[:8]) == list(range(8)) != list(y[:8])
    assert np.array_equal(x, y[:, None, None] + np.arange(6).reshape(2, 3) / 8)


def test_hdf5_errors_name_the_file(hdf5_layer):
    with pytest.raises(ResnetError, match=r"b\.h5, row 4: the label 7"):
        open_feed(hdf5_layer, pb.TRAIN, 0).check_labels(7)
    hdf5_layer.top[1] = "z"
    with pytest.raises(ResnetError, match=r"list\.txt:1: .*a\.h5 has no numeric data set 'z'"):
        read(hdf5_layer)
