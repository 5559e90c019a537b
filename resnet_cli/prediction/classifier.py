"""Trained weights, with all that it takes to use them on image files."""

import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resnet_cli import backends
from resnet_cli.config import error_at, filter_net, load_net
from resnet_cli.config import schema as pb
from resnet_cli.data import FEED_TYPES, Preprocessor, open_feed
from resnet_cli.data.sources.text import read_lines
from resnet_cli.data.transforms.preprocessor import AnyImage
from resnet_cli.engine.model import Model
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError
from resnet_cli.evaluation.calibration import Familiar
from resnet_cli.evaluation.features import Rows, head_of, read_features
from resnet_cli.evaluation.shapes import input_shapes
from resnet_cli.files import PathName
from resnet_cli.layer_types.scores import task_of
from resnet_cli.ops.graph import Array, Shape
from resnet_cli.prediction import timm_models
from resnet_cli.prediction.images import Images, Skip, gather_images, prepared
from resnet_cli.prediction.preprocessing import Overrides, assumed
from resnet_cli.prediction.trimming import trimmed
from resnet_cli.presets.backbones.pretrained import checked_config
from resnet_cli.runs.timm_config import TimmConfig, read_config
from resnet_cli.runs.weights import Weights, fill_completely, open_weights

USUAL_BATCH = 32


class Results(NamedTuple):
    probabilities: Rows
    features: Rows  # with no columns, for a net that has no InnerProduct or Convolution


class Classifier:
    """A snapshot, a run's folder or a timm model needs no other argument; other `weights` need a `model`.

    `labels` are the class names, or a file with one a line. `mean` to `resize` correct the preprocessing:
    the net gets (pixel - mean) * scale / std, for pixels from 0 to 255 in the channel `order`.
    """

    def __init__(
        self,
        weights: PathName,
        model: PathName | None = None,
        *,
        labels: Sequence[str] | PathName | None = None,
        mean: Sequence[float] | PathName | None = None,
        std: Sequence[float] | None = None,
        scale: float | None = None,
        order: str | None = None,
        resize: int | None = None,
        threads: int | None = None,
        gpu: int | None = None,
        backend: str | None = None,
    ) -> None:
        overrides, opened = Overrides(mean, std, scale, order, resize), open_weights(weights)
        whole, config = _definition(opened, model)
        self.definition, self.task = trimmed(whole), task_of(whole) or task_of(opened.stored.record.net)
        (self._input,) = self.definition.layer[0].top
        self.preprocessing, names = _settings(whole, self._input, opened, config, overrides)
        if config and not model:
            names = timm_models.class_names_for(config)
        self.preprocessor = Preprocessor(self.preprocessing)
        self._own_batch = _declared_shape(whole, self._input, self.preprocessor.shape)[0]

        device = backends.select(backend, threads, gpu)
        self.head = head_of(self.definition)
        shapes, keep = self._shapes(self._smallest_batch), self.head.bottom[:1] if self.head else []
        self.net = Net(self.definition, pb.TEST, shapes, device, keep=keep, fill=False)
        fill_completely(self.net, [opened])
        self.familiar = self._calibrate(opened.stored.record.calibration)
        self._nets = {self._smallest_batch: self.net}
        self._one_at_a_time = threading.Lock()  # threads share the nets' arrays
        self.class_names = _class_names(self.net.model, labels, names)

    def features(self, images: Images) -> Rows:
        """(images, features): what the last layer reads. `images` are as for `predict`."""
        self.check_has_features()
        if not (files := gather_images(images)):
            raise ResnetError("There are no images to give the features of.")
        return np.concatenate([results.features for _, _, results in self.run(files)])

    def check_has_features(self) -> pb.LayerParameter:
        if not self.head:
            raise error_at(self.definition, "the net has no InnerProduct or Convolution, and so no features.")
        return self.head

    def unfamiliar(self, results: Results) -> list[bool | None]:
        """Whether each image is unlike the training set. None if the weights do not record that."""
        if not self.familiar:
            return [None] * len(results.features)
        return list((self.familiar.distances(results.features) > self.familiar.limit).tolist())

    def _calibrate(self, calibration: pb.Calibration) -> Familiar | None:
        """Fold the temperature into the last layer's weights, where every export finds it too."""
        if not self.head or self.head.name != calibration.head or not calibration.temperature > 0:
            return None
        for values in self.net.params[self.head.name]:
            values /= calibration.temperature
        width = self.net.model.blobs[self.head.bottom[0]].size // self._smallest_batch
        return Familiar.from_message(calibration.familiar, width)

    def run(
        self, files: Sequence[AnyImage], skip: Skip | None = None
    ) -> Iterator[tuple[Sequence[str], Sequence[Array], Results]]:
        """Each batch's names, inputs and results."""
        size = self.batch_size_for(len(files))
        ready = prepared(self.preprocessor, files, self.net.backend.threads, skip)
        while batch := list(itertools.islice(ready, size)):
            names, inputs = zip(*batch, strict=True)
            yield names, inputs, self.results(inputs, size)

    def model(self, batch: int) -> Model:
        """The net's graph for a batch of this size."""
        model = Model(self.definition, pb.TEST, self._shapes(batch))
        *_, output = model.outputs.values()
        if len(output.shape) < 2 or output.shape[0] != batch or output.size != batch * output.shape[1]:
            message = f"the net is no classifier: {batch} images give a result of shape {output.shape}."
            raise error_at(self.definition, message)
        return model

    def _shapes(self, batch: int) -> dict[str, Shape]:
        return {self._input: (batch, *self.preprocessor.shape)}

    def _takes(self, batch: int) -> bool:
        with suppress(ResnetError):
            return bool(self.model(batch))
        return False

    @cached_property
    def _smallest_batch(self) -> int:
        """1, unless the layers have their batch size written in."""
        return 1 if self._takes(1) else self.model(self._own_batch).inputs[self._input].shape[0]

    def batch_size_for(self, images: int) -> int:
        """For many images it is the test's own, whose kernels are compiled already and round alike."""
        large = self._own_batch if self._own_batch > 1 else USUAL_BATCH
        return large if images > large // 2 and self._takes(large) else self._smallest_batch

    def probabilities(self, inputs: Sequence[Array], batch: int) -> NDArray[np.float32]:
        """(len(inputs), classes), for up to `batch` results of the `preprocessor`."""
        return self.results(inputs, batch).probabilities

    def results(self, inputs: Sequence[Array], batch: int) -> Results:
        with self._one_at_a_time:
            if batch not in self._nets:
                self._nets[batch] = self.net.with_batch(batch)
            net = self._nets[batch]
            for target, image in zip(net.inputs[self._input], inputs, strict=False):
                net.backend.assign(target, image)
            *_, output = net.forward(same_weights=True).values()
            result = np.array(net.backend.to_host(output)).reshape(batch, -1)[: len(inputs)]
            features = read_features(net, self.head, batch) if self.head else result[:, :0]
        if not np.isfinite(result).all():
            raise ResnetError("The net's output is not finite. Did its training diverge?")
        return Results(result, features[: len(inputs)])


def _definition(weights: Weights, model: PathName | None) -> tuple[pb.NetParameter, TimmConfig | None]:
    """The test net, and what timm's config says of PyTorch's weights."""
    if model:
        net = filter_net(load_net(model), pb.TEST)
        return net, checked_config(weights, net)
    if weights.from_pytorch:
        config = read_config(weights.name)
        return timm_models.net_for(config, weights.name), config
    if not weights.stored.record.HasField("net"):
        raise ResnetError(f"{weights.name} does not record its net. Give the net's file with -model.")
    return weights.stored.record.net, None


def _settings(
    net: pb.NetParameter, image: str, weights: Weights, config: TimmConfig | None, overrides: Overrides
) -> tuple[pb.Preprocessing, Sequence[str]]:
    """The preprocessing and class names: from the weights, else from the net's data, else as is usual."""
    stored = weights.stored
    known, names = stored.record.preprocessing, list(stored.record.class_names)
    feeds = [x for x in (*net.layer, *stored.layer) if x.type in FEED_TYPES and x.type != "HDF5Data"]
    if not known.channels and feeds and feeds[0] in net.layer:
        with suppress(ResnetError), closing(open_feed(feeds[0], pb.TEST, seed=0, class_names=names)) as feed:
            known, names = feed.preprocessing or known, list(feed.class_names)
    if known.channels:
        overrides.apply(known)
        if known.channels == 3 and not known.transform.HasField("channel_order"):
            raise ResnetError(
                "The net's LMDB holds raw colour images, and does not tell whether they are RGB or BGR.\n"
                "Give -order rgb or -order bgr. With channel_order in transform_param, snapshots record it."
            )
        return known, names
    shape = _declared_shape(net, image)
    if len(shape) != 4:
        raise error_at(net, f"'{image}' has shape {shape}, not an image's (N, C, H, W).")
    if config and not feeds:
        known = timm_models.preprocessing_for(replace(config, shape=shape[1:]), weights.name)
        overrides.apply(known)
        return known, names
    return assumed(shape[1:], feeds, weights.from_pytorch, overrides), names


def _declared_shape(net: pb.NetParameter, blob: str, image: Shape | None = None) -> Shape:
    """The shape of an input, whose data need not be there if the net's fields or `image` tell it."""
    layers = [layer for layer in net.layer if blob in layer.top]
    try:
        shapes = input_shapes(pb.NetParameter(layer=layers[:1], state=pb.NetState(phase=pb.TEST)), image)
    except ResnetError as problem:
        reason = str(problem).partition("\n")[0]
        raise ResnetError(f"{reason}\nGive -model a deploy net, which says the size of its input.") from None
    if blob not in shapes and not image:
        raise error_at(net, f"no input layer of the TEST phase makes '{blob}'. Give -model a deploy net.")
    return shapes.get(blob, (1,))


def _class_names(model: Model, given: Sequence[str] | PathName | None, known: Sequence[str]) -> list[str]:
    """A class that has no name goes by its label."""
    classes = [*model.outputs.values()][-1].shape[1]
    if given is None:
        return [*known[:classes], *map(str, range(len(known), classes))]
    names = [name for _, name in read_lines(Path(given))] if isinstance(given, str | os.PathLike) else given
    if len(names) != classes:
        raise ResnetError(
            f"The labels name {len(names)} classes, but the net has {classes}. Give one a line."
        )
    return list(names)
