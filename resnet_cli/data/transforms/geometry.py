"""The transforms that only move pixels: crop, pad, mirror and cutout. They run on the host, on bytes."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Pixels, resize
from resnet_cli.data.order import Draws
from resnet_cli.data.sources.source import Indices
from resnet_cli.errors import ResnetError


class Cut(NamedTuple):
    """A batch in its final shape (N, h, w, C), not yet normalised."""

    pixels: Pixels
    mean: Pixels | None  # the mean image, cropped and mirrored as each sample was
    keep: NDArray[np.bool_] | None  # false in the padding and the cutout, which end up as zero


class Geometry:
    def __init__(self, param: pb.TransformationParameter, train: bool, mean: Pixels | None = None) -> None:
        self._crop, self._mirror, self._train, self._mean = param.crop_size, param.mirror, train, mean
        self._pad, self._cutout = (param.pad, param.cutout) if train else (0, 0)
        self._round_centre = param.round_centre
        self._reflect = param.pad_mode == param.REFLECT
        resizes = train and param.HasField("random_resized_crop")
        self.resized_crop = param.random_resized_crop if resizes else None
        # Images may differ in size when each can be cropped before it joins the batch.
        self.any_size = bool(
            self.resized_crop or (self._crop and mean is None and (not self._pad or param.resize))
        )

    def output_size(self, height: int, width: int) -> tuple[int, int]:
        if self._mean is not None and self._mean.shape[:2] != (height, width):
            found = "x".join(map(str, self._mean.shape[:2]))
            raise ResnetError(
                f"the image is {height}x{width}, but mean_file is {found}. They must match before the crop."
            )
        if self.resized_crop and self.resized_crop.height:
            return self.resized_crop.height, self.resized_crop.width
        room = min(height, width) + (0 if self.any_size else 2 * self._pad)
        if self._crop > room and not self.resized_crop:
            raise ResnetError(
                f"the image is {height}x{width}, too small for crop_size {self._crop}. Resize it first."
            )
        return (self._crop, self._crop) if self._crop else (height, width)

    def fit(self, image: Pixels, draw: Any) -> Pixels:
        """Crop one image, if images may differ in size, so that it can join a batch."""
        height, width = image.shape[:2]
        size = self.output_size(height, width)
        if self.resized_crop:
            window = _random_size(height, width, self.resized_crop, draw, size[1] / size[0])
            return resize(_window(image, draw, *window), *size)
        if not self.any_size:
            return image
        y, x = self._offsets(draw, height - size[0], width - size[1])
        return image[y : y + size[0], x : x + size[1]]

    def cut(self, batch: Pixels, draws: Draws) -> Cut:
        """`batch` is the caller's to give away: it may be changed."""
        height, width, channels = batch.shape[1:]
        size = self.output_size(height, width)
        slack_y, slack_x = height + 2 * self._pad - size[0], width + 2 * self._pad - size[1]
        y, x = self._offsets(draws, slack_y, slack_x)
        flipped = draws["mirror"] < (0.5 if self._mirror else 0)

        def move(images: Pixels) -> Pixels:
            return _mirror(_windows(self._padded(images), y, x, size), flipped)

        keep = None
        if self._pad and not self._reflect:
            inside = self._padded(np.ones((1, height, width, channels), bool))
            keep = _windows(inside, y, np.where(flipped, slack_x - x, x), size)
        if self._cutout:
            outside = _outside_holes(draws, self._cutout, size, channels)
            keep = outside if keep is None else keep & outside
        return Cut(move(batch), None if self._mean is None else move(self._mean[None]), keep)

    def _offsets(self, draws: Any, slack_y: int, slack_x: int) -> tuple[Indices, Indices]:
        if self._train:
            return _below(slack_y + 1, draws["y"]), _below(slack_x + 1, draws["x"])
        y, x = (round(slack / 2) if self._round_centre else slack // 2 for slack in (slack_y, slack_x))
        return np.full(draws.shape, y), np.full(draws.shape, x)

    def _padded(self, images: Pixels) -> Pixels:
        if not (pad := self._pad):
            return images
        if self._reflect:
            padded = np.pad(_whole_pixels(images), [(0, 0), (pad, pad), (pad, pad), (0, 0)], "reflect")
            return padded.view(images.dtype)
        count, height, width, channels = images.shape
        padded = np.zeros((count, height + 2 * pad, width + 2 * pad, channels), images.dtype)
        padded[:, pad:-pad, pad:-pad] = images
        return padded


def _below(limit: int, uniform: Any) -> Indices:
    return np.asarray(uniform * limit).astype(np.intp)


def _whole_pixels(images: Pixels) -> Pixels:
    """A view (N, H, W, 1) with one item a pixel, which NumPy moves faster than an axis of 3."""
    if images.shape[-1] == 1:
        return images
    return images.view(f"V{images.shape[-1] * images.itemsize}")


def _windows(images: Pixels, y: Indices, x: Indices, size: tuple[int, int]) -> Pixels:
    """The window at (y[i], x[i]) of image i, or of the only image."""
    count, height, width, channels = images.shape
    if count == len(y) > 1 and (height, width) == size:
        return images
    rows = images.reshape(count, height, width * channels)
    every = sliding_window_view(rows, (size[0], size[1] * channels), axis=(1, 2))
    chosen = every[np.arange(len(y)) % count, y, x * channels]
    return np.ascontiguousarray(chosen).reshape(-1, *size, channels)


def _mirror(images: Pixels, flipped: NDArray[np.bool_]) -> Pixels:
    pixels = _whole_pixels(images)
    pixels[flipped] = pixels[flipped][:, :, ::-1]
    return images


def _outside_holes(draws: Draws, side: int, size: tuple[int, int], channels: int) -> NDArray[np.bool_]:
    """Cutout: a square around a random pixel, which may reach past the edge (DeVries and Taylor 2017)."""
    height, width = size
    sheet = np.ones((1, 2 * height, 2 * width, channels), bool)  # its hole is around (height, width)
    top, left = height - side // 2, width - side // 2
    sheet[:, max(top, 0) : top + side, max(left, 0) : left + side] = False
    y, x = height - _below(height, draws["hole_y"]), width - _below(width, draws["hole_x"])
    return _windows(sheet, y, x, size)


def _random_size(
    height: int, width: int, param: pb.RandomResizedCrop, draw: Any, usual_aspect: float = 1
) -> tuple[int, int]:
    """The first of ten windows that fits, with a uniform area and a log-uniform aspect; else the largest."""
    for area_draw, aspect_draw in zip(draw["areas"], draw["aspects"], strict=True):
        area = height * width * (param.min_area + (1 - param.min_area) * area_draw)
        aspect = usual_aspect * param.max_aspect ** (2 * aspect_draw - 1)
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            return rows, columns
    tallest, widest = width * param.max_aspect / usual_aspect, height * param.max_aspect * usual_aspect
    return min(height, max(1, round(tallest))), min(width, max(1, round(widest)))


def _window(image: Pixels, draw: Any, height: int, width: int) -> Pixels:
    y, x = _below(image.shape[0] - height + 1, draw["y"]), _below(image.shape[1] - width + 1, draw["x"])
    return image[y : y + height, x : x + width]
