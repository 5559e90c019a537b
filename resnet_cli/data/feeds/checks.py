"""Checks of the fields that say how a Data or ImageData layer transforms its images."""

import logging
import math
from collections.abc import Iterator

from resnet_cli.config import error_at, locate
from resnet_cli.config import schema as pb
from resnet_cli.data.feeds.fields import source_param

logger = logging.getLogger(__name__)

MAX_SIDE = 8192


def check_transform(layer: pb.LayerParameter, train: bool) -> None:
    for field, message in _mistakes(layer, train):
        raise error_at(layer, message, field)
    fields = source_param(layer)
    if stray := [name for name in ("scale", "mean_file", "crop_size", "mirror") if fields.HasField(name)]:
        group = "data_param" if layer.type == "Data" else "image_data_param"
        logger.warning(
            f"{locate(layer, f'{group}.{stray[0]}')}: as in Caffe, {' and '.join(stray)} in {group} "
            "has no effect. Move it to transform_param."
        )
    if layer.transform_param.mirror and not train:
        logger.warning(
            "%s: as in Caffe, mirror flips test images at random too. Set it in the TRAIN phase only.",
            locate(layer, "transform_param.mirror"),
        )


def _mistakes(layer: pb.LayerParameter, train: bool) -> Iterator[tuple[str, str]]:
    """For each broken rule, the field to point at and what to say."""
    param, listed = layer.transform_param, layer.image_data_param
    crop, jitter = param.random_resized_crop, param.color_jitter
    for group, names in (
        (param, ["crop_size", "resize", "pad", "cutout", "stretch_height", "stretch_width"]),
        (crop, ["height", "width"]),
        (listed, ["new_height", "new_width"]),
    ):
        for name in names:
            if (side := getattr(group, name)) > MAX_SIDE:
                yield name, f"{name} is {side}; the limit is {MAX_SIDE}."
    amounts = {name: getattr(jitter, name) for name in ("brightness", "contrast", "saturation")}
    for name, amount in (amounts | {"mixup": param.mixup}).items():
        if not 0 <= amount < math.inf:
            yield name, f"{name} is {amount:g}; it must be 0 or more."
    for group, prefix in (listed, "new_"), (param, "stretch_"), (crop, ""):
        if bool(getattr(group, f"{prefix}height")) != bool(getattr(group, f"{prefix}width")):
            yield f"{prefix}height", f"set both {prefix}height and {prefix}width, or neither."
    if param.stretch_height and (param.resize or listed.new_height):
        yield "stretch_height", "stretch_height sets the size, so leave out resize and new_height."
    if param.HasField("pixel_range") and not 0 < param.pixel_range.high - param.pixel_range.low < math.inf:
        yield "pixel_range", "pixel_range needs a finite high that is above its low."
    if param.HasField("mean_file") and param.mean_value:
        yield "mean_file", "give mean_file or mean_value, not both."
    if param.force_color and param.force_gray:
        yield "force_gray", "give force_color or force_gray, not both."
    if not all(map(math.isfinite, [param.scale, *param.mean_value])):
        yield "scale", "scale and mean_value must be finite."
    if not all(std > 0 for std in param.std_value):
        yield "std_value", "every std_value must be above 0."
    if param.alternate_mirror and not param.mirror:
        yield "alternate_mirror", "alternate_mirror needs mirror: true."
    if param.resize and not param.crop_size:
        yield "resize", "resize keeps the aspect ratio, so it needs a crop_size."
    if param.HasField("random_resized_crop") and not (param.crop_size or crop.height):
        yield "random_resized_crop", "random_resized_crop needs a crop_size, or its own height and width."
    if param.HasField("random_resized_crop") and param.HasField("mean_file"):
        yield "mean_file", "random_resized_crop works with mean_value, not with mean_file."
    if not 0 < crop.min_area <= 1:
        yield "min_area", f"min_area is {crop.min_area:g}; it must be above 0 and at most 1."
    if not 1 <= crop.max_aspect <= 100:
        yield "max_aspect", f"max_aspect is {crop.max_aspect:g}; it must be from 1 to 100."
    if source_param(layer).task:
        if len(layer.top) > 2:
            yield "top", "a layer with a task has two tops: images and labels."
    elif train and param.mixup and len(layer.top) != 3:
        yield "mixup", "mixup needs a third top, for the loss's third bottom."
    if len(layer.top) > (3 if param.HasField("mixup") else 2):
        yield "top", f"{len(layer.top)} tops are too many: there are images and labels."


def check_channels(layer: pb.LayerParameter, channels: int) -> None:
    for name in ("mean_value", "std_value"):
        if (count := len(getattr(layer.transform_param, name))) not in (0, 1, channels):
            message = f"{name} is given {count} times; give it once or for each of {channels} channels."
            raise error_at(layer, message, name)
