"""Photos in one folder for each class, with or without train/ and val/ above them."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from resnet_cli.data.classes import ClassMap, in_label_order
from resnet_cli.data.images import is_image_name
from resnet_cli.data.source import Files
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("val", "valid", "validation", "test", "testing")  # the first that exists is used
_UNREADABLE_PHOTOS = (".heic", ".heif", ".avif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw")


def find_images(folder: Path) -> list[str]:
    """The image files in and below `folder`, in a fixed order, without hidden and stray files."""
    files = list(_visible_files(folder))
    if unreadable := [file for file in files if file.lower().endswith(_UNREADABLE_PHOTOS)]:
        logger.warning(
            "%s: left out %d photos in a format that cannot be read, such as %s. Convert them to JPEG.",
            *(folder, len(unreadable), os.path.basename(unreadable[0])),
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


def part_folder(root: Path, names: Sequence[str]) -> Path | None:
    """The first folder in `root` that has one of `names`, in any case, and holds class folders."""
    folders = {folder.name.lower(): folder for folder in _subfolders(root)}
    return next((folders[name] for name in names if name in folders and _class_folders(folders[name])), None)


def is_unsplit(root: Path) -> bool:
    """Whether `root` neither holds both parts of a set nor is itself named as one of them."""
    is_part = root.absolute().name.lower() in (*TRAIN_NAMES, *TEST_NAMES)
    return not is_part and not (part_folder(root, TRAIN_NAMES) and part_folder(root, TEST_NAMES))


def open_folders(root: Path, test: bool, class_names: Sequence[str] = ()) -> Files:
    """The test part of `root` if that is asked for and exists, else its training part."""
    training = part_folder(root, TRAIN_NAMES) or root
    folder = (part_folder(root, TEST_NAMES) if test and training != root else None) or training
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
    if names <= {*TRAIN_NAMES, *TEST_NAMES}:
        raise ResnetError(
            f"{folder} has {' and '.join(sorted(names))}, but no train folder with a folder for each class."
        )
    if loose := [name for name in os.listdir(folder) if _is_visible(name) and is_image_name(name)]:
        logger.warning(
            "%s: left out %d images that are in no class folder, such as %s.", folder, len(loose), min(loose)
        )
