"""What a report knows of one run: its metrics, and what its weights make of the test set."""

import copy
import hashlib
import logging
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from resnet_cli.backends import Backend
from resnet_cli.config import schema as pb
from resnet_cli.config import to_text
from resnet_cli.data import Preprocessor
from resnet_cli.engine.model import Model
from resnet_cli.engine.summary import LayerSummary, summarize
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.opening import open_tester, sources_of
from resnet_cli.evaluation.shapes import input_shapes
from resnet_cli.evaluation.tester import TestResult
from resnet_cli.layer_types.scores import class_scores
from resnet_cli.reports.drawing import Bar, bars, first_filters
from resnet_cli.reports.mistakes import Mistake, worst_answers, worst_mistakes
from resnet_cli.runs.metrics import Curves
from resnet_cli.runs.paths import drop_folders
from resnet_cli.runs.weights import open_weights

logger = logging.getLogger(__name__)


@dataclass
class ReportedRun:
    name: str
    metrics: Curves
    weights: Path | None = None
    solver: str = ""
    layers: list[LayerSummary] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    filters: Image.Image | None = None
    recipe: bytes = b""  # the same for the seeds of one recipe
    group: int = 0  # their number on the page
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
            opened = open_weights(weights)
            record = opened.stored.record
            drop_folders(record.solver)  # those of format 1 are still there
            self.weights, self.solver = weights, to_text(record.solver)
            self.layers = _layers(record) if record.net.layer else []
            self.bars = bars(self.layers, class_scores(record.net) or "")
            self.filters = first_filters(opened.stored)
            self.recipe = _recipe(opened.stored) if record.net.layer else b""
            logger.info(
                "Testing %s on %s", weights, " and ".join(sources_of(record.net)) or "its net's own data"
            )
            with closing(open_tester([opened], backend)) as tester:
                self.result = tester.run(classify=True)
                if figures := self.result.classification:
                    self.mistakes = worst_mistakes(figures, tester.fed, record.calibration.temperature)
                elif self.result.targets:
                    self.mistakes = worst_answers(self.result.targets, tester.fed.feeds[0])
        except ResnetError as problem:
            self.problem = "The weights were not tested. `resnet test` says why."  # the cause may name a path
            logger.warning("%s: the weights were not tested. %s", self.name, problem)


def _layers(record: pb.ModelRecord) -> list[LayerSummary]:
    image = None
    with suppress(ResnetError):  # HDF5 data has no preprocessing
        image = Preprocessor(record.preprocessing).shape
    return summarize(Model(record.net, record.net.state.phase, input_shapes(record.net, image)))


def _recipe(weights: pb.NetParameter) -> bytes:
    """All that the weights record of their training, except the seed and the names of files."""
    solver, layers = copy.deepcopy(weights.record.solver), []
    for name in "random_seed", "snapshot_prefix", "net", "train_net", "test_net":
        solver.ClearField(name)
    for layer in weights.layer:
        layers.append(copy.deepcopy(layer))
        layers[-1].ClearField("blobs")
    parts = [solver, weights.record.net, *layers]
    return hashlib.sha256(b"".join(part.SerializeToString() for part in parts)).digest()
