"""Watch the memory of a long run on a large LMDB of CIFAR-sized images (Linux only).

    python -m scripts.checks.flat_memory --iterations 20000 --images 500000

The figure is anonymous resident memory: pages of the mapped LMDB are the system's cache, not the run's.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.tiny_run import train_command, write_lmdb, write_run

READINGS = 10
ALLOWED_GROWTH = 1.05  # from the third reading: the allocator settles over the first two tests


def anonymous_megabytes(pid: int) -> float:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def watch(folder: Path, iterations: int, images: int) -> list[float]:
    solver, interval = write_run(folder, batch=128), iterations // READINGS
    shutil.rmtree(folder / "train")
    write_lmdb(folder / "train", images, side=32)
    every = dict(display=interval, test_interval=interval, snapshot=interval)
    command, readings = train_command(solver, max_iter=iterations, keep_last=1, **every), []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        for line in run.stderr:
            if shown := re.search(r"Iteration (\d+), lr", line):
                readings.append(anonymous_megabytes(run.pid))
                print(f"iteration {shown[1]:>7}: {readings[-1]:7.1f} MB", flush=True)
    if run.returncode:
        sys.exit(f"The run failed: {line}")
    return readings


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--iterations", type=int, default=20_000)
    parser.add_argument("--images", type=int, default=500_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        _, _, settled, *later = watch(Path(scratch), arguments.iterations, arguments.images)
    print(f"Growth after the third reading: {max(later) / settled - 1:+.1%}")
    sys.exit(max(later) > settled * ALLOWED_GROWTH)
