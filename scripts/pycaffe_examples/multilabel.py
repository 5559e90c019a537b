"""Train on several labels a picture, which a Python layer supplies."""

import json

import caffe
from caffe import layers as L
from common import add_lenet, randomize, show, write, write_solver

n = caffe.NetSpec()
n.data, n.label = L.Python(
    module="my_layers", layer="MultiLabelData", param_str=json.dumps({"batch": 6}), ntop=2
)
n.loss = L.SigmoidCrossEntropyLoss(add_lenet(n), n.label)
path = write_solver(
    "solver.prototxt", net=write("net.prototxt", n.to_proto()), test_iter=[2], test_interval=3
)
solver = caffe.SGDSolver(path)
randomize(solver.net)
test_net = solver.test_nets[0]
test_net.share_with(solver.net)

for _ in range(3):
    solver.step(2)
    show("loss", solver.net.blobs["loss"].data)
    show("labels", solver.net.blobs["label"].data)
    test_net.forward()
    show("test scores", test_net.blobs["score"].data)
    show("test labels", test_net.blobs["label"].data)
show("pictures read", [solver.net.layers[0].seed, test_net.layers[0].seed])
