"""Edit filters by hand, and turn a classifier into a fully convolutional net."""

import caffe
import numpy as np
from caffe import layers as L
from caffe.coord_map import crop
from common import add_lenet, bars, input_net, randomize, show, write

n = input_net(1, 3, 16, 16)
add_lenet(n)
net = caffe.Net(write("classifier.prototxt", n.to_proto()), caffe.TEST)
randomize(net)
net.blobs["data"].data.flat = bars(1)[0].transpose(0, 3, 1, 2).flat
filters, found = net.params["conv1"][0].data, net.blobs["conv1"].data  # these stay live
net.forward()
show("before", found)
filters[0] = np.array([[1, 2, 1], [0, 0, 0], [-1, -2, -1]]) / 8
filters.reshape(6, -1)[1, ::2] = 0.01
net.params["conv1"][1].data[2] = 30
net.params["conv2"][0].data.ravel()[:50] *= -1
show("before the next pass", net.blobs["pool2"].data)
net.forward()
show("after", found)

net.forward(end="pool1")
net.blobs["pool1"].data[:, 3:] = 0
show("without three channels", net.forward(start="conv2")["score"])
show("before ReLU", net.forward(start="fc", end="fc")["fc"])

n.fc_conv = L.Convolution(n.pool2, num_output=16, kernel_size=3)
n.score_conv = L.Convolution(L.ReLU(n.fc_conv, in_place=True), num_output=4, kernel_size=1)
for name in ("fc", "relu2", "score"):
    del n.tops[name]
full = caffe.Net(write("convolutional.prototxt", n.to_proto()), caffe.TEST)
net.save("classifier.caffemodel")
full.copy_from("classifier.caffemodel")
for name in ("fc", "score"):
    for index in range(2):
        full.params[name + "_conv"][index].data.flat = net.params[name][index].data.flat
full.blobs["data"].reshape(1, 3, 40, 33)
full.reshape()
show("shapes", [list(blob.shape) for blob in full.blobs.values()])
larger = bars(1, size=40)[0][:, :, :33].transpose(0, 3, 1, 2) / 64
show("map of scores", full.forward(data=larger)["score_conv"])

n = input_net(1, 3, 40, 33)
n.coarse = L.Convolution(n.data, num_output=4, kernel_size=5, stride=2, pad=6)
n.pooled = L.Pooling(n.coarse, kernel_size=2, stride=2)
n.fine = L.Deconvolution(n.pooled, convolution_param=dict(num_output=2, kernel_size=7, stride=4))
n.aligned = crop(n.fine, n.data)
segmenter = caffe.Net(write("segmenter.prototxt", n.to_proto()), caffe.TEST)
randomize(segmenter)
show("a score for each pixel", segmenter.forward(data=larger)["aligned"])
