"""The mean image of a set, and Caffe's file for it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import array_to_blob, read_binary
from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Decoder, Pixels, channels_of
from resnet_cli.data.sources.lmdb import Database
from resnet_cli.data.sources.screening import in_parallel_chunks
from resnet_cli.data.sources.source import Advance, Indices, Source, chunks
from resnet_cli.errors import ResnetError
from resnet_cli.files import write_atomically

_IMAGES_PER_SUM = 256  # so many bytes add up within 16 bits
_IMAGES_PER_VISIT = 2048
_BYTES_FOR_THREADS = 1 << 15  # on smaller images, threads would only wait for the GIL


def compute_mean(source: Source, size: tuple[int, int] | None, advance: Advance) -> NDArray[np.float64]:
    """The mean image (C, H, W), in the channel order that Caffe gives the net."""
    with source.blaming(0):
        decode = Decoder(3 if source.file_of(0) else channels_of(source.sample(0)), bgr=True, size=size)
        first = decode(source.sample(0))

    def decoded_sum(indices: Indices) -> Pixels:
        total = np.zeros(first.shape)
        for index, sample in zip(indices.tolist(), source.read(indices)[0], strict=True):
            with source.blaming(index):
                image = decode(sample)
                _check_like(first, image)
            total += image
        return total.transpose(2, 0, 1)

    total = np.zeros(first.transpose(2, 0, 1).shape)
    for indices in chunks(np.arange(source.size), _IMAGES_PER_VISIT):
        sums = _stored_sums(source, indices, total.shape) if isinstance(source, Database) else None
        for part in sums or in_parallel_chunks(decoded_sum, indices, size=32):
            total += part
        advance(len(indices))
    return total / source.size


def _stored_sums(database: Database, indices: Indices, shape: tuple[int, ...]) -> list[Pixels] | None:
    """Sums of raw bytes, read in place. None if an image is stored in another form or shape."""
    with database.planes(indices, shape) as images:
        if images is None:
            return None

        def stored_sum(places: Indices) -> Pixels:
            total = np.zeros(shape, np.uint16)
            for place in places.tolist():
                total += images[place]
            return total

        threads = None if images[0].size >= _BYTES_FOR_THREADS else 1
        return list(in_parallel_chunks(stored_sum, np.arange(len(images)), _IMAGES_PER_SUM, threads))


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
