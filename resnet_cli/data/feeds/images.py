"""The feed of Data and ImageData layers."""

import copy
import logging
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from resnet_cli.config import locate
from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Decoder, Pixels, Sample, to_picture
from resnet_cli.data.feeds.base import Feed, ReadAhead
from resnet_cli.data.order import Draws, SampleOrder
from resnet_cli.data.sources.source import Indices, Labels, Source, evenly_spaced
from resnet_cli.data.transforms.geometry import Cut, Geometry
from resnet_cli.data.transforms.preprocessor import mean_image
from resnet_cli.data.transforms.values import Arithmetic
from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Array, Namespace

logger = logging.getLogger(__name__)

_SURVEYED_LABELS = 2000
_QUICK_BATCH_VALUES = 1 << 20  # cutting a smaller batch costs less than handing it to a thread
_REUSED_BYTES = 16 << 20
_CACHE_ENTRY_BYTES = 400  # the objects around an image's pixels


class Batch(NamedTuple):
    indices: Indices
    labels: Labels
    draws: Draws
    cut: Cut


def _keep_freed_memory() -> None:
    """Once glibc has freed a large block, it reuses smaller ones rather than handing them back.

    Otherwise every batch's temporary arrays are new pages, and faulting them in doubles its time.
    """
    np.empty(_REUSED_BYTES, np.uint8)


class ImageFeed(Feed):
    """Reads, decodes and crops on loader threads, then does the arithmetic in the net's own arrays."""

    preprocessing: pb.Preprocessing

    def __init__(
        self,
        layer: pb.LayerParameter,
        train: bool,
        source: Source,
        order: SampleOrder,
        batch_size: int,
        decoder: Decoder,
        preprocessing: pb.Preprocessing,
        cache_bytes: int,
        xp: Namespace,
        threads: int,
    ) -> None:
        super().__init__(source.size, batch_size, order)
        _keep_freed_memory()
        param = copy.deepcopy(layer.transform_param)
        param.channel_order = preprocessing.transform.channel_order
        self.class_names, self.preprocessing = source.class_names, preprocessing
        self._layer, self.source, self._decoder, self._xp = layer, source, decoder, xp
        self._cache: dict[int, Pixels] = {}
        self._cache_room = cache_bytes
        self._geometry = Geometry(param, train, mean_image(preprocessing))
        with source.blaming(0):
            self._stored_shape = decoder(source.sample(0)).shape
            shape = (self._stored_shape[2], *self._geometry.output_size(*self._stored_shape[:2]))
        targets = source.labels(np.zeros(1, np.intp)).shape[1:]  # () for classes, else (K,)
        self.shapes = [(batch_size, *shape), (batch_size, *targets), (batch_size, 2)][: len(layer.top)]
        self._arithmetic = Arithmetic(param, train, shape, xp)
        self._mixup = param.mixup if train else 0
        self._one_by_one = bool(param.resize or param.stretch_height or self._geometry.resized_crop)
        large = batch_size * math.prod(self._stored_shape) > _QUICK_BATCH_VALUES
        slow = self._one_by_one or large or not source.in_memory
        self._ahead = ReadAhead(self._load, threads) if slow else None

    def fill(self, position: int, outputs: Sequence[Array], stride: int | None = None) -> None:
        count = len(outputs[0])
        batch = (
            self._ahead.get(position, count, stride or count) if self._ahead else self._load(position, count)
        )
        self._enforce(1, batch.indices, batch.labels)
        weight = self._order.mixup_weight(position, self._mixup) if self._mixup else 0
        self._arithmetic.write(batch.cut, batch.draws, outputs[0], weight)
        if len(outputs) > 1 and weight and batch.labels.ndim > 1:  # tags and measurements mix as images do
            mixed = (1 - weight) * batch.labels + weight * np.roll(batch.labels, 1, axis=0)
            outputs[1][...] = self._xp.asarray(mixed)
        elif len(outputs) > 1:
            outputs[1][...] = self._xp.asarray(batch.labels)
        if len(outputs) > 2:
            partners = np.stack([np.roll(batch.labels, 1), np.full(count, weight)], 1)
            outputs[2][...] = self._xp.asarray(partners)

    def _load(self, position: int, count: int) -> Batch:
        indices, draws = self._order.indices(position, count), self._order.draws(position, count)
        samples, labels = self.source.read(indices)
        if self._one_by_one or not isinstance(samples, np.ndarray) or samples.shape[1:] != self._stored_shape:
            samples = np.stack(list(map(self._fitted, indices.tolist(), samples, draws)))
        return Batch(indices, labels, draws, self._geometry.cut(samples, draws))

    def _fitted(self, index: int, sample: Sample, draw: Any) -> Pixels:
        with self.source.blaming(index):
            image = self._decoded(index, sample)
            compared = slice(2, 3) if self._geometry.any_size else slice(3)
            if image.shape[compared] != self._stored_shape[compared]:
                found, first = ("x".join(map(str, shape)) for shape in (image.shape, self._stored_shape))
                raise ResnetError(
                    f"the image is {found} (height, width, channels), but the first one is {first}. "
                    "Give them one size with resize and crop_size, or with new_height and new_width."
                )
            return self._geometry.fit(image, draw)

    def _decoded(self, index: int, sample: Sample) -> Pixels:
        """The cache keeps what came first: when every epoch reads everything, evicting gains nothing."""
        if (image := self._cache.get(index)) is None:
            image = self._decoder(sample)
            if image is not sample and self._cache_room >= image.nbytes:
                self._cache_room -= image.nbytes + _CACHE_ENTRY_BYTES
                self._cache[index] = image
        return image

    def file_of(self, position: int) -> Path | None:
        return self.source.file_of(int(self._order.indices(position, 1)[0]))

    def picture(self, position: int) -> Image.Image | None:
        index = int(self._order.indices(position, 1)[0])
        with self.source.blaming(index):
            image = self._decoded(index, self.source.sample(index))
        if image.dtype != np.uint8 or image.shape[2] not in (1, 3):
            return None
        return to_picture(image[..., ::-1] if self._decoder.bgr else image)

    def close(self) -> None:
        if self._ahead:
            self._ahead.close()

    def _name(self, index: int) -> str:
        return self.source.name_of(index)

    def _surveyed_labels(self, top: int) -> tuple[Indices, Labels]:
        return self._survey if top == 1 else (np.empty(0, np.intp), np.empty(0, np.int32))

    @cached_property
    def _survey(self) -> tuple[Indices, Labels]:
        indices = evenly_spaced(self.size, self.size if self.source.quick_labels else _SURVEYED_LABELS)
        return indices, self.source.labels(indices)

    def warn_if_sorted(self) -> None:
        """Batches that hold one class each ruin training, and BatchNorm most of all."""
        if self._order.shuffle or len(self.shapes) < 2 or self.size <= self.batch_size:
            return
        labels = self._survey[1]
        classes = len(np.unique(labels))
        if (
            labels.ndim == 1
            and 1 < classes < len(labels)
            and np.count_nonzero(np.diff(labels)) == classes - 1
        ):
            logger.warning(
                f"{locate(self._layer, 'source')}: {self.source.path} is sorted by class, so each batch "
                "holds few classes. Set shuffle: true."
            )
