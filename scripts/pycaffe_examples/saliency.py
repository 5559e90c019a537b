"""Which pixels decide the class, in a residual net; then a picture is changed to excite a layer."""

import caffe
import numpy as np
from caffe import layers as L
from caffe import params as P
from common import bars, input_net, randomize, show, write

n = input_net(2, 3, 16, 16)
n.stem = L.Convolution(n.data, num_output=5, kernel_size=3)
n.scale = L.Scale(n.stem, bias_term=True, in_place=True)
n.relu = L.ReLU(n.scale, in_place=True)
n.branch = L.Convolution(n.relu, num_output=5, kernel_size=3, pad=1, param=dict(lr_mult=0))
n.sum = L.Eltwise(n.relu, n.branch)
n.pool = L.Pooling(n.sum, pool=P.Pooling.AVE, global_pooling=True)
n.drop = L.Dropout(n.pool)
n.score = L.InnerProduct(n.drop, num_output=4)
n.prob = L.Softmax(n.score)
definition = n.to_proto()
definition.force_backward = True
net = caffe.Net(write("deploy.prototxt", definition), caffe.TEST)
randomize(net)

images = (bars(5)[0].transpose(0, 3, 1, 2) / 64 - 1.4).astype(np.float32)
net.forward(data=images[:2])
show("saliency", np.abs(net.backward(prob=np.eye(4)[:2])["data"]).max(axis=1))
for name, blob in net.blobs.items():
    show("diff of " + name, blob.diff)
for name, blobs in net.params.items():
    show("diff of the weights of " + name, blobs[0].diff)

net.blobs["score"].diff[...] = np.eye(4)[2:]
show("from the scores to the sum", net.backward(start="score", end="pool")["sum"])
net.blobs["sum"].diff[:, 0] = 0
net.backward(start="sum", end="sum")
show("in three parts", net.backward(start="branch")["data"])

picture, target = net.blobs["data"], net.blobs["branch"]
for _ in range(3):
    net.forward(end="branch")
    target.diff[:] = target.data
    net.blobs["stem_relu_0_split_1"].diff[...] = 0
    net.backward(start="branch")
    picture.data[:] += 0.1 * picture.diff / np.abs(picture.diff).mean()
show("dreamt", picture.data)

outputs, diffs = net.forward_backward_all(data=images[:4], prob=np.eye(4, dtype=np.float32))
show("all probabilities", outputs["prob"])
show("all gradients", diffs["data"])

order = []
net.before_forward(order.append)
net.after_backward(order.append)
net.forward()
show("layer by layer", net.backward()["data"])
show("order of layers", order)
