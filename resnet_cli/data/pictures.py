"""Opening image files of any format and depth, so that the picture in them stays visible."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageStat, UnidentifiedImageError

from resnet_cli.errors import ResnetError, require

ImageSource: TypeAlias = Path | bytes  # a file, or its content
Values: TypeAlias = NDArray[Any]  # (H, W, C) as the file has them: grey or RGB, then perhaps alpha
PixelRange: TypeAlias = tuple[float, float]  # the values of a deep image that become 0 and 255

HEIC_SUFFIXES = (".heic", ".heif")
SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".gif", ".ppm",
    ".pgm", *(HEIC_SUFFIXES if find_spec("pillow_heif") else ()),
)  # fmt: skip
MAX_PIXELS = 170_000_000  # just under the size that Pillow itself refuses

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_VALUES = "\0values"  # a key of Image.info that no file can set
_LIGHT = 200  # a drawing whose mean grey is above this would hardly show on white
_NO_DATA = 1e30  # float images mark their gaps with NaN, or with the largest value that they can hold

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is checked instead
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")  # broken EXIF tags


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ResnetError(f"{height}x{width} is over the limit of {MAX_PIXELS:,} pixels for an image.")


@contextmanager
def opened(source: ImageSource) -> Iterator[Image.Image]:
    """The image, not yet decoded. Whatever goes wrong with it becomes a ResnetError."""
    try:
        with _open(source) as image:
            check_size(image.height, image.width)
            yield image
    except (MemoryError, ResnetError):
        raise
    except FileNotFoundError as problem:
        raise ResnetError("the image was not found.") from problem
    except UnidentifiedImageError as problem:
        raise ResnetError(f"this is not an image in a known format ({', '.join(_FORMATS)}).") from problem
    except Exception as problem:  # the decoders raise many kinds
        reason = getattr(problem, "strerror", None) or str(problem).strip()
        raise ResnetError(f"the image cannot be read ({reason}).") from problem


def _stream(source: ImageSource) -> Path | io.BytesIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source


def _open(source: ImageSource) -> Image.Image:
    try:
        return Image.open(_stream(source), formats=_FORMATS)
    except UnidentifiedImageError:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            head = file.read(12)
        if head.endswith(_HEIC_BRANDS):
            require("pillow_heif", "heic").register_heif_opener()
            return Image.open(_stream(source), formats=["HEIF"])
        if head.startswith(_TIFF_SIGNATURES):
            return _open_scientific_tiff(source)
        raise


def _open_scientific_tiff(source: ImageSource) -> Image.Image:
    """Pillow has no mode for 64 bits or for float colours. A grey version carries their values."""
    import tifffile

    with tifffile.TiffFile(_stream(source)) as tiff:
        page = tiff.pages.first
        check_size(page.imagelength, page.imagewidth)
        if page.axes not in ("YX", "YXS", "SYX") or page.samplesperpixel not in (1, 3):
            raise ResnetError(f"the TIFF has shape {page.shape}, but only grey and RGB images are read.")
        values = page.asarray().transpose(1, 2, 0) if page.axes == "SYX" else np.atleast_3d(page.asarray())
    image = Image.fromarray(values.mean(axis=2).astype(np.float32))
    image.info[_VALUES] = values
    return image


def is_wide(image: Image.Image) -> bool:
    """Whether Pillow leaves it to us to bring the image to 8 bits. It cuts 16-bit colours down itself."""
    return image.mode.startswith(("I", "F"))


def deep_values(image: Image.Image, source: ImageSource) -> Values | None:
    """The values of an image that has more than 8 bits a channel, and None for any other."""
    if is_wide(image):
        return np.atleast_3d(image.info.get(_VALUES, image))
    if not isinstance(image, ImageFile.ImageFile) or not image.tile:
        return None
    layout = image.tile[0].args
    layout = layout[0] if isinstance(layout, tuple) and layout else layout
    if layout not in [f"{mode};16{order}" for mode in ("RGB", "RGBA") for order in "BLN"]:
        return None
    # Pillow keeps the high byte of a 16-bit colour. Told the other byte order, it keeps the low one.
    swapped = f"{image.mode};16{'L' if str(layout).endswith('B') else 'B'}"
    with Image.open(_stream(source), formats=_FORMATS) as low:
        low.tile = [
            tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
            for tile in low.tile
        ]
        return np.asarray(np.asarray(image, np.uint16) << 8 | np.asarray(low))


def to_bytes(values: Values, pixel_range: PixelRange) -> Values:
    """Scale `values`, of any shape, to uint8. The ONNX export takes the same steps."""
    low, high = map(np.float32, pixel_range)
    with np.errstate(over="ignore"):
        scaled = (values.astype(np.float32) - low) * (np.float32(255) / (high - low))
    return np.asarray(np.rint(np.nan_to_num(scaled).clip(0, 255)), np.uint8)


def from_deep(values: Values, pixel_range: PixelRange | None) -> Image.Image:
    """An 8-bit image. Without a range it keeps the high byte of 16 bits, as OpenCV does for Caffe."""
    colours, alpha = values[..., :3], values[..., 3:]
    if pixel_range:
        colours = to_bytes(colours, pixel_range)
    elif values.dtype.kind == "f":
        raise ResnetError(
            "floating-point pixels have no fixed range. Set pixel_range in transform_param, as gen-net does."
        )
    else:
        colours = (colours.astype(np.int64) >> 8).clip(0, 255).astype(np.uint8)
    pixels = np.dstack([colours, (alpha >> 8).astype(np.uint8)]) if alpha.size else colours
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def find_range(images: Iterable[Values]) -> PixelRange | None:
    """One range that holds all of `images`, unless most of it is due to lone pixels, such as dead ones."""
    extremes = []
    for image in images:
        with np.errstate(over="ignore"):
            values = image[..., :3].astype(np.float32)
        values[~(np.abs(values) < _NO_DATA)] = np.nan
        pairs = (values[:-1], values[1:]) if len(values) > 1 else (values, values)
        lows, highs = (values, np.maximum(*pairs)), (values, np.minimum(*pairs))
        extremes.append([[np.fmin.reduce(x, None) for x in lows], [-np.fmax.reduce(x, None) for x in highs]])
    if not extremes:
        return None
    (low, shared_low), (high, shared_high) = np.fmin.reduce(extremes) * [[1], [-1]]
    if 0 < 4 * (shared_high - shared_low) < high - low:
        low, high = shared_low, shared_high
    return (float(low), float(high)) if low < high else (0, 1)


def exif_turn(image: Image.Image) -> Image.Transpose | None:
    """What makes the image upright. No other tag is looked at, since cameras write some of them wrongly."""
    with suppress(Exception):
        return _TURNS[image.getexif()[ExifTags.Base.Orientation]]
    return None


def lies_on_its_side(image: Image.Image) -> bool:
    """Whether making a photo upright swaps its sides. A PNG would have to be decoded to tell."""
    quarter_turns = [_TURNS[orientation] for orientation in (5, 6, 7, 8)]
    return image.format in ("JPEG", "MPO") and exif_turn(image) in quarter_turns


def on_backdrop(image: Image.Image) -> Image.Image:
    """An RGBA image on white, or on black if what it shows is nearly white."""
    alpha = image.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return image
    shown = ImageStat.Stat(image.convert("L"), mask=alpha.point(lambda opacity: opacity >= 32))
    light = shown.count[0] and shown.mean[0] > _LIGHT
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if light else "white"), image)
