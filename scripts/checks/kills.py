"""Kill a run again and again, resume it with `-snapshot latest`, and compare it with an unbroken run.

    python -m scripts.checks.kills --kills 100

The net has dropout, BatchNorm, shuffling, augmentation and weight averaging. A kill waits for a random
moment, or for the log to announce a snapshot.
"""

import argparse
import csv
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support.tiny_run import train_command, weights_in, write_run

ITERATIONS_PER_KILL = 40
# On Windows, SIGTERM ends a process at once, and the others cannot be sent to a single one.
SIGNALS = [signal.SIGTERM] if sys.platform == "win32" else [signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
KILLED = 1  # the status that Windows then gives


def kill_once(command: list[str], number: signal.Signals, rng: random.Random) -> str:
    """Returns what the log last said before the signal, or "finished"."""
    cue, lines_to_pass = rng.choice([("Snapshotting solver", rng.randrange(3)), ("] ", rng.randrange(20))])
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "Learning Rate Policy" in line)
        cues = (line for line in run.stderr if cue in line)
        lines = [next(cues, "") for _ in range(lines_to_pass + 1)]
        time.sleep(rng.random() * 0.002)
        run.send_signal(number)
        rest = run.stderr.read()
    statuses = 0, KILLED if sys.platform == "win32" else -number
    if "Traceback" in rest or (run.returncode not in statuses and "Optimization Done" not in rest):
        raise AssertionError(f"{number.name} ended the run with status {run.returncode}:\n{rest}")
    return "finished" if not lines[-1] else "at a snapshot" if "Snapshotting" in lines[-1] else "elsewhere"


def metrics_without_times(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return [row | {"seconds": ""} for row in csv.DictReader(file)]


def check(folder: Path, kills: int, seed: int = 0) -> Counter[str]:
    solver, rng, iterations = write_run(folder), random.Random(seed), kills * ITERATIONS_PER_KILL

    def command(name: str) -> list[str]:
        fields = dict(max_iter=iterations, snapshot=3, ema_decay=0.9, keep_last=3, test_whole_set="true")
        return train_command(solver, "-snapshot", "latest", snapshot_prefix=folder / name, **fields)

    moments = Counter(
        kill_once(command("broken"), SIGNALS[kill % len(SIGNALS)], rng) for kill in range(kills)
    )
    for name in ("broken", "unbroken"):
        subprocess.run(command(name), check=True, capture_output=True)
    broken, unbroken = (folder / f"{name}_iter_{iterations}.caffemodel" for name in ("broken", "unbroken"))
    assert weights_in(broken).tobytes() == weights_in(unbroken).tobytes(), "the weights differ"
    rows = [metrics_without_times(folder / f"{name}_metrics.csv") for name in ("broken", "unbroken")]
    assert rows[0] == rows[1], "the metrics differ"
    assert not list(folder.glob(".*.partial")), "half-written files are left"
    return moments


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        moments = check(Path(scratch), arguments.kills, arguments.seed)
    print(
        f"{arguments.kills} kills {dict(moments)}: weights and metrics equal the unbroken run's, bit for bit."
    )
