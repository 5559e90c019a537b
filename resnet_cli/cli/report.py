"""`resnet report`: one HTML page for one run, or several compared."""

from pathlib import Path

import click

from resnet_cli.cli import options
from resnet_cli.cli.output import say


@click.command(
    "report", epilog="\b\nExamples:\n  resnet report run\n  resnet report run1 run2 -out both.html"
)
@click.argument("runs", nargs=-1, required=True, type=options.PATH, metavar="RUN...")
@click.option(
    "-out",
    type=options.PATH,
    metavar="FILE",
    help="The page.  [default: report.html, beside a single run or else here]",
)
@options.threads
@options.gpu
def command(runs: tuple[Path, ...], out: Path | None, threads: int | None, gpu: int | None) -> None:
    """Show runs on one offline HTML page.

    A RUN is a run's folder, its snapshot prefix or one of its snapshots. The page has the curves, the
    confusion matrix, the worst mistakes with their heat maps, and a drawing of the net.
    """
    from resnet_cli.reports.command import report

    say(f"Wrote {report(runs, out, threads=threads, gpu=gpu)}")
