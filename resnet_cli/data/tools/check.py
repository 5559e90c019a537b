"""A health check of a data set: class balance, unreadable images, and images that are in both parts."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from resnet_cli.data.sources.screening import in_parallel, problem_with
from resnet_cli.data.sources.source import Source
from resnet_cli.data.tools.describe import DataSet


@dataclass(frozen=True)
class Audit:
    classes: list[tuple[str, int, int]]  # name, training images, test images
    unreadable: list[str]  # each names an image and its problem
    duplicates: list[tuple[str, str]]  # a training image, and a test image with the same content


def audit(data: DataSet, advance: Callable[[int], None]) -> Audit:
    train, test = data.train.source, data.test.source
    unreadable: list[str] = []

    def digests(source: Source) -> Iterator[tuple[bytes, int]]:
        for index, result in enumerate(in_parallel(partial(_examine, source), np.arange(source.size))):
            advance(1)
            if isinstance(result, str):
                unreadable.append(result)
            else:
                yield result, index

    trained = dict(digests(train))
    duplicates = [
        (train.name_of(trained[d]), test.name_of(index)) for d, index in digests(test) if d in trained
    ]
    in_train, in_test = (Counter(source.all_labels().tolist()) for source in (train, test))
    names = dict(enumerate(data.class_names))
    labels = sorted({*names, *in_train, *in_test})
    return Audit([(names.get(n, str(n)), in_train[n], in_test[n]) for n in labels], unreadable, duplicates)


def _examine(source: Source, index: int) -> str | bytes:
    """The sample's problem, or else a digest of its content."""
    if problem := problem_with(source, index):
        return problem
    sample = source.sample(index)
    if isinstance(sample, np.ndarray):
        return hashlib.sha1(sample.tobytes()).digest()
    return hashlib.sha1(sample if isinstance(sample, bytes) else sample.read_bytes()).digest()
