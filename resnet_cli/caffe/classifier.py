"""`caffe.Classifier` and `caffe.Detector`: a net with a Transformer for its first input."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from resnet_cli.caffe import io
from resnet_cli.caffe.io import Array
from resnet_cli.caffe.net import Net
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.files import PathName


class _ImageNet(Net):
    def __init__(self, model_file: PathName, pretrained_file: PathName, **transforms: Any) -> None:
        super().__init__(model_file, pb.TEST, weights=pretrained_file)
        if not self.inputs:
            raise ResnetError(f"{model_file} has no Input layer. Give the deploy net.")
        name = self.inputs[0]
        self.crop_dims = np.array(self.blobs[name].shape[2:])
        self.transformer = io.Transformer({name: self.blobs[name].shape})
        for setting, value in {"transpose": (2, 0, 1), **transforms}.items():
            if value is not None:
                getattr(self.transformer, f"set_{setting}")(name, value)

    def _scores(self, images: Iterable[Array]) -> Array:
        name = self.inputs[0]
        inputs: dict[str, Any] = {name: np.stack([self.transformer.preprocess(name, x) for x in images])}
        return self.forward_all(**inputs)[self.outputs[0]]


class Classifier(_ImageNet):
    """Images are resized to `image_dims`, by default the net's own size, and then cropped."""

    def __init__(
        self,
        model_file: PathName,
        pretrained_file: PathName,
        image_dims: Sequence[int] | None = None,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        transforms = dict(mean=mean, input_scale=input_scale, raw_scale=raw_scale, channel_swap=channel_swap)
        super().__init__(model_file, pretrained_file, **transforms)
        self.image_dims = self.crop_dims if image_dims is None else image_dims

    def predict(self, inputs: Iterable[Array], oversample: bool = True) -> Array:
        """(images, classes): the mean over ten crops of each image, or else the result for its centre."""
        images = [io.resize_image(image, list(self.image_dims)) for image in inputs]
        crops = io.oversample(images, list(self.crop_dims))
        if oversample:
            return np.asarray(self._scores(crops).reshape(len(images), 10, -1).mean(axis=1))
        return self._scores(crops[4::10])


class Detector(_ImageNet):
    """Classifies given windows of images."""

    def __init__(
        self,
        model_file: PathName,
        pretrained_file: PathName,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
    ) -> None:
        if context_pad:
            raise ResnetError("context_pad is not supported. Widen the windows themselves.")
        transforms = dict(mean=mean, input_scale=input_scale, raw_scale=raw_scale, channel_swap=channel_swap)
        super().__init__(model_file, pretrained_file, **transforms)

    def crop(self, im: Array, window: Sequence[int]) -> Array:
        top, left, bottom, right = map(int, window)
        return im[top:bottom, left:right]

    def detect_windows(self, images_windows: Iterable[tuple[PathName, Any]]) -> list[dict[str, Any]]:
        """Takes pairs of a file and its windows, each (top, left, bottom, right)."""
        found, crops = [], []
        for filename, windows in images_windows:
            image = io.load_image(filename)
            found += [{"filename": filename, "window": window} for window in windows]
            crops += [self.crop(image, window) for window in windows]
        return [
            each | {"prediction": scores} for each, scores in zip(found, self._scores(crops), strict=True)
        ]
