"""Run scripts/pycaffe_examples under real Caffe, whose folder is $CAFFE_PREFIX, and under ours.

python -m scripts.checks.against_pycaffe            compare what they print
python -m scripts.checks.against_pycaffe --record   also store Caffe's side for the default tests
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

TOP = Path(__file__).parents[2]
EXAMPLES = sorted(
    path
    for path in (TOP / "scripts/pycaffe_examples").glob("*.py")
    if path.stem not in ("common", "my_layers")
)
RECORDINGS = TOP / "tests/pycaffe/recorded"
TOLERANCE = 1e-3


def printed(python: Sequence[Any], script: Path, search_path: str = "") -> str:
    environment = {**os.environ, "GLOG_minloglevel": "2", "PYTHONPATH": search_path}
    with tempfile.TemporaryDirectory() as folder:
        command = [*map(str, python), str(script)]
        return subprocess.check_output(command, cwd=folder, env=environment, encoding="utf-8")


def differences(ours: str, theirs: str) -> Iterator[tuple[float, str]]:
    """Each result's largest difference, relative to Caffe's largest value, and its name."""
    for line, their_line in zip(ours.splitlines(), theirs.splitlines(), strict=True):
        (_, found), (name, expected) = json.loads(line), json.loads(their_line)
        if isinstance(expected, dict) and found["shape"] == expected["shape"]:
            (norm, *values), (their_norm, *their_values) = found["numbers"], expected["numbers"]
            size = max(*np.abs(their_values), their_norm / np.prod(expected["shape"]) ** 0.5, 1e-9)
            gaps = [
                abs(norm - their_norm) / max(their_norm, 1e-9),
                *abs(np.subtract(values, their_values)) / size,
            ]
            yield float(np.nan_to_num(gaps, nan=np.inf).max()), name
        else:
            yield (0 if found == expected else np.inf), name


@click.command(help=__doc__)
@click.option("--record", is_flag=True)
def main(record: bool) -> None:
    real, failed = Path(os.environ["CAFFE_PREFIX"]).expanduser() / "bin/python", False
    for script in EXAMPLES:
        theirs = printed([real], script)
        if record:
            (RECORDINGS / f"{script.stem}.jsonl").write_text(theirs, encoding="utf-8", newline="\n")
        found = list(
            differences(printed([sys.executable, "-m", "resnet_cli.caffe"], script, str(TOP)), theirs)
        )
        wrong = [name for difference, name in found if difference > TOLERANCE]
        print(
            f"{script.name}: {len(found)} results, largest difference {max(found)[0]:.1e}",
            *wrong,
            sep="\n  FAILED ",
        )
        failed |= bool(wrong)
    sys.exit(failed)


if __name__ == "__main__":
    main()
