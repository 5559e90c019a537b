"""`resnet data`: download, convert, average, check and audit data sets."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from resnet_cli.cli import options
from resnet_cli.cli.data_options import say_classes, say_reading, table_flags, test_data
from resnet_cli.cli.output import say

if TYPE_CHECKING:
    from resnet_cli.data.sources.tables.columns import Reading

_LISTED = 50  # problems of one kind that are printed; -json has them all

resize_height = click.option(
    "-resize-height",
    type=click.IntRange(0, 8192),
    default=0,
    metavar="H",
    help="Stretch images as Caffe does.",
)
resize_width = click.option(
    "-resize-width", type=click.IntRange(0, 8192), default=0, metavar="W", help="Goes with -resize-height."
)


def _size(height: int, width: int) -> tuple[int, int] | None:
    if bool(height) != bool(width):
        raise click.UsageError("Give both -resize-height and -resize-width, or neither.")
    return (height, width) if height else None


@contextmanager
def _progress(images: int) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Reading images", total=images)
        yield lambda done: progress.advance(task, done)


@click.group("data", epilog="\b\nExample:\n  resnet data download cifar10\n  resnet data check my_photos")
def command() -> None:
    """Download, convert, average, check and audit data sets."""


@command.command(epilog="\b\nExample:\n  resnet data download cifar10 -out data")
@click.argument("name", type=click.Choice(["cifar10", "mnist", "fashion-mnist", "flowers"]))
@click.option(
    "-out", type=options.PATH, default="data", show_default=True, help="Where the set's folder goes."
)
@click.option("-mirror", metavar="URL", help="Another server's folder that holds the same files.")
@click.option(
    "-from", "by_hand", type=options.PATH, help="The archive, or the folder of files, fetched by hand."
)
def download(name: str, out: Path, mirror: str | None, by_hand: Path | None) -> None:
    """Fetch a standard data set, verify its checksums and print its folder.

    A download that breaks off goes on from where it stopped.
    """
    from resnet_cli.data.sources import download

    say(str(download.download(download.PUBLISHED[name], out, mirror, by_hand)))


@command.command(
    epilog="""\b
Examples:
  resnet data convert data/cifar-10-batches-bin cifar
  resnet data convert train.txt train_lmdb -root photos -resize-height 256 -resize-width 256 -shuffle"""
)
@click.argument("source", type=options.PATH)
@click.argument("out", type=options.PATH)
@table_flags
@test_data
@resize_height
@resize_width
@click.option("-gray", is_flag=True, help="Decode image files to one channel.")
@click.option("-shuffle", is_flag=True, help="Store the images in a random order.")
@click.option("-seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seed of -shuffle.")
@click.option("-encoded", is_flag=True, help="Store compressed images instead of raw pixels.")
@click.option("-encode-type", type=click.Choice(["jpg", "png"]), help="Implies -encoded.  [default: jpg]")
@click.option("-skip-corrupt", is_flag=True, help="Leave out and count images that cannot be read.")
def convert(
    source: Path,
    out: Path,
    given: Reading,
    test_data: Path | None,
    resize_height: int,
    resize_width: int,
    gray: bool,
    shuffle: bool,
    seed: int,
    encoded: bool,
    encode_type: str | None,
    skip_corrupt: bool,
) -> None:
    """Write LMDBs that Caffe reads.

    A list or other file with one part of a set becomes the LMDB OUT. A folder, or a file with both parts,
    becomes OUT/train_lmdb and OUT/test_lmdb.
    """
    from resnet_cli.data.sources.screening import screened
    from resnet_cli.data.tools.convert import Conversion, convert, targets
    from resnet_cli.data.tools.overview import left_out, origins
    from resnet_cli.data.tools.survey import find_pixel_range

    size, encoding = _size(resize_height, resize_width), encode_type or ("jpg" if encoded else None)
    parts, data = targets(source, out, given, test_data)
    parts = {target: screened(part, skip_corrupt) for target, part in parts.items()}
    pixel_range = find_pixel_range(next(iter(parts.values())))
    for target, part in parts.items():
        with _progress(part.size) as advance:
            convert(part, target, Conversion(size, gray, encoding, shuffle, seed, pixel_range), advance)
        say(f"{target}: {part.size} images")
    if data:
        say_reading(origins(data), left_out(data))


@command.command(epilog="\b\nExample:\n  resnet data mean cifar/train_lmdb cifar/mean.binaryproto")
@click.argument("source", type=options.PATH)
@click.argument("out", type=options.PATH, required=False)
@table_flags
@resize_height
@resize_width
def mean(source: Path, out: Path | None, given: Reading, resize_height: int, resize_width: int) -> None:
    """Print each channel's mean over the training images, and write the mean image to OUT."""
    from resnet_cli.data.tools.describe import open_whole
    from resnet_cli.data.tools.mean import check_mean_target, compute_mean, write_mean

    if out:
        check_mean_target(out)
    size, images = _size(resize_height, resize_width), open_whole(source, given).source
    with _progress(images.size) as advance:
        image = compute_mean(images, size, advance)
    if out:
        write_mean(image, out)
    for plane in image:
        say(f"mean_value: {plane.mean():g}")


@command.command(epilog="\b\nExample:\n  resnet data check my_photos")
@click.argument("source", type=options.PATH)
@table_flags
@test_data
@options.as_json
def check(source: Path, given: Reading, test_data: Path | None, as_json: bool) -> None:
    """Show how a set is read, and report its unreadable images and its copies of a picture.

    The exit status is 1 if an image cannot be read.
    """
    import dataclasses

    from resnet_cli.data import describe
    from resnet_cli.data.tools.check import audit
    from resnet_cli.data.tools.overview import origins

    data = describe(source, given=given, test_data=test_data)
    with _progress(data.train.size + data.test.size) as advance:
        found = audit(data, advance)
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(found), indent=2))
    else:
        kind = "held-out" if data.test.spec.holdout else "test"
        say(f"{len(found.classes)} classes, {data.train.size} training and {data.test.size} {kind} images")
        say_classes(found.classes)
        say_reading(origins(data), found.left_out)
        _list("Unreadable images", found.unreadable)
        _list("Duplicates across splits", [" = ".join(pair) for pair in found.duplicates])
        _list("Duplicates within a split", [" = ".join(names) for names in found.copies])
        labelled = ([f"{name} ({label})" for name, label in images] for images in found.conflicts)
        _list("Pictures under two labels", [" = ".join(names) for names in labelled])
    if found.unreadable:
        sys.exit(1)


@command.command(epilog="\b\nExample:\n  resnet data audit my_photos -out audit.html")
@click.argument("source", type=options.PATH)
@table_flags
@test_data
@click.option("-out", type=options.PATH, metavar="FILE.html", help="Also write a page of the pictures.")
@click.option(
    "-weights",
    type=click.Path(readable=False),
    metavar="FILE",
    help="The net whose features judge, as for predict.  [default: finetune's backbone]",
)
@options.as_json
@options.threads
@options.gpu
def audit(
    source: Path, given: Reading, test_data: Path | None, out: Path | None, as_json: bool, **settings: Any
) -> None:
    """Rank likely wrong labels, near-duplicates and outliers.

    A pretrained net looks at each image once. Nothing is trained, and no file of the set is changed.
    """
    from resnet_cli.data import describe
    from resnet_cli.prediction.audit import audit
    from resnet_cli.reports.audit_page import AuditPage

    page = AuditPage(out) if out else None
    data = describe(source, given=given, test_data=test_data, quickly=True)
    with _progress(data.train.size + data.test.size) as advance:
        found = audit(data, advance=advance, **settings)
    if page:
        page.show(found)
    if as_json:
        click.echo(json.dumps(found.as_dict(), indent=2))
        return
    suspects = [f"{each.image}: {each.label}, likely {likely}" for each, likely, _ in found.suspects]
    _list("Likely wrong labels, worst first", suspects)
    _list("Near-duplicates", [f"{one.image} ~ {other.image}" for one, other, _ in found.duplicates])
    _list("Outliers", [each.image for each, _ in found.outliers])
    say(f"Wrote {out}" if out else "To see the pictures, add -out audit.html.")


def _list(title: str, lines: list[str]) -> None:
    say(f"{title}: {len(lines)}")
    for line in lines[:_LISTED]:
        say(f"  {line}")
    if len(lines) > _LISTED:
        say(f"  and {len(lines) - _LISTED} more, which -json lists")
