"""`test`: score saved weights on a net's test set."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing

from resnet_cli import backends
from resnet_cli.config import error_at, filter_net, load_net
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.evaluation.shapes import has_inputs
from resnet_cli.evaluation.tester import Tester, TestResult
from resnet_cli.files import PathName, as_list
from resnet_cli.layer_types.scores import class_scores
from resnet_cli.runs import log
from resnet_cli.runs.weights import Weights, fill_completely, open_weights

logger = logging.getLogger(__name__)

CAFFE_ITERATIONS = 50  # for a net that makes up its own data, and so has no set to go through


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
    if bool(weights) == bool(snapshot):
        raise ResnetError("Give either a snapshot, or weights and their net.")
    backend = backends.select(threads=threads, gpu=gpu)
    opened = [open_weights(name) for name in as_list(snapshot or weights)]
    with closing(open_tester(opened, backend, model, stages, level)) as tester:
        if iterations is None and tester.fed.size is None:
            iterations = CAFFE_ITERATIONS
        result = tester.run(None if iterations is None else range(iterations), classify=True)
    for line in log.output_lines(result.outputs, result.loss_weights):
        logger.info("%s", line, extra=log.ROUTINE)
    return result


test.__test__ = False  # type: ignore[attr-defined]  # or pytest runs it in any test module that imports it


def open_tester(
    weights: Sequence[Weights],
    backend: backends.Backend,
    model: PathName | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
) -> Tester:
    """The net `model`, or else the one that the last `weights` record, with its data. Close it after use."""
    record = weights[-1].stored.record
    net = load_net(model) if model else _recorded_net(record, weights[-1].name)
    definition = filter_net(net, pb.TEST, stages, level)
    if not has_inputs(definition):
        raise error_at(definition, "the net has no data layer for the TEST phase. Add one, or check -stage.")

    scores = class_scores(definition)
    keep = [scores] if scores else []
    fed = FedNet(definition, backend, 0, tuple(record.class_names), keep=keep, fill=False)
    with ExitStack() as on_failure:
        on_failure.callback(fed.close)
        if fed.unfed:
            raise error_at(
                definition,
                f"nothing fills the input '{fed.unfed[0]}'. Give a net with data layers, or use predict.",
            )
        fill_completely(fed.net, weights)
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
