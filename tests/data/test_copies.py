import os
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, PngImagePlugin

from resnet_cli.backends import cache
from resnet_cli.data import DEMO_DATA
from resnet_cli.data.copies import fingerprints as module
from resnet_cli.data.copies.fingerprints import fingerprints
from resnet_cli.data.copies.matching import among, copy_groups
from resnet_cli.data.sources.binaries import open_idx
from resnet_cli.data.sources.source import Files


def photo(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize((131, 97), Image.Resampling.BICUBIC)


def prints_of(folder):
    files = sorted(map(str, folder.iterdir()))
    return fingerprints(Files(folder, files, [0] * len(files), ()))


def test_copies_of_a_picture_form_one_group(tmp_path):
    tagged, turned = PngImagePlugin.PngInfo(), Image.Exif()
    tagged.add_text("Software", "Photos")
    turned[0x0112] = 6
    for seed in range(8):
        image, stem = photo(seed), f"{tmp_path}/{seed}"
        image.save(f"{stem}a.png")
        image.save(f"{stem}b.png", pnginfo=tagged)
        image.save(f"{stem}c.jpg", quality=50)
        image.resize((65, 48)).save(f"{stem}d.jpg")
        image.resize((400, 400)).save(f"{stem}e.jpg")
        image.rotate(90, expand=True).save(f"{stem}f.jpg", exif=turned)
        image.convert("RGBA").save(f"{stem}g.tif")
    assert copy_groups(prints_of(tmp_path)).tolist() == np.repeat(np.arange(8) * 7, 7).tolist()


def test_plain_drawings_blanks_and_broken_files_stay_apart(tmp_path):
    for number in range(48):
        image, (x, y) = Image.new("RGB", (48, 48), "white"), divmod(number // 3, 4)
        corners = [2 * x + 5, 2 * y + 5, 2 * x + 30, 2 * y + 30]
        ImageDraw.Draw(image).ellipse(corners, ["red", "blue", "black"][number % 3])
        image.save(tmp_path / f"disc{number}.png")
    for level in range(4):
        Image.new("L", (9, 9), level).save(tmp_path / f"blank{level}.png")
        (tmp_path / f"broken{level}.png").write_bytes(bytes(level))
    assert copy_groups(prints_of(tmp_path)).tolist() == list(range(56))


def test_files_are_found_in_a_large_set_of_stored_look_alikes(tmp_path):
    train, test = open_idx(DEMO_DATA, test=False), open_idx(DEMO_DATA, test=True)
    for index in range(40):
        image = Image.fromarray(train.sample(index)[..., 0])
        image.save(tmp_path / f"{index:02}.{'png' if index % 2 else 'jpg'}", quality=95)
    known = fingerprints(train)
    assert among(prints_of(tmp_path), known).all()
    assert among(fingerprints(test), known).mean() < 0.005


def test_only_files_that_changed_are_decoded_again(tmp_path, monkeypatch):
    monkeypatch.setenv("RESNET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(module, "_CACHED_FROM", 1)
    monkeypatch.setattr(module, "_SETTLED_SECONDS", -1)
    (folder := tmp_path / "photos").mkdir()
    for seed in range(4):
        photo(seed).save(folder / f"{seed}.png")
    before, opened, open_image = prints_of(folder), [], module.pictures.opened
    monkeypatch.setattr(module.pictures, "opened", lambda file: opened.append(file.name) or open_image(file))
    photo(3).save(folder / "2.png")
    assert (prints_of(folder) == before[[0, 1, 3, 3]]).all()
    assert opened == ["2.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize("shared", ["folder", "file"])
def test_a_cache_that_others_can_write_to_is_not_read(tmp_path, monkeypatch, shared):
    monkeypatch.setenv("RESNET_CACHE", str(tmp_path))
    cache.store("kernel", b"old")
    assert cache.cached("kernel", lambda: b"new") == b"old"
    os.chmod(cache.cache_folder() if shared == "folder" else next(cache.cache_folder().iterdir()), 0o777)
    assert cache.cached("kernel", lambda: b"new") == b"new"
