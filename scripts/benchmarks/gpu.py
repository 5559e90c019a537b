"""Time a training step on a GPU against PyTorch, eager and compiled, at equal precision.

Ours is the solver's whole step: reading, augmenting and uploading a batch, both passes and the update.
PyTorch gets one batch that is already on the card, channels-last, cuDNN's autotuner and fused SGD.
The images are random, in an LMDB of raw 32-pixel or 256-pixel images.
"""

import tempfile
from functools import partial
from pathlib import Path

import click

from resnet_cli import Solver
from resnet_cli.backends.cuda import PRECISIONS, open_gpu
from resnet_cli.config import schema as pb
from resnet_cli.presets import datasets
from resnet_cli.presets.generate import SOLVER, generate
from scripts.benchmarks import rivals
from scripts.benchmarks.harness import TABLE_HEAD, Action, Contender, race, report
from scripts.benchmarks.nets import write_random_lmdb

ROUNDS = 7
QUEUED_STEPS = 20  # between waits for the card


def write_run(preset: str, folder: Path, batch_size: int) -> pb.NetParameter:
    """Write the run's files, and return its net with an Input layer."""
    count, side, classes = (10_000, 32, 10) if preset.startswith("cifar") else (1000, 256, 1000)
    write_random_lmdb(folder / "data", count, (3, side, side), 10)
    run = generate(preset, folder, datasets.read(folder / "data", holdout=0.1), batch_size, classes=classes)
    for layer in run.net.layer[:2]:  # as in Caffe's ImageNet recipe, a crop and a mirror
        layer.transform_param.ClearField("resize")
        layer.transform_param.ClearField("random_resized_crop")
    run.write()
    run.deploy.layer[0].input_param.shape[0].dim[0] = batch_size
    return run.deploy


def queued(step: Action, wait: Action) -> Action:
    def run() -> None:
        for _ in range(QUEUED_STEPS):
            step()
        wait()

    return run


def our_steps(solver_file: Path, precision: str) -> Action:
    solver = Solver(solver_file, open_gpu(0, precision), seed=0)
    return queued(solver.step, solver.backend.synchronize)


def torch_steps(net: pb.NetParameter, precision: str, compiled: bool) -> Action:
    import torch

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    return queued(rivals.torch_step(net, compiled, device="cuda"), torch.cuda.synchronize)


@click.command(help=__doc__)
@click.argument("preset", default="cifar10-resnet20")
@click.option("-batch-size", default=128, show_default=True)
@click.option("-precision", type=click.Choice(PRECISIONS), default="tf32", show_default=True)
@click.option("-eager", is_flag=True, help="Leave out torch.compile.")
def main(preset: str, batch_size: int, precision: str, eager: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        net = write_run(preset, Path(folder), batch_size)
        sides = {"ours": Contender(partial(our_steps, Path(folder, SOLVER), precision))}
        for mode in ["eager"] if eager else ["eager", "compiled"]:
            sides[mode] = Contender(partial(torch_steps, net, precision, mode == "compiled"))
        results = race(sides, ROUNDS)
    steps = {name: each._replace(seconds=each.seconds / QUEUED_STEPS) for name, each in results.items()}
    click.echo(TABLE_HEAD)
    report(f"step: {preset}, batch {batch_size}, {precision}", steps)


if __name__ == "__main__":
    main()
