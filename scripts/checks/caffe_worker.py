"""Runs jobs in real Caffe, on its own Python 3.6: one JSON job a line in, one line out when it is done."""

import json
import sys

import caffe
import numpy as np


def train(solver, weights, steps):
    """Each parameter blob after some steps."""
    running = caffe.get_solver(solver)
    running.net.copy_from(weights)
    running.step(steps)
    return {
        f"{name}:{i}": np.array(blob.data)
        for name, blobs in running.net.params.items()
        for i, blob in enumerate(blobs)
    }


def forward(net, weights, inputs, blobs):
    """The named blobs after one pass in the TEST phase."""
    running = caffe.Net(net, caffe.TEST, weights=weights)
    for name, values in np.load(inputs).items():
        running.blobs[name].reshape(*values.shape)
        running.blobs[name].data[...] = values
    running.forward()
    return {name: np.array(running.blobs[name].data) for name in blobs}


if __name__ == "__main__":
    for line in sys.stdin:
        job = json.loads(line)
        np.savez(job["out"], **{"train": train, "forward": forward}[job["kind"]](**job["arguments"]))
        print("done", flush=True)
