"""Train a small ResNet on the bundled images, and test it: `python -m scripts.demo`."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    folders = (Path("runs", f"demo{number}") for number in itertools.chain([""], itertools.count(2)))
    run = next(folder for folder in folders if not os.path.lexists(folder))  # the demo deletes nothing
    for words in ["gen-net", "demo", "-out", run], ["train", "-solver", run / "solver.cfg"], ["test", run]:
        print("resnet", *words, flush=True)
        if status := subprocess.call([sys.executable, "-m", "resnet_cli", *words]):
            sys.exit(status)
