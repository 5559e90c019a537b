"""How a preset's data layers prepare images, for any kind of data set."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.presets.blocks import Fields
from resnet_cli.presets.datasets import MNIST_STATISTICS, Data, Shape, Statistics
from resnet_cli.runs.timm_config import IMAGENET_STATISTICS

Size = tuple[int, int]  # (H, W)
ImageSize = int | Size  # one number stands for a square

MEAN_FILE = "mean.binaryproto"
TINY = 64  # the largest side at which shifting an image is better than cutting a piece out of it
ELONGATED = 1.7  # the ratio of sides from which a square crop misses too much


@dataclass(frozen=True)
class Inputs:
    data: Data
    shape: Shape  # as the net sees it
    transform: Fields  # in both phases
    augmentation: Fields = field(default_factory=dict)  # in training
    reading: Fields = field(default_factory=dict)  # for data_param or image_data_param
    shuffle: bool = True

    def layer(self, phase: pb.Phase, batch_size: int) -> Fields:
        """The type and settings of the data layer of `phase`."""
        training = phase == pb.TRAIN
        source = (self.data.train if training else self.data.test).fields | self.reading
        if training and self.shuffle:
            source["shuffle"] = True
        group = "data_param" if self.data.layer_type == "Data" else "image_data_param"
        return {
            "type": self.data.layer_type,
            group: dict(source, batch_size=batch_size),
            "transform_param": self.transform | (self.augmentation if training else {}),
        }


def _normalised(data: Data, shape: Shape, statistics: Statistics | None, **transform: int) -> Inputs:
    """By `statistics` if they suit the channels, else by the set's own. Colour files are decoded as RGB."""
    colour = shape[0] == 3
    mean, std = statistics if statistics and len(statistics[0]) == shape[0] else _measured(data)
    fields: Fields = dict(transform, mean_value=mean, std_value=std)
    if data.pixel_range:
        fields["pixel_range"] = dict(low=data.pixel_range[0], high=data.pixel_range[1])
    if data.kind not in ("cifar", "idx", "npz") and "resize" not in fields:
        fields["fill_transparent"] = True
    if data.shape is None and colour:
        fields["channel_order"] = pb.RGB
    if data.shape is None and data.layer_type == "Data":
        fields["force_color" if colour else "force_gray"] = True
    grey_files = data.layer_type == "ImageData" and not colour
    return Inputs(data, shape, fields, reading={"is_color": False} if grey_files else {})


def _measured(data: Data) -> Statistics:
    mean, std = data.statistics()
    return [round(x, 1) for x in mean], [max(1, round(x, 1)) for x in std]


def _shape(data: Data, size: ImageSize) -> Shape:
    height, width = (size, size) if isinstance(size, int) else size
    return data.shape[0] if data.shape else 3, height, width


def _stretch(shape: Shape, factor: float = 1) -> dict[str, int]:
    return dict(stretch_height=round(shape[1] * factor), stretch_width=round(shape[2] * factor))


def _is_elongated(data: Data) -> bool:
    """Whether a tenth of the images or more are wide or tall."""
    return bool(np.quantile(np.abs(np.log(data.aspects)), 0.9) > math.log(ELONGATED))


def usual_size(data: Data, side: int) -> ImageSize:
    """A square, or as many pixels in the set's own proportions if most of its images are wide, or tall."""
    low, aspect, high = np.quantile(data.aspects, [0.25, 0.5, 0.75])
    if low < ELONGATED and high > 1 / ELONGATED:
        return side
    factor = math.sqrt(min(max(aspect, 1 / 16), 16))
    return max(1, round(side / factor / 32)) * 32, max(1, round(side * factor / 32)) * 32


def small_images(
    data: Data, statistics: Statistics | None = None, photo_shape: Shape = (3, 32, 32), **augmentation: object
) -> Inputs:
    """Stored images at their own size. Image files are stretched to `photo_shape`."""
    shrink = {} if data.shape else _stretch(photo_shape)
    images = _normalised(data, data.shape or photo_shape, statistics, **shrink)
    return replace(images, augmentation=augmentation)


def digits(data: Data) -> Inputs:
    return small_images(data, MNIST_STATISTICS, photo_shape=(1, 28, 28))


def stretched_photos(data: Data, size: ImageSize) -> Inputs:
    """The whole image, with no augmentation. ImageData stretches it as Caffe does."""
    shape = _shape(data, size)
    if data.layer_type != "ImageData":
        return _normalised(data, shape, IMAGENET_STATISTICS, **_stretch(shape))
    images = _normalised(data, shape, IMAGENET_STATISTICS)
    return replace(images, reading=dict(new_height=shape[1], new_width=shape[2]))


def cropped_photos(data: Data, size: ImageSize | None, min_area: float, mirror: bool = True) -> Inputs:
    """Random resized crops in training and the centre in tests, as in torchvision.

    With no `size`, small images stay small. Wide or tall images are seen whole.
    """
    own_side = min(data.shape[1:]) if data.shape else 224
    if size is None and own_side <= TINY:
        return small_images(data, pad=own_side // 8, mirror=mirror and data.kind != "idx")  # often digits
    size = size or usual_size(data, min(own_side, 224))
    if not isinstance(size, int) or _is_elongated(data):
        return whole_photos(data, size, mirror)
    images = _normalised(data, _shape(data, size), IMAGENET_STATISTICS, resize=size * 8 // 7, crop_size=size)
    return replace(images, augmentation=dict(mirror=mirror, random_resized_crop=dict(min_area=min_area)))


def whole_photos(data: Data, size: ImageSize, mirror: bool) -> Inputs:
    """Tests see the whole image, stretched to `size`. Training sees random crops at 5/6 of it, for less work.

    A crop enlarges its objects, so both then show them at about one size.
    """
    shape = _shape(data, size)
    images = _normalised(data, shape, IMAGENET_STATISTICS, **_stretch(shape))
    min_area = 0.7 if _is_elongated(data) else 0.4  # what matters in a strip may lie at its end
    crop = dict(min_area=min_area, height=shape[1] * 5 // 6, width=shape[2] * 5 // 6)
    augmentation: Fields = dict(_stretch(shape, 4 / 3), random_resized_crop=crop)
    return replace(images, augmentation=augmentation | ({"mirror": True} if mirror else {}))


def mean_subtracted(data: Data) -> Inputs:
    """Caffe's usual way: a mean image, mirroring and the stored order."""
    if data.shape is None:
        raise ResnetError(
            "A mean image needs images of one size. Give -data an LMDB from `resnet data convert`, "
            "or use the preset cifar10-resnet20."
        )
    mean_file = MEAN_FILE if data.source else f"examples/cifar10/{MEAN_FILE}"
    return Inputs(data, data.shape, {"mean_file": mean_file}, {"mirror": True}, shuffle=False)
