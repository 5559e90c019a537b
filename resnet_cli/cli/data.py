"""`resnet data`: download, convert, average and check data sets."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from resnet_cli.cli import options
from resnet_cli.cli.output import say

_LISTED = 50  # problems of one kind that `check` prints; -json has them all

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
root = click.option(
    "-root", default="", metavar="DIR", help="The folder that the paths in a list start from."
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
    """Download, convert, average and check data sets."""


@command.command(epilog="\b\nExample:\n  resnet data download cifar10 -out data")
@click.argument("name", type=click.Choice(["cifar10", "mnist", "fashion-mnist", "flowers"]))
@click.option(
    "-out", type=options.PATH, default="data", show_default=True, help="Where the set's folder goes."
)
@click.option("-mirror", metavar="URL", help="Another server's folder that holds the same files.")
def download(name: str, out: Path, mirror: str | None) -> None:
    """Fetch a standard data set, verify its checksums and print its folder."""
    from resnet_cli.data.sources import download

    say(str(download.download(download.PUBLISHED[name], out, mirror)))


@command.command(
    epilog="""\b
Examples:
  resnet data convert data/cifar-10-batches-bin cifar
  resnet data convert train.txt train_lmdb -root photos -resize-height 256 -resize-width 256 -shuffle"""
)
@click.argument("source", type=options.PATH)
@click.argument("out", type=options.PATH)
@root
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
    root: str,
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

    A list or other single file becomes the LMDB OUT. A folder of CIFAR binaries, MNIST files or classes
    becomes OUT/train_lmdb and OUT/test_lmdb.
    """
    from resnet_cli.data.sources.screening import screened
    from resnet_cli.data.tools.convert import Conversion, convert, targets

    size, encoding = _size(resize_height, resize_width), encode_type or ("jpg" if encoded else None)
    parts = {target: screened(part, skip_corrupt) for target, part in targets(source, out, root).items()}
    for target, part in parts.items():
        with _progress(part.size) as advance:
            convert(part, target, Conversion(size, gray, encoding, shuffle, seed), advance)
        say(f"{target}: {part.size} images")


@command.command(epilog="\b\nExample:\n  resnet data mean cifar/train_lmdb cifar/mean.binaryproto")
@click.argument("source", type=options.PATH)
@click.argument("out", type=options.PATH, required=False)
@root
@resize_height
@resize_width
def mean(source: Path, out: Path | None, root: str, resize_height: int, resize_width: int) -> None:
    """Print each channel's mean over the training images, and write the mean image to OUT."""
    from resnet_cli.data.tools.describe import open_whole
    from resnet_cli.data.tools.mean import check_mean_target, compute_mean, write_mean

    if out:
        check_mean_target(out)
    size, images = _size(resize_height, resize_width), open_whole(source, root)
    with _progress(images.size) as advance:
        image = compute_mean(images, size, advance)
    if out:
        write_mean(image, out)
    for plane in image:
        say(f"mean_value: {plane.mean():g}")


@command.command(epilog="\b\nExample:\n  resnet data check my_photos")
@click.argument("source", type=options.PATH)
@root
@options.as_json
def check(source: Path, root: str, as_json: bool) -> None:
    """Report class balance, unreadable images and duplicates across the splits.

    The exit status is 1 if an image cannot be read.
    """
    import dataclasses
    import json

    from resnet_cli.data import describe
    from resnet_cli.data.tools.check import audit

    data = describe(source, root=root)
    with _progress(data.train.size + data.test.size) as advance:
        found = audit(data, advance)
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(found), indent=2))
    else:
        kind = "held-out" if "holdout" in data.test.fields else "test"
        say(f"{len(found.classes)} classes, {data.train.size} training and {data.test.size} {kind} images")
        for name, train, test in [("class", "train", "test"), *found.classes]:
            say(f"{train:>9} {test:>9}  {name}")
        _list("Unreadable images", found.unreadable)
        _list("Duplicates across splits", [f"{train} = {test}" for train, test in found.duplicates])
    if found.unreadable:
        sys.exit(1)


def _list(title: str, lines: list[str]) -> None:
    say(f"{title}: {len(lines)}")
    for line in lines[:_LISTED]:
        say(f"  {line}")
    if len(lines) > _LISTED:
        say(f"  and {len(lines) - _LISTED} more, which -json lists")
