"""`resnet test`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from resnet_cli.cli import options
from resnet_cli.cli.data_options import table_flags, test_data
from resnet_cli.cli.output import fits, say, say_table, say_wrapped
from resnet_cli.cli.targets import say_figures

if TYPE_CHECKING:
    from resnet_cli.evaluation.classification import Classification
    from resnet_cli.evaluation.tester import Outputs

MOST_CLASS_ROWS = 100
MOST_CONFUSION_COLUMNS = 20


@click.command(
    "test",
    epilog="""\b
Examples:
  resnet test run
  resnet test run -data photos/test
  resnet test -model train_val.prototxt -weights alexnet.caffemodel -json
""",
)
@click.argument("run", type=options.PATH, required=False)
@click.option("-snapshot", type=options.PATH, metavar="FILE", help="The same as RUN.")
@click.option(
    "-data",
    type=options.PATH,
    metavar="PATH",
    help="Score all of this labelled set, matched by class name.  [default: the run's test set]",
)
@test_data
@table_flags
@click.option("-model", type=options.PATH, metavar="NET", help="The net.  [default: the one in the snapshot]")
@options.weights
@click.option(
    "-iterations",
    type=click.IntRange(min=1),
    metavar="N",
    help="Average over N whole batches, as Caffe does.  [default: each sample once]",
)
@click.option(
    "-top", type=click.IntRange(min=1), default=5, show_default=True, metavar="K", help="For top-k."
)
@options.as_json
@options.gpu
@options.threads
@options.stage
@options.level
@options.ignored("-solver", "-phase")
def command(
    run: Path | None,
    model: Path | None,
    weights: list[str],
    snapshot: Path | None,
    top: int,
    as_json: bool,
    test_data: Path | None,
    **settings: Any,
) -> None:
    """Score trained weights on the test set.

    RUN is a run's folder, or either file of a snapshot.
    """
    if sum(map(bool, (run, snapshot, weights))) != 1:
        raise click.UsageError("Give either RUN (or -snapshot FILE), or -model NET and -weights FILE.")
    settings["data"] = test_data or settings["data"]
    if any(vars(settings["given"]).values()) and not settings["data"]:
        raise click.UsageError("A flag that says how to read a table needs -data.")
    from resnet_cli.evaluation.command import test

    if not model:  # unless it is given, keep the level that the snapshot's net was tested at
        settings["level"] = settings["level"] or None
    result = test(model, weights, run or snapshot, **settings)
    if as_json:
        # JSON has no NaN or infinity, so they become null.
        click.echo(json.dumps(json.loads(json.dumps(result.as_dict(top)), parse_constant=lambda _: None)))
        return
    if result.classification:
        _echo_classification(result.classification, top)
    if result.targets:
        say_figures(result.targets)
    if result.overlap:
        say_wrapped(result.overlap)
    elif settings["data"]:
        known = result.trained_on is not None
        say(
            "0 of these images were trained on."
            if known
            else "The weights do not record what they trained on."
        )
    echo_outputs(result.outputs)


def echo_outputs(outputs: Outputs) -> None:
    from resnet_cli.runs.log import output_lines

    for line in output_lines(outputs, {}):
        say(line)


def _echo_classification(figures: Classification, top: int) -> None:
    """A row for each class, with its row of the confusion matrix if that fits."""
    classes = figures.per_class()
    header = ["", "class", "samples", "precision", "recall"]
    rows = [
        [str(label), name, str(samples), *("-" if share is None else f"{share:.4f}" for share in shares)]
        for label, (name, samples, *shares) in enumerate(classes)
    ]
    table, matrix = [header, *rows], []
    if len(classes) <= MOST_CONFUSION_COLUMNS:
        matrix = [["predicted as:", *map(str, range(len(classes)))]]
        matrix += [["", *map(str, counts)] for counts in figures.confusion()]
        if fits(both := [left + right for left, right in zip(table, matrix, strict=True)]):
            table, matrix = both, []
    if len(classes) <= MOST_CLASS_ROWS:
        say_table(table, "><".ljust(len(table[0]), ">"))
    if matrix and fits(below := [left[:1] + right for left, right in zip(table, matrix, strict=True)]):
        say("")
        say_table(below, ">" * len(below[0]))
    elif matrix or len(classes) > MOST_CONFUSION_COLUMNS:
        click.echo("With -json you get every class and the confusion matrix.")
    shares = (f"top-{k} {figures.top_k(k):.2%}" for k in sorted({1, top}) if k < len(classes))
    click.echo(", ".join([f"\n{len(figures.labels):,} samples", *shares]))
    echo_trust(figures)


def echo_trust(figures: Classification) -> None:
    say(f"Accuracy:          {figures.accuracy()}")
    say(f"Balanced accuracy: {figures.balanced_accuracy()}")
    if caution := figures.caution():
        say_wrapped(caution)
