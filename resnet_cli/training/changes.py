"""What has changed between a snapshot and the run that resumes from it."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from google.protobuf.message import Message

from resnet_cli.config import schema as pb
from resnet_cli.config import without_origins
from resnet_cli.errors import ResnetError
from resnet_cli.runs.paths import drop_folders
from resnet_cli.runs.snapshot_format import Snapshot

if TYPE_CHECKING:
    from resnet_cli.training.solver import Solver

logger = logging.getLogger(__name__)

_MOST_LAYERS_NAMED = 5


def report_changes(solver: Solver, snapshot: Snapshot) -> bool:
    """Say what differs, and return whether anything does. Refuse if no iteration is left to learn from it."""
    changes = [*_of_data(solver, snapshot), *_of_net(solver, snapshot), *_of_seed(solver, snapshot)]
    if changes and solver.iter >= solver.config.max_iter:
        raise ResnetError(
            " ".join(changes) + f"\nBut {snapshot.path} is at iteration {solver.iter}, and max_iter is "
            f"{solver.config.max_iter}, so nothing would be learnt. Train on with -set max_iter=..., "
            "or start afresh with -force."
        )
    for change in changes:
        logger.warning("%s", change)
    return bool(changes)


def _of_data(solver: Solver, snapshot: Snapshot) -> Iterator[str]:
    before, size = snapshot.state.record, solver.fed.size or 0
    if before.HasField("train_size") and (before.train_size, before.train_checksum) != (
        size,
        solver.chooser.checksum,
    ):
        yield (
            f"The training set has changed: it had {before.train_size:,} samples, and has {size:,}, of which "
            f"{solver.chooser.new_images:,} are new. Their order or labels may differ too."
        )


def _of_net(solver: Solver, snapshot: Snapshot) -> Iterator[str]:
    if not snapshot.model.HasField("record"):  # Caffe stores its layers in another form
        return
    before = {layer.name: stored_form(layer) for layer in snapshot.model.layer}
    now = {layer.name: stored_form(layer.definition) for layer in solver.net.model.layers}
    changes = [f"'{name}' has gone" for name in before if name not in now]
    for name, layer in now.items():
        if name not in before:
            changes.append(f"'{name}' is new")
        elif layer != before[name]:
            changes.append(f"'{name}' has another {', '.join(_differing_fields(before[name], layer))}")
    if changes:
        more = len(changes) - _MOST_LAYERS_NAMED
        listed = "; ".join(changes[:_MOST_LAYERS_NAMED]) + (f"; and {more} more" if more > 0 else "")
        yield f"The net has changed: layer {listed}."


def _of_seed(solver: Solver, snapshot: Snapshot) -> Iterator[str]:
    wanted = solver.config.random_seed
    if wanted >= 0 and wanted not in (solver.seed, snapshot.model.record.solver.random_seed):
        yield f"random_seed has changed to {wanted}, but a run keeps its first seed, {solver.seed}."


def stored_form(layer: pb.LayerParameter) -> pb.LayerParameter:
    """A copy without blobs, origin and folders."""
    fields = {field.name: value for field, value in layer.ListFields() if field.name != "blobs"}
    plain = without_origins(pb.LayerParameter(**fields))
    drop_folders(plain)
    return plain


def _differing_fields(old: Message, new: Message) -> Iterator[str]:
    before, now = ({field.name: value for field, value in each.ListFields()} for each in (old, new))
    for name in {**before, **now}:
        if isinstance(before.get(name), Message) and isinstance(now.get(name), Message):
            yield from _differing_fields(before[name], now[name])
        elif before.get(name) != now.get(name):
            yield name
