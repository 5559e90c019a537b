"""Averaging a net's outputs over a test set, whose batches the ranks share out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.data.copies.choosers import describe_overlap
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.classification import Classification, verdicts
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.evaluation.targets import TargetFigures, figures_of, output_names
from resnet_cli.layer_types import Layer, Scoring
from resnet_cli.layer_types.scores import class_scores
from resnet_cli.system.ranks import Ranks

Outputs = dict[str, float | list[float]]  # a list for a top of several values, in Caffe's order
MAX_CONFUSION_CLASSES = 2000


def read_outputs(net: Net) -> Outputs:
    return {name: _plain(net.backend.to_host(array).ravel()) for name, array in net.outputs.items()}


def _plain(values: NDArray[Any]) -> float | list[float]:
    return float(values[0]) if values.size == 1 else [float(value) for value in values]


@dataclass(frozen=True)
class TestResult:
    __test__ = False  # for pytest, in a user's tests that import this

    outputs: Outputs
    samples: int
    loss_weights: dict[str, float]
    classification: Classification | None = None
    trained_on: int | None = None  # of the set's images, if the weights record theirs
    set_size: int | None = None  # which `samples` differs from in a test of whole batches
    targets: TargetFigures | None = None  # in place of `classification`, for tags or measurements

    @property
    def overlap(self) -> str:
        """A sentence on the training images in the test, if there are any."""
        return describe_overlap(self.trained_on, self.set_size or 0) if self.trained_on else ""

    def as_dict(self, top: int = 5) -> dict[str, Any]:
        """What `resnet test -json` prints."""
        result: dict[str, Any] = {
            "outputs": self.outputs,
            "samples": self.samples,
            "trained_on": self.trained_on,
        }
        if figures := self.classification:
            result["top_k"] = {str(k): figures.top_k(k) for k in sorted({1, top})}
            result |= figures.as_dict()
            result["classes"] = [each._asdict() for each in figures.per_class()]
            if len(figures.class_names) <= MAX_CONFUSION_CLASSES:
                result["confusion"] = figures.confusion().tolist()
        if self.targets:
            result[self.targets.key] = self.targets.rows()
        return result


class Tester:
    __test__ = False

    def __init__(self, fed: FedNet, ranks: Ranks | None = None, trained_on: int | None = None) -> None:
        self.fed, self._ranks, self._trained_on = fed, ranks or Ranks(), trained_on
        self._twins = {fed.batch_size: fed.net}  # by batch size
        self.close = fed.close

    @property
    def scalars(self) -> list[str]:
        """The names of a test's single-valued outputs."""
        model = self.fed.net.model
        names = [name for name, top in model.outputs.items() if top.size == 1]
        return (
            [*output_names(self.fed.task, len(self.fed.class_names)), *names] if self._target_blobs else names
        )

    def run(
        self,
        batches: range | None = None,
        classify: bool = False,
        abandon: Callable[[], bool] = lambda: False,
    ) -> TestResult:
        """Test on these whole `batches` of the endless order, as Caffe does; by default, on each sample once.

        `abandon` is asked before each batch; once it says yes, the result means nothing.
        """
        whole, size, ranks = batches is None, self.fed.batch_size, self._ranks
        if batches is None:
            start, stop = 0, self._set_size()
        else:
            start, stop = batches.start * size, batches.stop * size
        # For each output, the weighted sum of its values and the sum of the weights.
        sums = {name: np.zeros((2, top.size)) for name, top in self.fed.net.model.outputs.items()}
        judged, answers = [], []
        with ranks.together():
            own = range(start + ranks.rank * size, stop, ranks.size * size)
            for position, net in self._passes(own, abandon):
                self._accumulate(sums, net, whole)
                if classify and self._scoring:
                    judged.append(self._judge(net, position, *self._scoring))
                if self._target_blobs:
                    answers.append(self._answers(net, position, *self._target_blobs))
        shares = ranks.gather((sums, judged))
        totals = {name: np.sum([theirs[name] for theirs, _ in shares], axis=0) for name in sums}
        outputs = {
            name: _plain(total / np.where(weight, weight, 1)) for name, (total, weight) in totals.items()
        }
        classification = self._classification([batch for _, theirs in shares for batch in theirs])
        targets = None
        if self._target_blobs and (
            answers := [batch for theirs in ranks.gather(answers) for batch in theirs]
        ):
            targets = figures_of(self.fed.task, self.fed.class_names, answers)
            outputs = {**targets.outputs(), **outputs}
        loss_weights = self.fed.net.loss_weights
        return TestResult(
            outputs, stop - start, loss_weights, classification, self._trained_on, self.fed.size, targets
        )

    def _set_size(self) -> int:
        if self.fed.size is None or len({(feed.size, feed.batch_size) for feed in self.fed.feeds}) > 1:
            raise ResnetError(
                "The net has no data layers of one size and batch size, so it has no test set to go through "
                "once. Give a number of batches (-iterations, or test_iter without test_whole_set)."
            )
        return self.fed.size

    def _passes(self, positions: range, abandon: Callable[[], bool]) -> Iterator[tuple[int, Net]]:
        """Run each batch. `positions.stop` may cut the last one short."""
        prepared = set()
        for position in positions:
            if abandon():
                return
            net = self._twin(min(self.fed.batch_size, positions.stop - position))
            self.fed.fill(position, positions.step, net)
            net.forward(key=position, same_weights=net in prepared)
            prepared.add(net)
            yield position, net

    def _twin(self, batch_size: int) -> Net:
        if batch_size not in self._twins:
            try:
                self._twins[batch_size] = self.fed.net.with_batch(batch_size)
            except ResnetError as problem:
                raise ResnetError(
                    f"The net cannot take the last {batch_size} test samples as a short batch: {problem}\n"
                    f"Choose a batch_size that divides {self.fed.size}, or give a number of batches."
                ) from None
        return self._twins[batch_size]

    def _accumulate(self, sums: dict[str, NDArray[np.float64]], net: Net, by_sample: bool) -> None:
        for name, array in net.outputs.items():
            values = net.backend.to_host(array).ravel().astype(np.float64)
            weight = np.broadcast_to(self._weight(net, name) if by_sample else 1, values.shape)
            sums[name][:, : values.size] += np.where(weight, values, 0) * weight, weight

    def _weight(self, net: Net, output: str) -> NDArray[Any] | float:
        """What `output` was divided by in this batch, so that the batches' mean is the whole set's value."""
        layer, labels = self._labelled_outputs.get(output, (None, ""))
        if not layer or not layer.scoring:
            return net.model.batch_size
        counted = net.backend.to_host(net.inputs[labels]).ravel().astype(int)
        counts = np.bincount(counted[counted != layer.scoring.ignore_label], None, layer.scoring.classes)
        if output != layer.definition.top[0]:
            return counts  # Accuracy's second top has a value for each class
        return float((counts * (list(layer.definition.loss_param.class_weight) or 1)).sum())

    @cached_property
    def _labelled_outputs(self) -> dict[str, tuple[Layer, str]]:
        """The tops that are means over valid labels, each with its layer and the input of labels."""
        found = {}
        for layer in self.fed.net.model.layers:
            scoring = layer.scoring
            if scoring and scoring.divides_by_labels and (labels := self._labels_of(scoring)):
                tops = layer.definition.top[: 2 if layer.definition.type == "Accuracy" else 1]
                found.update(dict.fromkeys(tops, (layer, labels)))
        return found

    def _labels_of(self, scoring: Scoring) -> str | None:
        model = self.fed.net.model
        return next((name for name in model.inputs if scoring in model.scorings_of(name)), None)

    @cached_property
    def _scoring(self) -> tuple[Scoring, str] | None:
        """The layer whose scores are kept and the input with its labels, if there is one a sample."""
        net = self.fed.net
        for scoring in reversed(net.model.scorings):
            labels = self._labels_of(scoring)
            if labels and scoring.scores in net.kept_names and scoring.labels.size == self.fed.batch_size:
                return scoring, labels
        return None

    @cached_property
    def _target_blobs(self) -> tuple[str, str] | None:
        """The input that holds the tags or measurements, and the blob with the net's answer."""
        net = self.fed.net
        scores = class_scores(net.definition)
        pairs = (layer.bottom for layer in net.definition.layer if layer.bottom[:1] == [scores])
        labels = next((pair[1] for pair in pairs if len(pair) > 1 and pair[1] in net.inputs), None)
        return (labels, scores) if self.fed.task and labels and scores else None

    def _answers(
        self, net: Net, position: int, labels: str, scores: str
    ) -> tuple[int, NDArray[Any], NDArray[Any]]:
        truth, answer = (np.array(net.backend.to_host(x)) for x in (net.inputs[labels], net.kept[scores]))
        return position, truth, answer.reshape(truth.shape)

    def _judge(self, net: Net, position: int, scoring: Scoring, labels: str) -> NDArray[Any]:
        scores, truth = (net.backend.to_host(x) for x in (net.kept[scoring.scores], net.inputs[labels]))
        return verdicts(position, scores.reshape(truth.size, -1), truth.ravel(), scoring.ignore_label)

    def _classification(self, batches: list[NDArray[Any]]) -> Classification | None:
        if not any(map(len, batches)) or not self._scoring:
            return None
        return Classification.of(np.concatenate(batches), self._scoring[0].classes, self.fed.class_names)
