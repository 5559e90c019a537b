"""Time a pycaffe script on our interface, against our engine alone and against real pycaffe.

python -m scripts.benchmarks.pycaffe [--rounds N]. Real Caffe takes part if $CAFFE_PREFIX is its folder.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

from resnet_cli.config import to_text
from scripts.benchmarks import nets, ours
from scripts.benchmarks.harness import TABLE_HEAD, Action, Contender, race, report

SCRIPT = Path(__file__).with_name("pycaffe_script.py")


def served(python: list[str], arguments: list[str]) -> Action:
    server = subprocess.Popen(
        [*python, SCRIPT, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )

    def run() -> None:
        server.stdin.write(b"\n")
        if not server.stdout.readline():
            raise RuntimeError(f"The script failed on {arguments}")

    return run


def compare(what: str, engine: partial[Action], arguments: list[str], rounds: int) -> None:
    quiet = {"GLOG_minloglevel": "2"}
    interface = partial(served, [sys.executable, "-m", "resnet_cli.caffe"], arguments)
    contenders = {"ours": Contender(interface, quiet), "engine": Contender(engine)}
    if prefix := os.environ.get("CAFFE_PREFIX"):
        real = partial(served, [str(Path(prefix).expanduser() / "bin/python")], arguments)
        contenders["pycaffe"] = Contender(real, quiet | {"PYTHONPATH": ""})
    report(what, race(contenders, rounds), against=["engine"])


@click.command(help=__doc__)
@click.option("--rounds", default=5)
def main(rounds: int) -> None:
    click.echo(TABLE_HEAD)
    with tempfile.TemporaryDirectory() as name:
        folder, case = Path(name), nets.RESNET50.with_batch(1)
        net = case.net()
        for pooling in (layer.pooling_param for layer in net.layer if layer.type == "Pooling"):
            pooling.ClearField("round_mode")  # Caffe 1.0 rounds up, which without the pad gives the same size
            pooling.ClearField("pad")
        (path := folder / "deploy.prototxt").write_text(to_text(net), encoding="utf-8")
        engine, features = partial(ours.forward, net), net.layer[-1].bottom[0]
        compare(f"forward: {case}", engine, ["forward", str(path)], rounds)
        compare(f"forward, and read {features}", engine, ["forward", str(path), features], rounds)

        case, data = nets.RESNET20, folder / "data"
        case.write_data(data)
        (path := folder / "solver.prototxt").write_text(to_text(case.solver(data)), encoding="utf-8")
        compare(f"step: {case}", partial(ours.step, case.solver(data)), ["step", str(path)], rounds)


if __name__ == "__main__":
    main()
