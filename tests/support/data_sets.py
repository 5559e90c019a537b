"""Small data sets on disk, written without the code under test, and a short way to read a feed."""

import gzip
import io
import os
from contextlib import closing

import lmdb
import numpy as np
from PIL import Image

from resnet_cli.config import schema as pb
from resnet_cli.data import open_feed


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def photo(height, width, seed=0):
    """Smooth colours, which survive lossy formats."""
    return np.asarray(Image.fromarray(noise(3, 3, 3, seed=seed)).resize((width, height), Image.BICUBIC))


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def class_folders(root, counts, size=(12, 12), seed=0):
    for name, count in counts.items():
        for number in range(count):
            seed += 1
            save(root / name / f"{number}.png", noise(*size, 3, seed=seed))
    return root


def raw_datum(planes, label=0):
    channels, height, width = planes.shape
    values = {"data": planes.tobytes()} if planes.dtype == np.uint8 else {"float_data": planes.ravel()}
    return pb.Datum(channels=channels, height=height, width=width, label=label, **values).SerializeToString()


def encoded_datum(pixels, label=0):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    return pb.Datum(data=content.getvalue(), encoded=True, label=label).SerializeToString()


def lmdb_of(path, records, key=b"%08d"):
    with lmdb.open(str(path), map_size=1 << 28, sync=False) as database:
        with database.begin(write=True) as writer:
            for number, record in enumerate(records):
                writer.put(key % number, record)
        size = (database.info()["last_pgno"] + 1) * database.stat()["psize"]
    os.truncate(path / "data.mdb", size)  # Windows gives the file all of map_size
    return path


def cifar_of(folder, planes, labels):
    """Two training files and a test file, each with a third of the images."""
    folder.mkdir(parents=True, exist_ok=True)
    records = np.column_stack([np.array(labels, np.uint8), planes.reshape(len(planes), -1)])
    for name, part in zip(("data_batch_1", "data_batch_2", "test_batch"), np.split(records, 3), strict=True):
        part.tofile(folder / f"{name}.bin")
    return folder


def idx_of(path, values):
    content = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes() + values.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def data_layer(source, transform=None, tops=2, **fields):
    fields = {"source": str(source), "backend": "LMDB", "batch_size": 4, **fields}
    names = ["data", "label", "partner"][:tops]
    return pb.LayerParameter(name="in", type="Data", top=names, data_param=fields, transform_param=transform)


def image_layer(source, transform=None, **fields):
    fields = {"source": str(source), "batch_size": 4, **fields}
    return pb.LayerParameter(
        name="in", type="ImageData", top=["data", "label"], image_data_param=fields, transform_param=transform
    )


def take(feed, position=0, count=None):
    """The feed's tops for `count` samples (default: an epoch), in arrays laid out as a net's are."""
    outputs = []
    for _, *shape in feed.shapes:
        memory = np.full((count or feed.size, *shape[1:], *shape[:1]), np.nan, np.float32)
        outputs.append(np.moveaxis(memory, -1, 1) if shape else memory)
    feed.fill(position, outputs)
    return outputs


def read(layer, phase=pb.TEST, position=0, count=None, seed=0, **options):
    with closing(open_feed(layer, phase, seed, **options)) as feed:
        return take(feed, position, count)
