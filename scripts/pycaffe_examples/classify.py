"""Classify pictures, and look at the filters and at what they find."""

import caffe
import numpy as np
from caffe import layers as L
from common import add_lenet, bars, input_net, randomize, show, write
from PIL import Image

caffe.set_mode_cpu()
n = input_net(10, 3, 16, 16)
n.prob = L.Softmax(add_lenet(n))
net = caffe.Net(write("deploy.prototxt", n.to_proto()), caffe.TEST)
randomize(net)
net.save("weights.caffemodel")
net = caffe.Net("deploy.prototxt", "weights.caffemodel", caffe.TEST)

Image.fromarray(bars(1, size=45)[0][0][:37]).save("photo.png")
image, mean = caffe.io.load_image("photo.png"), np.array([1.2, 1.5, 1.4])
transformer = caffe.io.Transformer({"data": net.blobs["data"].data.shape})
transformer.set_transpose("data", (2, 0, 1))
transformer.set_channel_swap("data", (2, 1, 0))
transformer.set_raw_scale("data", 4)
transformer.set_mean("data", mean)
transformer.set_input_scale("data", 0.5)

net.blobs["data"].reshape(2, 3, 16, 16)
net.blobs["data"].data[...] = transformer.preprocess("data", image)
show("probabilities", net.forward()["prob"])
show("the input as a picture", transformer.deprocess("data", net.blobs["data"].data[0]))
for name, blob in net.blobs.items():
    show(name, blob.data)
for name, (weights, biases) in net.params.items():
    show(name + " weights", weights.data)
    show(name + " biases", biases.data)

batch = bars(5)[0].transpose(0, 3, 1, 2) / 255
features = net.forward_all(data=batch, blobs=["pool2"])
show("features of five", features["pool2"])
show("probabilities of five", features["prob"])

settings = dict(mean=mean, raw_scale=4, channel_swap=(2, 1, 0))
classifier = caffe.Classifier("deploy.prototxt", "weights.caffemodel", image_dims=(21, 19), **settings)
show("centre crops", classifier.predict([image, image[::-1]], oversample=False))
show("ten crops", caffe.io.oversample([image, image[::-1]], (16, 20)))
detector = caffe.Detector("deploy.prototxt", "weights.caffemodel", **settings)
for found in detector.detect_windows([("photo.png", np.array([[0, 0, 20, 30], [5, 9, 15, 44]]))]):
    show("a window", found["prediction"])

show("grey", caffe.io.load_image("photo.png", color=False))
show("larger", caffe.io.resize_image(image, (50, 91)))
show("nearest", caffe.io.resize_image(image, (111, 135), interp_order=0))
show("five channels", caffe.io.resize_image(image[:, :, [0, 1, 2, 0, 1]], (20, 60)))
for array in (batch[0], (batch[0] * 255).astype(np.uint8)):
    show("datum", caffe.io.datum_to_array(caffe.io.array_to_datum(array, 3)))
show("diff", caffe.io.blobproto_to_array(caffe.io.array_to_blobproto(batch, -batch), return_diff=True))
content = caffe.io.arraylist_to_blobprotovector_str([batch, mean])
show("vector", caffe.io.blobprotovector_str_to_arraylist(content)[1])
