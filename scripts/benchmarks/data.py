"""Time the training data layer of a net on its own, and watch the memory of the process.

    python -m scripts.benchmarks.data NET [EPOCHS]

Times are processor time, loader threads included.
"""

import resource
import sys
import time
from contextlib import closing

import numpy as np

from resnet_cli.config import filter_net, load_net
from resnet_cli.config import schema as pb
from resnet_cli.data import FEED_TYPES, open_feed
from resnet_cli.ops.graph import laid_out


def peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main(net: str, epochs: str = "2") -> None:
    layer = next(layer for layer in filter_net(load_net(net), pb.TRAIN).layer if layer.type in FEED_TYPES)
    start = time.process_time()
    with closing(open_feed(layer, pb.TRAIN, seed=0)) as feed:
        print(f"opened {feed.size} samples in {time.process_time() - start:.2f} s, peak {peak_mb()} MB")
        outputs = [laid_out(np.empty(np.prod(shape), np.float32), shape) for shape in feed.shapes]
        batches = max(1, feed.size // feed.batch_size)
        for epoch in range(int(epochs)):
            start = time.process_time()
            for batch in range(epoch * batches, (epoch + 1) * batches):
                feed.fill(batch * feed.batch_size, outputs)
            milliseconds = (time.process_time() - start) / batches * 1000
            print(
                f"epoch {epoch + 1}: {milliseconds:.2f} ms a batch of {feed.batch_size}, peak {peak_mb()} MB"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
