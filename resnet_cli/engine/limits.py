"""How much memory a net needs, and the refusal of one that needs more than is free."""

from dataclasses import dataclass

import numpy as np

from resnet_cli.backends import Backend
from resnet_cli.config import error_at
from resnet_cli.engine.model import Model
from resnet_cli.ops.graph import ancestors
from resnet_cli.system.memory import free_host_bytes

_HEADROOM = 0.75  # the share of free memory that a suggested batch may take; data and scratch space need some


@dataclass(frozen=True)
class Footprint:
    """Planned bytes."""

    parameters: int  # in training, with gradients and two buffers of solver history
    activations: int  # these grow with the batch

    @property
    def total(self) -> int:
        return self.parameters + self.activations


def footprint(model: Model, backend: Backend, backward: bool, arena: int | None = None) -> Footprint:
    """`arena`, in values, saves planning it."""
    parameters = sum(p.tensor.size * (4 if backward and p.learns else 1) for p in model.parameters)
    leaves = sum(x.size for x in (*model.inputs.values(), *(leaf.tensor for leaf in model.generated)))
    arena = model.plan(backend, backward).memory.size if arena is None else arena
    itemsize = np.dtype(backend.dtype).itemsize
    return Footprint(parameters * itemsize, (leaves + arena) * itemsize)


def check_memory(model: Model, backend: Backend, backward: bool, shares_parameters: bool = False) -> None:
    """Refuse a net that does not fit, and name a batch size that does."""
    free = backend.free_bytes() or free_host_bytes()
    unplanned = sum(y.size for node in ancestors(model.results(backward)) for y in node.outputs)
    if footprint(model, backend, backward, arena=unplanned).total < free * _HEADROOM:
        return  # it would fit even if no memory were reused, so the time for a plan can be saved
    needed = footprint(model, backend, backward)
    parameters = 0 if shares_parameters else needed.parameters
    if parameters + needed.activations <= free:
        return
    batch = model.batch_size
    fitting = int((free - parameters) * _HEADROOM) * batch // max(needed.activations, 1)
    if fitting >= 1:
        remedy = f"A batch size of {fitting} fits" + ("; iter_size adds batches up." if backward else ".")
    else:
        size = in_units(parameters)
        remedy = f"No batch size fits, with {size} for parameters. Use a smaller net or input."
    raise error_at(
        model.definition,
        f"{'training' if backward else 'running'} it at batch size {batch} needs "
        f"{in_units(parameters + needed.activations)} of memory, but {in_units(free)} is free. {remedy}",
    )


def in_units(size: int) -> str:
    if size >= 10**18:
        return "over a billion GB"
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
