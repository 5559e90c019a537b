"""One offline HTML page for one run, or for several compared."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from resnet_cli import backends
from resnet_cli.errors import ResnetError, require
from resnet_cli.evaluation.classification import Classification
from resnet_cli.evaluation.tester import MAX_CONFUSION_CLASSES
from resnet_cli.files import PathName, as_list
from resnet_cli.reports.pages import Page
from resnet_cli.reports.reported_run import ReportedRun
from resnet_cli.runs.files import RunFiles, find_runs, is_snapshot_name
from resnet_cli.runs.metrics import read_metrics

MOST_TABLE_CLASSES = 20


def report(
    runs: PathName | Sequence[PathName],
    out: PathName | None = None,
    *,
    threads: int | None = None,
    gpu: int | None = None,
) -> Path:
    """Write the page for `runs`, each a folder, a snapshot prefix or a snapshot, and return its path.

    By default that is report.html: beside a single run, else in the working directory.
    """
    require("matplotlib", extra="report")  # before the tests, which take a while
    found = [each for place in as_list(runs) for each in _runs_at(Path(place))]
    if not found:
        raise ResnetError("Name at least one run.")
    folder = found[0][0].prefix.parent if len(found) == 1 else Path()
    page = Page("report.html", "training report", Path(out) if out else None, folder / "report.html")

    backend, examined = backends.select(threads=threads, gpu=gpu), []
    for (files, weights), name in zip(found, _names([files for files, _ in found]), strict=True):
        examined.append(ReportedRun(name, read_metrics(files.metrics_to_read)))
        if weights:
            examined[-1].examine(weights, backend)
    return page.write(
        groups=_grouped(examined),
        spread=_spread,
        runs=examined,
        outputs=list(dict.fromkeys(name for run in examined for name in run.outputs)),
        commonest=_commonest_confusions,
        most_in_table=MOST_TABLE_CLASSES,
        most_in_picture=MAX_CONFUSION_CLASSES,
    )


def _grouped(runs: Sequence[ReportedRun]) -> list[list[ReportedRun]]:
    """The runs that differ only in their seed. Each is told the number of its group."""
    groups = defaultdict(list)
    for index, run in enumerate(runs):
        groups[run.recipe or index].append(run)
    for number, seeds in enumerate(groups.values()):
        for run in seeds:
            run.group = number
    return list(groups.values())


def _spread(seeds: Sequence[ReportedRun], output: str) -> str:
    values = [run.outputs[output] for run in seeds if output in run.outputs]
    return f"{np.mean(values):.4f} ± {np.std(values, ddof=1):.4f}" if len(values) > 1 else ""


def _runs_at(place: Path) -> Iterable[tuple[RunFiles, Path | None]]:
    """Each run with the weights to test: those that were named, else its final ones."""
    named = place if is_snapshot_name(place) else None
    return [(files, named or files.final_weights()) for files in find_runs(place)]


def _names(runs: list[RunFiles]) -> list[str]:
    """The shortest names that tell the runs apart: their folders', else their prefixes', else both."""
    for names in [run.prefix.absolute().parent.name for run in runs], [run.prefix.name for run in runs]:
        if len(set(names)) == len(runs):
            return names
    return [f"{n}: {run.prefix.absolute().parent.name}/{run.prefix.name}" for n, run in enumerate(runs, 1)]


def _commonest_confusions(figures: Classification, most: int = 15) -> list[tuple[str, str, int]]:
    """(true class, predicted class, samples)"""
    pairs = zip(figures.labels.tolist(), figures.predicted.tolist(), strict=True)
    counts, names = Counter(pair for pair in pairs if pair[0] != pair[1]), figures.class_names
    return [(names[truth], names[predicted], count) for (truth, predicted), count in counts.most_common(most)]
