"""What a sample of the training images shows: their depth, their proportions and their colours."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from resnet_cli.data import pictures
from resnet_cli.data.decoding import Decoder
from resnet_cli.data.pictures import ImageSource, PixelRange, Values
from resnet_cli.data.sources.source import Source, evenly_spaced
from resnet_cli.data.sources.text import read_pixel_range
from resnet_cli.errors import ResnetError

_FILES = 200
_HEADERS = 1000
_STORED_IMAGES = 5000


def _image_files(source: Source, count: int) -> Iterator[ImageSource]:
    """Those that cannot be read are passed over here; training reports them."""
    for index in evenly_spaced(source.size, count).tolist():
        if isinstance(sample := source.sample(index), np.ndarray):
            return
        yield sample


def find_pixel_range(source: Source) -> PixelRange | None:
    """The range of the set's deep images, if it has any."""
    if known := source.pixel_range or read_pixel_range(source.path):
        return known

    def deep_images() -> Iterator[Values]:
        for file in _image_files(source, _HEADERS):
            values = None
            with suppress(ResnetError), pictures.opened(file) as image:
                values = pictures.deep_values(image, file)
            if values is not None:
                yield values

    return pictures.find_range(deep_images())


def aspect_ratios(source: Source) -> list[float]:
    """Width over height, of some of the images."""
    if isinstance(first := source.sample(0), np.ndarray):
        return [first.shape[1] / first.shape[0]]
    ratios = []
    for file in _image_files(source, _FILES):
        with suppress(ResnetError), pictures.opened(file) as image:
            ratio = image.width / image.height
            ratios.append(1 / ratio if pictures.lies_on_its_side(image) else ratio)
    return ratios or [1]


def channel_statistics(source: Source, pixel_range: PixelRange | None) -> tuple[list[float], list[float]]:
    """Each channel's mean and std: RGB, or in an LMDB's order."""
    stored = isinstance(source.sample(0), np.ndarray)
    decode = Decoder(shorter_side=0 if stored else 64, pixel_range=pixel_range, fill_transparent=True)
    moments = []
    for index in evenly_spaced(source.size, _STORED_IMAGES if stored else _FILES).tolist():
        with suppress(ResnetError):
            image = decode(source.sample(index))
            values = image.reshape(-1, image.shape[2]).T.astype(float, order="C")
            moments.append([values.mean(axis=1), np.square(values).mean(axis=1)])
    if not moments:
        raise ResnetError(f"The images of {source.path} cannot be read. 'resnet data check' says why.")
    mean, square = np.mean(moments, axis=0)
    return mean.tolist(), np.sqrt(np.maximum(square - mean**2, 1e-6)).tolist()
