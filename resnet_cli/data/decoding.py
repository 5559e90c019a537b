"""Image files to uint8 pixels."""

import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resnet_cli.data import pictures
from resnet_cli.data.in_memory import as_bytes
from resnet_cli.data.pictures import PixelRange, check_size
from resnet_cli.errors import ResnetError

Pixels: TypeAlias = NDArray[Any]  # (H, W, C) or a batch (N, H, W, C); uint8, or float32 from float Datums
Sample: TypeAlias = Pixels | Path | bytes  # stored pixels, an image file, or its content


@dataclass(frozen=True)
class Decoder:
    """The fixed part of preprocessing, whose result is worth caching: decode, then resize."""

    channels: int = 3
    bgr: bool = False
    size: tuple[int, int] | None = None  # (H, W) to stretch to
    antialias: bool = False  # otherwise the stretch is OpenCV's
    shorter_side: int = 0
    bicubic: bool = False  # for the antialiased resizes
    upright: bool = True  # apply the EXIF rotation
    pixel_range: PixelRange | None = None  # otherwise a deep image keeps its high byte, as in Caffe
    fill_transparent: bool = False  # otherwise the alpha is dropped, as in Caffe

    def __call__(self, sample: Sample) -> Pixels:
        return self._resized(sample if isinstance(sample, np.ndarray) else self._decode(sample))

    def of_picture(self, picture: Image.Image | Pixels) -> Pixels:
        """As for a file with these pixels. An array is (H, W, C), grey, RGB or RGBA."""
        if isinstance(picture, np.ndarray):
            pixels = as_bytes(picture, self.pixel_range)
            picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        elif pictures.is_wide(picture):
            picture = pictures.from_deep(np.atleast_3d(np.asarray(picture)), self.pixel_range)
        return self._resized(self._pixels(picture, pictures.exif_turn(picture)))

    def _resized(self, pixels: Pixels) -> Pixels:
        if self.size and self.antialias:
            pixels = resize(pixels, *self.size, self.bicubic)
        elif self.size and self.size != pixels.shape[:2]:
            pixels = resize_like_opencv(pixels, *self.size)
        if self.shorter_side:
            height, width = pixels.shape[:2]
            height, width = (self.shorter_side * side // min(height, width) for side in (height, width))
            pixels = resize(pixels, height, width, self.bicubic)
        return pixels

    def _decode(self, source: Path | bytes) -> Pixels:
        with pictures.opened(source) as image:
            image.draft(self._mode, self._smallest_size())
            return self._pixels(self._as_bytes(image, source), pictures.exif_turn(image))

    @property
    def _mode(self) -> str:
        return "RGB" if self.channels == 3 else "L"

    def _pixels(self, image: Image.Image, turn: Image.Transpose | None) -> Pixels:
        plain = _as_mode(image, self._mode, self.fill_transparent)
        if self.upright and turn is not None:
            plain = plain.transpose(turn)
        content = plain.tobytes("raw", "BGR" if self.bgr and self.channels == 3 else self._mode)
        return np.frombuffer(content, np.uint8).reshape(plain.height, plain.width, self.channels)

    def _as_bytes(self, image: Image.Image, source: Path | bytes) -> Image.Image:
        """`image` decoded, with 8 bits a channel."""
        ours_to_scale = self.pixel_range or pictures.is_wide(image)
        if ours_to_scale and (values := pictures.deep_values(image, source)) is not None:
            return pictures.from_deep(values, self.pixel_range)
        image.load()
        return image

    def _smallest_size(self) -> tuple[int, int] | None:
        """The size down to which a JPEG may be decoded. Caffe's resize needs every pixel."""
        side = (max(self.size) if self.antialias else 0) if self.size else self.shorter_side
        return (side, side) if side else None


def channels_of(sample: Sample) -> int:
    """The channels of a sample as it is stored: 1 for a grey image, 3 for any other."""
    if isinstance(sample, np.ndarray):
        return int(sample.shape[2])
    with pictures.opened(sample) as image:
        return 1 if Image.getmodebase(image.mode) == "L" else 3


def looks_whole(path: Path) -> bool:
    """A check that is far quicker than decoding. A file that fails it may still be sound."""
    try:
        with path.open("rb", buffering=0) as file:
            head = file.read(8)
            size = file.seek(-8, io.SEEK_END) + 8
            tail = file.read(8)
    except (OSError, ValueError):
        return False
    return (
        (head.startswith(b"\xff\xd8\xff") and tail.endswith(b"\xff\xd9"))
        or (head.startswith(b"\x89PNG") and tail.startswith(b"IEND"))
        or (head.startswith(b"RIFF") and int.from_bytes(head[4:], "little") == size - 8)
        or (head.startswith(b"BM") and int.from_bytes(head[2:6], "little") == size)
    )


def _as_mode(image: Image.Image, mode: str, fill_transparent: bool) -> Image.Image:
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if fill_transparent:
            image = pictures.on_backdrop(image)
    return image if image.mode == mode else image.convert(mode)


def to_picture(pixels: Pixels) -> Image.Image:
    if pixels.dtype != np.uint8 or pixels.shape[2] not in (1, 3):
        raise ResnetError(f"this needs 1 or 3 channels of bytes, not {pixels.shape[2]} of {pixels.dtype}.")
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def resize(pixels: Pixels, height: int, width: int, bicubic: bool = False) -> Pixels:
    """Antialiased resize, as in torchvision."""
    if pixels.shape[:2] == (height, width):
        return pixels
    check_size(height, width)
    method = Image.Resampling.BICUBIC if bicubic else Image.Resampling.BILINEAR
    resized = to_picture(pixels).resize((width, height), method)
    return np.asarray(resized).reshape(height, width, -1)


def resize_like_opencv(pixels: Pixels, height: int, width: int) -> Pixels:
    """Bilinear resize without antialiasing, in the fixed-point steps of OpenCV's INTER_LINEAR."""
    check_size(height, width)
    old_height, old_width, channels = pixels.shape
    ys, y_weights = _neighbours(old_height, height, 1)
    xs, x_weights = _neighbours(old_width, width, channels)
    rows = pixels.reshape(old_height, old_width * channels)
    if old_height > 2 * height:  # some rows are not needed
        rows, ys = rows[ys.ravel()], np.arange(2 * height).reshape(2, height)

    # Updating in place keeps the arrays in cache.
    left, right = (rows.take(columns, axis=1).astype(np.int32) for columns in xs)
    left *= x_weights[0]
    right *= x_weights[1]
    left += right
    left >>= 4
    above, below = sides = left[ys]
    sides *= y_weights[..., None]
    sides >>= 16
    above += below
    above += 2
    above >>= 2
    resized: Pixels = above.astype(np.uint8).reshape(height, width, channels)
    return resized


@lru_cache(256)
def _neighbours(old: int, new: int, channels: int) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """For each new value, the two old ones around its centre and their weights in 2048ths.

    Both are (2, new * channels).
    """
    centres = ((np.arange(new) + 0.5) * (1 / (new / old)) - 0.5).astype(np.float32)
    before = np.floor(centres)
    weights = np.rint(np.stack([1 - (centres - before), centres - before]) * 2048)
    pixels = np.stack([before, before + 1]).clip(0, old - 1).astype(np.intp)
    values = pixels[..., None] * channels + np.arange(channels)
    return values.reshape(2, -1), weights.astype(np.int32).repeat(channels, axis=1)
