"""Fitting a Calibration to a solver's present weights, on a sample of its data. Training is not affected."""

import logging
from typing import TYPE_CHECKING

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data.feeds.images import ImageFeed
from resnet_cli.data.sources.source import Labels, Source, Subset
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.calibration import Familiar, fit_temperature
from resnet_cli.evaluation.features import Rows, head_of, passes_over, read_features
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.layer_types.scores import class_scores

if TYPE_CHECKING:
    from resnet_cli.training.solver import Solver

logger = logging.getLogger(__name__)

_TEST_IMAGES, _TRAINING_IMAGES = 512, 256
_PIXELS_OF_ONE = 128 * 128  # of smaller images more are taken, up to `_MOST_IMAGES`
_MOST_IMAGES = 2048


def calibrate(solver: "Solver") -> pb.Calibration | None:
    """None for a net that does not end in one InnerProduct and a softmax, or that has no test images."""
    if not solver.testers:
        return None
    test = solver.testers[0].fed
    definition, head = test.net.definition, head_of(test.net.definition)
    sources = [feed.source for feed in (*solver.fed.feeds, *test.feeds) if isinstance(feed, ImageFeed)]
    if not head or head.type != "InnerProduct" or head.top[0] != class_scores(definition):
        return None
    readers = {
        layer.type
        for layer in (*definition.layer, *solver.net.definition.layer)
        if head.top[0] in layer.bottom
    }
    if (
        len(sources) != 2
        or len(test.feeds) != 1
        or test.net.model.runners
        or readers - {"Accuracy", "Softmax"} != {"SoftmaxWithLoss"}
    ):
        return None

    shapes = {name: x.shape for name, x in test.net.model.inputs.items()}
    net = Net(definition, pb.TEST, shapes, share=test.net, keep=[head.bottom[0], head.top[0]])
    more = max(1, _PIXELS_OF_ONE // int(np.prod(test.feeds[0].shapes[0][2:])))
    try:
        with solver.update.averaged():
            trained, _, _ = _look(net, head, test, sources[0], _TRAINING_IMAGES * more)
            held_out, scores, labels = _look(net, head, test, sources[1], _TEST_IMAGES * more)
    except ResnetError as problem:  # the weights must still be saved
        logger.warning("The probabilities are not calibrated. %s", problem)
        return None
    counted = (labels >= 0) & (labels < scores.shape[1])  # the others are ignored by the loss
    if not counted.any() or not (np.isfinite(scores).all() and np.isfinite(trained).all()):
        return None
    return pb.Calibration(
        head=head.name,
        temperature=fit_temperature(scores[counted], labels[counted]),
        familiar=Familiar.fit(trained, held_out).to_message(),
    )


def _look(
    net: Net, head: pb.LayerParameter, test: FedNet, source: Source, most: int
) -> tuple[Rows, Rows, Labels]:
    """The features, scores and labels of some images, prepared as for a test."""
    chosen = np.random.default_rng(0).permutation(source.size)[: min(most, _MOST_IMAGES)]
    sample, features, scores = Subset(source, np.sort(chosen)), [], []
    for count in passes_over(sample, net, next(iter(net.inputs)), test.preprocessing or pb.Preprocessing()):
        features.append(read_features(net, head, test.batch_size)[:count])
        scores.append(
            np.array(net.backend.to_host(net.kept[head.top[0]])).reshape(test.batch_size, -1)[:count]
        )
    return np.concatenate(features), np.concatenate(scores), sample.all_labels()
