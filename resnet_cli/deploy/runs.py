"""What a report knows of one run: its metrics, and what its weights make of the test set."""

import csv
import logging
import math
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from resnet_cli.backends import Backend
from resnet_cli.config import schema as pb
from resnet_cli.config import to_text
from resnet_cli.data import Feed, Preprocessor
from resnet_cli.data.text import read_lines
from resnet_cli.engine.model import Model
from resnet_cli.engine.summary import LayerSummary, summarize
from resnet_cli.errors import ResnetError
from resnet_cli.training.classification import Classification
from resnet_cli.training.sizing import input_shapes
from resnet_cli.training.snapshot import read_model
from resnet_cli.training.tester import TestResult
from resnet_cli.training.testing import open_tester

logger = logging.getLogger(__name__)

MOST_MISTAKES = 18
Metrics = dict[str, dict[int, float]]  # for each column, its values by iteration


class Mistake(NamedTuple):
    source: str
    truth: str
    predicted: str
    picture: Image.Image | None


@dataclass
class Run:
    name: str
    metrics: Metrics
    weights: Path | None = None
    solver: str = ""
    layers: list[LayerSummary] = field(default_factory=list)
    result: TestResult | None = None
    mistakes: list[Mistake] = field(default_factory=list)
    problem: str = ""  # why something is missing

    def last(self, column: str) -> float | None:
        values = self.metrics.get(column)
        return values[max(values)] if values else None

    @property
    def parameters(self) -> int:
        return sum(layer.parameters for layer in self.layers)

    @property
    def outputs(self) -> dict[str, float]:
        """The single-valued test outputs: those of the weights, else the last that were logged."""
        if self.result:
            return {name: value for name, value in self.result.outputs.items() if isinstance(value, float)}
        tested = (column for column in self.metrics if column.startswith("test_"))
        return {column.removeprefix("test_"): self.last(column) or 0 for column in tested}

    def examine(self, weights: Path, backend: Backend) -> None:
        """Add what `weights` tell. A run whose data or snapshot is gone still has its curves."""
        try:
            record = read_model(weights).record
            self.weights, self.solver = weights, to_text(record.solver)
            self.layers = _layers(record) if record.net.layer else []
            logger.info("Testing %s", weights)
            with closing(open_tester(snapshot=weights, backend=backend)) as tester:
                self.result = tester.run(classify=True)
                if figures := self.result.classification:
                    self.mistakes = _worst(figures, tester.fed.feeds[0])
        except ResnetError as problem:
            self.problem = f"The weights were not tested. {problem}"
            logger.warning("%s: %s", self.name, self.problem)


def _layers(record: pb.ModelRecord) -> list[LayerSummary]:
    image = None
    with suppress(ResnetError):  # HDF5 data has no preprocessing
        image = Preprocessor(record.preprocessing).shape
    return summarize(Model(record.net, record.net.state.phase, input_shapes(record.net, image)))


def _worst(figures: Classification, feed: Feed) -> list[Mistake]:
    def mistake(index: int) -> Mistake:
        position, names = int(figures.positions[index]), figures.class_names
        truth, predicted = names[figures.labels[index]], names[figures.predicted[index]]
        return Mistake(feed.name_of(position), truth, predicted, feed.picture(position))

    return list(map(mistake, figures.mistakes(MOST_MISTAKES)))


def read_metrics(path: Path) -> Metrics:
    """The finite values of a metrics CSV. A run that is going on, or was killed, may end in half a row."""
    lines = read_lines(path) if path.exists() else []
    rows, metrics = csv.DictReader(line for _, line in lines), defaultdict[str, dict[int, float]](dict)
    try:
        if lines and "iteration" not in (rows.fieldnames or ()):
            raise ValueError("there is no column 'iteration'")
        for row in rows:
            if None in row:
                raise ValueError("the row has more cells than the header")
            for column, cell in row.items() if None not in row.values() else ():
                if cell and math.isfinite(value := float(cell)):
                    metrics[column][int(row["iteration"])] = value
    except (ValueError, csv.Error) as problem:
        line = lines[rows.reader.line_num - 1][0]
        raise ResnetError(f"{path}:{line}: {problem}. Give the file as `resnet train` wrote it.") from None
    return dict(metrics)
