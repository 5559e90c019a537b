"""A test's most confident mistakes, with what the net looked at."""

import logging
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resnet_cli.data import Feed
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.calibration import softmax
from resnet_cli.evaluation.classification import Classification
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.evaluation.heat_maps import HeatMaps, overlay
from resnet_cli.evaluation.targets import TargetFigures
from resnet_cli.layer_types.scores import class_scores

logger = logging.getLogger(__name__)

MOST_MISTAKES = 18


class Mistake(NamedTuple):
    source: str  # without its folder
    truth: str
    predicted: str
    picture: Image.Image | None
    heat: Image.Image | None = None
    confidence: float | None = None  # the probability that `predict` gives


def worst_mistakes(figures: Classification, fed: FedNet, temperature: float) -> list[Mistake]:
    feed, names, worst = fed.feeds[0], figures.class_names, figures.mistakes(MOST_MISTAKES)
    positions, guesses = figures.positions[worst].tolist(), figures.predicted[worst].tolist()
    _name_folders(feed, positions)
    found = [
        Mistake(os.path.basename(feed.name_of(position)), names[truth], names[guess], feed.picture(position))
        for position, truth, guess in zip(positions, figures.labels[worst], guesses, strict=True)
    ]
    if not found or len(fed.feeds) > 1 or not found[0].picture:
        return found
    try:
        looks = list(_looks(fed, positions, guesses))
    except ResnetError as problem:
        logger.warning("The page has no heat maps. %s", problem)
        return found
    _, _, rows, columns = feed.shapes[0]
    for index, (scores, heat) in enumerate(looks):
        if picture := found[index].picture:
            seen = rows / picture.height, columns / picture.width
            confidence = float(softmax(scores[None] / temperature)[0, guesses[index]])
            found[index] = found[index]._replace(heat=overlay(picture, heat, seen), confidence=confidence)
    return found


def worst_answers(figures: TargetFigures, feed: Feed) -> list[Mistake]:
    """For tags or measurements."""
    worst = figures.mistakes(MOST_MISTAKES)
    _name_folders(feed, [position for position, _, _ in worst])
    return [
        Mistake(os.path.basename(feed.name_of(position)), truth, answer, feed.picture(position))
        for position, truth, answer in worst
    ]


def _name_folders(feed: Feed, positions: Sequence[int]) -> None:
    """The user is told where the photos come from, since the page may be passed on."""
    if folders := sorted({str(file.parent) for file in map(feed.file_of, positions) if file}):
        logger.info("The page shows photos from %s", ", ".join(folders))


def _looks(
    fed: FedNet, positions: Sequence[int], labels: Sequence[int]
) -> Iterator[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    """The scores of each of these samples, and its map for the label."""
    maps, size = HeatMaps(fed.net, class_scores(fed.net.definition) or ""), fed.batch_size
    images = next(iter(fed.net.inputs.values()))
    for start in range(0, len(positions), size):
        for row, position in enumerate(positions[start : start + size]):
            fed.feeds[0].fill(position, [images[row : row + 1]])
        yield from zip(*maps(labels[start : start + size]), strict=True)
