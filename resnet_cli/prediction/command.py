"""The likeliest classes of image files."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from resnet_cli.data.in_memory import images_in
from resnet_cli.data.sources.folders import find_images
from resnet_cli.data.sources.screening import in_parallel_chunks
from resnet_cli.data.sources.source import Indices, chunks
from resnet_cli.data.transforms.preprocessor import AnyImage, HeldImage
from resnet_cli.errors import ResnetError
from resnet_cli.files import PathName, as_list
from resnet_cli.ops.classes import TopK
from resnet_cli.ops.graph import Array
from resnet_cli.prediction.classifier import Classifier

Places: TypeAlias = PathName | Sequence[PathName]
OneOrMore: TypeAlias = PathName | bytes | Image.Image | np.ndarray[Any, Any]
Images: TypeAlias = OneOrMore | Iterable[OneOrMore]
FEW_IMAGES = 4
_VALUES_PER_TASK = 1 << 19  # small images are prepared together, since each call has a fixed cost


@dataclass(frozen=True)
class Prediction:
    """An image's likeliest classes, best first."""

    image: str
    classes: list[str]
    labels: list[int]
    probabilities: list[float]


def predict(weights: PathName | Classifier, images: Images, top: int = 3, **options: Any) -> list[Prediction]:
    """Classify files, all those in and below folders, PIL images, files' bytes or RGB arrays.

    `options` are Classifier's. To load the weights once for many calls, pass a Classifier in their place.
    """
    files = gather_images(images)
    classifier = weights if isinstance(weights, Classifier) else classifier_for(files, weights, **options)
    return list(predictions(classifier, files, top))


def classifier_for(files: Sequence[AnyImage], weights: PathName, **options: Any) -> Classifier:
    """For a few images, array code has finished before the compiler would have."""
    if len(files) <= FEW_IMAGES:
        options.setdefault("backend", "reference")
    return Classifier(weights, **options)


def gather_images(images: Images) -> list[AnyImage]:
    """An image in memory is named by its place among all, as in <image 0>."""
    found: list[AnyImage] = []
    is_single = isinstance(images, str | bytes | bytearray | np.ndarray) or not isinstance(images, Iterable)
    given: Any = [images] if is_single else images
    for item in given:
        contents: Sequence[Any] = []
        if isinstance(item, str | os.PathLike):
            found += image_files(item)
        elif isinstance(item, bytes | bytearray):
            contents = [bytes(item)]
        elif isinstance(item, Image.Image):
            item.load()  # now, since threads must not share its file
            contents = [item]
        elif isinstance(item, np.ndarray):
            contents = images_in(item)
        else:
            raise ResnetError(
                f"An image is a path, bytes, a PIL image or an array, not {type(item).__name__}."
            )
        found += [HeldImage(f"<image {index}>", each) for index, each in enumerate(contents, len(found))]
    return found


def image_files(places: Places) -> list[str]:
    files: list[str] = []
    for place in map(os.fsdecode, as_list(places)):
        if not os.path.exists(place):
            raise ResnetError(f"There is no image or folder {place}.")
        found = find_images(Path(place)) if os.path.isdir(place) else [place]
        if not found:
            raise ResnetError(f"There are no images in or below {place}.")
        files += found
    return files


def predictions(
    classifier: Classifier,
    files: Sequence[AnyImage],
    top: int,
    skip: Callable[[ResnetError], None] | None = None,
) -> Iterator[Prediction]:
    """One for each file, as they come. With `skip`, a file that cannot be read is reported to it instead."""
    if top < 1:
        raise ResnetError(f"top is {top}, but it must be at least 1.")
    names, prepared = classifier.class_names, _prepared(classifier, files, skip)
    size = classifier.batch_size_for(len(files))
    while batch := list(itertools.islice(prepared, size)):
        probabilities = classifier.probabilities([image for _, image in batch], size)
        labels, best = _likeliest(probabilities, min(top, len(names)))
        for (file, _), own, values in zip(batch, labels.tolist(), best.tolist(), strict=True):
            yield Prediction(file, [names[label] for label in own], own, values)


def _likeliest(probabilities: Array, count: int) -> tuple[Array, Array]:
    """Each row's best labels and their probabilities. Only the classes that some row needs are sorted."""
    least = np.partition(probabilities, -count, axis=1)[:, -count, None]
    candidates = np.flatnonzero((probabilities >= least).any(axis=0))
    places, best = TopK(1, count).forward(np, probabilities[:, candidates])  # ties fall as in a test
    return candidates[places], best


def _prepared(
    classifier: Classifier, files: Sequence[AnyImage], skip: Callable[[ResnetError], None] | None
) -> Iterator[tuple[str, Array]]:
    """Each file with its input (C, h, w). Threads decode ahead of the net."""

    def prepare(indices: Indices) -> list[Array | ResnetError]:
        try:
            return list(classifier.preprocessor([files[index] for index in indices]))
        except ResnetError as problem:
            if len(indices) == 1:
                return [problem]
            return [image for alone in chunks(indices, 1) for image in prepare(alone)]

    threads = classifier.net.backend.threads
    per_task = max(
        1, min(_VALUES_PER_TASK // math.prod(classifier.preprocessor.shape), len(files) // threads, 64)
    )
    images = itertools.chain.from_iterable(
        in_parallel_chunks(prepare, np.arange(len(files)), per_task, threads)
    )
    for file, image in zip(files, images, strict=True):
        if not isinstance(image, ResnetError):
            yield str(file), image
        elif skip:
            skip(image)
        else:
            raise image
