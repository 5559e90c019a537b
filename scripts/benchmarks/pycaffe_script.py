"""What scripts.benchmarks.pycaffe times, under either pycaffe: one call for each line that it reads."""

import sys

import caffe
import numpy as np


def forward(path, feature=None):
    net = caffe.Net(path, caffe.TEST)
    for layer in net.layers:
        for statistic in list(layer.blobs)[1:] if layer.type == "BatchNorm" else ():
            statistic.data[...] = 1
    images = np.random.RandomState(0).randn(*net.blobs["data"].shape).astype(np.float32)

    def run():
        net.blobs["data"].data[...] = images
        net.forward()["scores"].argmax()
        if feature:
            net.blobs[feature].data.sum()

    return run


def step(path):
    solver = caffe.SGDSolver(path)

    def run():
        solver.step(1)
        float(solver.net.blobs["loss"].data)

    return run


if __name__ == "__main__":
    action = {"forward": forward, "step": step}[sys.argv[1]](*sys.argv[2:])
    for _ in sys.stdin:
        action()
        print("done", flush=True)
