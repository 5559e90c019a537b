import io
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from resnet_cli.data.decoding import Decoder, looks_whole, resize_like_opencv
from resnet_cli.errors import ResnetError
from tests.support.data_sets import noise, photo, save


@pytest.mark.parametrize("name", ["a.jpg", "a.PNG", "a.webp", "a.bmp", "a.tiff", "a.ppm"])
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


def test_transparency_is_dropped_as_in_caffe_but_white_with_resize(tmp_path):
    path = save(tmp_path / "a.png", Image.new("RGBA", (4, 4), (10, 20, 30, 0)))
    assert (Decoder()(path) == [10, 20, 30]).all()
    assert (Decoder(shorter_side=4)(path) == 255).all()


def test_exif_rotation_applies(tmp_path):
    upright, exif = noise(6, 4, 3), Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise for display
    assert np.array_equal(Decoder()(save(tmp_path / "a.png", np.rot90(upright), exif=exif)), upright)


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
