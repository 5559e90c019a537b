"""Giving saved weights a net and a test set: the one that they were trained with, or another."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from resnet_cli import backends
from resnet_cli.config import error_at, filter_net, load_net, with_absolute_inputs
from resnet_cli.config import schema as pb
from resnet_cli.data import FEED_TYPES, open_feed
from resnet_cli.data.copies.choosers import TestChooser
from resnet_cli.data.copies.fingerprints import fingerprints
from resnet_cli.data.copies.matching import among
from resnet_cli.data.copies.seen import Seen
from resnet_cli.data.feeds.fields import source_param
from resnet_cli.data.feeds.other_set import open_other_set
from resnet_cli.data.sources.arrays import Arrays, open_arrays
from resnet_cli.data.sources.relabelling import with_classes
from resnet_cli.data.sources.source import Source
from resnet_cli.data.sources.tables.columns import Reading
from resnet_cli.data.tools.describe import open_test_set
from resnet_cli.data.tools.overview import origin
from resnet_cli.data.transforms.preprocessor import pixel_range_of
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.evaluation.shapes import has_inputs
from resnet_cli.evaluation.tester import Tester
from resnet_cli.files import PathName
from resnet_cli.layer_types.scores import class_scores, task_of
from resnet_cli.presets.backbones.pretrained import checked_config
from resnet_cli.runs.weights import Weights, fill_completely

logger = logging.getLogger(__name__)


def open_tester(
    weights: Sequence[Weights],
    backend: backends.Backend,
    model: PathName | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
    as_caffe: bool = False,
) -> Tester:
    """The net `model`, or else the one that the last `weights` record, with its data. Close it after use."""
    record, seen = weights[-1].stored.record, _seen_by(weights)
    if not model and record.net.layer and record.net.state.phase != pb.TEST:
        raise ResnetError(
            f"{weights[-1].name} was trained without a test set. Give one with -data or -model."
        )
    definition = _test_net(weights[-1], model, stages, level)
    if not model and (missing := [path for path in sources_of(definition) if not os.path.exists(path)]):
        raise ResnetError(
            f"The test data of {weights[-1].name}, {missing[0]}, was not found. "
            "Say where it is with -model NET, or give any labelled set with -data PATH."
        )
    is_same_test = bool(seen.tests) and _parts_read(definition) == _parts_read(record.net)
    chooser = TestChooser(seen, backend.threads, seen.tests[0] if is_same_test else None, as_caffe)
    fed = FedNet(
        definition, backend, 0, tuple(record.class_names), keep=_kept(definition), fill=False, choose=chooser
    )
    return _filled(fed, weights, chooser.trained_on)


def labelled_set(data: PathName | Arrays, given: Reading, record: pb.ModelRecord) -> Source:
    """All of the set `data`, or its test part if it holds both parts."""
    pixel_range, task = pixel_range_of(record.preprocessing.transform), task_of(record.net)
    if not isinstance(data, str | os.PathLike):
        return open_arrays(data, record.class_names, pixel_range, task)
    found = open_test_set(Path(data), replace(given, task=task), record.class_names, pixel_range)
    logger.info("Scoring %s.", origin(found))
    return found.source if record.class_names else _numbered(found.source)


def _numbered(source: Source) -> Source:
    """For weights whose classes have no names, and so go by their numbers."""
    names = source.class_names
    if names and all(name.isdecimal() and len(name) < 7 for name in names):
        source.class_names = tuple(str(int(name)) for name in names)
        return with_classes(source, [str(label) for label in range(max(map(int, names)) + 1)])
    if names:
        logger.warning(
            f"The weights' classes have no names, so the {len(names)} classes of {source.path} are taken to "
            f"be theirs in order, from '{names[0]}' for label 0."
        )
    return source


def open_tester_on(
    source: Source,
    weights: Sequence[Weights],
    backend: backends.Backend,
    model: PathName | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
) -> Tester:
    """As `open_tester`, with `source` in place of the net's own data."""
    record, seen = weights[-1].stored.record, _seen_by(weights)
    definition = _test_net(weights[-1], model, stages, level)
    layers = [layer for layer in definition.layer if layer.type in FEED_TYPES]
    if len(layers) != 1 or layers[0].type == "HDF5Data":
        raise error_at(
            definition, "-data needs a net with one Data or ImageData layer, whose set it replaces."
        )
    preprocessing = record.preprocessing
    if not preprocessing.channels:  # as for Caffe's weights: the layer's own data has to tell
        with closing(open_feed(layers[0], pb.TEST, seed=0)) as own:
            preprocessing = own.preprocessing or preprocessing
    trained_on = None
    if len(seen.trained) and seen.is_complete:
        trained_on = int(among(fingerprints(source, backend.threads), seen.trained).sum())
    feed = open_other_set(layers[0], source, preprocessing, backend.xp, backend.threads)
    fed = FedNet(definition, backend, keep=_kept(definition), fill=False, feeds=[feed])
    return _filled(fed, weights, trained_on)


def sources_of(net: pb.NetParameter) -> list[str]:
    """The files and folders that the data layers name."""
    layers = (layer for layer in net.layer if layer.type in FEED_TYPES)
    return [(x.hdf5_data_param if x.type == "HDF5Data" else source_param(x)).source for x in layers]


def _parts_read(net: pb.NetParameter) -> list[object]:
    splits = [source_param(layer).HasField("split") and source_param(layer).split + 1 for layer in net.layer]
    return [*map(os.path.realpath, sources_of(with_absolute_inputs(net))), *filter(None, splits)]


def _seen_by(weights: Sequence[Weights]) -> Seen:
    seen = Seen(weights[-1].stored.record)
    seen.inherit(each.stored.record for each in weights[:-1])
    return seen


def _test_net(
    weights: Weights, model: PathName | None, stages: Sequence[str], level: int | None
) -> pb.NetParameter:
    net = load_net(model) if model else weights.stored.record.net
    if not model and not net.layer:
        raise ResnetError(
            f"{weights.name} does not say which net tests it (Caffe's files never do). Add -model NET."
        )
    if not model and net.state.phase != pb.TEST:  # it is the training net, of a run that had no tests
        for layer in net.layer:
            if layer.type in FEED_TYPES:
                layer.ClearField("include")
                layer.ClearField("exclude")
    definition = filter_net(net, pb.TEST, stages, level)
    if not has_inputs(definition):
        raise error_at(definition, "the net has no data layer for the TEST phase. Add one, or check -stage.")
    return definition


def _kept(definition: pb.NetParameter) -> list[str]:
    return [scores] if (scores := class_scores(definition)) else []


def _filled(fed: FedNet, weights: Sequence[Weights], trained_on: int | None) -> Tester:
    with ExitStack() as on_failure:
        on_failure.callback(fed.close)
        if fed.unfed:
            raise error_at(
                fed.net.definition,
                f"nothing fills the input '{fed.unfed[0]}'. Give a net with data layers, or use predict.",
            )
        for each in weights:
            checked_config(each, fed.net.definition)
        fill_completely(fed.net, weights)
        on_failure.pop_all()
    return Tester(fed, trained_on=trained_on)
