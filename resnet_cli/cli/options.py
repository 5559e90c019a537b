"""Flags that several commands share. Each is a decorator; `main` adds the two-dash spellings."""

from __future__ import annotations

from pathlib import Path

import click

# The library checks that inputs exist, since a missing file is bad input (status 1), not bad usage (2).
PATH = click.Path(path_type=Path, readable=False)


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


threads = click.option(
    "-threads", type=click.IntRange(1, 4096), metavar="N", help="CPU threads.  [default: all usable cores]"
)
gpu = click.option("-gpu", type=click.IntRange(min=0), metavar="ID", help="Run on this NVIDIA GPU.")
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
glog = click.option(  # scripts written for Caffe often pass these; the log goes to stderr anyway
    "-logtostderr", "-alsologtostderr", is_flag=False, flag_value="1", hidden=True, expose_value=False
)
