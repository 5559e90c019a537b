"""Paths that only look like a data set, each refused with what it is and the way forward."""

import re
from collections.abc import Iterator
from pathlib import Path

from resnet_cli.data.pictures import is_image_name
from resnet_cli.data.sources.folders import unread_pictures
from resnet_cli.data.sources.listing import class_folders, images_below, others_below, subfolders
from resnet_cli.data.sources.naming import (
    ANNOTATION_WORDS,
    IMAGE_WORDS,
    TEST_NAMES,
    has_word,
    part_named,
    words_of,
)
from resnet_cli.data.sources.tables.splitting import NUMBER
from resnet_cli.errors import ResnetError

_TO_NPZ = "Save the images and labels with numpy.savez(file, images=..., labels=...), and give that"
_PICKLE = f"Python pickles, which can run code and are never read. Get the binary version, or: {_TO_NPZ}"
_CONTAINERS = {
    (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar"): "an archive. Unpack it first",
    (".xls", ".xlsx", ".ods", ".numbers"): "a spreadsheet. Save it as CSV, in UTF-8",
    (".json", ".jsonl", ".xml"): "JSON or XML. Write its files and labels to a CSV, and give that",
    (".npy", ".mat", ".h5", ".hdf5"): f"a file of arrays. {_TO_NPZ}",
    (".parquet", ".arrow", ".tfrecord", ".tfrec"): f"a file of records. {_TO_NPZ}",
    (".pkl", ".pickle", ".p", ".pt", ".pth"): _PICKLE,
    ("data.mdb",): "inside an LMDB. Give its folder",
}
_PIECE = re.compile(r"(.*[\W_])?(fold|split|part|shard|chunk|cv|images)[\W_]*[0-9]+", re.IGNORECASE)
_LEAST_PIXELS = 64
_MOST_BESIDE = 6  # folders; among more, 'photos' and 'masks' may well be classes
_LISTING = "If the labels are in a table, give its path."


def what_it_is_instead(path: Path) -> str:
    """What `path` is, if it is a container that is not read."""
    if path.is_dir():
        if (path / "data_batch_1").is_file():
            return "CIFAR's Python version, in pickles. 'resnet data download cifar10' gets the binary one"
        if (path / "CURRENT").is_file():
            return "a LevelDB. Give the original files, or an LMDB of them"
        return what_it_is_instead(path / "train") if (path / "train").is_file() else ""
    for suffixes, what in _CONTAINERS.items():
        if path.name.lower().endswith(suffixes):
            return what
    if is_image_name(path.name):
        return "one image. Give the folder that holds the class folders"
    if unread := unread_pictures([path.name]):
        return f"one of those {unread.removesuffix('.')}"
    if not path.is_file() or path.suffix.lower() in (".npz", ".bin", ".gz"):
        return ""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    if re.match(rb"\x80[\x02-\x05]", head):
        return _PICKLE
    return f"a table of pixel values, not of image files. {_TO_NPZ}" if _holds_pixels(head) else ""


def _holds_pixels(head: bytes) -> bool:
    """Long rows of numbers, other than one-hot ones, and no file."""
    lines = head.decode(errors="replace").splitlines()
    cells = re.split(r"[\s,;\"]+", lines[1] if len(lines) > 1 else "")
    numbers = list(filter(NUMBER.fullmatch, cells))
    return len(numbers) >= _LEAST_PIXELS and len(set(numbers)) > 3 and not any(map(is_image_name, cells))


def wrong_level(folder: Path) -> str:
    """Why the folders in `folder` are plainly not classes, if that is so."""
    inner = {sub.name: [each.name for each in class_folders(sub)] for sub in class_folders(folder)}
    return next(_signs_of_another_level(folder, inner), "")


def _signs_of_another_level(folder: Path, inner: dict[str, list[str]]) -> Iterator[str]:
    """`inner` names the folders in `folder`, and those in each of them."""
    names = list(inner)
    for place, others in [(folder, names), *((folder / name, inner[name]) for name in names)]:
        if pair := _images_and_annotations(others):
            yield (
                f"{place} holds images ({pair[0]}) beside their annotations ({pair[1]}), not classes. "
                "Give the list of images and labels, or move the annotations away."
            )
    if len(names) < 2:
        yield _too_few(folder, names)
    if _are_parts(names):
        yield f"{folder} has {' and '.join(names)}, but no train folder with class folders. {_LISTING}"
    nested = [name for name in names if len(inner[name]) > 1]
    if nested and len(names) <= 3 and (part := next(filter(_is_test_folder, names), None)):
        yield (
            f"{folder / part} is a part of a set, not a class. Give the folder with the classes, such as "
            f"-data {folder / nested[0]}, and any other with -test-data."
        )
    stems = {re.sub("[0-9]+$", "", name).strip(" _-").lower() for name in names}
    are_numbered = len(stems) == 1 and not stems <= {"", "c", "class", "label", "category"}
    are_alike = nested == names and len(set(map(tuple, inner.values()))) == 1
    if all(map(_PIECE.fullmatch, names)) or (are_numbered and are_alike):
        yield (
            f"{folder} has {names[0]}, {names[1]} and so on: folds or pieces of a set, not classes. "
            "Give one of them, with another as -test-data, or a list of the images and labels."
        )
    shared = inner[names[0]] if are_alike else []
    if len(shared) > max(2, len(names)) and not all(re.search("[0-9]", name) for name in shared):
        yield (
            f"Each folder in {folder} holds {shared[0]}, {shared[1]} and so on, which look like the classes. "
            f"Give one, as in -data {folder / names[0]}. If {names[0]} is a class, add -label-column folder."
        )
    for name in nested:
        if len(set(inner[name]).intersection(names) - {name}) >= max(2, len(inner[name]) / 2):
            yield f"{folder / name} holds the classes again, so it is a copy of the set. Move it away."
        if _are_parts(inner[name]):
            yield (
                f"{folder / name} has {' and '.join(inner[name])} inside a class. Arrange them as "
                f"train/{name} and val/{name}, or give a table with a split column."
            )


def _are_parts(names: list[str]) -> bool:
    parts = set(map(part_named, names))
    return len(parts) > 1 and "" not in parts


def _is_test_folder(name: str) -> bool:
    """'val_256' and 'test_images' are, and 'test tube' is not."""
    return bool(
        part_named(name) in TEST_NAMES and set(words_of(name)) <= {*TEST_NAMES, *IMAGE_WORDS, "set", "data"}
    )


def _images_and_annotations(names: list[str]) -> tuple[str, str] | None:
    """A class may be called 'mask', but not beside one that is called 'images'."""
    images = [name for name in names if set(words_of(name)[-1:]).intersection(IMAGE_WORDS)]
    notes = [name for name in names if has_word(name, ANNOTATION_WORDS) and name not in images]
    return (images[0], notes[0]) if images and notes and len(names) <= _MOST_BESIDE else None


def only_folder(folder: Path) -> Path | None:
    """The one folder with images in `folder`, or the one folder of any kind."""
    found = class_folders(folder) or subfolders(folder)
    return found[0] if len(found) == 1 else None


def _too_few(folder: Path, names: list[str]) -> str:
    start = f"{folder} has " + (f"only one class folder, '{names[0]}'" if names else "no class folders")
    inner = folder
    while (only := only_folder(inner)) and class_folders(only):
        inner = only
    if inner != folder and len(class_folders(inner)) > 1:
        return f"{start}. If the classes are inside it, give -data {inner}"
    files = others_below(folder)
    if unread := unread_pictures(files):
        return f"{start}, with images that can be read. It has {unread}"
    if not (images := images_below(folder)):
        for file in files[:20]:
            if what := what_it_is_instead(Path(file)):
                return f"{start}, and {file} is {what}."
        return f"{start}. Put the images of each class in a folder of its name."
    return f"{start}. Put the images of each class in a folder of its name. {_LISTING}{_from_names(images)}"


def _from_names(images: list[str]) -> str:
    first = Path(images[0])
    if len({re.sub(r"[\W_]*[0-9].*", "", Path(image).name) for image in images}) not in range(2, len(images)):
        return ""
    script = (
        "import os,re; rows=[f+','+re.sub(r'[\\W_]*[0-9].*','',f) for f in sorted(os.listdir()) "
        f"if f.endswith('{first.suffix}')]; "
        "print(*rows, sep='\\n', file=open('labels.csv','x',encoding='utf-8'))"
    )
    return (
        f"\nIf they are in the file names, as in {first.name}, make a list. In {first.parent}, run:"
        f'\n  python -c "{script}"'
    )


def check_no_class_vanishes(folder: Path) -> None:
    for sub in sorted(set(subfolders(folder)).difference(class_folders(folder))):
        if not has_word(sub.name, ANNOTATION_WORDS) and (unread := unread_pictures(others_below(sub))):
            raise ResnetError(f"The class '{sub.name}' would vanish: {sub} has only {unread}")
