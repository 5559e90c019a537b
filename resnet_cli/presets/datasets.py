"""What a preset needs to know of a data set: read from disk, or known in advance for the standard sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import NamedTuple

from resnet_cli.config import schema as pb
from resnet_cli.data import DEMO_DATA, DataSet, describe
from resnet_cli.data.pictures import PixelRange
from resnet_cli.data.sources.source import Source
from resnet_cli.data.tools.survey import aspect_ratios
from resnet_cli.presets.blocks import Fields
from resnet_cli.runs.timm_config import IMAGENET_STATISTICS

Shape = tuple[int, int, int]  # (C, H, W)
Statistics = tuple[Sequence[float], Sequence[float]]  # each channel's mean and std, for pixels of 0 to 255

CIFAR10_STATISTICS = [125.3, 123.0, 113.9], [63.0, 62.1, 66.7]
MNIST_STATISTICS = [0.1307 * 255], [0.3081 * 255]


class Part(NamedTuple):
    size: int
    fields: Fields  # of data_param or image_data_param


@dataclass(frozen=True)
class Data:
    kind: str  # "lmdb", "cifar", "idx", "npz", "folders" or "list"
    train: Part
    test: Part
    classes: int
    shape: Shape | None  # None for image files of any size
    statistics: Callable[[], Statistics]
    source: Source | None = None  # the training images, if they were read from disk
    pixel_range: PixelRange | None = None  # of deep images
    aspects: Sequence[float] = (1,)  # width over height, of some of the images
    task: pb.Task = pb.CLASSES  # otherwise `classes` counts tags or measurements

    @property
    def layer_type(self) -> str:
        return "ImageData" if self.kind in ("folders", "list") else "Data"


def read(path: str | PathLike[str], holdout: float = 0) -> Data:
    """The set at `path`. With a `holdout`, that share of the training images is the test part."""
    return for_presets(describe(path, holdout, quickly=True))


def for_presets(found: DataSet) -> Data:
    found.check_images_exist()
    train, test = (Part(split.size, split.fields) for split in (found.train, found.test))
    source = found.train.source
    data = Data(found.kind, train, test, found.classes, found.shape, found.statistics, source)
    return replace(data, pixel_range=found.pixel_range, aspects=aspect_ratios(source), task=found.task)


def demo_sample() -> Data:
    return read(DEMO_DATA)


def _parts(train: int, test: int, **fields: str) -> tuple[Part, Part]:
    return Part(train, fields), Part(test, fields)


def cifar10() -> Data:
    parts = _parts(50_000, 10_000, source="data/cifar-10-batches-bin", backend="CIFAR")
    return Data("cifar", *parts, 10, (3, 32, 32), lambda: CIFAR10_STATISTICS)


def caffe_cifar10() -> Data:
    """CIFAR-10 where Caffe's own example scripts put it."""
    train, test = (
        Part(size, dict(source=f"examples/cifar10/cifar10_{name}_lmdb", backend="LMDB"))
        for name, size in (("train", 50_000), ("test", 10_000))
    )
    return replace(cifar10(), kind="lmdb", train=train, test=test)


def mnist() -> Data:
    parts = _parts(60_000, 10_000, source="data/mnist", backend="IDX")
    return Data("idx", *parts, 10, (1, 28, 28), lambda: MNIST_STATISTICS)


def flowers() -> Data:
    """`resnet data download flowers` gives class folders, of which a fifth is held out."""
    return Data("folders", *_parts(2936, 734, source="data/flowers"), 5, None, lambda: IMAGENET_STATISTICS)


def imagenet() -> Data:
    parts = _parts(1_281_167, 50_000, source="data/imagenet")
    return Data("folders", *parts, 1000, None, lambda: IMAGENET_STATISTICS)
