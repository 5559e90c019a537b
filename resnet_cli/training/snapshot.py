"""Saving a solver as a snapshot, restoring it exactly, and loading the weights that a run starts from."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from resnet_cli.config import (
    array_to_blob,
    blob_shape,
    blob_to_array,
    error_at,
    solver_nets,
    with_absolute_inputs,
    without_origins,
)
from resnet_cli.config import schema as pb
from resnet_cli.config.loading import MAX_BINARY_BYTES
from resnet_cli.data import FEED_TYPES, open_feed
from resnet_cli.engine.limits import in_units
from resnet_cli.engine.net import Net
from resnet_cli.engine.parameters import ParameterStore
from resnet_cli.engine.weights import copy_weights, require_loaded
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.evaluation.shapes import has_inputs
from resnet_cli.files import PathName
from resnet_cli.layer_types import Layer
from resnet_cli.ops.graph import Array
from resnet_cli.optim.rates import stage
from resnet_cli.presets.backbones.pretrained import checked_config
from resnet_cli.runs import log, wire
from resnet_cli.runs.paths import discreet_path, drop_folders, make_relative
from resnet_cli.runs.snapshot_format import FORMAT_VERSION, Snapshot, read_weights, write_sealed
from resnet_cli.runs.weights import open_weights
from resnet_cli.system.ranks import Ranks
from resnet_cli.training.calibrating import calibrate
from resnet_cli.training.changes import stored_form
from resnet_cli.training.new_classes import match_classes

if TYPE_CHECKING:
    from resnet_cli.training.solver import Solver

logger = logging.getLogger(__name__)

_SPARE_BYTES = 16 << 20  # for what a snapshot holds besides its arrays


def load_into(net: Net, sources: Iterable[PathName], class_names: Sequence[str] = ()) -> list[str]:
    """Load weights by layer name, later sources winning, and return the layers that got any."""
    loaded: dict[str, None] = {}
    for source in sources:
        weights = open_weights(source, allow_state=False)
        checked_config(weights, net.definition)
        match_classes(weights.stored, net, class_names)
        names = weights.copy_into(net)
        logger.info(
            "Loaded %d layers from %s: %s",
            len(names),
            source,
            ", ".join(names),
            extra=log.briefly(f"Loaded {len(names)} layers from {source}"),
        )
        loaded.update(dict.fromkeys(names))
    return list(loaded)


def read_for_all(ranks: Ranks, path: Path) -> pb.NetParameter:
    """Weights from a file that only the leading rank need be able to see."""
    weights = pb.NetParameter()
    with ranks.together():
        if ranks.leads:
            weights = read_weights(path)
    return ranks.broadcast(weights)


class Saver:
    """Writes the snapshots of one solver."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._record = self._describe()  # now, while the config files are as they were read
        self._calibrated: tuple[int, pb.Calibration | None] = -1, None  # at an iteration
        self._check_size()

    def _check_size(self) -> None:
        """Refuse now a net whose first snapshot would fail, with all the work up to it."""
        net, update = self._solver.net, self._solver.update
        copies = max(len(update.history) + (update.average is not None), 1)  # of the weights, in the state
        size = 4 * copies * sum(parameter.tensor.size for parameter in net.store.parameters)
        if size + self._record.ByteSize() + _SPARE_BYTES > MAX_BINARY_BYTES:
            raise error_at(
                net.definition,
                f"its snapshots would take {in_units(size)} in one file, and Caffe's format holds 2 GiB. "
                "Use a smaller net" + (", or SGD without ema_decay." if copies > 1 else "."),
            )

    def calibrate(self) -> None:
        """Let the weights of this iteration carry a Calibration, if the solver asks for one."""
        solver = self._solver
        if solver.config.calibrate and self._calibrated[0] != solver.iter:
            self._calibrated = solver.iter, calibrate(solver)

    def save_model(self, path: Path, best: pb.BestScore | None = None) -> None:
        write_sealed(path, self._model(path, best))

    def save(self, model_path: Path, state_path: Path, progress: pb.RunRecord) -> None:
        """Write both at once. The state ends with the model's checksum, so it never exists without it."""
        with ThreadPoolExecutor(1) as pool:
            model = pool.submit(write_sealed, model_path, self._model(model_path))

            def ending() -> bytes:
                return pb.SolverState(record=pb.RunRecord(model_checksum=model.result())).SerializeToString()

            try:
                write_sealed(state_path, self._state(model_path, progress), ending)
            except ResnetError:
                if model.exception():  # a disk that is too full for both may have room for the weights
                    self.save_model(model_path)
                raise

    def _model(self, path: Path, best: pb.BestScore | None = None) -> wire.Chunks:
        """The weights that tests use, with their record."""
        net, average = self._solver.net, self._solver.update.average
        weights = net.backend.to_host(net.store.values if average is None else average)
        head = pb.NetParameter(name=net.definition.name, record=self._record)
        head.record.MergeFrom(
            pb.ModelRecord(iter=self._solver.iter, seen=self._solver.seen.to_message(), best=best)
        )
        if self._calibrated[0] == self._solver.iter:
            head.record.MergeFrom(pb.ModelRecord(calibration=self._calibrated[1]))
        make_relative(head.record, path.parent)
        content: wire.Chunks = [head.SerializeToString()]
        for layer in net.model.layers:
            content += layer_field(layer, [net.store.view(weights, each) for each in layer.parameters])
        return content

    def _state(self, model_path: Path, progress: pb.RunRecord) -> wire.Chunks:
        solver, store = self._solver, self._solver.net.store
        state = pb.SolverState(
            iter=solver.iter,
            learned_net=_name_for_caffe(model_path),
            current_step=stage(solver.config, solver.iter - 1),
            record=progress,
        )
        record = state.record
        record.format_version, record.seed, record.ranks = FORMAT_VERSION, solver.seed, solver.ranks.size
        record.train_position = solver.position
        record.train_size, record.train_checksum = solver.fed.size or 0, solver.chooser.checksum
        record.recent_loss.extend(solver.recent_losses)
        content: wire.Chunks = [state.SerializeToString()]
        for flat in solver.update.history:
            content += wire.blobs(state.HISTORY_FIELD_NUMBER, _unpack(store, flat))
        if solver.update.average is not None:  # a reader merges this second `record` into the first
            raw = wire.blobs(record.UNAVERAGED_FIELD_NUMBER, _unpack(store, store.values))
            content += wire.nested(state.RECORD_FIELD_NUMBER, raw)
        return content

    def _describe(self) -> pb.ModelRecord:
        solver = self._solver
        fed = solver.testers[0].fed if solver.testers else solver.fed
        net = fed.net.definition if solver.testers else _untested_net(solver)
        record = pb.ModelRecord(
            format_version=FORMAT_VERSION,
            net=without_origins(with_absolute_inputs(net)),
            solver=without_origins(solver.config),
            preprocessing=fed.preprocessing if net is fed.net.definition else _preprocessing(net, fed),
            class_names=solver.fed.class_names,
        )
        for layer in record.net.layer:
            layer.ClearField("blobs")
        drop_folders(record.solver)
        return record


def layer_field(layer: Layer, parameters: Sequence[Array]) -> wire.Chunks:
    """One layer of a .caffemodel."""
    definition = stored_form(layer.definition)
    arrays = [array.reshape(shape) for array, shape in zip(parameters, layer.blob_shapes, strict=False)]
    content = [definition.SerializeToString(), *wire.blobs(definition.BLOBS_FIELD_NUMBER, arrays)]
    return wire.nested(pb.NetParameter.LAYER_FIELD_NUMBER, content)


def _untested_net(solver: Solver) -> pb.NetParameter:
    """For a solver without tests: its net's TEST phase if that has data, else the training net."""
    config = solver.config
    if config.HasField("net") or config.HasField("net_param"):
        with_test = pb.SolverParameter()
        with_test.CopyFrom(config)
        with_test.MergeFrom(pb.SolverParameter(test_iter=[1], test_interval=1))
        if has_inputs(net := solver_nets(with_test)[1][0]):
            return net
    return solver.net.definition


def _preprocessing(unbuilt: pb.NetParameter, training: FedNet) -> pb.Preprocessing | None:
    """That of a test net which the solver does not run or, if its data is not there, that of training."""
    if layer := next((layer for layer in unbuilt.layer if layer.type in FEED_TYPES), None):
        with suppress(ResnetError), closing(open_feed(layer, pb.TEST, 0, training.class_names)) as feed:
            return feed.preprocessing
    return training.preprocessing


def _name_for_caffe(model: Path) -> str:
    """Caffe looks for a state's weights from the working directory. We look beside the state."""
    here, name = Path.cwd(), os.fsencode(model.name).decode(errors="replace")
    is_near = not model.is_absolute() or model.is_relative_to(here)
    return (is_near and discreet_path(Path(os.path.abspath(model)), here)) or name


def _carried(solver: Solver) -> list[Array]:
    return [
        state for net in (solver.net, *(tester.fed.net for tester in solver.testers)) for state in net.carried
    ]


def carried_states(solver: Solver) -> list[pb.BlobProto]:
    """The recurrent layers' states on all ranks, each of which must make this call."""
    if not (own := [solver.backend.to_host(state) for state in _carried(solver)]):
        return []
    return [array_to_blob(state) for theirs in solver.ranks.gather(own) for state in theirs]


def _restore_carried(solver: Solver, blobs: Sequence[pb.BlobProto]) -> None:
    """With other ranks or shapes, the states start from zero."""
    own = _carried(solver)
    if [tuple(blob_shape(blob)) for blob in blobs] == [state.shape for state in own] * solver.ranks.size:
        for state, blob in zip(own, blobs[solver.ranks.rank * len(own) :], strict=False):
            solver.backend.assign(state, blob_to_array(blob))
    elif own:
        logger.warning(
            "The snapshot has no fitting state for the recurrent layers, so that starts from zero."
        )


def _unpack(store: ParameterStore, flat: Array) -> list[Array]:
    """An array for each parameter, as Caffe lists them: zeros for those that lie past the end of `flat`."""
    host = store.backend.to_host(flat)
    return [
        store.view(host, p) if store.offsets[p] < len(host) else np.zeros(p.shape, np.float32)
        for p in store.parameters
    ]


def _pack(store: ParameterStore, flat: Array, blobs: Sequence[pb.BlobProto], origin: Path) -> None:
    for parameter, blob in zip(store.parameters, blobs, strict=True):
        if np.prod(blob_shape(blob), dtype=object) != parameter.tensor.size:
            raise ResnetError(
                f"{origin} has the shape {blob_shape(blob)} where layer '{parameter.layer}' needs "
                f"{parameter.shape}. Resume with the net that it was saved from, or use -weights."
            )
        if store.offsets[parameter] < len(flat):
            try:
                values = blob_to_array(blob).reshape(parameter.shape)
            except ResnetError as problem:
                raise ResnetError(f"{origin}: {problem}") from None
            store.backend.assign(store.view(flat, parameter), values)


def restore(solver: Solver, snapshot: Snapshot) -> None:
    """Bring a new solver to where the snapshot's stood. It must have been given the snapshot's seed."""
    state, record, store, update = snapshot.state, snapshot.state.record, solver.net.store, solver.update
    count = len(store.parameters)
    _check_fit(solver, snapshot)
    solver.learn_of([snapshot.model.record])
    require_loaded(solver.net, copy_weights(solver.net, snapshot.model, str(snapshot.path)))
    for slot, flat in enumerate(update.history):
        _pack(store, flat, state.history[slot * count : (slot + 1) * count], snapshot.path)
    if update.average is not None:
        update.average[...] = store.values
    if record.unaveraged:
        _pack(store, store.values, record.unaveraged, snapshot.path)
    # Caffe saves no position in the data; go on where an unbroken run would be.
    known = record.HasField("train_position")
    solver.seek(state.iter, record.train_position if known else state.iter * solver.samples_per_step)
    solver.recent_losses = list(record.recent_loss)
    _restore_carried(solver, record.carried)
    solver.check_weights()
    if record.ranks not in (0, solver.ranks.size):
        logger.warning(
            f"{snapshot.path} was saved by {record.ranks} rank(s), and there are now {solver.ranks.size}. "
            f"The data goes on where it stopped; an iteration now takes {solver.samples_per_step} samples, "
            "and the rate and schedule are unchanged."
        )


def _check_fit(solver: Solver, snapshot: Snapshot) -> None:
    state, saved, kind = snapshot.state, snapshot.model.record, solver.config.type
    count = len(solver.net.store.parameters)
    remedy = (
        "Resume with the files that it was saved from, or start a new run from its .caffemodel with -weights."
    )
    if saved.HasField("solver") and _history_kind(saved.solver.type) != _history_kind(kind):
        raise ResnetError(
            f"{snapshot.path} holds the history of {saved.solver.type}, not of {kind}. {remedy}"
        )
    needed = count * len(solver.update.history)
    if len(state.history) != needed or len(state.record.unaveraged) not in (0, count):
        raise ResnetError(
            f"{snapshot.path} has {len(state.history)} history blobs, and {kind} on this net needs {needed}. "
            + remedy
        )
    order = [layer.name for layer in snapshot.model.layer if layer.blobs]
    if order != list(solver.net.model.weighted_layers) and set(order) == set(
        solver.net.model.weighted_layers
    ):
        raise ResnetError(f"{snapshot.path} has the net's layers in another order. {remedy}")
    before, now = list(saved.class_names), list(solver.fed.class_names)
    if before and now and before != now:
        raise ResnetError(
            f"{snapshot.path} was trained on the classes {before}, and the data has {now}. {remedy}"
        )


def _history_kind(rule: str) -> str:
    return {"Nesterov": "SGD", "AdamW": "Adam"}.get(rule, rule)
