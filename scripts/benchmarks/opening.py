"""Time the opening of a large set, as class folders and as tables.

    python -m scripts.benchmarks.opening FOLDER [FILES]

FOLDER is filled with tiny images if it is empty.
"""

import io
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from resnet_cli.data import describe

CLASSES = 100


def write_set(folder: Path, count: int) -> None:
    """A tenth of it is the test part."""
    rng, rows = np.random.default_rng(0), {"train": [], "val": []}
    for index in range(count):
        part, label = "val" if index // CLASSES % 10 == 0 else "train", index % CLASSES
        name = f"{part}/class{label}/{index}.png"
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = io.BytesIO()
        Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8)).save(content, "PNG")
        (folder / name).write_bytes(content.getvalue())
        rows[part].append((name, label))
    for part, each in rows.items():
        (folder / f"{part}.txt").write_text("".join(f"{x} {y}\n" for x, y in each), encoding="utf-8")
        lines = "".join(f"{x},class{y}\n" for x, y in each)
        (folder / f"{part}.csv").write_text(f"file,label\n{lines}", encoding="utf-8")


def main(folder: Path, count: int = 200_000) -> None:
    if not folder.exists() or not any(folder.iterdir()):
        write_set(folder, count)
    for path in folder, folder / "train.txt", folder / "train.csv":
        start = time.process_time()
        data = describe(path)
        print(f"{path}: {data.train.size + data.test.size:,} images, {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
