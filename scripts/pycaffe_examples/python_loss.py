"""Regression with a Python loss and a Python layer that learns, on pictures of changing size."""

import caffe
from caffe import layers as L
from common import randomize, show, write, write_solver

n = caffe.NetSpec()
n.data = L.Python(module="my_layers", layer="AnySizeData")
n.conv = L.Convolution(n.data, num_output=4, kernel_size=3, pad=1)
n.wave = L.Python(n.conv, module="my_layers", layer="LearnedWave", param=dict(lr_mult=2))
n.guess = L.Convolution(n.wave, num_output=1, kernel_size=1)
n.target = L.Python(n.data, module="my_layers", layer="Brightness")
n.exact = L.EuclideanLoss(n.guess, n.target, loss_weight=0.25)
n.loss = L.Python(n.guess, n.target, module="my_layers", layer="HuberLoss", param_str="0.5", loss_weight=2)
write("net.prototxt", n.to_proto())

net = caffe.Net("net.prototxt", caffe.TRAIN)
show("first gains", net.params["wave"][0].data)
randomize(net)
for _ in range(2):
    show("loss", net.forward()["loss"])
    net.backward()
    show("diff of conv", net.blobs["conv"].diff)
for name, blobs in net.params.items():
    show("diff of the weights of " + name, blobs[0].diff)

solver = caffe.get_solver(write_solver("solver.prototxt", net="net.prototxt", base_lr=0.0005))
randomize(solver.net)
for _ in range(5):
    solver.step(1)
    show("loss", solver.net.blobs["loss"].data)
    show("guess", solver.net.blobs["guess"].data)
    show("diff of conv", solver.net.blobs["conv"].diff)
solver.net.save("trained.caffemodel")
show("gains", caffe.Net("net.prototxt", caffe.TEST, weights="trained.caffemodel").params["wave"][0].data)
show("pictures read", solver.net.layers[0].count)
