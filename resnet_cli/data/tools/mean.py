"""The mean image of a set, and Caffe's file for it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import array_to_blob, read_binary
from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Decoder, Pixels, Sample, channels_of
from resnet_cli.data.sources.lmdb import Database
from resnet_cli.data.sources.screening import in_parallel_chunks
from resnet_cli.data.sources.source import Advance, Indices, Source, chunks
from resnet_cli.errors import ResnetError
from resnet_cli.files import write_atomically
from resnet_cli.system.cores import usable_cores

_IMAGES_PER_SUM = 256  # so many bytes add up within 16 bits
_VALUES_FOR_THREADS = 1 << 15  # on smaller stored images, threads would only wait for the GIL


def compute_mean(source: Source, size: tuple[int, int] | None, advance: Advance) -> NDArray[np.float64]:
    """The mean image (C, H, W), in the channel order that Caffe gives the net."""
    with source.blaming(0):
        decode = Decoder(3 if source.file_of(0) else channels_of(source.sample(0)), bgr=True, size=size)
        first = decode(source.sample(0))
    shape = first.transpose(2, 0, 1).shape

    def decoded(index: int, sample: Sample) -> Pixels:
        with source.blaming(index):
            image = decode(sample)
            _check_like(first, image)
        return image

    def sum_of(indices: Indices) -> Pixels:
        if isinstance(source, Database) and (stored := source.planes(indices, shape)):
            return _sum(stored, np.zeros(shape, np.uint16))
        images = (map(decoded, few.tolist(), source.read(few)[0]) for few in chunks(indices, 32))
        return _sum(chain.from_iterable(images), np.zeros(first.shape)).transpose(2, 0, 1)

    total, indices = np.zeros(shape), np.arange(source.size)
    per_task = min(_IMAGES_PER_SUM, math.ceil(source.size / usable_cores()))
    threads = 1 if source.file_of(0) is None and first.size < _VALUES_FOR_THREADS else None
    sums = in_parallel_chunks(sum_of, indices, per_task, threads)
    for chunk, part in zip(chunks(indices, per_task), sums, strict=True):
        total += part
        advance(len(chunk))
    return total / source.size


def _sum(images: Iterable[Pixels], total: Pixels) -> Pixels:
    for image in images:
        total += image
    return total


def _check_like(first: Pixels, image: Pixels) -> None:
    if image.shape != first.shape:
        raise ResnetError(
            f"the image has shape {image.shape}, but the first one has {first.shape}. "
            "Give them one size with -resize-height and -resize-width."
        )


def check_mean_target(target: Path) -> None:
    """Only an earlier mean file may be replaced."""
    with suppress(ResnetError):
        if not target.exists() or not target.stat().st_size or read_binary(target, pb.BlobProto).data:
            return
    raise ResnetError(f"{target} exists and is no mean file. Choose another name.")


def write_mean(mean: NDArray[Any], target: Path) -> None:
    blob = array_to_blob(mean)
    blob.ClearField("shape")  # pycaffe scripts read the four old fields
    blob.num, (blob.channels, blob.height, blob.width) = 1, mean.shape
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, [blob.SerializeToString()])
