"""Compare two one-thread ranks with one process: images a second, and the last test on the same samples.

    python -m scripts.checks.mpi_scaling run/solver.cfg --iterations 200

The one process takes each iteration's two batches in turn (iter_size 2). It needs two idle cores.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.support.tiny_run import train_command

READINGS = 10


def measure(launcher: list[str], solver: Path, iterations: int, iter_size: int) -> tuple[float, str]:
    """The median iterations a second, and the outputs of the last test."""
    with tempfile.TemporaryDirectory() as scratch:
        schedule = dict(max_iter=iterations, test_interval=iterations, display=max(iterations // READINGS, 1))
        fixed = dict(random_seed=1, test_initialization="false", snapshot=0, snapshot_prefix=f"{scratch}/run")
        command = train_command(solver, "-threads=1", iter_size=iter_size, **schedule, **fixed)
        run = subprocess.run([*launcher, *command], capture_output=True, text=True, check=True)
    speeds = map(float, re.findall(r"\((\S+) iter/s", run.stderr)[1:])  # the first includes starting up
    return statistics.median(speeds), ", ".join(re.findall(r"\S+ = \S+", run.stdout))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("solver", type=Path)
    parser.add_argument("--iterations", type=int, default=200)
    arguments = parser.parse_args()
    alone, outputs = measure([], arguments.solver, arguments.iterations, iter_size=2)
    print(f"1 process: {alone:.3f} iterations/s; {outputs}", flush=True)
    paired, outputs = measure(["mpiexec", "-n", "2"], arguments.solver, arguments.iterations, iter_size=1)
    print(f"2 ranks:   {paired:.3f} iterations/s; {outputs}\nSpeed-up: {paired / alone:.2f}")
