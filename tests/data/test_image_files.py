import io
import struct
import time
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from resnet_cli.data.decoding import Decoder, looks_whole, resize_like_opencv
from resnet_cli.data.pictures import find_range
from resnet_cli.errors import ResnetError
from tests.support.data_sets import noise, photo, save


@pytest.mark.parametrize("name", ["a.jpg", "a.PNG", "a.webp", "a.bmp", "a.tiff", "a.ppm", "a.avif"])
def test_each_format_decodes_in_either_order(tmp_path, name):
    pixels = photo(40, 56)
    path = save(tmp_path / name, pixels, **({} if name == "a.tiff" else {"quality": 98}))
    assert np.abs(Decoder()(path) - pixels.astype(int)).mean() < 4
    assert (Decoder(bgr=True)(path) == Decoder()(path)[..., ::-1]).all()


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGBA", "png"), ("P", "png"), ("CMYK", "tif"), ("CMYK", "jpg")]
)
def test_colour_modes_give_their_colours(tmp_path, mode, suffix):
    image = Image.new("RGB", (16, 16), (204, 51, 102)).convert(mode)
    assert np.abs(Decoder()(save(tmp_path / f"a.{suffix}", image)) - np.array([204, 51, 102])).max() <= 2


@pytest.mark.parametrize("mode", ["L", "LA", "1"])
def test_grey_fills_three_channels(tmp_path, mode):
    grey = (noise(5, 6) > 127).astype(np.uint8) * 255
    path = save(tmp_path / "a.png", Image.fromarray(grey).convert(mode))
    assert (Decoder()(path) == np.dstack([grey] * 3)).all()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    grey = noise(5, 6)
    path = save(tmp_path / f"a.{suffix}", grey.astype(np.uint16) * 257)
    assert (Decoder(channels=1)(path)[..., 0] == grey).all()


def test_heic_is_read(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(photo(64, 64))).save(tmp_path / "a.heic", quality=95)
    assert np.abs(Decoder()(tmp_path / "a.heic") - photo(64, 64).astype(int)).mean() < 4


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", ["<u2", ">u2", "<i2", "<i4", "<u4", "<f4", "<f8"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_deep_tiffs_are_scaled_by_the_range(tmp_path, kind, channels, compression):
    pixels = noise(5, 6, channels)
    values = (pixels.astype(int) * 4 + 100).astype(kind).squeeze()
    tifffile.imwrite(
        tmp_path / "a.tif", values, photometric="rgb" if channels == 3 else None, compression=compression
    )
    assert np.array_equal(Decoder(channels, pixel_range=(100, 1120))(tmp_path / "a.tif"), pixels)


def test_both_bytes_of_a_colour_png_count():
    def chunk(name, content):
        return (
            struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))
        )

    pixels = noise(5, 6, 3)
    rows = b"".join(b"\0" + row.tobytes() for row in (pixels.astype(int) * 16).astype(">u2"))
    header = struct.pack(">IIBBBBB", 6, 5, 16, 2, 0, 0, 0)
    png = (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )
    assert np.array_equal(Decoder(pixel_range=(0, 4080))(png), pixels)
    assert np.array_equal(Decoder()(png), pixels // 16)  # Caffe's high byte


def test_the_range_holds_all_images_but_no_dead_pixel():
    dark, bright = np.full((8, 8, 1), 100.0), np.full((8, 8, 1), 900.0)
    bright[0, 0], bright[1, 1] = np.nan, 1000
    assert find_range([dark, bright]) == (100, 1000)
    dark[3, 3] = 65535
    assert find_range([dark, bright]) == (100, 900)


@pytest.mark.parametrize(("ink", "backdrop"), [(0, 255), (128, 255), (255, 0)])
def test_a_transparent_drawing_stays_visible(tmp_path, ink, backdrop):
    drawing = Image.new("RGBA", (4, 4), (ink, ink, ink, 0))
    drawing.putpixel((0, 0), (ink, ink, ink, 255))
    path = save(tmp_path / "a.png", drawing)
    assert (Decoder()(path) == ink).all()  # Caffe drops the alpha
    assert Decoder(1, fill_transparent=True)(path).ravel().tolist() == [ink] + [backdrop] * 15


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_exif_rotation_applies(tmp_path, name):
    upright, exif = noise(6, 4, 3), Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise for display
    path = save(tmp_path / name, np.rot90(upright), exif=exif, lossless=True)
    assert np.array_equal(Decoder()(path), upright)


def test_a_broken_exif_tag_does_not_matter(tmp_path):
    tags = struct.pack("<HHIHH", 0x0112, 3, 1, 8, 0) + struct.pack("<HHI4s", 0x011B, 2, 4, b"300")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    assert Decoder()(save(tmp_path / "a.jpg", photo(8, 16), exif=exif)).shape == (16, 8, 3)


def test_a_large_jpeg_decoded_at_reduced_size_looks_the_same(tmp_path):
    path = save(tmp_path / "a.jpg", photo(400, 800), quality=95)
    with Image.open(path) as image:
        expected = np.asarray(image.resize((64, 32), Image.BILINEAR), int)
    assert np.abs(Decoder(shorter_side=32)(path) - expected).mean() < 2


@given(*[st.integers(1, 30)] * 4)
def test_opencv_resize_is_bilinear_between_pixel_centres(height, width, new_height, new_width):
    image = expected = noise(height, width, 3)
    for axis, (old, new) in enumerate([(height, new_height), (width, new_width)]):
        centres = (np.arange(new) + 0.5) * old / new - 0.5
        weights = np.array([np.interp(centres, np.arange(old), unit) for unit in np.eye(old)])
        expected = np.moveaxis(np.tensordot(weights, expected, (0, axis)), 0, axis)
    assert np.abs(resize_like_opencv(image, new_height, new_width) - expected).max() < 1


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.bmp"])
def test_a_truncated_file_is_noticed(tmp_path, name):
    path = save(tmp_path / name, noise(40, 40, 3))
    assert looks_whole(path)
    path.write_bytes(path.read_bytes()[:-200])
    assert not looks_whole(path)
    with pytest.raises(ResnetError, match="image"):
        Decoder()(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [13_100, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    start = time.process_time()
    with pytest.raises(ResnetError, match="limit"):
        Decoder()(b"P6 %d %d 255 " % (side, side))
    assert time.process_time() - start < 1


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "BMP", "WEBP", "GIF"]), st.integers(0, 10_000), st.integers(0, 255))
def test_a_mutated_image_gives_pixels_or_an_error(kind, place, byte):
    file = io.BytesIO()
    Image.fromarray(noise(8, 8, 3)).save(file, kind)
    content = bytearray(file.getvalue())
    content[place % len(content)] = byte
    try:
        assert Decoder(size=(4, 4), antialias=True)(bytes(content)).shape == (4, 4, 3)
    except ResnetError as error:
        assert "image" in str(error)
