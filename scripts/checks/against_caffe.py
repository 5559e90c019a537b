"""Compare with real Caffe, whose folder is $CAFFE_PREFIX.

python -m scripts.checks.against_caffe random 300     train random nets and solvers on both sides
python -m scripts.checks.against_caffe record         store Caffe's results for the default tests
python -m scripts.checks.against_caffe nets FILE...   run deploy nets on the same random weights
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import lmdb
import numpy as np
from click.testing import CliRunner

from resnet_cli.cli.main import main as resnet
from resnet_cli.config import array_to_blob, blob_to_array, filter_net, load_net, load_weights, to_text
from resnet_cli.config import schema as pb
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.engine.weights import copy_weights
from tests.support.random_nets import random_net, random_solver, random_weights

RECORDING = Path(__file__).parents[2] / "tests/layers/caffe_results.json"
RECORDED_CASES = 42  # each method with each rate policy
RECORDED_VALUES = 12  # of each update and output
TOLERANCE = 0.01
ROUNDING = 2e-7  # of a float32 weight near 1: smaller differences say nothing

Results = dict[str, np.ndarray]


class Caffe:
    """One Caffe process for many jobs, since it takes a second to start."""

    def __init__(self, programs: Path, folder: Path) -> None:
        self.folder = folder
        command = [programs / "python", Path(__file__).with_name("caffe_worker.py")]
        environment = {**os.environ, "GLOG_minloglevel": "2", "PYTHONPATH": ""}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def run(self, kind: str, **arguments: Any) -> Results:
        out = self.folder / "caffe.npz"
        job = json.dumps(dict(kind=kind, arguments=arguments, out=out), default=str)
        print(job, file=self.process.stdin, flush=True)
        if not self.process.stdout.readline():
            raise RuntimeError(f"Caffe stopped on {job}")
        with np.load(out) as results:
            return dict(results)

    def forward(self, net: Path, weight_file: Path, inputs: Results, blobs: list[str]) -> Results:
        np.savez(self.folder / "inputs.npz", **inputs)
        return self.run(
            "forward", net=net, weights=weight_file, inputs=self.folder / "inputs.npz", blobs=blobs
        )


@contextmanager
def started_caffe(programs: Path | None = None) -> Iterator[Caffe]:
    with tempfile.TemporaryDirectory() as folder:
        caffe = Caffe(programs or Path(os.environ["CAFFE_PREFIX"]).expanduser() / "bin", Path(folder))
        with caffe.process:  # closing its input ends it
            yield caffe


def write_weights(path: Path, blobs: Mapping[str, list[np.ndarray]]) -> Path:
    layers = [
        pb.LayerParameter(name=name, blobs=map(array_to_blob, arrays)) for name, arrays in blobs.items()
    ]
    path.write_bytes(pb.NetParameter(layer=layers).SerializeToString())
    return path


def our_forward(definition: pb.NetParameter, weight_file: Path, inputs: Results) -> Results:
    net = Net(
        filter_net(definition, pb.TEST), pb.TEST, {name: x.shape for name, x in inputs.items()}, fill=False
    )
    copy_weights(net, load_weights(weight_file), weight_file.name)
    for name, values in inputs.items():
        net.backend.assign(net.inputs[name], values)
    return {name: np.array(net.backend.to_host(output)) for name, output in net.forward().items()}


class Case:
    """A random net and solver, with their data and first weights, in `folder`.

    Its results are each layer's update after the solver's few steps, and the test net's outputs before them.
    """

    def __init__(self, seed: int, folder: Path) -> None:
        self.draft, self.folder = random_net(seed), folder
        self.solver = random_solver(self.draft, seed)
        self.start = random_weights(Model(filter_net(self.draft.ours, pb.TRAIN), pb.TRAIN), self.draft.values)
        self.weight_file = write_weights(folder / "start.caffemodel", self.start)
        self.first_batch = {name: values[: self.draft.batch] for name, values in self.draft.samples.items()}
        write = self._hdf5 if seed % 5 == 4 and find_spec("h5py") else self._lmdb
        self.data_layers = {name: write(name, values) for name, values in self.draft.samples.items()}

    def ours(self) -> Results:
        flags = ["-solver", self._solver_file(self.draft.ours, "ours"), "-weights", self.weight_file]
        run = CliRunner().invoke(resnet, ["train", *map(str, flags)], catch_exceptions=False)
        if run.exit_code:
            raise RuntimeError(run.output)
        trained = load_weights(self.folder / f"ours_iter_{self.solver.max_iter}.caffemodel")
        blobs = {
            f"{each.name}:{i}": blob_to_array(b) for each in trained.layer for i, b in enumerate(each.blobs)
        }
        return self._updates(blobs) | our_forward(self.draft.ours, self.weight_file, self.first_batch)

    def theirs(self, caffe: Caffe) -> Results:
        solver, net = self._solver_file(self.draft.stock, "stock"), self.folder / "stock_deploy.cfg"
        net.write_text(to_text(self.draft.stock))
        outputs = list(Model(filter_net(self.draft.ours, pb.TEST), pb.TEST).outputs)
        blobs = caffe.run("train", solver=solver, weights=self.weight_file, steps=self.solver.max_iter)
        return self._updates(blobs) | caffe.forward(net, self.weight_file, self.first_batch, outputs)

    def _updates(self, blobs: Results) -> Results:
        return {
            f"update of {name}": np.concatenate(
                [np.ravel(blobs[f"{name}:{i}"] - x) for i, x in enumerate(start)]
            )
            for name, start in self.start.items()
        }

    def _solver_file(self, definition: pb.NetParameter, name: str) -> Path:
        solver = pb.SolverParameter(snapshot_prefix=str(self.folder / name))
        solver.MergeFrom(self.solver)
        solver.net_param.layer.extend(self.data_layers.get(each.name, each) for each in definition.layer)
        path = self.folder / f"{name}_solver.cfg"
        path.write_text(to_text(solver))
        return path

    def _lmdb(self, name: str, values: np.ndarray) -> pb.LayerParameter:
        with (
            lmdb.open(str(self.folder / name), sync=False) as database,
            database.begin(write=True) as records,
        ):
            for index, sample in enumerate(values):
                size = dict(zip(("channels", "height", "width"), sample.shape, strict=True))
                records.put(b"%04d" % index, pb.Datum(float_data=sample.flat, **size).SerializeToString())
        settings = dict(source=str(self.folder / name), batch_size=self.draft.batch, backend="LMDB")
        return pb.LayerParameter(name=name, type="Data", top=[name], data_param=settings)

    def _hdf5(self, name: str, values: np.ndarray) -> pb.LayerParameter:
        import h5py

        with h5py.File(self.folder / f"{name}.h5", "w") as file:
            file[name] = values
        (self.folder / name).write_text(f"{self.folder / name}.h5\n")
        settings = dict(source=str(self.folder / name), batch_size=self.draft.batch)
        return pb.LayerParameter(name=name, type="HDF5Data", top=[name], hdf5_data_param=settings)


def worst_difference(ours: Results, theirs: Results) -> tuple[float, str]:
    """The largest distance between two results, relative to Caffe's, and the name of that result."""

    def distance(name: str) -> float:
        found, expected = ours[name], np.asarray(theirs[name], np.float64)
        if found.shape != expected.shape or not np.isfinite(found).all():
            return np.inf
        floor = ROUNDING * np.sqrt(expected.size) / TOLERANCE
        known = ~np.isnan(expected)  # Caffe 1.0's accuracy of no labels is NaN, where ours is 0
        return float(np.linalg.norm((found - expected)[known]) / (np.linalg.norm(expected[known]) + floor))

    return max((distance(name), name) for name in theirs)


def thinned(results: Results) -> Results:
    """A few evenly spaced values of each result."""
    return {name: x.ravel()[:: -(-x.size // RECORDED_VALUES)] for name, x in results.items()}


def compare_deploy_net(path: Path, caffe: Caffe) -> tuple[float, str]:
    """One image through both programs. A last Softmax is cut off, since it would hide differences."""
    definition = load_net(path)
    if definition.layer[-1].type == "Softmax":
        del definition.layer[-1]
    model, rng = Model(filter_net(definition, pb.TEST), pb.TEST), np.random.RandomState(0)
    drawn = random_weights(model, rng, gain=2)  # with less, only the last layers' biases reach the output
    weight_file = write_weights(caffe.folder / "random.caffemodel", drawn)
    inputs = {name: rng.randn(1, *x.shape[1:]).astype(np.float32) for name, x in model.inputs.items()}
    (caffe.folder / "deploy.cfg").write_text(to_text(definition))
    theirs = caffe.forward(caffe.folder / "deploy.cfg", weight_file, inputs, list(model.outputs))
    return worst_difference(our_forward(definition, weight_file, inputs), theirs)


def report(differences: Iterator[tuple[str, float, str]]) -> None:
    found = []
    for case, difference, name in differences:
        print(f"{case}: {difference:.1e} in {name}" + "  FAILED" * (difference > TOLERANCE), flush=True)
        found.append(difference)
    failed = sum(difference > TOLERANCE for difference in found)
    print(f"{len(found)} cases, {failed} failed; median {np.median(found):.1e}, largest {max(found):.1e}")
    sys.exit(bool(failed))


def cases(seeds: range) -> Iterator[tuple[int, Case]]:
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            yield seed, Case(seed, Path(folder))


@click.group(help=__doc__)
def main() -> None:
    logging.disable(logging.WARNING)  # random nets do many things that are unlikely to be meant


@main.command("random")
@click.argument("count", type=int)
@click.option("--first", default=0, help="The first seed.")
def random_cases(count: int, first: int) -> None:
    with started_caffe() as caffe:
        report(
            (f"seed {seed}", *worst_difference(case.ours(), case.theirs(caffe)))
            for seed, case in cases(range(first, first + count))
        )


@main.command()
def record() -> None:
    with started_caffe() as caffe:
        results = [thinned(case.theirs(caffe)) for _, case in cases(range(RECORDED_CASES))]
    lines = (
        json.dumps({name: [float(f"{v:.4g}") for v in x] for name, x in each.items()}) for each in results
    )
    RECORDING.write_text("[\n" + ",\n".join(lines) + "\n]\n")


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def nets(files: list[Path]) -> None:
    with started_caffe() as caffe:
        report((path.name, *compare_deploy_net(path, caffe)) for path in files)


if __name__ == "__main__":
    main()
