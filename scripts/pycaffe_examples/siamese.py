"""Train two towers with shared weights on pairs, and embed pictures with one of them."""

import caffe
import numpy as np
from caffe import layers as L
from common import bars, input_net, randomize, show, write, write_solver


def tower(n, image, side=""):
    def shared(name):
        return [dict(name=name + " weights"), dict(name=name + " biases", lr_mult=2)]

    n["conv" + side] = L.Convolution(image, num_output=4, kernel_size=5, stride=2, param=shared("conv"))
    n["tanh" + side] = L.TanH(n["conv" + side])
    n["feature" + side] = L.InnerProduct(n["tanh" + side], num_output=2, param=shared("feature"))
    return n["feature" + side]


n = input_net(8, 6, 16, 16)
n.similar = L.Input(shape=dict(dim=[8]))
n.left, n.right = L.Slice(n.data, ntop=2)
n.loss = L.ContrastiveLoss(tower(n, n.left), tower(n, n.right, "_right"), n.similar, margin=2)
solver = caffe.SGDSolver(write_solver("solver.prototxt", net=write("pairs.prototxt", n.to_proto())))
randomize(solver.net)

images, labels = bars(80)
images = images.transpose(0, 3, 1, 2) / 64 - 1.4
for first in range(0, 80, 16):
    solver.net.blobs["data"].data[...] = images[first : first + 16].reshape(8, 6, 16, 16)
    solver.net.blobs["similar"].data[...] = (
        labels[first : first + 16 : 2] == labels[first + 1 : first + 16 : 2]
    )
    solver.step(1)
    show("loss", solver.net.blobs["loss"].data)
show(
    "one set of weights",
    bool(np.all(solver.net.params["conv"][0].data == solver.net.params["conv_right"][0].data)),
)
solver.net.clear_param_diffs()
solver.net.forward()
solver.net.backward()
show("both towers' gradient", solver.net.params["conv_right"][0].diff)
solver.net.save("siamese.caffemodel")

n = input_net(32, 3, 16, 16)
tower(n, n.data)
net = caffe.Net(write("one.prototxt", n.to_proto()), "siamese.caffemodel", caffe.TEST)
show("features", net.forward_all(data=images)["feature"])
