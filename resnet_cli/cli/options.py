"""Flags that several commands share. Each is a decorator; `main` adds the two-dash spellings."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

# The library checks that inputs exist, since a missing file is bad input (status 1), not bad usage (2).
PATH = click.Path(path_type=Path, readable=False)
Command = Callable[..., None]
_LOG_SWITCHES = ("-logtostderr", "-alsologtostderr", "-colorlogtostderr")
_LOG_SETTINGS = ("-log_dir", "-minloglevel", "-stderrthreshold")


def comma_separated(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """Callback for a `multiple` flag: `-f a,b -f c` gives [a, b, c]."""
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def _device_ids(context: click.Context, flag: click.Parameter, value: str | None) -> list[int] | None:
    if not value:
        return None
    if value == "all":
        return []
    if not all(item.strip().isdecimal() for item in value.split(",")):
        raise click.BadParameter(f"{value!r} is not a card number, a list such as 0,1, or 'all'")
    return [int(item) for item in value.split(",")]


def _first_device(context: click.Context, flag: click.Parameter, value: str | None) -> int | None:
    """Of a list or of 'all', `caffe test` and `caffe time` take the first."""
    cards = _device_ids(context, flag, value)
    return None if cards is None else next(iter(cards), 0)


def _shape(context: click.Context, flag: click.Parameter, value: str | None) -> tuple[int, ...] | None:
    if value is None:
        return None
    sizes = value.lower().replace("x", ",").split(",")
    if len(sizes) not in (3, 4) or not all(re.fullmatch(r"\s*[1-9]\d{0,11}\s*", size) for size in sizes):
        raise click.BadParameter(f"{value!r} is neither C,H,W nor N,C,H,W, in whole numbers above 0")
    return tuple(map(int, sizes))


def ignored(*flags: str) -> Callable[[Command], Command]:
    """Caffe takes each of its flags with any command, so scripts pass some that mean nothing to this one."""

    def accept(command: Command) -> Command:
        for flag in (*_LOG_SWITCHES, *_LOG_SETTINGS, *flags):
            bare: dict[str, Any] = {"is_flag": False, "flag_value": "1"} if flag in _LOG_SWITCHES else {}
            command = click.option(flag, hidden=True, expose_value=False, **bare)(command)
        return command

    return accept


threads = click.option(
    "-threads", type=click.IntRange(1, 4096), metavar="N", help="CPU threads.  [default: one for each core]"
)
gpu = click.option("-gpu", callback=_first_device, metavar="ID", help="Run on this NVIDIA GPU.")
gpus = click.option(
    "-gpu",
    "gpus",
    callback=_device_ids,
    metavar="IDS",
    help="Run on this NVIDIA GPU. Under mpiexec, a list or 'all' gives each rank on a host its own.",
)
stage = click.option(
    "-stage",
    "stages",
    multiple=True,
    callback=comma_separated,
    metavar="A,B",
    help="Stages for the layers' include and exclude rules.",
)
level = click.option("-level", type=int, default=0, help="Level for the layers' include and exclude rules.")
weights = click.option(
    "-weights",
    multiple=True,
    callback=comma_separated,
    type=click.Path(readable=False),
    metavar="A,B",
    help="Weights to load by layer name, later files winning: .caffemodel, .safetensors or hf://OWNER/NAME.",
)
as_json = click.option("-json", "as_json", is_flag=True, help="Print the result as JSON.")
model = click.option("-model", type=PATH, required=True, metavar="NET", help="The net's config file.")
input_shape = click.option(
    "-input-shape",
    "image",
    callback=_shape,
    metavar="C,H,W",
    help="The shape of an image as the net gets it, so that no data is needed. N,C,H,W sets the batch too.",
)
