"""The flags with which `predict` and `export` name a trained classifier."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from resnet_cli.cli import options


def _numbers(context: click.Context, flag: click.Parameter, value: str | None) -> list[float] | None:
    if value is None:
        return None
    try:
        return [float(item) for item in value.replace(",", " ").split() or [value]]
    except ValueError:
        raise click.BadParameter(f"{value!r} is neither a number nor a list such as 58.4,57.1,57.4") from None


def _numbers_or_file(context: click.Context, flag: click.Parameter, value: str | None) -> Any:
    try:
        return _numbers(context, flag, value)
    except click.BadParameter:
        return value


_FLAGS = (
    click.option(
        "-weights",
        "-snapshot",
        type=click.Path(readable=False),
        metavar="W",
        help="A snapshot, a run's folder or hf://timm/NAME; with -model, any .caffemodel or .safetensors.",
    ),
    click.option(
        "-model", type=options.PATH, metavar="NET", help="The net, if the weights do not record it."
    ),
    click.option(
        "-labels", type=options.PATH, metavar="FILE", help="Class names, one a line, in label order."
    ),
    click.option(
        "-order", type=click.Choice(["rgb", "bgr"], case_sensitive=False), help="The net's channel order."
    ),
    click.option(
        "-mean",
        callback=_numbers_or_file,
        metavar="A,B,C|FILE",
        help="Subtract these from pixels of 0 to 255, in the net's order; or a .binaryproto or .npy image.",
    ),
    click.option("-scale", type=float, metavar="X", help="Then multiply by this."),
    click.option("-std", callback=_numbers, metavar="A,B,C", help="Then divide by these."),
    click.option(
        "-resize", type=int, metavar="N", help="Bring the shorter side to N and crop, instead of stretching."
    ),
)


def classifier_options(command: Callable[..., None]) -> Callable[..., None]:
    """They have the names of Classifier's arguments."""
    return reduce(lambda decorated, flag: flag(decorated), reversed(_FLAGS), command)
