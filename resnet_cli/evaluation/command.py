"""`test`: score saved weights on a net's test set."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing

from resnet_cli import backends
from resnet_cli.data.sources.arrays import Arrays
from resnet_cli.data.sources.tables.columns import AS_IT_STANDS, Reading
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.opening import labelled_set, open_tester, open_tester_on
from resnet_cli.evaluation.tester import TestResult
from resnet_cli.files import PathName, as_list
from resnet_cli.runs import log
from resnet_cli.runs.weights import open_weights

logger = logging.getLogger(__name__)

CAFFE_ITERATIONS = 50  # for a net that makes up its own data, and so has no set to go through


def test(
    model: PathName | None = None,
    weights: PathName | Sequence[PathName] = (),
    snapshot: PathName | None = None,
    *,
    data: PathName | Arrays | None = None,
    given: Reading = AS_IT_STANDS,
    iterations: int | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
    threads: int | None = None,
    gpu: int | None = None,
) -> TestResult:
    """Test `weights` in the net `model`, or a `snapshot` in the net that it was trained with.

    Each test sample counts once, unless `iterations` asks for that many whole batches. With `data`, the
    test is of all of that labelled set, a path or (images, labels), whose classes are matched by name.
    `given` says how to read a table.
    """
    if model and not weights and not snapshot and os.path.isdir(model):  # test(RUN)
        model, snapshot = None, model
    if bool(weights) == bool(snapshot):
        raise ResnetError("Give either a snapshot, or weights and their net.")
    backend = backends.select(threads=threads, gpu=gpu)
    opened = [open_weights(name) for name in as_list(snapshot or weights)]
    if data is not None:
        source = labelled_set(data, given, opened[-1].stored.record)
        tester = open_tester_on(source, opened, backend, model, stages, level)
    else:
        tester = open_tester(opened, backend, model, stages, level, as_caffe=iterations is not None)
    with closing(tester):
        if iterations is None and tester.fed.size is None:
            iterations = CAFFE_ITERATIONS
        result = tester.run(None if iterations is None else range(iterations), classify=True)
    for line in log.output_lines(result.outputs, result.loss_weights):
        logger.info("%s", line, extra=log.ROUTINE)
    return result


test.__test__ = False  # type: ignore[attr-defined]  # or pytest runs it in any test module that imports it
