"""Whole commands other than training, each beside what should bound its time."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from resnet_cli import Classifier
from resnet_cli.config import schema as pb
from resnet_cli.config import to_text
from resnet_cli.config.netspec import fill
from scripts.benchmarks import nets
from scripts.benchmarks.harness import RESNET, Action, Contender, command, race, report

STRETCH = ["-resize_height=256", "-resize_width=256"]
LISTINGS = 4  # how often the larger database holds each photo
FILES, CLASSES = 60_000, 20_000


def data_tools(photos: Path, caffe: Path, rounds: int) -> None:
    """`data convert` and `data mean` against the tools in the folder `caffe`."""
    files = sorted(photos.absolute().glob("*/*.jpg"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        listing, database, mean = folder / "list.txt", folder / "lmdb", folder / "mean"

        def write_list(copies: int) -> None:
            listing.write_text("".join(f"{file} 0\n" for file in files * copies), encoding="utf-8")

        def converters(flags: list[str]) -> dict[str, list[str]]:
            return {
                "ours": [*RESNET, "data", "convert", *flags, str(listing)],
                "Caffe": [str(caffe / "convert_imageset"), *flags, "", str(listing)],
            }

        write_list(1)
        for what, flags in ("to 256 px", STRETCH), ("kept as JPEGs", ["-encoded"]):
            sides = {
                name: Contender(partial(_conversion, words, folder / name))
                for name, words in converters(flags).items()
            }
            report(f"`data convert`: {len(files):,} photos {what}", race(sides, rounds, warm_up=0))
        for copies in 1, LISTINGS:
            write_list(copies)
            shutil.rmtree(database, ignore_errors=True)
            command([*converters(STRETCH)["ours"], str(database)])()
            tools = {"ours": [*RESNET, "data", "mean"], "Caffe": [str(caffe / "compute_image_mean")]}
            sides = {
                name: Contender(partial(command, [*tool, str(database), str(mean)]))
                for name, tool in tools.items()
            }
            report(f"`data mean`: {len(files) * copies:,} images of 256 px", race(sides, rounds, warm_up=1))


def _conversion(words: list[str], folder: Path) -> Action:
    """Each call writes a database of its own, so that no time goes into deleting one."""
    folder.mkdir(exist_ok=True)
    return lambda: command([*words, str(Path(tempfile.mkdtemp(dir=folder), "lmdb"))])()


def long_sequences(rounds: int) -> None:
    """Ten times the steps should take at most ten times as long."""
    with tempfile.TemporaryDirectory() as name:
        sides = {
            side: Contender(partial(command, _one_step(_lstm(steps), Path(name, str(steps)))))
            for side, steps in (("ours", 2000), ("200 steps", 200))
        }
        report("train an LSTM of 2,000 steps for one iteration", race(sides, rounds, warm_up=1))


def _lstm(steps: int, streams: int = 4, inputs: int = 8, width: int = 16) -> pb.SolverParameter:
    net = pb.NetParameter()
    shapes = [dict(dim=[steps, streams, *rest]) for rest in ([inputs], [], [width])]
    data = net.layer.add(name="data", type="DummyData", top=["x", "cont", "target"])
    fill(data, dummy_data_param=dict(shape=shapes, data_filler=[dict(value=1)]))
    lstm = net.layer.add(name="lstm", type="LSTM", bottom=["x", "cont"], top=["y"])
    fill(lstm, recurrent_param=dict(num_output=width, weight_filler=dict(type="xavier")))
    net.layer.add(name="loss", type="EuclideanLoss", bottom=["y", "target"], top=["loss"])
    return pb.SolverParameter(net_param=net, base_lr=1e-3, lr_policy="fixed", solver_mode="CPU")


def _one_step(solver: pb.SolverParameter, folder: Path) -> list[str]:
    """The command that trains for one iteration in `folder`."""
    folder.mkdir()
    (folder / "solver.cfg").write_text(to_text(solver), encoding="utf-8")
    return [*RESNET, "train", f"-solver={folder / 'solver.cfg'}", "-set=max_iter=1", "-force"]


def many_classes(rounds: int) -> None:
    """`predict` should take little longer than its net."""
    case = replace(nets.RESNET20, classes=CLASSES)
    with tempfile.TemporaryDirectory() as name:
        data, run, images = (Path(name, part) for part in ("data", "run", "images"))
        case.write_data(data)
        solver = case.solver(data)
        solver.net_param.layer[0].transform_param.channel_order = pb.RGB
        command(_one_step(solver, run))()
        images.mkdir()
        rng = np.random.default_rng(0)
        for number in range(FILES):
            Image.fromarray(rng.integers(0, 256, (32, 32, 3), np.uint8)).save(images / f"{number}.jpg")
        _net_alone(run, images=1)()  # compiles the kernels
        sides = {
            "ours": Contender(partial(command, [*RESNET, "predict", f"-weights={run}", str(images), "-csv"])),
            "its net alone": Contender(partial(_net_alone, run, FILES)),
        }
        what = f"`predict`: {FILES:,} JPEGs of 32 px, ResNet-20 with {CLASSES:,} classes"
        report(what, race(sides, rounds, warm_up=0))


def _net_alone(run: Path, images: int) -> Action:
    classifier = Classifier(run)
    batch = classifier.batch_size_for(FILES)
    net = classifier.net.with_batch(batch)
    net.forward()

    def passes() -> None:
        for _ in range(0, images, batch):
            net.forward(same_weights=True)

    return passes
