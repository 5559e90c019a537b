"""What the examples share. Like them, it runs on Python 3.6 with real pycaffe as well as with ours."""

import json

import caffe
import numpy as np
from caffe import layers as L
from caffe import params as P
from caffe.proto import caffe_pb2
from PIL import Image

SHOWN_VALUES = 12


def show(name, value):
    """Print one result as a line of JSON. An array is shown by its shape, its norm and a few values."""
    if isinstance(value, np.ndarray):
        flat = value.ravel().astype(float)
        some = flat[:: max(1, -(-flat.size // SHOWN_VALUES))]
        numbers = [float(f"{x:.6g}") for x in (np.linalg.norm(flat), *some)]
        value = {"shape": list(value.shape), "numbers": numbers}
    print(json.dumps([name, value]))


def write(path, message):
    with open(path, "w") as file:
        file.write(str(message))
    return path


def write_solver(path, **fields):
    usual = dict(base_lr=0.01, momentum=0.9, weight_decay=0.0005, lr_policy="fixed", max_iter=100)
    usual.update(fields)
    return write(path, caffe_pb2.SolverParameter(**usual))


def randomize(net, seed=0):
    """The two programs' fillers draw different numbers, so the examples draw their own."""
    rng = np.random.RandomState(seed)
    for blobs in net.params.values():
        for blob in blobs:
            fan_in = blob.count // blob.num if len(blob.shape) > 1 else 100
            blob.data[...] = rng.randn(*blob.shape) * np.sqrt(2 / fan_in)


def bars(count, size=16, seed=0):
    """Noisy (count, size, size, 3) pictures of bytes. The label, 0 to 3, says where a bright bar lies."""
    rng = np.random.RandomState(seed)
    labels, images = rng.randint(4, size=count), rng.randint(120, size=(count, size, size, 3))
    for index, label in enumerate(labels):
        np.rot90(images[index], label)[2:5] += 130
    return images.astype(np.uint8), labels


def image_list(name, count, seed=0):
    """Write pictures, and their list for an ImageData layer."""
    images, labels = bars(count, seed=seed)
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"{name}{index}.png")
    return write(name + ".txt", "".join(f"{name}{i}.png {label}\n" for i, label in enumerate(labels)))


def image_net(source, batch=8):
    n = caffe.NetSpec()
    scaling = dict(mean_value=90, scale=1 / 64)
    n.data, n.label = L.ImageData(source=source, batch_size=batch, transform_param=scaling, ntop=2)
    return n


def input_net(*shape):
    n = caffe.NetSpec()
    n.data = L.Input(shape=dict(dim=list(shape)))
    return n


def add_lenet(n, classes=4, head="score", lr_mult=1):
    """Two convolutions and two inner products on n.data. Returns the class scores."""
    rates = [dict(lr_mult=lr_mult), dict(lr_mult=2 * lr_mult)]
    n.conv1 = L.Convolution(n.data, num_output=6, kernel_size=3, param=rates)
    n.relu1 = L.ReLU(n.conv1, in_place=True)
    n.pool1 = L.Pooling(n.relu1, pool=P.Pooling.MAX, kernel_size=2, stride=2)
    n.conv2 = L.Convolution(n.pool1, num_output=8, kernel_size=3, param=rates)
    n.pool2 = L.Pooling(n.conv2, pool=P.Pooling.AVE, kernel_size=2, stride=2)
    n.fc = L.InnerProduct(n.pool2, num_output=16)
    n.relu2 = L.ReLU(n.fc, in_place=True)
    n[head] = L.InnerProduct(n.relu2, num_output=classes)
    return n[head]
