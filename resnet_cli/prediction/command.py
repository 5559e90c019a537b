"""The likeliest classes of image files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data.transforms.preprocessor import AnyImage
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.targets import PRESENT
from resnet_cli.files import PathName
from resnet_cli.ops.classes import TopK
from resnet_cli.ops.graph import Array
from resnet_cli.prediction.classifier import Classifier, Results
from resnet_cli.prediction.images import Images, Skip, gather_images

FEW_IMAGES = 4
NONE_OF_THESE, NO_LABEL = "none of these", -1


@dataclass(frozen=True)
class Prediction:
    """An image's likeliest classes, or all the tags that it has, best first."""

    image: str
    classes: list[str]
    labels: list[int]
    probabilities: list[float]
    unfamiliar: bool | None = None  # whether it is unlike the training images, if the weights can tell

    @property
    def is_rejected(self) -> bool:
        return self.labels[:1] == [NO_LABEL]


@dataclass(frozen=True, kw_only=True)
class Measurement(Prediction):
    """The answer of a net for numbers, in the units of its table. It has no classes."""

    names: list[str]
    values: list[float]


class Batch(NamedTuple):
    predictions: list[Prediction]
    inputs: Sequence[Array]
    results: Results


def predict(
    weights: PathName | Classifier, images: Images, top: int = 3, *, reject: bool = False, **options: Any
) -> list[Prediction]:
    """Classify files, all those in and below folders, PIL images, files' bytes or RGB arrays.

    With `reject`, the first class of an unfamiliar image is "none of these", with the label -1.
    `options` are Classifier's. To load the weights once for many calls, pass a Classifier in their place.
    """
    files = gather_images(images)
    classifier = weights if isinstance(weights, Classifier) else classifier_for(files, weights, **options)
    return [each for batch in batches(classifier, files, top, reject=reject) for each in batch.predictions]


def classifier_for(files: Sequence[AnyImage], weights: PathName, **options: Any) -> Classifier:
    """For a few images, array code has finished before the compiler would have."""
    if len(files) <= FEW_IMAGES:
        options.setdefault("backend", "reference")
    return Classifier(weights, **options)


def batches(
    classifier: Classifier,
    files: Sequence[AnyImage],
    top: int,
    skip: Skip | None = None,
    reject: bool = False,
) -> Iterator[Batch]:
    """As they come. With `skip`, a file that cannot be read is reported to it and left out."""
    if top < 1:
        raise ResnetError(f"top is {top}, but it must be at least 1.")
    if reject and not classifier.familiar:
        raise ResnetError(
            "-reject needs weights that record what their training images are like: the last or best ones of "
            "a classifier that was trained with a test set, and with calibrate: true in its solver."
        )
    names = classifier.class_names
    for images, inputs, results in classifier.run(files, skip):
        if classifier.task:
            answer = _tags if classifier.task == pb.TAGS else _measurement
            pairs = zip(images, results.probabilities, strict=True)
            yield Batch([answer(image, names, row) for image, row in pairs], inputs, results)
            continue
        labels, best = _likeliest(results.probabilities, min(top, len(names)))
        rows = zip(images, labels.tolist(), best.tolist(), classifier.unfamiliar(results), strict=True)
        predictions = [
            Prediction(image, [names[label] for label in own], own, values, is_unfamiliar)
            for image, own, values, is_unfamiliar in rows
        ]
        if reject:
            predictions = [_rejected(each) if each.unfamiliar else each for each in predictions]
        yield Batch(predictions, inputs, results)


def _tags(image: str, names: list[str], probabilities: Array) -> Prediction:
    labels = np.argsort(-probabilities, kind="stable")[: np.count_nonzero(probabilities > PRESENT)].tolist()
    return Prediction(image, [names[label] for label in labels], labels, probabilities[labels].tolist())


def _measurement(image: str, names: list[str], values: Array) -> Prediction:
    return Measurement(image, [], [], [], names=list(names), values=values.tolist())


def _rejected(prediction: Prediction) -> Prediction:
    """The new answer takes the first place, with no probability of its own. The lists keep their length."""
    return replace(
        prediction,
        classes=[NONE_OF_THESE, *prediction.classes[:-1]],
        labels=[NO_LABEL, *prediction.labels[:-1]],
        probabilities=[0.0, *prediction.probabilities[:-1]],
    )


def _likeliest(probabilities: Array, count: int) -> tuple[Array, Array]:
    """Each row's best labels and their probabilities. Only the classes that some row needs are sorted."""
    least = np.partition(probabilities, -count, axis=1)[:, -count, None]
    candidates = np.flatnonzero((probabilities >= least).any(axis=0))
    places, best = TopK(1, count).forward(np, probabilities[:, candidates])  # ties fall as in a test
    return candidates[places], best
