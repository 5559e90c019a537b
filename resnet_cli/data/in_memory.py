"""Images that a program holds as NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.data.pictures import PixelRange, to_bytes
from resnet_cli.errors import ResnetError


def usual_range(values: NDArray[Any]) -> PixelRange | None:
    """0 to 1 or 0 to 255, if the values keep to one of those."""
    low, high = values.min(), values.max()
    if low >= 0 and high <= 1 and values.dtype.kind in "bf":
        return 0, 1
    return (0, 255) if low >= 0 and high <= 255 else None


def as_bytes(values: NDArray[Any], pixel_range: PixelRange | None) -> NDArray[np.uint8]:
    """`pixel_range` is that of the net, if it was trained on deep images."""
    if not values.size or values.dtype.kind not in "buif":
        raise ResnetError(f"An array of shape {values.shape} and type {values.dtype} holds no pixels.")
    if values.dtype == np.uint8:
        return values
    if not (pixel_range := pixel_range or usual_range(values)):
        raise ResnetError(
            f"The array has values from {values.min():g} to {values.max():g}. Give plain pixels, from 0 to "
            "255 or from 0 to 1; they are normalised for you."
        )
    return to_bytes(values, pixel_range)


def images_in(array: NDArray[Any]) -> list[NDArray[Any]]:
    """The (H, W, C) images of an array that is (H, W), (H, W, C), (N, H, W) or (N, H, W, C)."""
    has_channels = array.ndim > 2 and array.shape[-1] in (1, 3, 4)
    channels_first = array.ndim > 2 and not has_channels and array.shape[-3] == 3
    images = array if has_channels else array[..., None]
    if images.ndim not in (3, 4) or channels_first or not array.size:
        raise ResnetError(
            f"The array has shape {array.shape}. Give an image as (H, W) or (H, W, C), and several as "
            "(N, H, W, C), with 1, 3 or 4 channels at the end."
        )
    return list(images) if images.ndim == 4 else [images]
