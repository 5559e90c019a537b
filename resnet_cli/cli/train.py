"""`resnet train`."""

from pathlib import Path
from typing import Any

import click

from resnet_cli.cli import options
from resnet_cli.cli.output import say
from resnet_cli.cli.test import echo_outputs
from resnet_cli.system.shell import quoted

_EFFECT = click.Choice(["stop", "snapshot", "none"])


@click.command(
    "train",
    epilog="""\b
Examples:
  resnet train run
  resnet train run -snapshot latest -set max_iter=20000
  mpiexec -n 4 resnet train -solver run/solver.cfg
""",
)
@click.argument("run", type=options.PATH, required=False)
@click.option("-solver", type=options.PATH, metavar="FILE", help="The same as RUN.")
@click.option(
    "-snapshot",
    type=click.Path(readable=False),
    metavar="STATE|latest",
    help="Resume from this .solverstate. 'latest' takes the newest, or starts if there is none.",
)
@options.weights
@click.option(
    "-set", "overrides", multiple=True, metavar="FIELD=VALUE", help="Override a field of the solver."
)
@click.option("-force", is_flag=True, help="Start afresh, and delete an earlier run's snapshots.")
@options.gpus
@options.threads
@options.stage
@options.level
@click.option("-sigint_effect", type=_EFFECT, default="stop", show_default=True, help="What Ctrl-C does.")
@click.option("-sighup_effect", type=_EFFECT, default="snapshot", show_default=True, help="What SIGHUP does.")
@options.ignored("-model", "-iterations", "-phase")
def command(run: Path | None, solver: Path | None, snapshot: str | None, **settings: Any) -> None:
    """Train a net, with tests and snapshots.

    RUN is a folder that gen-net wrote, or a solver's config file.
    """
    if not (config := run or solver) or (run and solver):
        raise click.UsageError("Give either RUN or -solver FILE.")
    from resnet_cli.training.command import train

    result = train(config, snapshot or None, **settings)
    if result.leads:
        for title, path in (("Weights", result.model), ("Best weights", result.best_model)):
            if path:
                say(f"{title}: {path}")
        if (weights := result.best_model or result.model) and not result.interrupted:
            say(f"Use them with: resnet predict {quoted(weights)} IMAGE")
        echo_outputs(result.outputs)
