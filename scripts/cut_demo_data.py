"""Cut the Fashion-MNIST sample that the demo trains on from the whole set.

    python scripts/cut_demo_data.py /usr/share/datasets/fashion-mnist

The folder is the one that Debian's dataset-fashion-mnist or `resnet data download fashion-mnist` makes.
"""

import gzip
import sys
from pathlib import Path

import numpy as np

from resnet_cli.data import DEMO_DATA
from resnet_cli.data.decoding import Pixels
from resnet_cli.data.sources.binaries import open_idx
from resnet_cli.data.sources.download import FASHION_CLASSES
from resnet_cli.data.sources.text import write_class_names

PER_CLASS = {"train": 700, "t10k": 100}


def write_idx(path: Path, values: Pixels) -> None:
    header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + values.astype(np.uint8).tobytes(), mtime=0))


def main(whole_set: Path) -> None:
    for part, count in PER_CLASS.items():
        source = open_idx(whole_set, test=part == "t10k")
        firsts = [np.flatnonzero(source.all_labels() == label)[:count] for label in range(10)]
        images, labels = source.read(np.sort(np.concatenate(firsts)))
        write_idx(DEMO_DATA / f"{part}-images-idx3-ubyte.gz", np.asarray(images)[..., 0])
        write_idx(DEMO_DATA / f"{part}-labels-idx1-ubyte.gz", labels)
    write_class_names(DEMO_DATA, FASHION_CLASSES)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
