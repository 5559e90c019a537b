"""Draw the learning curves of docs/results.md from metrics CSVs.

    python scripts/plot_curves.py out.png 'Title:COLUMN:name=run/solver_metrics.csv,name=...' ...

Each argument after the first is one panel, which shows one column of each run against the epoch.
"""

import csv
import sys
from pathlib import Path

from matplotlib.figure import Figure

PANELS_ACROSS = 3


def points(path: Path, column: str) -> tuple[list[float], list[float]]:
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row[column]]
    return [float(row["epoch"]) for row in rows], [float(row[column]) for row in rows]


def main(out: str, *panels: str) -> None:
    down = -(-len(panels) // PANELS_ACROSS)
    figure = Figure((3.8 * PANELS_ACROSS, 3 * down), layout="constrained")
    for place, panel in enumerate(panels, 1):
        title, column, runs = panel.split(":", 2)
        axes = figure.add_subplot(down, PANELS_ACROSS, place, title=title, xlabel="epoch")
        axes.set_ylabel("training loss" if column == "loss" else column.replace("_", " "))
        for name, path in (run.split("=", 1) for run in runs.split(",")):
            axes.plot(*points(Path(path), column), label=name, linewidth=1.2)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
