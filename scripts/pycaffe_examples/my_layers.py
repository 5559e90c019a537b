"""Python layers: two that read data, a loss, and two hidden ones."""

import json

import caffe
import numpy as np
from common import bars


class MultiLabelData(caffe.Layer):
    """Pictures with any number of bars, and a 0 or 1 for each of the four places."""

    def setup(self, bottom, top):
        self.batch = json.loads(self.param_str)["batch"]
        self.seed = 1000 if self.phase == caffe.TEST else 0
        top[0].reshape(self.batch, 3, 16, 16)
        top[1].reshape(self.batch, 4)

    def reshape(self, bottom, top):
        pass

    def forward(self, bottom, top):
        for index in range(self.batch):
            self.seed += 1
            images, labels = bars(2, seed=self.seed)
            top[0].data[index, ...] = images.max(axis=0).transpose(2, 0, 1) / 64 - 2
            top[1].data[index, ...] = np.bincount(labels, minlength=4) > 0

    def backward(self, top, propagate_down, bottom):
        pass


class AnySizeData(caffe.Layer):
    """One picture at a time, each of another size."""

    def setup(self, bottom, top):
        self.count = 0

    def reshape(self, bottom, top):
        self.image = bars(1, size=8 + 3 * (self.count % 3), seed=self.count)[0].transpose(0, 3, 1, 2)
        top[0].reshape(*self.image.shape)

    def forward(self, bottom, top):
        top[0].data[...] = self.image / 64 - 1.4
        self.count += 1

    def backward(self, top, propagate_down, bottom):
        pass


class Brightness(caffe.Layer):
    """A target for each pixel. Like the layers of detectors, it shapes its top only in forward."""

    def setup(self, bottom, top):
        top[0].reshape(1, 1, bottom[0].height, bottom[0].width)

    def reshape(self, bottom, top):
        pass

    def forward(self, bottom, top):
        top[0].reshape(1, 1, bottom[0].height, bottom[0].width)
        top[0].data[...] = bottom[0].data.mean(axis=1)

    def backward(self, top, propagate_down, bottom):
        pass


class HuberLoss(caffe.Layer):
    def setup(self, bottom, top):
        self.limit = float(self.param_str)

    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        error = bottom[0].data - bottom[1].data
        self.slope = error.clip(-self.limit, self.limit)
        top[0].data[0] = np.sum(self.slope * (error - self.slope / 2)) / bottom[0].num

    def backward(self, top, propagate_down, bottom):
        for index, sign in enumerate([1, -1]):
            if propagate_down[index]:
                bottom[index].diff[...] = sign * top[0].diff[0] * self.slope / bottom[0].num


class LearnedWave(caffe.Layer):
    """x + gain * sin(x), with a gain for each channel that the solver trains."""

    def setup(self, bottom, top):
        self.blobs.add_blob(1, bottom[0].channels, 1, 1)
        self.blobs[0].data[...] = 0.5

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data + self.blobs[0].data * np.sin(bottom[0].data)

    def backward(self, top, propagate_down, bottom):
        x = bottom[0].data
        self.blobs[0].diff[...] += (top[0].diff * np.sin(x)).sum(axis=(0, 2, 3), keepdims=True)
        if propagate_down[0]:
            bottom[0].diff[...] = top[0].diff * (1 + self.blobs[0].data * np.cos(x))
