"""A health check of a data set: class balance, unreadable images, and copies of a picture."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from resnet_cli.data.copies.fingerprints import fingerprints
from resnet_cli.data.copies.matching import copy_groups
from resnet_cli.data.sources.screening import in_parallel, problem_with
from resnet_cli.data.sources.source import Advance, Source
from resnet_cli.data.tools.describe import DataSet
from resnet_cli.data.tools.overview import left_out


@dataclass(frozen=True)
class Audit:
    classes: list[tuple[str, int, int]]  # name, training images, test images
    left_out: list[str]
    unreadable: list[str]  # each names an image and its problem
    duplicates: list[tuple[str, str]]  # a training image, and a test image of the same picture
    copies: list[list[str]]  # the images of one picture within a part
    conflicts: list[list[tuple[str, str]]]  # the images of one picture and their classes, which differ


class _Image(NamedTuple):
    name: str
    class_name: str
    is_test: bool


def audit(data: DataSet, advance: Advance) -> Audit:
    sources = data.train.source, data.test.source
    problems = [problem for source in sources for problem in _problems(source, advance)]
    readable = np.flatnonzero([not problem for problem in problems])
    labels, names = (
        np.concatenate([source.all_labels() for source in sources]),
        dict(enumerate(data.class_names)),
    )

    pictures = defaultdict(list)
    if len(readable):
        groups = copy_groups(np.concatenate([fingerprints(source) for source in sources])[readable])
        repeated = np.bincount(groups)[groups] > 1
        for index, group in zip(readable[repeated].tolist(), groups[repeated].tolist(), strict=True):
            is_test, label = index >= data.train.size, int(labels[index])
            name = (
                data.test.source.name_of(index - data.train.size)
                if is_test
                else data.train.source.name_of(index)
            )
            pictures[group].append(_Image(name, names.get(label, str(label)), is_test))

    found = Audit(data.class_counts, left_out(data), list(filter(None, problems)), [], [], [])
    for images in pictures.values():
        trained, tested = (
            [image.name for image in images if image.is_test == side] for side in (False, True)
        )
        found.duplicates.extend((trained[0], name) for name in tested if trained)
        found.copies.extend(part for part in (trained, tested) if len(part) > 1)
        if len({image.class_name for image in images}) > 1:
            found.conflicts.append([(image.name, image.class_name) for image in images])
    return found


def _problems(source: Source, advance: Advance) -> list[str | None]:
    problems = []
    for problem in in_parallel(partial(problem_with, source), np.arange(source.size)):
        problems.append(problem)
        advance(1)
    return problems
