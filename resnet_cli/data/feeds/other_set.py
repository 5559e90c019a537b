"""A feed that gives a trained net any labelled set, prepared as its own test images are."""

import copy
from dataclasses import replace

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Sample, to_picture
from resnet_cli.data.feeds.fields import source_param
from resnet_cli.data.feeds.images import ImageFeed
from resnet_cli.data.order import SampleOrder
from resnet_cli.data.sources.screening import screened
from resnet_cli.data.sources.source import Indices, Labels, Samples, Source, Subset
from resnet_cli.data.transforms.preprocessor import decoder_for
from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Namespace


class _Recoloured(Subset):
    """Stored pixels in the net's channels. The decoder does the same for files."""

    def __init__(self, whole: Source, preprocessing: pb.Preprocessing) -> None:
        super().__init__(whole, np.arange(whole.size))
        param = preprocessing.transform
        self._channels = preprocessing.channels
        self._net_order = param.channel_order if param.HasField("channel_order") else None

    def read(self, indices: Indices) -> tuple[Samples, Labels]:
        samples, labels = super().read(indices)
        return [self._recoloured(sample) for sample in samples], labels

    def _recoloured(self, sample: Sample) -> Sample:
        if not isinstance(sample, np.ndarray):
            if self._channels == 3 and self._net_order is None:
                raise ResnetError(
                    "The net's LMDB did not tell whether it is RGB or BGR, so it cannot be given image "
                    "files. Train with channel_order in transform_param, or convert the set in the same way."
                )
            return sample
        if sample.shape[2] == self._channels:
            is_reversed = self._channels == 3 and {self.order, self._net_order} == {pb.RGB, pb.BGR}
            return sample[..., ::-1] if is_reversed else sample
        rgb = sample[..., ::-1] if self.order == pb.BGR else sample
        return np.atleast_3d(np.asarray(to_picture(rgb).convert("L" if self._channels == 1 else "RGB")))


def open_other_set(
    layer: pb.LayerParameter, source: Source, preprocessing: pb.Preprocessing, xp: Namespace, threads: int
) -> ImageFeed:
    """The feed of a Data or ImageData `layer`, with `source` in place of its own."""
    layer, batch_size = copy.deepcopy(layer), source_param(layer).batch_size
    layer.transform_param.mirror = False
    source = _Recoloured(screened(source, skip_corrupt=False, threads=threads), preprocessing)
    order, decoder = SampleOrder(source.size, seed=0), replace(decoder_for(preprocessing), upright=True)
    return ImageFeed(layer, False, source, order, batch_size, decoder, preprocessing, 0, xp, threads)
