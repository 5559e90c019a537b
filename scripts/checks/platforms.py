"""Train a tiny run on each platform, move it, and test its snapshot on all of them with the compiled kernels.

    python -m scripts.checks.platforms windows arm

Each platform also checks every kernel against the reference. foreign_python.sh supplies the Pythons.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.tiny_run import write_run

FOREIGN_PYTHON = Path(__file__).with_name("foreign_python.sh")
TOP = Path(__file__).parents[2]


def python(platform: str, *arguments: str, folder: Path = TOP) -> str:
    program = [sys.executable] if platform == "linux" else [FOREIGN_PYTHON, platform]
    done = subprocess.run([*program, *arguments], cwd=folder, input="", capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{platform}: {' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def trained_on(platform: str, scratch: Path) -> Path:
    """The run's folder. Its names have spaces and accents, and its configs have relative paths."""
    folder = scratch / f"{platform} café"
    for config in write_run(folder), folder / "net.cfg":
        config.write_text(config.read_text(encoding="utf-8").replace(f"{folder}/", ""), encoding="utf-8")
    python(platform, "-m", "resnet_cli", "train", "-solver", "solver.cfg", "-threads", "2", folder=folder)
    return folder.rename(scratch / f"moved from {platform}")


def main(platforms: list[str]) -> None:
    for platform in platforms:
        report = python(
            platform, "-m", "pytest", "-q", "tests/backends/test_platforms.py", "-k", "every_kernel"
        )
        print(f"kernels on {platform}: {report.splitlines()[-1]}")
    platforms = ["linux", *platforms]
    with tempfile.TemporaryDirectory() as scratch:
        results = []
        for trainer in platforms:
            run = trained_on(trainer, Path(scratch))
            for tester in platforms:
                report = python(
                    tester, "-m", "resnet_cli", "test", "-snapshot", run.name, "-json", folder=run.parent
                )
                results.append(outputs := json.loads(report)["outputs"])
                print(f"trained on {trainer}, tested on {tester}: {outputs}")
    if not all(math.isclose(each[name], results[0][name], rel_tol=1e-4) for each in results for name in each):
        sys.exit("The results differ.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("platforms", nargs="+", choices=["windows", "arm"])
    main(parser.parse_args().platforms)
