"""Photos in one folder for each class, with or without train/ and val/ above them."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from resnet_cli.data.pictures import is_image_name
from resnet_cli.data.sources.classes import ClassMap, in_label_order
from resnet_cli.data.sources.source import Files
from resnet_cli.data.sources.text import check_utf8
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("val", "valid", "validation", "eval", "test", "testing")  # the first that exists is used
_UNREADABLE_PHOTOS = (".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw")


def find_images(folder: Path) -> list[str]:
    """The image files in and below `folder`, in a fixed order, without hidden and stray files."""
    files = list(_visible_files(folder))
    if unreadable := [
        file for file in files if file.lower().endswith(_UNREADABLE_PHOTOS) and not is_image_name(file)
    ]:
        logger.warning(
            f"{folder}: left out {len(unreadable)} photos in a format that cannot be read, such as "
            f"{os.path.basename(unreadable[0])}. Convert them to JPEG."
        )
    return list(filter(is_image_name, files))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")


def _visible_files(folder: Path | str, above: tuple[str, ...] = ()) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in above:  # a link that leads back up
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _is_visible(entry.name):
            yield from _visible_files(entry.path, (*above, real)) if entry.is_dir() else [entry.path]


def _subfolders(folder: Path) -> list[Path]:
    return sorted(Path(entry) for entry in os.scandir(folder) if entry.is_dir() and _is_visible(entry.name))


def _class_folders(folder: Path) -> list[Path]:
    return [sub for sub in _subfolders(folder) if any(map(is_image_name, _visible_files(sub)))]


def _named(folders: Sequence[Path], words: Sequence[str]) -> list[Path]:
    """The folders with one of `words` in their name: in the order of `words`, and the bare word first."""
    return [
        folder
        for word in words
        for folder in sorted(folders, key=lambda folder: folder.name.lower() != word)
        if word in re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", folder.name).lower())
    ]


def _unwrapped(folder: Path) -> Path:
    """Unpacking an archive often gives x/x, with the classes in the inner one."""
    inner = folder / folder.name
    return inner if _subfolders(folder) == [inner] and _class_folders(inner) else folder


def has_classes(folder: Path) -> bool:
    return folder.is_dir() and bool(_class_folders(folder))


def parts_of(root: Path) -> tuple[Path, Path | None]:
    """The folder that holds the training classes, which may be `root`, and that of the test classes."""
    root = _unwrapped(root)
    folders = _subfolders(root)
    trains, tests = (list(filter(has_classes, _named(folders, words))) for words in (TRAIN_NAMES, TEST_NAMES))
    bare = bool(trains) and trains[0].name.lower() in TRAIN_NAMES
    if tests and len(trains) > 1 and not bare:
        raise ResnetError(f"{root} holds both {trains[0].name} and {trains[1].name}. Give the path of one.")
    if trains and tests:
        return _unwrapped(trains[0]), _unwrapped(tests[0])
    others = trains and sorted(set(_class_folders(root)) - set(_named(folders, TRAIN_NAMES + TEST_NAMES)))
    if not bare and (len(trains) != 1 or others):  # "train station" is a class
        return root, None
    if others:
        raise ResnetError(
            f"{trains[0]} could be the training set, or a class like '{others[0].name}' beside it. "
            "If it is the training set, give its path. If it is a class, rename it."
        )
    return _unwrapped(trains[0]), None


def is_unsplit(root: Path) -> bool:
    """Whether `root` neither holds both parts of a set nor is itself named as one of them."""
    return root.absolute().name.lower() not in TRAIN_NAMES + TEST_NAMES and not parts_of(root)[1]


def open_folders(root: Path, test: bool, class_names: Sequence[str] = ()) -> Files:
    """The test part of `root` if that is asked for and exists, else its training part."""
    training, testing = parts_of(root)
    folder = testing if test and testing else training
    if not (class_folders := _class_folders(folder)):
        raise ResnetError(
            f"{folder} has no class folders. Put the images of each class in a folder of its name."
        )
    _check_layout(folder, class_folders)
    classes = ClassMap(class_names or in_label_order(sub.name for sub in _class_folders(training)))
    files: list[str] = []
    labels: list[int] = []
    for sub in class_folders:
        images = find_images(sub)
        files += images
        labels += [classes.label(sub.name, str(sub))] * len(images)
    return Files(folder, files, labels, classes.names)


def _check_layout(folder: Path, class_folders: list[Path]) -> None:
    names = {sub.name.lower() for sub in class_folders}
    trains, tests = _named(class_folders, TRAIN_NAMES), _named(class_folders, TEST_NAMES)
    if names <= {*TRAIN_NAMES, *TEST_NAMES} or (trains and tests and {*trains, *tests} == set(class_folders)):
        raise ResnetError(
            f"{folder} has {' and '.join(sorted(names))}, but no train folder with a folder for each class."
        )
    for sub in class_folders:
        check_utf8(sub.name, sub)
    if loose := [name for name in os.listdir(folder) if _is_visible(name) and is_image_name(name)]:
        logger.warning(
            "%s: left out %d images that are in no class folder, such as %s.", folder, len(loose), min(loose)
        )
