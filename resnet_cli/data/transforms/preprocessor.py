"""Single images to a net's input, exactly as a test sees them."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resnet_cli.config import blob_to_array
from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Decoder, Pixels
from resnet_cli.data.order import SampleOrder
from resnet_cli.data.pictures import PixelRange
from resnet_cli.data.transforms.geometry import Geometry
from resnet_cli.data.transforms.values import Arithmetic
from resnet_cli.errors import ResnetError
from resnet_cli.terminal import one_line


class HeldImage(NamedTuple):
    """An image in memory: a file's content, a picture, or an array (H, W, C)."""

    name: str
    content: bytes | Image.Image | Pixels

    def __str__(self) -> str:
        return self.name


AnyImage: TypeAlias = str | PathLike[str] | HeldImage


def pixel_range_of(param: pb.TransformationParameter) -> PixelRange | None:
    return (param.pixel_range.low, param.pixel_range.high) if param.HasField("pixel_range") else None


def decoder_for(preprocessing: pb.Preprocessing) -> Decoder:
    param = preprocessing.transform
    return Decoder(
        channels=preprocessing.channels,
        bgr=param.channel_order == pb.BGR,
        size=(preprocessing.height, preprocessing.width) if preprocessing.height else None,
        antialias=preprocessing.antialias,
        shorter_side=param.resize,
        bicubic=param.interpolation == param.BICUBIC,
        pixel_range=pixel_range_of(param),
        fill_transparent=param.fill_transparent if param.HasField("fill_transparent") else bool(param.resize),
    )


def mean_image(preprocessing: pb.Preprocessing) -> Pixels | None:
    """The mean image as (H, W, C), if there is one."""
    if not preprocessing.HasField("mean"):
        return None
    mean = blob_to_array(preprocessing.mean)
    if mean.shape[:-3] not in ((), (1,)) or mean.shape[-3:-2] != (preprocessing.channels,):
        raise ResnetError(
            f"mean_file has shape {mean.shape}, not (1, {preprocessing.channels}, height, width)."
        )
    return np.ascontiguousarray(mean.reshape(mean.shape[-3:]).transpose(1, 2, 0))


class Preprocessor:
    """Calling it on image files gives their float32 batch (N, C, h, w). Threads may share one."""

    def __init__(self, preprocessing: pb.Preprocessing) -> None:
        param, channels = preprocessing.transform, preprocessing.channels
        if channels not in (1, 3):
            raise ResnetError(f"The net takes {channels} channels, but an image file has 1 or 3.")
        if any(len(values) not in (0, 1, channels) for values in (param.mean_value, param.std_value)):
            raise ResnetError(f"The mean and the std need one value, or one for each of {channels} channels.")
        size = (param.crop_size,) * 2 if param.crop_size else (preprocessing.height, preprocessing.width)
        self.shape = (channels, *size)
        self.mean = mean_image(preprocessing)
        self._decoder = decoder_for(preprocessing)
        self._geometry = Geometry(param, train=False, mean=self.mean)
        self._arithmetic = Arithmetic(param, train=False, shape=self.shape)

    def pixels(self, path: AnyImage) -> Pixels:
        """The file decoded and resized, before the crop: uint8 (H, W, C) in the net's channel order."""
        try:
            content = path.content if isinstance(path, HeldImage) else Path(path)
            decoder = self._decoder
            image = decoder(content) if isinstance(content, Path | bytes) else decoder.of_picture(content)
            self._geometry.output_size(*image.shape[:2])
        except ResnetError as problem:
            raise ResnetError(f"{one_line(str(path))}: {problem}") from problem
        return image

    def __call__(self, paths: Iterable[AnyImage]) -> NDArray[np.float32]:
        paths = list(paths)
        draws = SampleOrder(len(paths), seed=0).draws(0, len(paths))
        images = [self._geometry.fit(self.pixels(p), draw) for p, draw in zip(paths, draws, strict=True)]
        batch = np.stack(images)
        output = np.empty((len(paths), *self.shape[1:], self.shape[0]), np.float32).transpose(0, 3, 1, 2)
        self._arithmetic.write(self._geometry.cut(batch, draws), draws, output)
        return output
