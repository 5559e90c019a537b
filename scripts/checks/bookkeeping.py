"""What it costs a run to know its data: in a fine-tune on PHOTOS, or else on 20,000 and 200,000 files."""

import argparse
import os
import shutil
import tempfile
import time
import tracemalloc
from pathlib import Path
from unittest.mock import patch

import numpy as np

from resnet_cli import train
from resnet_cli.cli.main import main as resnet
from resnet_cli.data.copies.choosers import Chooser, TestChooser, TrainingChooser
from resnet_cli.data.copies.seen import Seen
from resnet_cli.data.sources.holdout import DEFAULT_HOLDOUT
from resnet_cli.data.sources.open import SourceSpec, open_source

SETTLING_SECONDS = 3  # younger files are not cached


def in_a_fine_tune(photos: Path, folder: Path) -> None:
    """A copy of the photos is new to the cache, so each is decoded."""
    copy, spent, choose = shutil.copytree(photos, folder / "photos"), [], Chooser.__call__

    def timed(*arguments):
        start = time.perf_counter()
        chosen = choose(*arguments)
        spent.append(time.perf_counter() - start)
        return chosen

    resnet(["gen-net", "finetune", "-data", str(copy), "-out", str(folder / "run")], standalone_mode=False)
    time.sleep(SETTLING_SECONDS)
    with patch.object(Chooser, "__call__", timed):
        start = time.perf_counter()
        train(folder / "run" / "solver.cfg")
        total = time.perf_counter() - start
    print(f"Bookkeeping took {sum(spent):.2f} s of {total:.1f} s: {sum(spent) / total:.1%}")


def on_many_files(count: int, folder: Path) -> None:
    """Noise of 16 by 16 pixels, in ten class folders with the default holdout."""
    rng = np.random.default_rng(0)
    for number in range(count):
        if number < 10:
            (folder / str(number)).mkdir(parents=True)
        (folder / str(number % 10) / f"{number}.ppm").write_bytes(b"P6 16 16 255\n" + rng.bytes(768))
    time.sleep(SETTLING_SECONDS)
    source = open_source(SourceSpec("folders", folder, holdout=0))

    def start_a_run() -> tuple[float, int]:
        start, seen = time.process_time(), Seen()
        training = TrainingChooser(seen, threads=1)
        training(source, DEFAULT_HOLDOUT, 0, False)
        testing = TestChooser(seen, threads=1, training=training)
        testing(source, DEFAULT_HOLDOUT, 0, True)
        seen.tests.append(testing.part)
        return time.process_time() - start, seen.to_message().ByteSize()

    (first, size), (later, _) = start_a_run(), start_a_run()
    tracemalloc.start()
    start_a_run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"{count:,} files: {first:.1f} CPU seconds at first, {later:.2f} later, "
        f"{peak / 1e6:.1f} MB of memory, {size / 1e6:.2f} MB in a snapshot"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="?", metavar="PHOTOS")
    photos = parser.parse_args().photos
    with tempfile.TemporaryDirectory() as folder:
        if photos:
            in_a_fine_tune(photos, Path(folder))
            return
        os.environ["RESNET_CACHE"] = os.path.join(folder, "cache")
        for count in 20_000, 200_000:
            on_many_files(count, Path(folder, str(count)))


if __name__ == "__main__":
    main()
