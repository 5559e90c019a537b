"""How to prepare images for weights whose file does not say, and the user's corrections to that."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from resnet_cli.config import array_to_blob, blob_shape, read_binary
from resnet_cli.config import schema as pb
from resnet_cli.data.feeds.checks import MAX_SIDE
from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Shape
from resnet_cli.runs.timm_config import IMAGENET_STATISTICS

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Overrides:
    """The net gets (pixel - mean) * scale / std, for pixels from 0 to 255. None changes nothing."""

    mean: Sequence[float] | str | PathLike[str] | None = None  # in the net's order, or a mean image's file
    std: Sequence[float] | None = None
    scale: float | None = None
    order: str | None = None  # "rgb" or "bgr"
    resize: int | None = None  # the shorter side, before the centre is cropped

    def __post_init__(self) -> None:
        values = [] if self.mean is None or isinstance(self.mean, str | PathLike) else self.mean
        if not all(map(math.isfinite, values)) or (len(values) and 0 < max(values) < 1):
            raise ResnetError(f"The mean is {list(values)}, but it must be on the pixels' scale, 0 to 255.")
        factors = [*(() if self.std is None else self.std), 1 if self.scale is None else self.scale]
        if not all(0 < factor < math.inf for factor in factors):
            raise ResnetError("The std and the scale must be above 0.")
        if self.order and self.order.lower() not in ("rgb", "bgr"):
            raise ResnetError(f"The channel order is '{self.order}', but it must be rgb or bgr.")

    def apply(self, preprocessing: pb.Preprocessing) -> None:
        param = preprocessing.transform
        if self.mean is not None:
            preprocessing.ClearField("mean")
            param.ClearField("mean_value")
            if isinstance(self.mean, str | PathLike):
                _use_mean_image(preprocessing, _read_mean(Path(self.mean)))
            else:
                param.mean_value.extend(self.mean)
        if self.std is not None:
            param.std_value[:] = self.std
        if self.scale is not None:
            param.scale = self.scale
        if self.order:
            param.channel_order = pb.RGB if self.order.lower() == "rgb" else pb.BGR
        if self.resize is not None:
            side = _square_side(preprocessing, "-resize")
            if preprocessing.HasField("mean") or not side <= self.resize <= MAX_SIDE:
                raise ResnetError(f"-resize must be from {side} to {MAX_SIDE}, and takes no mean image.")
            param.crop_size, param.resize = side, self.resize
            preprocessing.height = preprocessing.width = 0


def _read_mean(path: Path) -> pb.BlobProto:
    if path.suffix.lower() != ".npy":
        return read_binary(path, pb.BlobProto)
    try:
        return array_to_blob(np.load(path, allow_pickle=False))
    except (OSError, ValueError, EOFError) as problem:
        raise ResnetError(f"Cannot read {path} as an array of numbers ({problem}).") from None


def _use_mean_image(preprocessing: pb.Preprocessing, mean: pb.BlobProto) -> None:
    """As in training: images are stretched to the mean's size, and both are cropped together."""
    shape, param = blob_shape(mean), preprocessing.transform
    if len(shape) < 3:
        raise ResnetError(f"The mean image has shape {shape}, not (channels, height, width).")
    if param.resize or shape[-2:] != (preprocessing.height, preprocessing.width):
        param.crop_size, param.resize = _square_side(preprocessing, "A mean image of another size"), 0
        if min(shape[-2:]) < param.crop_size:
            raise ResnetError(f"The mean image has shape {shape}, too small for a side of {param.crop_size}.")
        preprocessing.height, preprocessing.width = shape[-2:]
    preprocessing.mean.CopyFrom(mean)


def _square_side(preprocessing: pb.Preprocessing, needed_by: str) -> int:
    if not preprocessing.transform.crop_size and preprocessing.height != preprocessing.width:
        raise ResnetError(f"{needed_by} works only with a net whose input is square.")
    return preprocessing.transform.crop_size or preprocessing.height


def assumed(
    shape: Shape, layers: Sequence[pb.LayerParameter], from_pytorch: bool, overrides: Overrides
) -> pb.Preprocessing:
    """For an input of `shape` (C, H, W): what the first of the data `layers` says, else the custom."""
    channels, height, width = shape
    preprocessing = pb.Preprocessing(channels=channels, height=height, width=width)
    param = preprocessing.transform
    param.channel_order = pb.BGR
    if layers:
        said = layers[0].transform_param
        if said.mean_file and overrides.mean is None:
            raise ResnetError(f"The net was trained with the mean image {said.mean_file}. Give it to -mean.")
        order = pb.ChannelOrder.Name(said.channel_order) if said.HasField("channel_order") else None
        Overrides(None, said.std_value, said.scale, order, said.resize or None).apply(preprocessing)
        param.mean_value.extend(said.mean_value)
        preprocessing.antialias = bool(said.stretch_height)
        for field, value in said.ListFields():
            if field.name in ("pixel_range", "fill_transparent", "interpolation", "round_centre"):
                param.MergeFrom(pb.TransformationParameter(**{field.name: value}))
    elif from_pytorch:
        resize = height * 8 // 7 if height == width else None
        Overrides(*IMAGENET_STATISTICS, order="rgb", resize=resize).apply(preprocessing)
    overrides.apply(preprocessing)
    if overrides.mean is None or (channels == 3 and not overrides.order):
        logger.warning(
            "The weights do not record their preprocessing, so it is taken to be: %s. "
            "-order, -mean, -std, -scale and -resize change it.",
            describe(preprocessing),
        )
    return preprocessing


def describe(preprocessing: pb.Preprocessing) -> str:
    """The steps in words, in their order."""
    param = preprocessing.transform
    colours = pb.ChannelOrder.Name(param.channel_order) if preprocessing.channels == 3 else "grey"

    def listed(values: Sequence[float]) -> str:
        return ",".join(f"{value:g}" for value in values)

    steps = {
        f"deep values from {param.pixel_range.low:g} to {param.pixel_range.high:g}": param.HasField(
            "pixel_range"
        ),
        f"{colours} from 0 to 255": True,
        f"stretch to {preprocessing.height}x{preprocessing.width}": preprocessing.height,
        f"shorter side to {param.resize}": param.resize,
        "resized bicubically": param.interpolation == param.BICUBIC,
        "minus the mean image": preprocessing.HasField("mean"),
        f"central {param.crop_size}x{param.crop_size}": param.crop_size,
        f"minus {listed(param.mean_value)}": param.mean_value,
        f"times {param.scale:g}": param.scale != 1,
        f"over {listed(param.std_value)}": param.std_value,
    }
    return "; ".join(step for step, taken in steps.items() if taken)
