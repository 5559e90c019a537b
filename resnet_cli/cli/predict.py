"""`resnet predict`: class names and probabilities for images."""

from __future__ import annotations

import csv
import json
import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from resnet_cli.cli import options
from resnet_cli.cli.classifier_options import classifier_options
from resnet_cli.cli.output import say
from resnet_cli.cli.targets import number
from resnet_cli.errors import ResnetError
from resnet_cli.terminal import one_line

if TYPE_CHECKING:
    from resnet_cli.prediction.command import Prediction

logger = logging.getLogger(__name__)


@click.command(
    "predict",
    epilog="""\b
Examples:
  resnet predict run new.jpg
  resnet predict run photos -reject -sort sorted -explain maps
  resnet predict -weights run/solver_iter_500.caffemodel photos -top 1 -csv > classes.csv
  resnet predict -weights vgg.caffemodel -model deploy.prototxt -order bgr -mean 104,117,123 cat.jpg
""",
)
@click.argument(
    "images", nargs=-1, required=True, type=click.Path(readable=False), metavar="[RUN] IMAGE_OR_FOLDER..."
)
@classifier_options
@click.option(
    "-top", type=click.IntRange(min=1), default=3, show_default=True, metavar="K", help="Classes an image."
)
@options.as_json
@click.option("-csv", "as_csv", is_flag=True, help="Print the result as CSV, one row an image.")
@click.option("-reject", is_flag=True, help="Answer 'none of these' for an image unlike the training set.")
@click.option("-sort", type=options.PATH, metavar="DIR", help="Copy the images into class folders there.")
@click.option("-explain", type=options.PATH, metavar="DIR", help="Write heat maps of what decided there.")
@click.option("-features", type=options.PATH, metavar="FILE.npy", help="Write the features, a row an image.")
@options.threads
@options.gpu
def command(
    images: tuple[str, ...],
    top: int,
    as_json: bool,
    as_csv: bool,
    reject: bool,
    sort: Path | None,
    explain: Path | None,
    features: Path | None,
    **flags: Any,
) -> None:
    """Name images' classes or tags, or measure them.

    RUN is a run's folder or a snapshot, which needs no other flag. Leave it out if you give -weights.
    An image that cannot be read is named and skipped, and the exit status is then 1.
    """
    if as_json and as_csv:
        raise click.UsageError("Give -json or -csv, not both.")
    if not flags["weights"]:
        if len(images) < 2 or images[0].lower().endswith((".jpg", ".jpeg", ".png")):
            raise click.UsageError("Give a run's folder (or -weights FILE), and then the images.")
        flags["weights"], images = images[0], images[1:]
    from resnet_cli.prediction import keeping
    from resnet_cli.prediction.command import batches, classifier_for
    from resnet_cli.prediction.images import image_files

    files, skipped = image_files(images), []

    def skip(problem: ResnetError) -> None:
        skipped.append(problem)
        logger.warning("%s", problem)

    classifier = classifier_for(files, **flags)
    if sort and classifier.task:
        raise ResnetError("-sort needs one class an image, but this net gives tags or numbers. Try -csv.")
    keepers: list[keeping.Keeper] = []
    if features:
        keepers.append(keeping.FeatureFile(features, classifier))
    if explain:
        keepers.append(keeping.Explanations(explain, classifier, classifier.batch_size_for(len(files))))
    if sort:
        keepers.append(keeping.SortedCopies(sort, classifier))

    def results() -> Iterator[Prediction]:
        for batch in batches(classifier, files, top, skip, reject):
            for keeper in keepers:
                keeper.add(batch)
            yield from batch.predictions

    if as_json:
        _echo_json(results())
    elif as_csv:
        (_echo_targets_csv if classifier.task else _echo_csv)(results())
    else:
        _echo_text(results())
    for keeper in keepers:
        keeper.finish()
    if skipped:
        raise ResnetError(f"{len(skipped)} of {len(files)} images could not be read.")


def _echo_text(results: Iterable[Prediction]) -> None:
    for result in results:
        ranked = (
            f"{name} {share:.1%}" for name, share in zip(result.classes, result.probabilities, strict=True)
        )
        if measured := _measured(result):
            say(f"{result.image}: {' | '.join(f'{name} {number(x)}' for name, x in measured.items())}")
        elif not result.classes:
            say(f"{result.image}: no tags")
        elif result.is_rejected:
            say(f"{result.image}: {result.classes[0]}")
        else:
            say(f"{result.image}: {' | '.join(ranked)}{' (or none of these)' if result.unfamiliar else ''}")


def _echo_json(results: Iterable[Prediction]) -> None:
    lines = (json.dumps(vars(result), ensure_ascii=False) for result in results)
    click.echo(_encodable("[" + ",\n ".join(lines) + "]"))


def _echo_csv(results: Iterable[Prediction]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for index, result in enumerate(results):
        if index == 0:
            endings = ["", *(f"_{rank}" for rank in range(2, len(result.classes) + 1))]
            writer.writerow(["image", *(name + end for end in endings for name in ("class", "probability"))])
        ranked = zip(result.classes, result.probabilities, strict=True)
        writer.writerow([_cell(result.image), *(x for name, p in ranked for x in (_cell(name), f"{p:.6g}"))])


def _echo_targets_csv(results: Iterable[Prediction]) -> None:
    """A table like the one that the net was trained from."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for index, result in enumerate(results):
        measured = {_cell(name): f"{value:.8g}" for name, value in _measured(result).items()}
        cells = measured or {"tags": _cell(";".join(result.classes))}
        if index == 0:
            writer.writerow(["image", *cells])
        writer.writerow([_cell(result.image), *cells.values()])


def _measured(result: Prediction) -> dict[str, float]:
    from resnet_cli.prediction.command import Measurement

    return dict(zip(result.names, result.values, strict=True)) if isinstance(result, Measurement) else {}


def _cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. A leading apostrophe keeps it text."""

    return one_line(f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text)


def _encodable(text: str) -> str:
    """Control characters, and the bytes of a file name that is not UTF-8, become escapes that JSON reads."""
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)
