"""What is timed on our side. Each function prepares an action in the contender's process."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np

from resnet_cli import Net, Solver, backends
from resnet_cli.config import schema as pb
from resnet_cli.runs.snapshot_format import read_snapshot
from resnet_cli.training.snapshot import Saver, restore
from scripts.benchmarks.harness import Action


def _solver(config: pb.SolverParameter | Path, threads: int | None = None) -> Solver:
    logging.disable(logging.WARNING)
    solver = Solver(config, backends.select(threads=threads))
    solver.load()
    return solver


def step(config: pb.SolverParameter, threads: int | None = None) -> Action:
    """The real loop: reading and transforming a batch, both passes and the update."""
    return _solver(config, threads).step


def epoch(config: Path, with_test: bool) -> Action:
    solver = _solver(config)

    def run() -> None:
        for _ in range(solver.fed.size // solver.fed.batch_size):
            solver.step()
        solver.check()
        if with_test:
            solver.testers[0].run()

    return run


def test_net(definition: pb.NetParameter) -> Net:
    """With random inputs, and statistics that leave BatchNorm's input as it is."""
    net = Net(definition, pb.TEST)
    net.inputs["data"][...] = np.random.default_rng(0).standard_normal(net.inputs["data"].shape)
    for layer in net.model.layers:
        for statistic in net.params[layer.name][1:] if layer.uses_stored_statistics else ():
            statistic[...] = 1
    return net


def forward(definition: pb.NetParameter) -> Action:
    net = test_net(definition)
    return lambda: net.forward(same_weights=True)


def snapshot(config: pb.SolverParameter, folder: Path, reading: bool) -> Action:
    solver, state = _solver(config), folder / "ours.solverstate"
    saver = Saver(solver)

    def write() -> None:
        saver.save(state.with_suffix(".caffemodel"), state, pb.RunRecord())

    write()
    return (lambda: restore(solver, read_snapshot(state))) if reading else write
