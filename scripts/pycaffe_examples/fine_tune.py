"""Give a trained net a new head, train that with the first layers frozen, and use the result."""

import caffe
import numpy as np
from caffe import layers as L
from common import add_lenet, bars, image_list, image_net, input_net, randomize, show, write, write_solver

n = input_net(1, 3, 16, 16)
add_lenet(n, classes=10)
pretrained = caffe.Net(write("pretrained.prototxt", n.to_proto()), caffe.TEST)
randomize(pretrained)
pretrained.save("pretrained.caffemodel")

n = image_net(image_list("train", 24))
n.loss = L.SoftmaxWithLoss(add_lenet(n, head="new_score", lr_mult=0), n.label)
path = write_solver(
    "solver.prototxt", net=write("train.prototxt", n.to_proto()), type="Nesterov", iter_size=2
)
solver = caffe.get_solver(path)
solver.net.copy_from("pretrained.caffemodel")
for _ in range(4):
    solver.step(1)
    show("loss", solver.net.blobs["loss"].data.copy())
for name, blobs in solver.net.params.items():
    show(name, blobs[0].data)
solver.net.save("tuned.caffemodel")

n = caffe.NetSpec()
n.data = L.DummyData(shape=dict(dim=[1, 3, 16, 16]))
n.prob = L.Softmax(add_lenet(n, head="new_score"))
net = caffe.Net(write("deploy.prototxt", n.to_proto()), "tuned.caffemodel", caffe.TEST)
net.blobs["data"].data[0, ...] = bars(1)[0][0].transpose(2, 0, 1) / 64 - 1.4
show("from conv1 on", net.forward(start="conv1")["prob"])
net.share_with(solver.net)
solver.step(2)
show("with the solver's weights", net.forward()["prob"])

# Data from arrays, in a net whose BatchNorm gathers statistics.
images, labels = bars(12)
images, labels = np.ascontiguousarray(images.transpose(0, 3, 1, 2) / 64, "f"), labels.astype("f")
memory = caffe.NetSpec()
memory.raw, memory.label = L.MemoryData(batch_size=4, channels=3, height=16, width=16, ntop=2)
memory.data = L.BatchNorm(memory.raw)
memory.loss = L.SoftmaxWithLoss(add_lenet(memory), memory.label)
solver = caffe.get_solver(write_solver("memory.solver", net=write("memory.prototxt", memory.to_proto())))
randomize(solver.net)
solver.net.set_input_arrays(images, labels)
solver.step(4)
solver.net.forward()
show("labels in memory", solver.net.blobs["label"].data)
show("normalised", solver.net.blobs["data"].data)
show("sums of means", solver.net.params["data"][0].data)

# Batches that the script writes, of changing size.
n = input_net(4, 3, 16, 16)
n.label = L.Input(shape=dict(dim=[4]))
n.loss = L.SoftmaxWithLoss(add_lenet(n), n.label)
solver = caffe.get_solver(write_solver("fed.solver", net=write("fed.prototxt", n.to_proto())))
randomize(solver.net)
for size in 4, 7, 2:
    for name, array in ("data", images[:size]), ("label", labels[:size]):
        solver.net.blobs[name].reshape(*array.shape)
        solver.net.blobs[name].data[...] = array
    solver.step(1)
    show("scores", solver.net.blobs["score"].data)
