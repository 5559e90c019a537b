"""Caffe's LMDB databases of Datum messages."""

import math
import mmap
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import lmdb
import numpy as np
from google.protobuf.message import DecodeError

from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Pixels, Sample
from resnet_cli.data.sources.lmdb_pages import DamagedError, RecordIndex
from resnet_cli.data.sources.source import Indices, Labels, Samples, Source, Stored, chunks, interleave
from resnet_cli.data.sources.text import CLASSES_FILE, read_class_names
from resnet_cli.errors import ResnetError
from resnet_cli.system.disk import start_syncing

Record: TypeAlias = tuple[bytes, bytes]  # a key and a serialised Datum

SMALL_BYTES = 256 << 20  # reading through a database up to this size takes only a moment
_BYTES_PER_HAND_OVER = 16 << 20


def is_lmdb(path: Path) -> bool:
    return (path / "data.mdb").is_file()


class Database(Source):
    """Reads records as they are asked for. The file is open only for the length of a read."""

    def __init__(self, path: Path) -> None:
        if not is_lmdb(path):
            raise ResnetError(f"{path} is not an LMDB: it must be a folder that holds data.mdb.")
        self.path, self.bytes = path, (path / "data.mdb").stat().st_size
        self.quick_labels = self.bytes <= SMALL_BYTES
        with self._opened() as file:
            self._index = RecordIndex(file)
        self._keys = self._index.keys
        self.size = len(self._keys)
        if not self.size:
            raise ResnetError(f"{path} has no records.")
        self.class_names = read_class_names(path / CLASSES_FILE)
        # Of raw pixels, only the keys tell which of Caffe's converters wrote them, and so in which order.
        first, self.from_imageset = self.sample(0), bool(re.match(rb"\d{8}_", self._keys[0]))
        if isinstance(first, np.ndarray) and first.shape[2] == 3 and not self.from_imageset:
            is_cifar = first.shape == (32, 32, 3) and re.fullmatch(rb"\d{5}", self._keys[0])
            self.order = pb.RGB if is_cifar else None

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with (self.path / "data.mdb").open("rb", buffering=0) as file:
                yield file
        except DamagedError as problem:
            raise ResnetError(
                f"Cannot read the LMDB {self.path}: {problem}. Copy or convert it again."
            ) from None
        except OSError as problem:
            raise ResnetError(f"Cannot read the LMDB {self.path}: {problem.strerror}.") from None

    def _record(self, file: BinaryIO, index: int) -> bytes:
        try:
            return self._index.read(file, index)
        except DamagedError as problem:
            raise ResnetError(f"{self.name_of(index)}: {problem}. Copy or convert the LMDB again.") from None

    def _datums(self, indices: Indices) -> list[pb.Datum]:
        with self._opened() as file:
            records = [self._record(file, index) for index in indices.tolist()]
        datums = []
        for index, record in zip(indices.tolist(), records, strict=True):
            try:
                datums.append(pb.Datum.FromString(record))
            except DecodeError:
                raise ResnetError(f"{self.name_of(index)}: the record is not a Caffe Datum.") from None
        return datums

    def read(self, indices: Indices) -> tuple[Samples, Labels]:
        datums = self._datums(indices)
        labels = np.array([datum.label for datum in datums], np.int32)
        if (batch := _raw_batch(datums)) is not None:
            return batch, labels
        samples = []
        for index, datum in zip(indices.tolist(), datums, strict=True):
            with self.blaming(index):
                samples.append(_sample(datum))
        return samples, labels

    def planes(self, indices: Indices, shape: tuple[int, ...]) -> list[Pixels] | None:
        """Views (C, H, W) of the records' pixels in the file itself, which stays mapped as long as they live.

        None unless all records are raw bytes of this shape.
        """
        with self._opened() as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return _planes([content[start:end] for start, end in self._index.spans[indices].tolist()], shape)

    def labels(self, indices: Indices) -> Labels:
        return np.array([datum.label for chunk in chunks(indices) for datum in self._datums(chunk)], np.int32)

    def name_of(self, index: int) -> str:
        return f"{self.path}, key '{self._keys[index].decode(errors='backslashreplace')}'"


def open_lmdb(path: Path, memory: int = 0) -> Source:
    """A small database of raw images of one shape is held in memory if it fits; any other streams."""
    database = Database(path)
    first = database.sample(0)
    room = min(memory, SMALL_BYTES)
    if not isinstance(first, np.ndarray) or max(database.bytes, database.size * first.size) > room:
        return database
    pixels, labels = np.empty((database.size, *first.shape), np.uint8), np.empty(database.size, np.int32)
    for chunk in chunks(np.arange(database.size), 1024):
        samples, labels[chunk] = database.read(chunk)
        if not isinstance(samples, np.ndarray) or samples.shape[1:] != first.shape:
            return database
        pixels[chunk] = samples
    source = Stored(path, pixels, labels, database.name_of)
    source.copy_meaning(database)
    return source


def _raw_batch(datums: list[pb.Datum]) -> Pixels | None:
    """All the pixels at once, if the Datums hold raw bytes of one shape."""
    contents = [datum.data for datum in datums]
    kinds = {(datum.encoded, datum.channels, datum.height, datum.width) for datum in datums}
    encoded, *shape = kinds.pop()
    if kinds or encoded or min(shape) < 1 or set(map(len, contents)) != {math.prod(shape)}:
        return None
    return interleave(np.frombuffer(b"".join(contents), np.uint8).reshape(-1, *shape))


def _planes(records: list[memoryview], shape: tuple[int, ...]) -> list[Pixels] | None:
    """Protobuf writes fields in order: the shape, the pixels, then the label and the flag `encoded`."""
    (channels, height, width), size = shape, math.prod(shape)
    blank = pb.Datum(channels=channels, height=height, width=width, data=bytes(size)).SerializeToString()
    head, end = blank[:-size], len(blank)
    if any(len(record) < end or record[: len(head)] != head for record in records):
        return None
    try:
        tails = [pb.Datum.FromString(tail) for tail in {bytes(record[end:]) for record in records}]
    except DecodeError:
        return None
    if any(tail.encoded for tail in tails):
        return None
    return [np.ndarray(shape, np.uint8, record, len(head)) for record in records]


def _sample(datum: pb.Datum) -> Sample:
    content = datum.data
    if datum.encoded:
        return content
    values = np.frombuffer(content, np.uint8) if content else np.array(datum.float_data, np.float32)
    shape = (datum.channels, datum.height, datum.width)
    if min(shape) < 1 or math.prod(shape) != values.size:
        raise ResnetError(f"the Datum has shape {shape}, but holds {values.size} values.")
    if not content and not np.isfinite(values).all():
        raise ResnetError("the Datum holds values that are not finite.")
    pixels: Pixels = interleave(values.reshape(1, *shape))[0]
    return pixels


def _used_bytes(database: Any) -> int:
    return int((database.info()["last_pgno"] + 1) * database.stat()["psize"])


def write_lmdb(path: Path, batches: Iterable[list[Record]]) -> None:
    """Write batches of records to a new database, one transaction each. The disk takes them meanwhile."""
    try:
        with lmdb.open(str(path), sync=False, lock=False) as database, (path / "data.mdb").open("rb") as file:
            handed_over = 0
            for batch in batches:
                room = sum(2 * len(record) + 8192 for _, record in batch) + (1 << 20)
                database.set_mapsize(_used_bytes(database) + room)
                with database.begin(write=True) as transaction:
                    transaction.cursor().putmulti(batch, append=True)
                if (end := _used_bytes(database)) > handed_over + _BYTES_PER_HAND_OVER:
                    start_syncing(file, handed_over)
                    handed_over = end
            database.sync(True)
            end = _used_bytes(database)
        os.truncate(
            path / "data.mdb", end
        )  # on Windows, the file is as large as all the room that it was given
    except lmdb.Error as problem:
        raise ResnetError(f"Cannot write the LMDB {path}: {problem}.") from None
