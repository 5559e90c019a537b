"""How a preset's data layers prepare images, for any kind of data set."""

from dataclasses import dataclass, field, replace

from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError
from resnet_cli.presets.blocks import Fields
from resnet_cli.presets.datasets import MNIST_STATISTICS, Data, Shape, Statistics
from resnet_cli.runs.pretrained import IMAGENET_STATISTICS

MEAN_FILE = "mean.binaryproto"
TINY = 64  # the largest side at which shifting an image is better than cutting a piece out of it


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
    if data.shape is None and colour:
        fields["channel_order"] = pb.RGB
    if data.shape is None and data.layer_type == "Data":
        fields["force_color" if colour else "force_gray"] = True
    grey_files = data.layer_type == "ImageData" and not colour
    return Inputs(data, shape, fields, reading={"is_color": False} if grey_files else {})


def _measured(data: Data) -> Statistics:
    mean, std = data.statistics()
    return [round(x, 1) for x in mean], [max(1, round(x, 1)) for x in std]


def _square(data: Data, side: int) -> Shape:
    return data.shape[0] if data.shape else 3, side, side


def small_images(
    data: Data, statistics: Statistics | None = None, photo_shape: Shape = (3, 32, 32), **augmentation: object
) -> Inputs:
    """Stored images at their own size. Image files are shrunk and cropped to `photo_shape`."""
    shrink = {} if data.shape else dict(resize=photo_shape[1], crop_size=photo_shape[1])
    images = _normalised(data, data.shape or photo_shape, statistics, **shrink)
    return replace(images, augmentation=augmentation)


def digits(data: Data) -> Inputs:
    return small_images(data, MNIST_STATISTICS, photo_shape=(1, 28, 28))


def stretched_photos(data: Data, side: int) -> Inputs:
    """The whole image, with no augmentation. Only ImageData can stretch; other sources crop instead."""
    if data.layer_type != "ImageData":
        return _normalised(data, _square(data, side), IMAGENET_STATISTICS, resize=side, crop_size=side)
    images = _normalised(data, _square(data, side), IMAGENET_STATISTICS)
    return replace(images, reading=dict(new_height=side, new_width=side))


def cropped_photos(data: Data, side: int | None, min_area: float) -> Inputs:
    """Random resized crops in training and the centre in tests. With no `side`, small images stay small."""
    own_side = min(data.shape[1:]) if data.shape else 224
    if side is None and own_side <= TINY:
        return small_images(data, pad=own_side // 8, mirror=data.kind != "idx")  # idx often holds digits
    side = side or min(own_side, 224)
    images = _normalised(data, _square(data, side), IMAGENET_STATISTICS, resize=side * 8 // 7, crop_size=side)
    return replace(images, augmentation=dict(mirror=True, random_resized_crop=dict(min_area=min_area)))


def small_crops(data: Data, side: int) -> Inputs:
    """Tests see the central square at `side`; training sees random crops at 5/6 of it, which costs less.

    A crop enlarges its objects, so both then show them at about one size.
    """
    images = _normalised(data, _square(data, side), IMAGENET_STATISTICS, resize=side, crop_size=side)
    crops = dict(resize=side * 4 // 3, crop_size=side * 5 // 6, random_resized_crop=dict(min_area=0.4))
    return replace(images, augmentation=dict(crops, mirror=True))


def mean_subtracted(data: Data) -> Inputs:
    """Caffe's usual way: a mean image, mirroring and the stored order."""
    if data.shape is None:
        raise ResnetError(
            "A mean image needs images of one size. Give -data an LMDB from `resnet data convert`, "
            "or use the preset cifar10-resnet20."
        )
    mean_file = MEAN_FILE if data.source else f"examples/cifar10/{MEAN_FILE}"
    return Inputs(data, data.shape, {"mean_file": mean_file}, {"mirror": True}, shuffle=False)
