"""Time resnet against PyTorch, ONNX Runtime and Caffe, side by side, and print a Markdown table.

docs/performance.md gives the method. Run it on an otherwise idle Linux machine.
"""

from __future__ import annotations

import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from resnet_cli.backends.native.jit.target import host_target
from resnet_cli.config import schema as pb
from resnet_cli.config import to_text
from resnet_cli.exports.command import to_onnx
from scripts.benchmarks import commands, nets, ours, rivals
from scripts.benchmarks.harness import RESNET, TABLE_HEAD, Contender, command, milliseconds, race, report
from scripts.benchmarks.nets import Case

GROUPS = [
    "headline",
    "family",
    "random",
    "classics",
    "descendants",
    "testing",
    "avx2",
    "threads",
    "memory",
    "depth",
    "start",
    "snapshot",
    "epochs",
    "tools",
    "sequences",
    "classes",
]


@contextmanager
def data_for(case: Case) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        case.write_data(Path(folder))
        yield Path(folder)


@dataclass(frozen=True)
class Benchmark:
    """Each of GROUPS is a method."""

    rounds: int
    modes: dict[str, bool]  # whether each PyTorch contender is compiled
    seed: int
    data: Path | None
    caffe: Path | None

    def headline(self) -> None:
        self._step(nets.RESNET20, bf16=True, caffe=True)
        for case in nets.RESNET18, nets.RESNET18_PLAIN, nets.RESNET50:
            self._step(case, bf16=True)

    def family(self) -> None:
        for case in nets.FAMILY:
            self._step(case)

    def classics(self) -> None:
        for case in nets.CLASSICS:
            self._step(case)

    def descendants(self) -> None:
        for case in nets.DESCENDANTS:
            self._step(case)

    def random(self) -> None:
        rng = random.Random(self.seed)
        ratios = [self._step(nets.random_case(rng)) for _ in range(10)]
        click.echo(f"| median of those ten, from seed {self.seed} | | | {statistics.median(ratios):.2f} |")

    def avx2(self) -> None:
        if host_target().lanes <= 8:
            click.echo("| held to AVX2: this processor has nothing wider, so see the first rows | | | |")
            return
        for case in nets.RESNET20, nets.RESNET18:
            self._step(case, "AVX2 step", environment={"RESNET_LANES": "8", **rivals.TORCH_AVX2})

    def testing(self) -> None:
        for case in nets.RESNET20, nets.RESNET18, nets.RESNET20.with_batch(1), nets.RESNET18.with_batch(1):
            contenders = {"ours": Contender(partial(ours.forward, case.net()))}
            contenders |= self._torch(rivals.torch_forward, case.net())
            exported = to_onnx(ours.test_net(case.net()))
            contenders["ONNX Runtime"] = Contender(partial(rivals.onnx_runtime_forward, exported))
            report(f"test: {case}", race(contenders, self.rounds))

    def threads(self) -> None:
        for case in nets.RESNET20, nets.RESNET18:
            with data_for(case) as folder:
                counts = {"ours": 2, "one thread": 1}
                sides = {
                    name: Contender(partial(ours.step, case.solver(folder), n)) for name, n in counts.items()
                }
                report(f"two threads: {case}", race(sides, self.rounds))

    def memory(self) -> None:
        """PyTorch is eager and has the default allocator, which is its leanest."""
        for case in nets.RESNET20, nets.RESNET18:
            with data_for(case) as folder:
                actions = partial(ours.step, case.solver(folder)), partial(rivals.torch_step, case.net())
                mine, theirs = (race({"": Contender(action)}, 1)[""].peak_bytes / 1e6 for action in actions)
            click.echo(
                f"| peak memory: {case} | {mine:,.0f} MB | eager {theirs:,.0f} MB | {theirs / mine:.2f} |"
            )

    def depth(self) -> None:
        """Ten times the layers should cost ten times as much."""
        with data_for(nets.DEEP) as folder:
            sides = {
                str(case): Contender(partial(ours.step, case.solver(folder)))
                for case in (nets.DEEP, nets.SHALLOW)
            }
            deep, shallow = (
                f"{milliseconds(result.seconds)} in {result.peak_bytes / 1e6:,.0f} MB"
                for result in race(sides, self.rounds).values()
            )
        click.echo(f"| step: {nets.DEEP} | {deep} | our {nets.SHALLOW.name} {shallow} | |")

    def start(self) -> None:
        with data_for(nets.RESNET20) as folder:
            (folder / "solver.cfg").write_text(to_text(nets.RESNET20.solver(folder)))
            train = [*RESNET, "train", f"-solver={folder}/solver.cfg", "-set=max_iter=1", "-force"]
            for what, action in [
                ("`resnet --help`", partial(command, [*RESNET, "--help"])),
                ("train ResNet-20 for one step, kernels cached", partial(command, train)),
                ("the same, cold", partial(command, train, fresh_cache=True)),
            ]:
                torch = Contender(partial(command, [sys.executable, "-c", "import torch"]))
                report(
                    what, race({"ours": Contender(action), "`import torch`": torch}, self.rounds, warm_up=1)
                )

    def snapshot(self) -> None:
        if not self.caffe:
            click.echo("| snapshots: left out, since CAFFE_PREFIX is not set | | | |")
            return
        case = nets.RESNET50.with_batch(1)
        with data_for(case) as folder:
            for action in "write", "read":
                mine = Contender(partial(ours.snapshot, case.solver(folder), folder, action == "read"))
                sides = {"ours": mine, "Caffe": self._caffe(case, folder, action)}
                if action == "write":  # ours returns only once its files are on the disk
                    sides["Caffe and `sync`"] = self._caffe(case, folder, "write and sync")
                report(f"{action} a ResNet-50 snapshot", race(sides, self.rounds))

    def epochs(self) -> None:
        """One epoch each: the first, in which we too decode every image."""
        if not self.data:
            click.echo("| epochs: left out, since -data is not given | | | |")
            return
        with tempfile.TemporaryDirectory() as name:
            folder, flowers = Path(name), self.data / "flowers"
            _run("data", "convert", self.data / "cifar-10-batches-bin", folder / "cifar")
            _run("gen-net", "cifar10-resnet20", "-data", folder / "cifar", "-out", folder / "lmdb")
            _run("gen-net", "flower-resnet18", "-data", flowers, "-out", folder / "jpeg")
            cifar = rivals.Records, folder / "cifar" / "train_lmdb", folder / "cifar" / "test_lmdb"
            self._epoch("CIFAR-10 LMDB and a test", nets.RESNET20, folder / "lmdb", *cifar)
            self._epoch(
                "flower JPEGs", nets.RESNET18_PLAIN, folder / "jpeg", rivals.Photos, flowers / "train", None
            )

    def tools(self) -> None:
        if not (self.data and self.caffe):
            click.echo("| data tools: left out, since they need -data and CAFFE_PREFIX | | | |")
            return
        commands.data_tools(self.data / "flowers" / "train", self.caffe / "bin", self.rounds)

    def sequences(self) -> None:
        commands.long_sequences(self.rounds)

    def classes(self) -> None:
        commands.many_classes(self.rounds)

    def _epoch(self, what: str, case: Case, run: Path, kind: type, train: Path, test: Path | None) -> None:
        sides = {"ours": Contender(partial(ours.epoch, run / "solver.cfg", bool(test)))}
        action = partial(rivals.torch_epoch, case.net(), kind, train, test, list(self.modes.values()))
        sides["PyTorch's best"] = Contender(action, rivals.TORCH_ENVIRONMENT)
        report(f"epoch: {what}, {case.name}", race(sides, rounds=1, warm_up=0))

    def _step(
        self,
        case: Case,
        what: str = "step",
        bf16: bool = False,
        caffe: bool = False,
        environment: dict[str, str] | None = None,
    ) -> float:
        with data_for(case) as folder:
            sides = {"ours": Contender(partial(ours.step, case.solver(folder)))}
            sides |= self._torch(rivals.torch_step, case.net())
            if bf16 and "+avx512bf16" in host_target().features:  # or else it is emulated
                sides["bf16"] = Contender(
                    partial(rivals.torch_step, case.net(), bf16=True), rivals.TORCH_ENVIRONMENT
                )
            if caffe and self.caffe:
                sides["Caffe"] = self._caffe(case, folder, "step")
            sides = {
                name: Contender(s.prepare, {**s.environment, **(environment or {})})
                for name, s in sides.items()
            }
            return report(f"{what}: {case}", race(sides, self.rounds), against=list(self.modes))

    def _torch(self, action: object, net: pb.NetParameter) -> dict[str, Contender]:
        return {
            mode: Contender(partial(action, net, compiled), rivals.TORCH_ENVIRONMENT)
            for mode, compiled in self.modes.items()
        }

    def _caffe(self, case: Case, folder: Path, action: str) -> Contender:
        solver = case.solver(folder)
        solver.snapshot_prefix = str(folder / "caffe")
        for layer in solver.net_param.layer:
            if layer.pooling_param.HasField("round_mode"):  # Caffe 1.0 lacks it; the weights stay the same
                layer.pooling_param.ClearField("round_mode")
        (folder / "caffe.cfg").write_text(to_text(solver))
        return Contender(
            partial(rivals.caffe, self.caffe, folder / "caffe.cfg", solver.snapshot_prefix, action)
        )


def _run(*arguments: object) -> None:
    subprocess.run([*RESNET, *map(str, arguments)], check=True, capture_output=True)


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS))
@click.option("-rounds", default=3, show_default=True, help="Turns that each side gets.")
@click.option("-eager", is_flag=True, help="Leave out torch.compile, which takes minutes to warm up.")
@click.option("-seed", default=lambda: random.randrange(10**6), type=int, help="For the random nets.")
@click.option(
    "-data", type=click.Path(exists=True, path_type=Path), help="Holds cifar-10-batches-bin/ and flowers/."
)
@click.option(
    "-caffe",
    envvar="CAFFE_PREFIX",
    type=click.Path(exists=True, path_type=Path),
    help="Holds bin/python with pycaffe.",
)
def main(
    groups: tuple[str, ...], rounds: int, eager: bool, seed: int, data: Path | None, caffe: Path | None
) -> None:
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    benchmark = Benchmark(rounds, {"eager": False} | ({} if eager else {"compiled": True}), seed, data, caffe)
    click.echo(TABLE_HEAD)
    for group in groups or GROUPS:
        getattr(benchmark, group)()


if __name__ == "__main__":
    main()
