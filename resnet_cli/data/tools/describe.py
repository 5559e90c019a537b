"""Working out what a path holds, so that gen-net can write data layers for it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from resnet_cli.data.decoding import channels_of
from resnet_cli.data.pictures import PixelRange, is_image_name
from resnet_cli.data.sources.binaries import cifar_files, idx_files
from resnet_cli.data.sources.download import download_hint
from resnet_cli.data.sources.folders import TEST_NAMES, has_classes, is_unsplit, parts_of
from resnet_cli.data.sources.holdout import DEFAULT_HOLDOUT
from resnet_cli.data.sources.lmdb import is_lmdb
from resnet_cli.data.sources.open import BACKENDS, Kind, SourceSpec, open_source
from resnet_cli.data.sources.source import Source
from resnet_cli.data.sources.text import check_utf8
from resnet_cli.data.tools import survey
from resnet_cli.errors import ResnetError

_TRAIN_WORD = re.compile(r"(?<![a-z])train(ing)?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Split:
    fields: dict[str, Any]  # of data_param or image_data_param
    source: Source

    @property
    def size(self) -> int:
        return self.source.size


@dataclass(frozen=True)
class DataSet:
    kind: Kind
    train: Split
    test: Split
    classes: int
    shape: tuple[int, int, int] | None  # (C, H, W); None for photos of any size

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.train.source.class_names

    @cached_property
    def pixel_range(self) -> PixelRange | None:
        return survey.find_pixel_range(self.train.source)

    def statistics(self) -> tuple[list[float], list[float]]:
        return survey.channel_statistics(self.train.source, self.pixel_range)


def describe(path: str | PathLike[str], holdout: float = 0, root: str = "") -> DataSet:
    """What `path` holds. With a `holdout`, or if it has no test part, a share of the training part is one.

    `root` is the folder that the paths in a list start from.
    """
    kind, train_path, test_path = find_parts(Path(path))
    if holdout or not test_path:
        test_path, holdout = train_path, holdout or DEFAULT_HOLDOUT
    spec = SourceSpec(kind, train_path, holdout=holdout, root=root)
    train = _open_split(spec)
    test = _open_split(replace(spec, path=test_path, test=True, class_names=train.source.class_names))
    if kind == "folders" and len(names := train.source.class_names) < 2:
        raise ResnetError(
            f"{train_path} has only one class folder, '{names[0]}'. Give the folder that holds the class "
            "folders, or the list of images and labels."
        )
    highest = max(int(split.source.all_labels().max()) for split in (train, test))
    first = train.source.sample(0)
    shape = (channels_of(first), first.shape[0], first.shape[1]) if isinstance(first, np.ndarray) else None
    return DataSet(kind, train, test, max(len(train.source.class_names), highest + 1), shape)


def open_whole(path: Path, root: str = "") -> Source:
    """The training part of the set at `path`, or its only part, with nothing set aside."""
    kind, train_path, _ = find_parts(path)
    return open_source(SourceSpec(kind, train_path, holdout=0, root=root))


def _open_split(spec: SourceSpec) -> Split:
    source, kind = open_source(spec), spec.kind
    fields: dict[str, Any] = {"source": str(spec.path.absolute())}
    if spec.holdout or (kind == "folders" and is_unsplit(spec.path)):
        fields["holdout"] = spec.holdout
    if spec.root and kind == "list":
        fields["root_folder"] = spec.root
    if kind in BACKENDS:
        fields["backend"] = BACKENDS[kind]
    if kind == "lmdb" and isinstance(source.sample(0), bytes):
        fields["force_encoded_color"] = True  # some photos may be grey
    return Split(fields, source)


def find_parts(path: Path) -> tuple[Kind, Path, Path | None]:
    """The kind of set at `path`, the source of its training part, and that of its test part if it has one."""
    if not path.exists():
        raise ResnetError(f"{path} was not found.{download_hint(str(path))}")
    check_utf8(str(path.absolute()), path.absolute())
    _refuse_look_alikes(path)
    if is_lmdb(path):
        return "lmdb", path, _test_beside(path, is_lmdb)
    for kind, find in (("cifar", cifar_files), ("idx", idx_files)):
        if find(path, False):
            return kind, path, path if path.is_dir() and find(path, True) else None  # type: ignore[return-value]
    if path.is_file():
        return "list", path, _test_beside(path, Path.is_file)
    training, testing = parts_of(path)
    if training not in (path, path / path.name):
        return "folders", path, path if testing else None
    named_train = sorted(entry for entry in path.iterdir() if _TRAIN_WORD.search(entry.name))
    lists = [entry for entry in named_train if re.fullmatch(r"train(ing)?\.(txt|csv|tsv)", entry.name, re.I)]
    if len(inside := list(filter(is_lmdb, named_train)) or lists) > 1:
        raise ResnetError(f"{path} holds both {inside[0].name} and {inside[1].name}. Give the path of one.")
    if inside:
        return find_parts(inside[0])
    return "folders", path, _test_beside(path, has_classes)


def _refuse_look_alikes(path: Path) -> None:
    name = path.name.lower() if path.is_file() else ""
    for found, what in (
        (name.endswith((".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")), "an archive. Unpack it first"),
        (name == "data.mdb", "inside an LMDB. Give its folder"),
        (is_image_name(name), "one image. Give the folder that holds the class folders"),
        (
            (path / "data_batch_1").is_file(),
            "CIFAR's Python version. 'resnet data download cifar10' gets the binary one",
        ),
        ((path / "CURRENT").is_file(), "a LevelDB. Give the original files, or an LMDB of them"),
    ):
        if found:
            raise ResnetError(f"{path} is {what}.")


def _test_beside(train: Path, exists: Callable[[Path], bool]) -> Path | None:
    """For x_train.txt, the x_val.txt or x_test.txt beside it."""
    if not _TRAIN_WORD.search(train.name):
        return None
    beside = {entry.name.lower(): entry for entry in train.parent.iterdir()}
    names = (_TRAIN_WORD.sub(word, train.name).lower() for word in TEST_NAMES)
    return next((beside[name] for name in names if name in beside and exists(beside[name])), None)
