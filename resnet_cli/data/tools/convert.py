"""Writing LMDBs and mean files that Caffe reads."""

import io
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import array_to_blob, read_binary
from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Decoder, Pixels, channels_of, to_picture
from resnet_cli.data.sources.folders import TEST_NAMES
from resnet_cli.data.sources.lmdb import write_lmdb
from resnet_cli.data.sources.screening import in_parallel
from resnet_cli.data.sources.source import Source, chunks
from resnet_cli.data.sources.text import write_class_names
from resnet_cli.data.tools.describe import describe, find_parts, open_whole
from resnet_cli.errors import ResnetError
from resnet_cli.files import write_atomically

Advance = Callable[[int], None]  # is told how many more images are done


@dataclass(frozen=True)
class Conversion:
    """The options of Caffe's convert_imageset. Stored pixels (CIFAR, MNIST) keep their channels."""

    size: tuple[int, int] | None = None  # (H, W)
    gray: bool = False
    encoding: str | None = None  # "jpg" or "png"; None stores raw pixels
    shuffle: bool = False
    seed: int = 0


def targets(path: Path, out: Path, root: str = "") -> dict[Path, Source]:
    """The LMDBs that the set at `path` becomes: one for a file, and one for each part of a folder."""
    if find_parts(path)[0] == "lmdb":
        raise ResnetError(f"{path} is an LMDB already.")
    if path.is_file() or path.name.lower() in TEST_NAMES:
        parts = {out: open_whole(path, root)}
    else:
        data = describe(path, root=root)
        parts = {out / "train_lmdb": data.train.source, out / "test_lmdb": data.test.source}
    if taken := next(filter(Path.exists, parts), None):
        raise ResnetError(f"{taken} exists already. Remove it, or choose another name.")
    return parts


def convert(source: Source, target: Path, options: Conversion, advance: Advance) -> None:
    """Write `source` as an LMDB. `target` appears only when it is complete."""
    order = np.arange(source.size)
    if options.shuffle:
        np.random.default_rng(options.seed).shuffle(order)

    def batches() -> Iterator[list[tuple[bytes, bytes]]]:
        for places in chunks(np.arange(source.size)):
            yield list(in_parallel(lambda place: _record(source, int(order[place]), place, options), places))
            advance(len(places))

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        partial = Path(scratch, target.name)
        write_lmdb(partial, batches())
        if source.class_names:
            write_class_names(partial, source.class_names)
        partial.replace(target)


def _record(source: Source, index: int, place: int, options: Conversion) -> tuple[bytes, bytes]:
    samples, labels = source.read(np.array([index]))
    with source.blaming(index):
        pixels = Decoder(1 if options.gray else 3, bgr=True, size=options.size)(samples[0])
    rgb = source.order == pb.RGB
    as_cifar = rgb and not (options.size or options.encoding or source.size > 100_000)
    if rgb and not as_cifar:
        pixels = pixels[..., ::-1]
    datum = pb.Datum(label=int(labels[0]), encoded=bool(options.encoding))
    if options.encoding:
        datum.data = _encoded(pixels[..., ::-1], options.encoding)
    else:
        datum.height, datum.width, datum.channels = pixels.shape
        datum.data = pixels.transpose(2, 0, 1).tobytes()
    # The keys are those of Caffe's converters, by which readers tell the channel order.
    file = source.file_of(index)
    key = b"%05d" % place if as_cifar else b"%08d" % place
    if file or (rgb and not as_cifar):
        key += b"_" + os.fsencode(file.name if file else "")
    return key, datum.SerializeToString()


def _encoded(rgb: Pixels, encoding: str) -> bytes:
    content = io.BytesIO()
    to_picture(rgb).save(content, "PNG" if encoding == "png" else "JPEG", quality=95)
    return content.getvalue()


def compute_mean(source: Source, size: tuple[int, int] | None, advance: Advance) -> NDArray[np.float64]:
    """The mean image (C, H, W), in the channel order that Caffe gives the net."""
    with source.blaming(0):
        decode = Decoder(3 if source.file_of(0) else channels_of(source.sample(0)), bgr=True, size=size)
        total = np.zeros(decode(source.sample(0)).shape)
    for chunk in chunks(np.arange(source.size)):
        for index, sample in zip(chunk.tolist(), source.read(chunk)[0], strict=True):
            with source.blaming(index):
                if (image := decode(sample)).shape != total.shape:
                    raise ResnetError(
                        f"the image has shape {image.shape}, but the first one has {total.shape}. "
                        "Give them one size with -resize-height and -resize-width."
                    )
            total += image
        advance(len(chunk))
    return total.transpose(2, 0, 1) / source.size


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
