"""Caffe's LMDB databases of Datum messages."""

import itertools
import math
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import lmdb
import numpy as np
from google.protobuf.message import DecodeError

from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Pixels, Sample
from resnet_cli.data.sources.source import Indices, Labels, Samples, Source, Stored, chunks, interleave
from resnet_cli.data.sources.text import CLASSES_FILE, read_class_names
from resnet_cli.errors import ResnetError
from resnet_cli.system.disk import start_syncing

Record: TypeAlias = tuple[bytes, bytes]  # a key and a serialised Datum

SMALL_BYTES = 256 << 20  # a database up to this size is read through once when it is opened
_KEYS_PER_VISIT = 4096
_BYTES_PER_HAND_OVER = 16 << 20
_one_at_a_time = threading.Lock()  # a process may not have one database open twice
_READ_THROUGH = """
import sys, lmdb
with lmdb.open(sys.argv[1], readonly=True, lock=False).begin(buffers=True) as transaction:
    for key in transaction.cursor().iternext(values=False):
        record = transaction.get(key)
        record and record[-1]
"""


def _is_damaged(path: Path) -> bool:
    """LMDB trusts its pages, and a damaged one ends the process. So another process reads it first."""
    command = [sys.executable, "-c", _READ_THROUGH, str(path.absolute())]
    try:
        reader = subprocess.run(command, cwd=sys.prefix, capture_output=True, timeout=60)
    except subprocess.TimeoutExpired:
        return True
    return reader.returncode not in (0, 1) or b"MDB_" in reader.stderr


def _used_bytes(database: Any) -> int:
    return int((database.info()["last_pgno"] + 1) * database.stat()["psize"])


def is_lmdb(path: Path) -> bool:
    return (path / "data.mdb").is_file()


class Database(Source):
    """Reads records as they are asked for.

    The file is mapped only for the length of a read: a mapping that stayed would count every page
    that it had touched towards the memory of the process.
    """

    def __init__(self, path: Path) -> None:
        if not is_lmdb(path):
            raise ResnetError(f"{path} is not an LMDB: it must be a folder that holds data.mdb.")
        self.path, self.bytes = path, (path / "data.mdb").stat().st_size
        self.quick_labels = self.bytes <= SMALL_BYTES
        if self.quick_labels and _is_damaged(path):
            raise self._unreadable("data.mdb is damaged or cut short")
        self._keys = self._read_keys()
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
    def _transaction(self, buffers: bool = False) -> Iterator[Any]:
        try:
            with _one_at_a_time, lmdb.open(str(self.path), readonly=True, lock=False) as database:
                if _used_bytes(database) > self.bytes:
                    raise lmdb.Error("data.mdb is cut short")  # reading past its end would kill the process
                with database.begin(buffers=True) if buffers else database.begin() as transaction:
                    yield transaction
        except lmdb.Error as problem:
            raise self._unreadable(problem) from None

    def _unreadable(self, reason: object) -> ResnetError:
        return ResnetError(f"Cannot read the LMDB {self.path} ({reason}). Copy or convert it again.")

    def _read_keys(self) -> list[bytes]:
        with self._transaction() as transaction:
            count = transaction.stat()["entries"]
        keys: list[bytes] = []
        while len(keys) < count:
            with self._transaction() as transaction:
                cursor = transaction.cursor()
                found = cursor.set_key(keys[-1]) and cursor.next() if keys else cursor.first()
                wanted = min(count - len(keys), _KEYS_PER_VISIT)
                more = list(itertools.islice(cursor.iternext(values=False), wanted))
            if not found or len(more) < wanted or (keys and more[-1] <= keys[-1]):
                raise self._unreadable(f"some of its {count:,} records are missing")
            keys += more
        return keys

    def _datums(self, indices: Indices) -> list[pb.Datum]:
        with self._transaction() as transaction:
            records = [transaction.get(self._keys[index]) for index in indices.tolist()]
        datums = []
        for index, record in zip(indices.tolist(), records, strict=True):
            try:
                datums.append(pb.Datum.FromString(record or b""))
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

    @contextmanager
    def planes(self, indices: Indices, shape: tuple[int, ...]) -> Iterator[list[Pixels] | None]:
        """Views (C, H, W) of the records' pixels in the file itself, which are valid only within the block.

        None unless all records are raw bytes of this shape.
        """
        with self._transaction(buffers=True) as transaction:
            yield _planes([transaction.get(self._keys[index], b"") for index in indices.tolist()], shape)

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
