"""Time a training step on a GPU against PyTorch, eager and compiled, at equal precision.

Ours is the solver's whole step: reading, augmenting and uploading a batch, both passes and the update.
PyTorch gets one batch that is already on the card, channels-last, cuDNN's autotuner and fused SGD.
The images are random, and stored as CIFAR's batches or as an LMDB of raw 256-pixel images.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

import click
import numpy as np
import torch
from peers.torch_net import torch_twin

from resnet_cli import Solver
from resnet_cli.backends.cuda import PRECISIONS, open_gpu
from resnet_cli.config import schema as pb
from resnet_cli.data.database import write_lmdb
from resnet_cli.presets import datasets
from resnet_cli.presets.generate import SOLVER, generate

ROUNDS = 7
ROUND_SECONDS = 0.25
WARM_UP_STEPS = 5

Step = Callable[[], None]


def write_cifar(folder: Path, rng: np.random.Generator) -> int:
    """Returns the number of classes."""
    records = rng.integers(256, size=(10_000, 1 + 3 * 32 * 32), dtype=np.uint8)
    records[:, 0] %= 10
    records.tofile(folder / "data_batch_1.bin")
    return 10


def write_photos(folder: Path, rng: np.random.Generator) -> int:
    size = dict(channels=3, height=256, width=256)
    datums = (pb.Datum(**size, data=rng.bytes(3 * 256 * 256), label=index % 10) for index in range(1000))
    write_lmdb(folder, [[(b"%04d" % key, datum.SerializeToString()) for key, datum in enumerate(datums)]])
    return 1000


def write_run(preset: str, folder: Path, batch_size: int) -> Path:
    (data := folder / "data").mkdir()
    classes = (write_cifar if preset.startswith("cifar") else write_photos)(data, np.random.default_rng(0))
    run = generate(preset, folder, datasets.read(data, holdout=0.1), batch_size, classes=classes)
    for layer in run.net.layer[:2]:  # as in Caffe's ImageNet recipe, a crop and a mirror
        layer.transform_param.ClearField("resize")
        layer.transform_param.ClearField("random_resized_crop")
    run.write()
    return folder / SOLVER


def torch_step(solver: Solver, compiled: bool) -> Step:
    module, config = torch_twin(solver.net.model).cuda(), solver.config
    optimizer = torch.optim.SGD(
        module.parameters(), 0.01, config.momentum, weight_decay=config.weight_decay, fused=True
    )
    shape = solver.net.inputs["data"].shape
    images = torch.randn(shape, device="cuda").contiguous(memory_format=torch.channels_last)
    labels = torch.randint(2, shape[:1], device="cuda")

    def loss(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(module(images)[0], labels)

    forward = torch.compile(loss, mode="reduce-overhead") if compiled else loss

    def step() -> None:
        optimizer.zero_grad()
        forward(images, labels).backward()
        optimizer.step()

    return step


def seconds_a_step(step: Step, count: int) -> float:
    torch.cuda.synchronize()  # of the whole card
    start = time.perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


def race(steps: Mapping[str, Step]) -> dict[str, list[float]]:
    """The contestants take turns, so that a change in the machine's load hits them alike."""
    for step in steps.values():
        seconds_a_step(step, WARM_UP_STEPS)
    counts = {name: 10 + int(ROUND_SECONDS / seconds_a_step(step, 10)) for name, step in steps.items()}
    rounds = [{name: seconds_a_step(steps[name], counts[name]) for name in steps} for _ in range(ROUNDS)]
    return {name: [each[name] for each in rounds] for name in steps}


@click.command(help=__doc__)
@click.argument("preset", default="cifar10-resnet20")
@click.option("-batch-size", default=128, show_default=True)
@click.option("-precision", type=click.Choice(PRECISIONS), default="tf32", show_default=True)
@click.option("-eager", is_flag=True, help="Leave out torch.compile.")
def main(preset: str, batch_size: int, precision: str, eager: bool) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(
            Solver(write_run(preset, Path(folder), batch_size), open_gpu(0, precision), seed=0)
        ) as solver,
    ):
        steps = {"resnet": solver.step, "PyTorch eager": torch_step(solver, compiled=False)}
        times = race(steps | ({} if eager else {"torch.compile": torch_step(solver, compiled=True)}))
        solver.check()
    print(f"{preset}, batch {batch_size}, {precision}, {torch.cuda.get_device_name()}")
    for name, seconds in times.items():
        median, ours = statistics.median(seconds), statistics.median(times["resnet"])
        spread = f"{1e3 * min(seconds):.2f} to {1e3 * max(seconds):.2f}"
        print(f"{name:>15} {1e3 * median:7.2f} ms ({spread})  {median / ours:.2f} times ours")


if __name__ == "__main__":
    main()
