"""Writing LMDBs that Caffe reads."""

import io
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data import pictures
from resnet_cli.data.decoding import Decoder, Pixels, Sample, to_picture
from resnet_cli.data.pictures import PixelRange
from resnet_cli.data.sources.arrays import npz_parts
from resnet_cli.data.sources.lmdb import Record, write_lmdb
from resnet_cli.data.sources.naming import TEST_NAMES
from resnet_cli.data.sources.screening import in_parallel_chunks
from resnet_cli.data.sources.source import Advance, Indices, Source
from resnet_cli.data.sources.tables.columns import Reading
from resnet_cli.data.sources.text import RANGE_FILE, write_class_names
from resnet_cli.data.tools.describe import DataSet, describe, open_whole
from resnet_cli.data.tools.layout import find_layout
from resnet_cli.errors import ResnetError
from resnet_cli.system import disk

_FORMATS = {"jpg": "JPEG", "png": "PNG"}


@dataclass(frozen=True)
class Conversion:
    """The options of Caffe's convert_imageset. Stored pixels (CIFAR, MNIST) keep their channels."""

    size: tuple[int, int] | None = None  # (H, W)
    gray: bool = False
    encoding: str | None = None  # "jpg" or "png"; None stores raw pixels
    shuffle: bool = False
    seed: int = 0
    pixel_range: PixelRange | None = None  # of deep images


def targets(
    path: Path, out: Path, given: Reading, test_data: Path | None = None
) -> tuple[dict[Path, Source], DataSet | None]:
    """The LMDBs that the set at `path` becomes, one for each part; and the set, if it has two parts."""
    if find_layout(path, given, least_classes=1).train.kind == "lmdb":
        raise ResnetError(f"{path} is an LMDB already.")
    is_one_part = not test_data and (path.is_file() or path.name.lower() in TEST_NAMES)
    whole, data = open_whole(path, given) if is_one_part else None, None
    if (
        whole
        and not whole.spec.table.split_column
        and not (whole.spec.kind == "npz" and len(npz_parts(path)) > 1)
    ):
        parts = {out: whole.source}
    else:
        data = describe(path, given=given, test_data=test_data)
        parts = {out / "train_lmdb": data.train.source, out / "test_lmdb": data.test.source}
    if taken := next(filter(Path.exists, parts), None):
        raise ResnetError(f"{taken} exists already. Remove it, or choose another name.")
    return parts, data


def convert(source: Source, target: Path, options: Conversion, advance: Advance) -> None:
    """Write `source` as an LMDB. `target` appears only when it is complete."""
    order = np.arange(source.size)
    if options.shuffle:
        np.random.default_rng(options.seed).shuffle(order)

    def records(places: Indices) -> list[Record]:
        samples, labels = source.read(order[places])
        rows = zip(places.tolist(), order[places].tolist(), samples, labels.tolist(), strict=True)
        return [_record(source, options, *row) for row in rows]

    def batches() -> Iterator[list[Record]]:
        per_task, threads = (256, 1) if source.in_memory and not options.size else (8, None)
        for batch in in_parallel_chunks(records, np.arange(source.size), per_task, threads):
            yield batch
            advance(len(batch))

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        partial = Path(scratch, target.name)
        write_lmdb(partial, batches())
        if source.class_names:
            write_class_names(partial, source.class_names)
        if options.pixel_range:
            (partial / RANGE_FILE).write_text("{!r}\n{!r}\n".format(*options.pixel_range), encoding="utf-8")
        disk.rename(partial, target)


def _record(
    source: Source, options: Conversion, place: int, index: int, sample: Sample, label: int
) -> Record:
    file, rgb = source.file_of(index), source.order == pb.RGB
    as_cifar = rgb and not (options.size or options.encoding or source.size > 100_000)
    with source.blaming(index):
        if file and (content := _content_if_fit(file, options)):
            datum = pb.Datum(data=content, encoded=True)
        else:
            datum = _datum(sample, options, swap_channels=rgb and not as_cifar)
    datum.label = label
    # The keys are those of Caffe's converters, by which readers tell the channel order.
    key = b"%05d" % place if as_cifar else b"%08d" % place
    if file or (rgb and not as_cifar):
        key += b"_" + os.fsencode(file.name if file else "")
    return key, datum.SerializeToString()


def _datum(sample: Sample, options: Conversion, swap_channels: bool) -> pb.Datum:
    decode = Decoder(
        1 if options.gray else 3,
        bgr=True,
        size=options.size,
        pixel_range=options.pixel_range,
        fill_transparent=True,
    )
    pixels = decode(sample)[..., ::-1] if swap_channels else decode(sample)
    if options.encoding:
        return pb.Datum(data=_encoded(pixels[..., ::-1], options.encoding), encoded=True)
    height, width, channels = pixels.shape
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    return pb.Datum(channels=channels, height=height, width=width, data=planes.tobytes(), encoded=False)


def _content_if_fit(file: Path, options: Conversion) -> bytes | None:
    """A file that needs no change is stored as it is, as in Caffe. Compressing it again would lose detail."""
    if not options.encoding or options.size:
        return None
    with pictures.opened(file) as image:
        if (
            image.format != _FORMATS[options.encoding]
            or image.mode != ("L" if options.gray else "RGB")
            or "transparency" in image.info
            or pictures.deep_values(image, file) is not None
            or pictures.exif_turn(image) is not None
        ):
            return None
        image.draft(image.mode, (1, 1))  # decoding it small is enough to find damage
        image.load()
        return file.read_bytes()


def _encoded(rgb: Pixels, encoding: str) -> bytes:
    content = io.BytesIO()
    to_picture(rgb).save(content, _FORMATS[encoding], quality=95, compress_level=1)  # OpenCV's settings
    return content.getvalue()
