"""Checks of the fields that say how a Data or ImageData layer transforms its images."""

import logging
import math

from resnet_cli.config import error_at, locate
from resnet_cli.config import schema as pb
from resnet_cli.data.layer_source import source_param

logger = logging.getLogger(__name__)

MAX_SIDE = 8192


def check_transform(layer: pb.LayerParameter, train: bool) -> None:
    for broken, field, message in _rules(layer, train):
        if broken:
            raise error_at(layer, message, field)
    fields = source_param(layer)
    if stray := [name for name in ("scale", "mean_file", "crop_size", "mirror") if fields.HasField(name)]:
        group = "data_param" if layer.type == "Data" else "image_data_param"
        logger.warning(
            "%s: as in Caffe, %s in %s has no effect. Move it to transform_param.",
            *(locate(layer, f"{group}.{stray[0]}"), " and ".join(stray), group),
        )
    if layer.transform_param.mirror and not train:
        logger.warning(
            "%s: as in Caffe, mirror flips test images at random too. Set it in the TRAIN phase only.",
            locate(layer, "transform_param.mirror"),
        )


def _rules(layer: pb.LayerParameter, train: bool) -> list[tuple[object, str, str]]:
    """Whether each rule is broken, the field to point at, and what to say."""
    param, listed = layer.transform_param, layer.image_data_param
    crop, jitter = param.random_resized_crop, param.color_jitter
    has_mean_file, has_crop = param.HasField("mean_file"), param.HasField("random_resized_crop")
    sides = {name: getattr(param, name) for name in ("crop_size", "resize", "pad", "cutout")}
    sides |= {"new_height": listed.new_height, "new_width": listed.new_width}
    amounts = {name: getattr(jitter, name) for name in ("brightness", "contrast", "saturation")}
    amounts["mixup"] = param.mixup
    tops = len(layer.top)
    return [
        *(
            (side > MAX_SIDE, name, f"{name} is {side}; the limit is {MAX_SIDE}.")
            for name, side in sides.items()
        ),
        *(
            (not 0 <= x < math.inf, name, f"{name} is {x:g}; it must be 0 or more.")
            for name, x in amounts.items()
        ),
        (
            bool(listed.new_height) != bool(listed.new_width),
            "new_height",
            "set both new_height and new_width, or neither.",
        ),
        (has_mean_file and param.mean_value, "mean_file", "give mean_file or mean_value, not both."),
        (param.force_color and param.force_gray, "force_gray", "give force_color or force_gray, not both."),
        (
            not all(map(math.isfinite, [param.scale, *param.mean_value])),
            "scale",
            "scale and mean_value must be finite.",
        ),
        (not all(std > 0 for std in param.std_value), "std_value", "every std_value must be above 0."),
        (
            param.resize and not param.crop_size,
            "resize",
            "resize keeps the aspect ratio, so it needs a crop_size.",
        ),
        (has_crop and not param.crop_size, "random_resized_crop", "random_resized_crop needs a crop_size."),
        (
            has_crop and has_mean_file,
            "mean_file",
            "random_resized_crop works with mean_value, not with mean_file.",
        ),
        (
            not 0 < crop.min_area <= 1,
            "min_area",
            f"min_area is {crop.min_area:g}; it must be above 0 and at most 1.",
        ),
        (
            not 1 <= crop.max_aspect <= 100,
            "max_aspect",
            f"max_aspect is {crop.max_aspect:g}; it must be from 1 to 100.",
        ),
        (
            train and param.mixup and tops != 3,
            "mixup",
            "mixup needs a third top, for the loss's third bottom.",
        ),
        (
            tops > (3 if param.HasField("mixup") else 2),
            "top",
            f"{tops} tops are too many: there are images and labels.",
        ),
    ]


def check_channels(layer: pb.LayerParameter, channels: int) -> None:
    for name in ("mean_value", "std_value"):
        if (count := len(getattr(layer.transform_param, name))) not in (0, 1, channels):
            raise error_at(
                layer,
                f"{name} is given {count} times; give it once or for each of {channels} channels.",
                name,
            )
