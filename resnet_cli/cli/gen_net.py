"""`resnet gen-net`: write a preset's net and solver."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from resnet_cli.cli.data_options import say_classes, say_reading, table_flags, test_data
from resnet_cli.cli.options import PATH
from resnet_cli.cli.output import say
from resnet_cli.cli.targets import say_targets
from resnet_cli.system.shell import quoted

if TYPE_CHECKING:
    from resnet_cli.data import DataSet
    from resnet_cli.data.sources.tables.columns import Reading
    from resnet_cli.presets.generate import GeneratedRun

_MOST_CLASS_ROWS = 30
ORDERS = ("original", "bn-after-add", "relu-before-add", "relu-preact", "full-preact")


def _count(
    flag: str, most: int, help: str, least: int = 1
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(flag, type=click.IntRange(least, most), metavar="N", help=help)


def _image_size(
    context: click.Context, flag: click.Parameter, value: str | None
) -> int | tuple[int, ...] | None:
    if value is None:
        return None
    sides = tuple(int(side) if side.strip().isdecimal() else 0 for side in value.lower().split("x", 1))
    if not all(32 <= side <= 4096 for side in sides):
        raise click.BadParameter(f"{value!r} is neither N nor HxW, in whole numbers from 32 to 4096")
    return sides[0] if len(set(sides)) == 1 else sides


@click.command(
    "gen-net",
    short_help="Write a preset's net and solver.",
    epilog="""\b
Examples:
  resnet gen-net finetune -data my_photos -out run
  resnet gen-net cifar10-resnet20 -depth 110 -order full-preact -data data/cifar-10-batches-bin -out r110
""",
)
@click.argument("preset", required=False)
@click.option("-out", type=PATH, metavar="DIR", help="Folder for the files and the run.  [default: ./PRESET]")
@click.option("-data", type=PATH, help="Class folders, a list or CSV, CIFAR, MNIST or .npz files, or LMDBs.")
@click.option(
    "-task",
    type=click.Choice(["classes", "tags", "number"], case_sensitive=False),
    help="What a table gives for an image: one class, any tags, or measurements.  [default: classes]",
)
@test_data
@table_flags
@click.option(
    "-holdout",
    type=click.FloatRange(0, 1, max_open=True),
    default=0,
    metavar="SHARE",
    help="Test on this share of the training set, for tuning. Needs -data.",
)
@_count("-classes", 1_000_000, "Outputs of the classifier.  [default: from the data]", least=2)
@_count("-batch-size", 65_536, "Images a step, on each rank. The rate and schedule follow it.")
@_count("-epochs", 10_000, "Length of training. Rate drops and the warm-up keep their share of it.")
@_count("-ranks", 65_536, "Scale the rate and schedule for `mpiexec -n N`, with a warm-up.")
@click.option(
    "-backbone", metavar="timm/NAME", help="For finetune: a timm model on the Hugging Face Hub, or its file."
)
@_count("-depth", 10_000, "Layers: 6n+2 or 9n+2 for CIFAR ResNets. In finetune, a ResNet of 18 to 152.")
@click.option("-block", type=click.Choice(["basic", "bottleneck"]), help="[default: from the depth]")
@click.option(
    "-shortcut", type=click.Choice(["projection", "zero-pad", "none"]), help="[default: projection]"
)
@click.option(
    "-order", type=click.Choice(ORDERS), help="Of BatchNorm, ReLU and addition.  [default: original]"
)
@_count("-target", 100, "For cifar10-fast: the accuracy to reach on CIFAR-10, 91, 93 or 94%.  [default: 91]")
@_count("-width", 4096, "The unit of cifar10-fast's channels, or the size of the recurrent state.")
@click.option(
    "-image-size",
    callback=_image_size,
    metavar="N|HxW",
    help="The net's input, for photos.  [default: 224, finetune 192; wider or taller if the images are]",
)
@click.option(
    "-mirror/-no-mirror",
    default=None,
    help="Also train on mirror images, if they keep their class.  [default: not in finetune or on idx]",
)
@_count("-freeze", 4, "Leading stages, of four, that finetune keeps as they are.  [default: 2]", least=0)
@click.option(
    "-drop-path",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help="Stochastic depth: how often training skips the last block. Earlier ones are skipped less.",
)
@click.option("-force", is_flag=True, help="Overwrite files that have other content.")
def command(
    preset: str | None,
    out: Path | None,
    data: Path | None,
    test_data: Path | None,
    given: Reading,
    task: str | None,
    holdout: float,
    force: bool,
    **flags: Any,
) -> None:
    """Write net.cfg, deploy.cfg and solver.cfg for PRESET. Without one, list the presets."""
    if preset is None:
        return _list_presets()
    if not data and (holdout or test_data or task not in (None, "classes") or any(vars(given).values())):
        raise click.UsageError("A flag that says how to read or split the data needs -data.")

    from resnet_cli.config import schema as pb
    from resnet_cli.data import describe
    from resnet_cli.presets import datasets
    from resnet_cli.presets.generate import find_preset, generate

    find_preset(preset)  # before the data, which can take a while to read
    given = replace(given, task=getattr(pb, (task or "classes").upper()))
    found = describe(data, holdout, given, test_data, quickly=True) if data else None
    options = {name: value for name, value in flags.items() if value is not None}
    run = generate(preset, out or Path(preset), datasets.for_presets(found) if found else None, **options)
    run.write(force)
    _report(run, found, options.get("ranks", 1))


def _list_presets() -> None:
    from resnet_cli.presets.catalog import ARCHITECTURES, PRESETS
    from resnet_cli.presets.generate import flag, own_options

    for name, preset in PRESETS.items():
        flags = " ".join(map(flag, own_options(preset)))
        click.echo(f"{name:<18}{preset.summary}" + (f"  [{flags}]" if flags else ""))
    others = ", ".join(name for name in ARCHITECTURES if name not in PRESETS)
    click.echo(
        "\n" + click.wrap_text(f"These of timm's architectures are presets like resnet50: {others}.", 100)
    )


def _report(run: GeneratedRun, found: DataSet | None, ranks: int) -> None:
    from resnet_cli.data.sources.download import download_hint
    from resnet_cli.data.tools.overview import left_out, origins

    data = run.data
    say(f"Wrote {', '.join(run.files)} in {click.format_filename(run.folder)}.")
    click.echo(
        f"{run.parameters:,} parameters, {data.classes:,} {'output(s)' if data.task else 'classes'}, "
        f"{data.train.size:,} training and {data.test.size:,} test images, "
        f"{run.solver.max_iter:,} iterations."
    )
    if found:
        if found.task:
            say_targets(found)
        else:
            say_classes(found.class_counts, _MOST_CLASS_ROWS)
        say_reading(origins(found), left_out(found))
        if run.net.layer[0].transform_param.mirror:
            click.echo("Training also shows mirror images, so a flip must not change an image's label.")
    click.echo("Next:")
    source = data.train.fields["source"]
    if hint := download_hint(source):
        say(f"  {hint.partition(': ')[2]}")
    elif not Path(source).exists():
        say(f"  # put the training set at {source}, or run gen-net again with -data")
    launcher = f"mpiexec -n {ranks} " if ranks > 1 else ""
    say(f"  {launcher}resnet train {quoted(click.format_filename(run.folder))}")
