"""The published binary formats: CIFAR's batches and MNIST's idx files."""

import gzip
import math
import re
import zlib
from pathlib import Path

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Pixels
from resnet_cli.data.sources.source import Stored, interleave
from resnet_cli.data.sources.text import CLASSES_FILE, read_class_names
from resnet_cli.errors import ResnetError

_CIFAR_SHAPE = (3, 32, 32)
_CIFAR_100_FILES = ("train.bin", "test.bin")
MAX_IDX_BYTES = 4 << 30


def cifar_files(path: Path, test: bool) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix == ".bin" else []
    cifar_10 = sorted(path.glob("test_batch.bin" if test else "data_batch_*.bin"))
    return cifar_10 or list(path.glob(_CIFAR_100_FILES[test]))


def open_cifar(path: Path, test: bool, order: pb.ChannelOrder = pb.RGB) -> Stored:
    """A record is a label (in CIFAR-100, a coarse and a fine one), then the red, green and blue planes."""
    if not (files := [path] if path.is_file() else cifar_files(path, test)):
        wanted = "test_batch.bin" if test else "data_batch_1.bin"
        raise ResnetError(f"{path} has no {wanted}. The source must be CIFAR's binary version.")
    label_bytes = 2 if files[0].name in _CIFAR_100_FILES else 1
    record = label_bytes + math.prod(_CIFAR_SHAPE)
    for file in files:
        if (size := file.stat().st_size) % record or not size:
            raise ResnetError(f"{file} has {size:,} bytes, not whole records of {record}. Is it cut short?")
    starts = np.cumsum([0, *(file.stat().st_size // record for file in files)])
    pixels, labels = np.empty((starts[-1], 32, 32, 3), np.uint8), np.empty(starts[-1], np.int32)
    for file, start, end in zip(files, starts, starts[1:], strict=False):
        records = np.memmap(file, np.uint8, "r").reshape(-1, record)
        planes = records[:, label_bytes:].reshape(-1, *_CIFAR_SHAPE)
        interleave(planes[:, ::-1] if order == pb.BGR else planes, out=pixels[start:end])
        labels[start:end] = records[:, label_bytes - 1]

    def name_of(index: int) -> str:
        number = int(np.searchsorted(starts, index, side="right")) - 1
        return f"{files[number]}, record {index - starts[number]}"

    source = Stored(path, pixels, labels, name_of)
    names = "fine_label_names.txt" if label_bytes == 2 else "batches.meta.txt"
    source.class_names = read_class_names(files[0].with_name(names))
    source.order = order
    return source


def idx_files(path: Path, test: bool) -> list[Path]:
    """The idx files of images that `path` is or holds. One set may be there both gzipped and not."""
    part = "" if path.is_file() else "(t10k|test)" if test else "train"
    files = [path] if path.is_file() else sorted(filter(Path.is_file, path.iterdir()))
    return [file for file in files if re.search(rf"{part}-images[-.]idx3-ubyte(\.gz)?$", file.name)]


def open_idx(path: Path, test: bool) -> Stored:
    if not (files := idx_files(path, test)):
        raise ResnetError(f"{path} has no {'t10k' if test else 'train'}-images-idx3-ubyte, gzipped or not.")
    if len({file.name.partition("images")[0] for file in files}) > 1:
        raise ResnetError(f"{path} holds several sets. Name one file of images, such as {files[0]}.")
    label_name = re.sub(r"images([-.])idx3-ubyte.*", r"labels\1idx1-ubyte", files[0].name)
    label_file = files[0].with_name(label_name)
    if not label_file.exists():
        label_file = label_file.with_name(label_name + ".gz")
    pixels, labels = _read_idx(files[0], axes=3), _read_idx(label_file, axes=1)
    if len(pixels) != len(labels):
        raise ResnetError(f"{files[0]} has {len(pixels)} images, but {label_file} has {len(labels)} labels.")
    source = Stored(path, pixels[..., None], labels.astype(np.int32), lambda i: f"{files[0]}, record {i}")
    source.class_names = read_class_names(files[0].with_name(CLASSES_FILE))
    return source


def _read_idx(path: Path, axes: int) -> Pixels:
    """The header is 0, 0, 8 (for bytes) and the number of axes, then each axis as a big-endian word."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            header = file.read(4 + 4 * axes)
            if len(header) < 4 + 4 * axes or header[:4] != bytes([0, 0, 8, axes]):
                raise ResnetError(f"{path} is not an idx file of bytes with {axes} axes.")
            shape = np.frombuffer(header, ">u4")[1:].tolist()
            if not 0 < (size := math.prod(shape)) <= MAX_IDX_BYTES:
                raise ResnetError(f"{path} has shape {shape}; it must hold 1 to {MAX_IDX_BYTES:,} values.")
            content = file.read(size + 1)
    except (OSError, EOFError, zlib.error) as problem:
        raise ResnetError(f"Cannot read {path}: {getattr(problem, 'strerror', None) or problem}.") from None
    if len(content) != size:
        raise ResnetError(f"{path} does not hold the {size:,} values of its shape {shape}. Is it cut short?")
    return np.frombuffer(content, np.uint8).reshape(shape)
