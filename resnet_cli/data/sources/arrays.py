"""NumPy's .npz files that hold an array of images and one of labels, for one part of a set or several."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Pixels
from resnet_cli.data.in_memory import as_bytes
from resnet_cli.data.pictures import PixelRange, find_range, to_bytes
from resnet_cli.data.sources.classes import ClassMap
from resnet_cli.data.sources.naming import TEST_NAMES, has_word, part_named
from resnet_cli.data.sources.source import Labels, Stored, evenly_spaced
from resnet_cli.data.sources.text import CLASSES_FILE, read_class_names
from resnet_cli.errors import ResnetError

Arrays: TypeAlias = tuple[ArrayLike, ArrayLike]  # images and their labels

IN_MEMORY = Path("<arrays>")
MAX_NPZ_BYTES = 8 << 30
_LABEL_WORDS = ("y", "label", "labels", "target", "targets")


def npz_parts(path: Path) -> dict[str, tuple[str, str]]:
    """The names of the images and the labels, for 'train' and for any of TEST_NAMES that has both."""
    shapes = _shapes(path)
    named = {key: part_named(key) or "train" for key in shapes}
    parts = {}
    for part in ("train", *TEST_NAMES):
        keys = [key for key in shapes if named[key] == part]
        images = [key for key in keys if len(shapes[key]) in (3, 4)]
        labels = [x for x in keys if images and len(shapes[x]) < 3 and shapes[x][:1] == shapes[images[0]][:1]]
        labels = [key for key in labels if has_word(key, _LABEL_WORDS)] or labels
        if len(images) == len(labels) == 1:
            parts[part] = images[0], labels[0]
    if "train" not in parts:
        found = ", ".join(f"{key} {shape}" for key, shape in list(shapes.items())[:12]) or "no arrays"
        raise ResnetError(
            f"{path} holds {found}. It needs one NumPy array of images, (N, H, W) or (N, H, W, C), and one "
            "of N labels. Save it with numpy.savez(file, images=..., labels=...)."
        )
    return parts


def open_npz(
    path: Path,
    test: bool,
    order: pb.ChannelOrder,
    pixel_range: PixelRange | None,
    task: pb.Task = pb.CLASSES,
    class_names: Sequence[str] = (),
) -> Stored:
    """The training part settles the classes, and the range of deep images if none is given."""
    parts = npz_parts(path)
    part = next((part for part in TEST_NAMES if test and part in parts), "train")
    pixels = _channels_last(_array(path, parts[part][0]), path)
    if pixels.dtype != np.uint8:
        training = pixels if part == "train" else _channels_last(_array(path, parts["train"][0]), path)
        pixel_range = pixel_range or find_range(training[evenly_spaced(len(training), 1000)]) or (0, 1)
        pixels = np.stack([to_bytes(image, pixel_range) for image in pixels])

    values, known = (_array(path, parts[each][1]) for each in (part, "train"))
    labels, names = _targets(values, task, class_names, path) if task else _classes(values, known, path)
    pixels = np.ascontiguousarray(pixels[..., ::-1] if order == pb.BGR else pixels)
    source = Stored(path, pixels, labels, lambda index: f"{path}, {parts[part][0]}[{index}]")
    source.class_names, source.order, source.pixel_range = names, order, pixel_range
    return source


def _classes(values: NDArray[Any], training: NDArray[Any], path: Path) -> tuple[Labels, tuple[str, ...]]:
    labels, known = _labels(values, path), np.unique(_labels(training, path))
    names = read_class_names(path.with_name(CLASSES_FILE), len(known))
    if not (known.dtype.kind == "i" and known[0] >= 0 and known[-1] < len(names)):
        names = tuple(map(str, known))
        labels = _by_name(labels, names, path)
    return labels.astype(np.int32), names


def _targets(
    values: NDArray[Any], task: pb.Task, names: Sequence[str], path: Path
) -> tuple[Labels, tuple[str, ...]]:
    """(N, K) of tags or measurements, and their names."""
    rows = values.reshape(len(values), -1)
    if rows.dtype.kind not in "buif" or not np.isfinite(rows).all():
        raise ResnetError(f"The labels of {path} must all be finite numbers.")
    if task == pb.TAGS and not np.isin(rows, (0, 1)).all():
        raise ResnetError(f"The labels of {path} must be 0 or 1, in a column for each tag.")
    count = rows.shape[1]
    names = names or read_class_names(path.with_name(CLASSES_FILE), count) or list(map(str, range(count)))
    if len(names) != count:
        raise ResnetError(f"The labels of {path} have {count} columns, but there are {len(names)} names.")
    return rows.astype(np.float32), tuple(names)


def checked_arrays(arrays: Arrays) -> tuple[Pixels, NDArray[Any]]:
    """A program's images as (N, H, W, C), and their labels."""
    try:
        images, labels = map(np.asarray, arrays)
    except (TypeError, ValueError):
        raise ResnetError("Give the data as (images, labels), with images of one size.") from None
    if images.ndim not in (3, 4) or labels.ndim not in (1, 2) or len(images) != len(labels):
        raise ResnetError(
            f"The images have shape {images.shape} and the labels {labels.shape}. "
            "Give (N, H, W) or (N, H, W, C) images, and N labels."
        )
    return _channels_last(images, IN_MEMORY), labels.astype(str) if labels.dtype == object else labels


def open_arrays(
    arrays: Arrays, names: Sequence[str], pixel_range: PixelRange | None, task: pb.Task
) -> Stored:
    """A program's arrays, for a net with the classes `names`. A number is a label, unless it is a name."""
    images, values = checked_arrays(arrays)
    labels = _targets(values, task, names, IN_MEMORY)[0] if task else _labels(values, IN_MEMORY)
    are_numbered = bool(names) and all(name.lstrip("-").isdecimal() for name in names)
    if not task and (labels.dtype.kind != "i" or are_numbered):
        labels = _by_name(labels, names, IN_MEMORY)
    pixels = as_bytes(images, pixel_range)
    source = Stored(IN_MEMORY, pixels, labels, lambda index: f"images[{index}]")
    source.class_names, source.order = tuple(names), pb.RGB
    return source


def _by_name(values: NDArray[Any], names: Sequence[str], path: Path) -> NDArray[Any]:
    classes, (used, places) = ClassMap(names), np.unique(values, return_inverse=True)
    return np.array([classes.label(str(name), str(path)) for name in used])[places]


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """From the arrays' headers alone."""
    shapes, formats = {}, np.lib.format
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if member.file_size > MAX_NPZ_BYTES:
                    raise ValueError(f"{member.filename} is over the limit of {MAX_NPZ_BYTES:,} bytes")
                with archive.open(member) as file:
                    old = formats.read_magic(file) == (1, 0)
                    header = (formats.read_array_header_1_0 if old else formats.read_array_header_2_0)(file)
                shapes[member.filename.removesuffix(".npy")] = header[0]
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as problem:
        raise ResnetError(f"Cannot read {path} as NumPy arrays ({problem}).") from None
    return shapes


def _array(path: Path, key: str) -> NDArray[Any]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return np.asarray(arrays[key])
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as problem:
        raise ResnetError(f"Cannot read the array '{key}' of {path} ({problem}).") from None


def _channels_last(images: NDArray[Any], path: Path) -> Pixels:
    if images.size and images.dtype.kind in "buif":
        if images.ndim == 3:
            return images[..., None]
        if images.shape[3] in (1, 3):
            return images
        if images.shape[1] in (1, 3):
            return images.transpose(0, 2, 3, 1)
    raise ResnetError(
        f"{path} has images of shape {images.shape} and type {images.dtype}, not grey or RGB ones."
    )


def _labels(values: NDArray[Any], path: Path) -> NDArray[Any]:
    """(N,) of whole numbers or of names, from (N,), (N, 1) or one-hot rows."""
    rows = values.reshape(len(values), -1)
    if rows.shape[1] > 1:
        if rows.dtype.kind not in "buif" or not ((rows != 0).sum(axis=1) == 1).all() or rows.max() != 1:
            raise ResnetError(
                f"{path} has several labels for an image. Give gen-net -task tags or -task number."
            )
        return np.asarray(rows.argmax(axis=1))
    if rows.dtype.kind in "SU":
        return np.char.decode(rows[:, 0], errors="replace") if rows.dtype.kind == "S" else rows[:, 0]
    if rows.dtype.kind not in "buif" or not np.isfinite(rows).all() or (rows % 1 != 0).any():
        raise ResnetError(f"The labels of {path} are measurements, not classes. Give gen-net -task number.")
    return rows[:, 0].astype(np.int64)
