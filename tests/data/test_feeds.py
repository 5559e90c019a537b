import threading
from contextlib import closing

import numpy as np
import pytest

from resnet_cli.config import array_to_blob
from resnet_cli.config import schema as pb
from resnet_cli.data import Preprocessor, open_feed
from resnet_cli.errors import ResnetError
from tests.support.data_sets import (
    cifar_of,
    class_folders,
    data_layer,
    encoded_datum,
    image_layer,
    lmdb_of,
    noise,
    photo,
    raw_datum,
    read,
    save,
    take,
)

AUGMENTED = {"pad": 1, "mirror": True, "cutout": 2, "color_jitter": {"brightness": 0.3}}


def numbered(tmp_path, labels=range(10)):
    return lmdb_of(
        tmp_path / "db", [raw_datum(noise(3, 6, 6, seed=n), label) for n, label in enumerate(labels)]
    )


def test_unshuffled_data_wraps_in_key_order(tmp_path):
    assert read(data_layer(numbered(tmp_path)), position=8, count=4)[1].tolist() == [8, 9, 0, 1]


def test_each_epoch_is_a_new_permutation(tmp_path):
    layer = data_layer(numbered(tmp_path), shuffle=True)
    epochs = read(layer, pb.TRAIN, count=30)[1].reshape(3, 10)
    assert (np.sort(epochs) == np.arange(10)).all() and len(np.unique(epochs, axis=0)) == 3
    assert (read(layer, pb.TRAIN, seed=1)[1] != epochs[0]).any()


def test_rand_skip_only_moves_the_start(tmp_path):
    layer = data_layer(numbered(tmp_path), rand_skip=5)
    runs = [read(layer, seed=seed)[1] for seed in range(30)]
    assert {run[0] for run in runs} == {0, 1, 2, 3, 4}
    assert all((np.diff(run) % 10 == 1).all() for run in runs)


@pytest.mark.parametrize("cache_mb", [None, 0])
def test_a_sample_depends_only_on_seed_and_position(tmp_path, cache_mb):
    source = numbered(tmp_path)
    whole = read(data_layer(source, AUGMENTED, shuffle=True), pb.TRAIN, count=40, seed=3)[0]
    with closing(
        open_feed(data_layer(source, AUGMENTED, shuffle=True, cache_mb=cache_mb), pb.TRAIN, 3)
    ) as feed:
        for position, count in [(17, 6), (23, 6), (0, 1), (29, 11)]:
            assert np.array_equal(take(feed, position, count)[0], whole[position : position + count])


def test_cached_photos_are_unharmed_by_augmentation(tmp_path):
    root = class_folders(tmp_path / "train", {"a": 3, "b": 3})
    layers = [image_layer(root, AUGMENTED, cache_mb=size, shuffle=True) for size in (0, 10)]
    assert np.array_equal(*(read(layer, pb.TRAIN, count=30)[0] for layer in layers))


@pytest.mark.parametrize(("cache_mb", "survives"), [(1, True), (0, False)])
def test_decoded_photos_are_kept_within_the_budget(tmp_path, cache_mb, survives):
    root = class_folders(tmp_path / "train", {"a": 2})
    with closing(open_feed(image_layer(root, cache_mb=cache_mb), pb.TEST, 0)) as feed:
        first = take(feed)[0]
        save(root / "a" / "new.png", noise(12, 12, 3, seed=99)).replace(root / "a" / "0.png")
        assert np.array_equal(take(feed, count=3)[0][0], first[0]) == survives


def test_a_loader_threads_error_reaches_the_caller_at_its_batch(tmp_path):
    records = [encoded_datum(noise(4, 4, 3))] * 40
    records[9] = pb.Datum(data=b"junk", encoded=True).SerializeToString()
    with closing(open_feed(data_layer(lmdb_of(tmp_path / "db", records)), pb.TRAIN, 0)) as feed:
        take(feed, 0, 4), take(feed, 4, 4)
        with pytest.raises(ResnetError, match="key '00000009': this is not an image"):
            take(feed, 8, 4)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("loader")]


def test_a_label_out_of_range_names_its_line(tmp_path):
    save(tmp_path / "a.png", noise(4, 4, 3))
    (tmp_path / "list.txt").write_text("a.png 0\n\na.png -1\na.png 5\n")
    with closing(open_feed(image_layer(tmp_path / "list.txt"), pb.TRAIN, 0)) as feed:
        with pytest.raises(ResnetError, match=r"list\.txt:3: .*label -1 is outside 0 to 5"):
            feed.check_labels(6)
        with pytest.raises(ResnetError, match=r"list\.txt:4: .*label 5 is outside 0 to 4"):
            feed.check_labels(5, ignore_label=-1)
        feed.check_labels(6, ignore_label=-1)


def test_a_large_database_has_its_labels_checked_as_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr("resnet_cli.data.sources.lmdb.SMALL_BYTES", 0)
    monkeypatch.setattr("resnet_cli.data.feeds.images._SURVEYED_LABELS", 2)
    with closing(open_feed(data_layer(numbered(tmp_path, [0, 7, 1])), pb.TRAIN, 0)) as feed:
        feed.check_labels(2)
        with pytest.raises(ResnetError, match="key '00000001': the label 7"):
            take(feed)


@pytest.mark.parametrize("damage", ["missing", "empty", "truncated"])
def test_a_bad_image_stops_the_start_unless_it_is_skipped(tmp_path, caplog, damage):
    paths = [save(tmp_path / f"{n}.jpg", noise(20, 20, 3)) for n in range(3)]
    (tmp_path / "list.txt").write_text("0.jpg 0\n1.jpg 1\n2.jpg 2\n")
    paths[2].write_bytes(paths[2].read_bytes()[:-100] if damage == "truncated" else b"")
    if damage == "missing":
        paths[2].unlink()
    with pytest.raises(ResnetError, match=r"list\.txt:3: .*2\.jpg"):
        open_feed(image_layer(tmp_path / "list.txt"), pb.TEST, 0)
    assert read(image_layer(tmp_path / "list.txt", skip_corrupt=True))[1].tolist() == [0, 1]
    assert "Skipping 1 of 3 images" in caplog.text


def test_photos_of_different_sizes_need_a_resize_or_a_crop(tmp_path):
    root = class_folders(tmp_path / "train", {"a": 1})
    save(root / "a" / "wide.png", noise(12, 20, 3))
    with pytest.raises(ResnetError, match=r"wide\.png: the image is 12x20x3.*new_height"):
        read(image_layer(root))
    assert read(image_layer(root, {"crop_size": 10}))[0].shape == (2, 3, 10, 10)


@pytest.mark.parametrize(
    ("labels", "phase", "fields", "warning"),
    [
        ([0] * 5 + [1] * 5, pb.TRAIN, {}, "sorted by class"),
        ([0] * 5 + [1] * 5, pb.TRAIN, {"shuffle": True}, None),
        ([0] * 5 + [1] * 5, pb.TEST, {}, None),
        ([0, 1] * 5, pb.TRAIN, {}, None),
        ([0, 1] * 5, pb.TRAIN, {"scale": 0.5}, "scale in data_param has no effect"),
        ([0, 1] * 5, pb.TEST, {"transform": {"mirror": True}}, "mirror flips test images"),
    ],
)
def test_warnings(tmp_path, caplog, labels, phase, fields, warning):
    read(data_layer(numbered(tmp_path, labels), **fields), phase)
    assert [warning in message for message in caplog.messages] == ([True] if warning else [])


def test_leveldb_is_refused_with_a_way_forward(tmp_path):
    with pytest.raises(ResnetError, match=r"LEVELDB.*resnet data convert"):
        read(data_layer(tmp_path, backend="LEVELDB"))


def assert_single_files_match(layer, files):
    with closing(open_feed(layer, pb.TEST, 0)) as feed:
        stored = pb.Preprocessing.FromString(feed.preprocessing.SerializeToString())
        assert np.array_equal(Preprocessor(stored)(files), take(feed)[0])
    return Preprocessor(stored)


@pytest.mark.parametrize(
    ("transform", "fields"),
    [
        ({"resize": 20, "crop_size": 16, "channel_order": "RGB", "std_value": [50, 60, 70]}, {}),
        ({"crop_size": 15, "mean_value": [1, 2, 3], "scale": 0.1}, {"new_height": 18, "new_width": 22}),
        ({"crop_size": 30}, {"is_color": False}),
    ],
)
def test_single_photos_are_prepared_as_a_test_prepares_them(tmp_path, transform, fields):
    sizes = [(90, 50), (41, 200), (33, 33)]
    files = [save(tmp_path / "val" / "a" / f"{n}.jpg", photo(*size, seed=n)) for n, size in enumerate(sizes)]
    assert_single_files_match(image_layer(tmp_path / "val", transform, **fields), files)


@pytest.mark.parametrize("kind", ["cifar", "cifar as BGR", "cifar lmdb", "imageset lmdb"])
def test_single_files_get_the_channel_order_of_the_stored_set(tmp_path, kind):
    rgb = noise(3, 3, 32, 32)
    files = [save(tmp_path / f"{n}.png", image.transpose(1, 2, 0)) for n, image in enumerate(rgb)]
    (tmp_path / "mean").write_bytes(array_to_blob(noise(1, 3, 32, 32, seed=1)).SerializeToString())
    transform = {"mean_file": str(tmp_path / "mean"), "channel_order": "BGR" if "BGR" in kind else None}
    if "lmdb" in kind:
        stored, key = (rgb, b"%05d") if kind == "cifar lmdb" else (rgb[:, ::-1], b"%08d_a.png")
        layer = data_layer(lmdb_of(tmp_path / "db", map(raw_datum, stored), key), transform)
    else:
        layer = data_layer(
            cifar_of(tmp_path / "c", np.tile(rgb, (3, 1, 1, 1)), [0] * 9), transform, backend="CIFAR"
        )
    prepare = assert_single_files_match(layer, files)
    assert prepare([save(tmp_path / "large.jpg", photo(200, 300))]).shape == (1, 3, 32, 32)
    with closing(open_feed(layer, pb.TEST, 0)) as feed:
        assert np.array_equal(np.asarray(feed.picture(1)), rgb[1].transpose(1, 2, 0))


def test_loaders_keep_to_the_number_of_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("resnet_cli.data.feeds.open.usable_cores", lambda: 8)
    layer = image_layer(class_folders(tmp_path / "val", {"a": 8}, size=(200, 200)))
    before = set(threading.enumerate())
    with closing(open_feed(layer, pb.TEST, 0, threads=1)) as feed:
        take(feed)
        assert len(set(threading.enumerate()) - before) == 1
