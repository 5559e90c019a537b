"""Photos in one folder for each class, with or without train/ and val/ above them."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from resnet_cli.data.pictures import HEIC_SUFFIXES, is_image_name
from resnet_cli.data.sources.classes import ClassMap, in_label_order
from resnet_cli.data.sources.listing import (
    class_folders,
    images_below,
    listing,
    others_below,
    reading_folders_once,
    subfolders,
)
from resnet_cli.data.sources.naming import TEST_NAMES, TRAIN_NAMES, words_of
from resnet_cli.data.sources.source import Files
from resnet_cli.data.sources.text import check_utf8
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

_CAMERA_RAW = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")
_UNREAD_PICTURES = {  # by their suffixes: what they are, and the way forward
    HEIC_SUFFIXES: ("HEIC", 'Install the extra from the project folder: pip install ".[heic]"'),
    (".dcm", ".dicom", ".ima"): ("DICOM", "Save them as 16-bit PNG or TIFF, for instance with pydicom."),
    (".nii", ".nii.gz", ".mha", ".nrrd"): ("volume", "Save their slices as 16-bit PNG or TIFF."),
    (".npy", ".mat", ".fits", ".h5"): ("array", "Save them as TIFF, or together as one .npz file."),
    _CAMERA_RAW: ("camera raw", "Convert them to JPEG."),
    (".jxl", ".jp2", ".psd", ".svg", ".pdf", ".tga", ".exr"): ("graphics", "Convert them to PNG."),
}


def unread_pictures(files: Iterable[str]) -> str:
    """A message about those of `files` that hold pictures in a format that is not read, if there are any."""
    others = [file for file in files if not is_image_name(file)]
    for suffixes, (kind, remedy) in _UNREAD_PICTURES.items():
        if found := [file for file in others if file.lower().endswith(suffixes)]:
            example = os.path.basename(found[0])
            return f"{kind} files, which cannot be read ({len(found)}, such as {example}). {remedy}"
    return ""


def find_images(folder: Path) -> list[str]:
    """The image files in and below `folder`, in a fixed order, without hidden and stray files."""
    if unread := unread_pictures(others_below(folder)):
        logger.warning(f"{folder}: left out {unread}")
    return images_below(folder)


def _named(folders: Sequence[Path], words: Sequence[str]) -> list[Path]:
    """The folders with one of `words` in their name: in the order of `words`, and the bare word first."""
    return [
        folder
        for word in words
        for folder in sorted(folders, key=lambda folder: folder.name.lower() != word)
        if word in words_of(folder.name)
    ]


def _unwrapped(folder: Path) -> Path:
    """Unpacking an archive often gives x/x, with the classes in the inner one."""
    inner = folder / folder.name
    return inner if subfolders(folder) == [inner] and class_folders(inner) else folder


def _classes_of(part: Path) -> Path:
    """The classes of a part may also be a level down, in images/."""
    found = class_folders(part := _unwrapped(part))
    is_wrapped = len(found) == 1 and found[0].name.lower() == "images" and len(class_folders(found[0])) > 1
    return found[0] if is_wrapped else part


def has_classes(folder: Path) -> bool:
    return folder.is_dir() and bool(class_folders(folder))


@reading_folders_once()
def parts_of(root: Path) -> tuple[Path, Path | None]:
    """The folder that holds the training classes, which may be `root`, and that of the test classes."""
    root = _unwrapped(root)
    folders = subfolders(root)
    trains, tests = (list(filter(has_classes, _named(folders, words))) for words in (TRAIN_NAMES, TEST_NAMES))
    bare = bool(trains) and trains[0].name.lower() in TRAIN_NAMES
    if tests and len(trains) > 1 and not bare:
        raise ResnetError(f"{root} holds both {trains[0].name} and {trains[1].name}. Give the path of one.")
    if trains and tests:
        return _classes_of(trains[0]), _classes_of(tests[0])
    others = trains and sorted(set(class_folders(root)) - set(_named(folders, TRAIN_NAMES + TEST_NAMES)))
    if not bare and (len(trains) != 1 or others):  # "train station" is a class
        return root, None
    if others and not any(folder.name.lower() in TEST_NAMES for folder in folders):
        raise ResnetError(
            f"{trains[0]} could be the training set, or a class like '{others[0].name}' beside it. "
            "If it is the training set, give its path. If it is a class, rename it."
        )
    return _classes_of(trains[0]), None


def is_unsplit(root: Path) -> bool:
    """Whether `root` neither holds both parts of a set nor is itself named as one of them."""
    return root.absolute().name.lower() not in TRAIN_NAMES + TEST_NAMES and not parts_of(root)[1]


@reading_folders_once()
def open_folders(root: Path, test: bool, class_names: Sequence[str] = ()) -> Files:
    """The test part of `root` if that is asked for and exists, else its training part."""
    training, testing = parts_of(root)
    folder = testing if test and testing else training
    if not (found := class_folders(folder)):
        raise ResnetError(
            f"{folder} has no class folders. Put the images of each class in a folder of its name."
        )
    _check_layout(folder, found)
    classes = ClassMap(class_names or in_label_order(sub.name for sub in class_folders(training)))
    files: list[str] = []
    labels: list[int] = []
    for sub in found:
        images = find_images(sub)
        files += images
        labels += [classes.label(sub.name, str(sub))] * len(images)
    return Files(folder, files, labels, classes.names)


def _check_layout(folder: Path, found: list[Path]) -> None:
    names = {sub.name.lower() for sub in found}
    trains, tests = _named(found, TRAIN_NAMES), _named(found, TEST_NAMES)
    if names <= {*TRAIN_NAMES, *TEST_NAMES} or (trains and tests and {*trains, *tests} == set(found)):
        raise ResnetError(
            f"{folder} has {' and '.join(sorted(names))}, but no train folder with a folder for each class."
        )
    for sub in found:
        check_utf8(sub.name, sub)
    if loose := listing(folder).images:
        logger.warning(
            "%s: left out %d images that are in no class folder, such as %s.", folder, len(loose), min(loose)
        )
