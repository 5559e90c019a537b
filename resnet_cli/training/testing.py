"""`test`: score saved weights on a net's test set."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from os import PathLike

from resnet_cli import backends
from resnet_cli.config import error_at, filter_net, load_net
from resnet_cli.config import schema as pb
from resnet_cli.engine.pretrained import is_pretrained
from resnet_cli.engine.weights import check_weights, load_weights, require_loaded
from resnet_cli.errors import ResnetError
from resnet_cli.training import log
from resnet_cli.training.feeding import FedNet
from resnet_cli.training.finding import weights_file
from resnet_cli.training.sizing import has_inputs
from resnet_cli.training.snapshot import load_into, read_model
from resnet_cli.training.tester import Tester, TestResult, score_blob

logger = logging.getLogger(__name__)

PathName = str | PathLike[str]
CAFFE_ITERATIONS = 50  # for a net that makes up its own data, and so has no set to go through


def as_sources(weights: PathName | Sequence[PathName]) -> list[str]:
    """One name or several, as a list. A run's folder stands for its best or newest weights."""
    return [weights_file(each) for each in ([weights] if isinstance(weights, str | PathLike) else weights)]


def test(
    model: PathName | None = None,
    weights: PathName | Sequence[PathName] = (),
    snapshot: PathName | None = None,
    *,
    iterations: int | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
    threads: int | None = None,
    gpu: int | None = None,
) -> TestResult:
    """Test `weights` in the net `model`, or a `snapshot` in the net that it was trained with.

    Each test sample counts once, unless `iterations` asks for that many whole batches.
    """
    backend = backends.select(threads=threads, gpu=gpu)
    with closing(open_tester(model, weights, snapshot, stages, level, backend)) as tester:
        if iterations is None and tester.fed.size is None:
            iterations = CAFFE_ITERATIONS
        result = tester.run(None if iterations is None else range(iterations), classify=True)
    for line in log.output_lines(result.outputs, result.loss_weights):
        logger.info("%s", line, extra=log.ROUTINE)
    return result


test.__test__ = False  # type: ignore[attr-defined]  # or pytest runs it in any test module that imports it


def open_tester(
    model: PathName | None = None,
    weights: PathName | Sequence[PathName] = (),
    snapshot: PathName | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
    backend: backends.Backend | None = None,
) -> Tester:
    """The test net with its data and all its weights. Close it after use."""
    sources = as_sources(weights)
    if bool(sources) == bool(snapshot):
        raise ResnetError("Give either a snapshot, or weights and their net.")
    last = weights_file(snapshot) if snapshot else sources.pop()
    saved = None if is_pretrained(last) else read_model(last)
    record = saved.record if saved else pb.ModelRecord()
    net = load_net(model) if model else _recorded_net(record, last)
    definition = filter_net(net, pb.TEST, stages, level)
    if not has_inputs(definition):
        raise error_at(definition, "the net has no data layer for the TEST phase. Add one, or check -stage.")

    backend = backend or backends.select()
    fed = FedNet(definition, backend, 0, tuple(record.class_names), keep=score_blob(definition), fill=False)
    with ExitStack() as on_failure:
        on_failure.callback(fed.close)
        if fed.unfed:
            raise error_at(
                definition,
                f"nothing fills the input '{fed.unfed[0]}'. Give a net with data layers, or use predict.",
            )
        loaded = load_into(fed.net, sources)
        loaded += load_weights(fed.net, saved, last) if saved else load_into(fed.net, [last])
        require_loaded(fed.net, loaded)
        check_weights(fed.net)
        on_failure.pop_all()
    return Tester(fed)


def _recorded_net(record: pb.ModelRecord, origin: str) -> pb.NetParameter:
    if not record.net.layer:
        raise ResnetError(
            f"{origin} does not say which net tests it (Caffe's files never do). Add -model NET."
        )
    if record.net.state.phase != pb.TEST:
        raise ResnetError(f"{origin} was trained without a test set. Add -model with a net that has one.")
    return record.net
