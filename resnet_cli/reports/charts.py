"""A report's pictures, as data URIs. They hold no text of the user's, which is the page's to escape."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resnet_cli.errors import require
from resnet_cli.reports.reported_run import ReportedRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
THUMBNAIL = 160
_INK = "#5b6470"
_MOST_MARKERS = 30


class Chart(NamedTuple):
    title: str
    picture: str


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def curves(groups: Sequence[Sequence[ReportedRun]]) -> list[Chart]:
    """A chart for each output, with a line for each group of seeds, and one for the rate."""
    runs = [run for seeds in groups for run in seeds]
    columns = [column.partition("_") for run in runs for column in run.metrics]
    outputs = dict.fromkeys(["loss", *(name for net, _, name in columns if net in ("train", "test"))])
    # The column "loss" is the total, smoothed over average_loss iterations.
    charts = {name: ("loss" if name == "loss" else f"train_{name}", f"test_{name}") for name in outputs}
    charts["learning rate"] = "", "lr"
    return [
        Chart(title, _plot(groups, faint, bold))
        for title, (faint, bold) in charts.items()
        if any(column in run.metrics for run in runs for column in (faint, bold))
    ]


def _plot(groups: Sequence[Sequence[ReportedRun]], faint: str, bold: str) -> str:
    axes = _new_axes(3.7, 2.7)
    by_epoch = all("epoch" in run.metrics for seeds in groups for run in seeds if run.metrics)
    for index, seeds in enumerate(groups):
        for column, width, alpha in (faint, 1, 0.45), (bold, 1.8, 1):
            if not (points := _points(seeds, "epoch" if by_epoch else "iteration", column)):
                continue
            x, mean, lowest, highest = np.transpose(points)
            dotted = len(points) == 1 or (column.startswith("test") and len(points) <= _MOST_MARKERS)
            axes.plot(x, mean, ".-" if dotted else "-", c=colour(index), lw=width, alpha=alpha)
            if len(seeds) > 1:
                axes.fill_between(x, lowest, highest, color=colour(index), lw=0, alpha=alpha / 4)
    axes.set_xlabel("epoch" if by_epoch else "iteration", color=_INK)
    axes.set_xlim(left=0)
    if axes.dataLim.y1 > 30 * axes.dataLim.y0 > 0 and "loss" in bold:
        axes.set_yscale("log")
    axes.grid(color="#e8ebef")
    return _svg(axes)


def _points(seeds: Sequence[ReportedRun], along: str, column: str) -> list[tuple[float, ...]]:
    """(place, mean, lowest, highest) of the runs that have a value there."""
    values = defaultdict(list)
    for run in seeds:
        places = run.metrics.get(along, {})
        for iteration, value in run.metrics.get(column, {}).items():
            if iteration in places:
                values[places[iteration]].append(value)
    return [(x, sum(each) / len(each), min(each), max(each)) for x, each in sorted(values.items())]


def heat_map(confusion: NDArray[np.int_]) -> str:
    """For more classes than a table holds. Each row is shaded by its own total."""
    axes = _new_axes(5, 4.6)
    axes.imshow(np.sqrt(confusion / np.maximum(confusion.sum(1, keepdims=True), 1)), cmap="Blues")
    axes.set_xlabel("predicted label", color=_INK)
    axes.set_ylabel("true label", color=_INK)
    return _svg(axes)


def scatter(truth: NDArray[np.float64], answers: NDArray[np.float64]) -> str:
    """Right answers lie on the diagonal."""
    axes, ends = _new_axes(3.7, 3.2), [truth.min(), truth.max()]
    axes.plot(ends, ends, c=_INK, lw=1)
    axes.plot(truth, answers, ".", c=colour(0), alpha=0.5, rasterized=True)
    axes.set_xlabel("true", color=_INK)
    axes.set_ylabel("predicted", color=_INK)
    axes.locator_params(nbins=5)
    axes.grid(color="#e8ebef")
    return _svg(axes)


def _new_axes(width: float, height: float) -> "Axes":
    figure = require("matplotlib.figure", extra="report").Figure((width, height), layout="constrained")
    axes: Axes = figure.add_subplot()
    axes.spines[:].set_visible(False)
    axes.tick_params(which="both", length=0, labelcolor=_INK, labelsize=9)
    return axes


def _svg(axes: "Axes") -> str:
    content = io.BytesIO()
    axes.figure.figure.savefig(content, format="svg", dpi=200, metadata={"Date": None})
    return _data_uri("svg+xml", content)


def thumbnail(picture: Image.Image) -> str:
    """A small image keeps its pixels, for the page to enlarge."""
    if max(picture.size) <= THUMBNAIL:
        return png(picture)
    (small := picture.copy()).thumbnail((THUMBNAIL * 3 // 2,) * 2)
    small.save(content := io.BytesIO(), "jpeg")
    return _data_uri("jpeg", content)


def png(picture: Image.Image) -> str:
    picture.save(content := io.BytesIO(), "png")
    return _data_uri("png", content)


def _data_uri(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
