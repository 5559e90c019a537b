"""Train a LeNet one step at a time, look inside it, and resume from a snapshot."""

import caffe
import numpy as np
from caffe import layers as L
from common import add_lenet, image_list, image_net, randomize, show, write, write_solver

for name, count, seed in ("train", 40, 0), ("test", 28, 1):
    n = image_net(image_list(name, count, seed))
    n.loss = L.SoftmaxWithLoss(add_lenet(n), n.label)
    n.accuracy = L.Accuracy(n.score, n.label)
    write(name + ".prototxt", n.to_proto())
nets = dict(train_net="train.prototxt", test_net=["test.prototxt"], test_iter=[2], test_interval=4)
schedule = dict(lr_policy="inv", gamma=0.01, power=0.75, max_iter=12, display=4, snapshot=5)
solver = caffe.SGDSolver(write_solver("solver.prototxt", snapshot_prefix="lenet", **nets, **schedule))
net, test_net = solver.net, solver.test_nets[0]
randomize(net)
test_net.share_with(net)  # Caffe would wait until its first test

show("blobs", [[name, list(blob.data.shape)] for name, blob in net.blobs.items()])
show("layers", [[name, layer.type, len(layer.blobs)] for name, layer in net.layer_dict.items()])
show("wiring", [list(net.bottom_names.items()), list(net.top_names.items()), net.inputs, net.outputs])
show("loss weights", list(net.blob_loss_weights.values()))
show("first loss", net.forward()["loss"])
show("first test", test_net.forward()["loss"])
show("labels", net.blobs["label"].data)

solver.step(1)
show("update of conv1", net.params["conv1"][0].diff)
for name, blob in net.blobs.items():
    show(name, blob.data)
    show(name + " diff", blob.diff)
show("what the test saw", test_net.blobs["pool2"].data)

losses, scores = np.zeros(6), np.zeros((6, 8, 4))
for step in range(6):
    solver.step(1)
    losses[step] = net.blobs["loss"].data
    test_net.forward(start="conv1")
    scores[step] = test_net.blobs["score"].data
show("losses", losses)
show("test scores", scores)
test_net.forward()
show("next test labels", test_net.blobs["label"].data)

solver.restore("lenet_iter_5.solverstate")
show("iteration", solver.iter)
solver.solve()
show(
    "trained weights",
    caffe.Net("test.prototxt", caffe.TEST, weights="lenet_iter_12.caffemodel").params["fc"][0].data,
)

# Without a solver: gradients add up until they are cleared.
for _ in range(2):
    net.clear_param_diffs()
    for _ in range(2):
        net.forward()
        net.backward()
    for blobs in net.params.values():
        for blob in blobs:
            blob.data[...] -= 0.01 * blob.diff
show("by hand", net.params["conv1"][0].data)
show("shared with the test net", test_net.forward()["loss"])

for kind in ("Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"):
    momentum = 0 if kind in ("AdaGrad", "RMSProp") else 0.9
    path = write_solver("other.prototxt", train_net="train.prototxt", momentum=momentum, delta=0.01)
    solver = getattr(caffe, kind + "Solver")(path)
    randomize(solver.net)
    solver.step(3)
    show(kind, solver.net.params["score"][0].diff)
