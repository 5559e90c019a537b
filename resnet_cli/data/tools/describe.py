"""Working out what a path holds, for gen-net and the data commands. What is ambiguous is refused."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.data.copies.fingerprints import fingerprints
from resnet_cli.data.copies.matching import copy_groups
from resnet_cli.data.decoding import channels_of
from resnet_cli.data.pictures import PixelRange
from resnet_cli.data.sources.folders import is_unsplit, parts_of
from resnet_cli.data.sources.holdout import DEFAULT_HOLDOUT, hold_out
from resnet_cli.data.sources.listing import reading_folders_once
from resnet_cli.data.sources.open import BACKENDS, Kind, SourceSpec, open_source
from resnet_cli.data.sources.relabelling import with_classes
from resnet_cli.data.sources.source import Source
from resnet_cli.data.sources.tables.columns import AS_IT_STANDS, FOLDER, Reading
from resnet_cli.data.sources.tables.lists import Listed, images_in
from resnet_cli.data.tools import survey
from resnet_cli.data.tools.layout import Place, find_layout, places_to_test
from resnet_cli.data.tools.refusals import check_no_class_vanishes
from resnet_cli.data.tools.settle import Settler
from resnet_cli.errors import ResnetError
from resnet_cli.files import PathName

_QUICK_SET = 5000  # images; finding the copies among more takes longer than a moment
_STAND_IN_ROWS = 3  # from so many rows on, a test table with one label for all has no real ones


@dataclass(frozen=True)
class Split:
    spec: SourceSpec
    source: Source
    whole: Source  # before the holdout

    @property
    def size(self) -> int:
        return self.source.size

    @property
    def fields(self) -> dict[str, Any]:
        """Those of data_param or image_data_param that read it again."""
        spec, reading = self.spec, self.spec.table
        fields: dict[str, Any] = {"source": str(spec.path.absolute())}
        if spec.holdout or (spec.kind == "folders" and is_unsplit(spec.path)):
            fields["holdout"] = spec.holdout
        if spec.kind in BACKENDS:
            fields["backend"] = BACKENDS[spec.kind]
        if spec.kind == "lmdb" and isinstance(self.source.sample(0), bytes):
            fields["force_encoded_color"] = True  # some photos may be grey
        of_table = dict(
            root_folder=reading.root,
            search_root=reading.search_root,
            image_column=reading.image_column,
            label_column=list(reading.label_columns),
            split_column=reading.split_column,
            labels_are_names=reading.labels_are_names,
            task=reading.task,
        )
        return fields | {name: value for name, value in of_table.items() if value}


@dataclass(frozen=True)
class DataSet:
    path: Path
    train: Split
    test: Split
    unlabelled: list[Path]  # test tables that were passed over

    @property
    def kind(self) -> Kind:
        return self.train.spec.kind

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.train.source.class_names

    @property
    def task(self) -> pb.Task:
        return self.train.spec.table.task

    @property
    def classes(self) -> int:
        if self.task:
            return len(self.class_names)
        return max(len(self.class_names), *(max(counts) + 1 for counts in self._counts))

    @property
    def class_counts(self) -> list[tuple[str, int, int]]:
        """The name, and the training and test images, of each class that has a name or an image."""
        names, (train, test) = dict(enumerate(self.class_names)), self._counts
        return [
            (names.get(n, str(n)), train.get(n, 0), test.get(n, 0)) for n in sorted({*names, *train, *test})
        ]

    @cached_property
    def _counts(self) -> list[dict[int, int]]:
        found = (
            np.unique(split.source.all_labels(), return_counts=True) for split in (self.train, self.test)
        )
        return [dict(zip(labels.tolist(), counts.tolist(), strict=True)) for labels, counts in found]

    @property
    def shape(self) -> tuple[int, int, int] | None:
        """(C, H, W); None for photos of any size."""
        first = self.train.source.sample(0)
        return (channels_of(first), first.shape[0], first.shape[1]) if isinstance(first, np.ndarray) else None

    @cached_property
    def pixel_range(self) -> PixelRange | None:
        return survey.find_pixel_range(self.train.source)

    def statistics(self) -> tuple[list[float], list[float]]:
        return survey.channel_statistics(self.train.source, self.pixel_range)

    def check_images_exist(self) -> None:
        for whole in self.train.whole, self.test.whole:
            if len(missing := whole.missing()):
                raise ResnetError(
                    f"{whole.name_of(int(missing[0]))}: the image was not found ({len(missing)} of "
                    f"{whole.size} are missing). Correct the rows, or give the images' folder with -root. "
                    "'resnet data check' lists them."
                )


class _Training(NamedTuple):
    """What a test part has to agree with."""

    reading: Reading
    class_names: tuple[str, ...]
    pixel_range: PixelRange | None


@reading_folders_once()
def describe(
    path: PathName,
    holdout: float = 0,
    given: Reading = AS_IT_STANDS,
    test_data: Path | None = None,
    quickly: bool = False,
) -> DataSet:
    """What `path` holds. With a `holdout`, or if it has no test part, a share of the training part is one.

    `given` holds the user's flags for tables. `quickly` lets copies of a picture fall on both sides of the
    holdout of a large set, which is good enough for counting.
    """
    if holdout and test_data:
        raise ResnetError("-holdout and -test-data both choose the test images. Give one of them.")
    layout = find_layout(Path(path), given)
    settler = Settler(given, layout.top)
    spec = _training_spec(layout.train, settler)
    train = _open(spec, settler)
    if given.task and not np.ptp(train.all_labels(), axis=0).any():
        raise ResnetError(f"Every image of {spec.path} has the same labels, so there is nothing to learn.")
    if len(labels := np.unique(train.all_labels())) < 2:
        name = train.class_names[labels[0]] if 0 <= labels[0] < len(train.class_names) else labels[0]
        raise ResnetError(f"{spec.path} has only one class: every label is '{name}'. A classifier needs two.")

    test, unlabelled, training = None, [], _Training(spec.table, train.class_names, train.pixel_range)
    if test_data:
        test = _given_test(test_data, given, training)
    elif not holdout:
        own_rows = [layout.train] if settler.has_test_rows(spec.path, spec.table) else []
        for place in own_rows + layout.tests:
            if (test := _test_at(place, settler, training)) and not _has_stand_ins(test):
                break
            test = None
            unlabelled += [place.path] if place != layout.train else []
    _check_flags_are_used(given, spec, test.spec if test else spec)
    if test:
        _check_parts_fit(spec, train, test, was_given=bool(test_data))
        return DataSet(Path(path), Split(spec, train, train), test, unlabelled)
    share = holdout or DEFAULT_HOLDOUT
    groups = (
        np.arange(train.size) if quickly and train.size > _QUICK_SET else copy_groups(fingerprints(train))
    )
    kept, held = (
        Split(replace(spec, holdout=share, test=side), hold_out(train, share, 0, side, groups), train)
        for side in (False, True)
    )
    return DataSet(Path(path), kept, held, unlabelled)


@reading_folders_once()
def open_whole(path: Path, given: Reading = AS_IT_STANDS) -> Split:
    """The training part of the set at `path`, or its only part. Labels keep their numbers, as for Caffe."""
    layout = find_layout(path, given, least_classes=1)
    settler = Settler(given, layout.top)
    spec = _training_spec(layout.train, settler, keep_numbers=True)
    source = _open(spec, settler)
    return Split(spec, source, source)


@reading_folders_once()
def open_test_set(
    path: Path, given: Reading, class_names: Sequence[str], pixel_range: PixelRange | None
) -> Split:
    """All of the set at `path`, or its test part if it holds both, with the labels of `class_names`."""
    test = _given_test(path, given, _Training(given, tuple(class_names), pixel_range))
    _check_flags_are_used(given, test.spec)
    if isinstance(test.whole, Listed):
        for name in filter(None, {given.image_column, given.split_column, *given.label_columns} - {FOLDER}):
            test.whole.table.column_named(name)  # a mistyped one is refused
    return test


def _open(spec: SourceSpec, settler: Settler) -> Source:
    """As `open_source` does, without reading a table a second time."""
    if spec.kind != "list":
        return open_source(spec)
    return with_classes(
        images_in(settler.table(spec.path), spec.table, spec.test, spec.class_names), spec.class_names
    )


def _training_spec(place: Place, settler: Settler, keep_numbers: bool = False) -> SourceSpec:
    if place.kind == "folders":
        check_no_class_vanishes(parts_of(place.path)[0])
    reading = settler.training(place.path, keep_numbers) if place.kind == "list" else settler.for_other_kinds
    return SourceSpec(place.kind, place.path, holdout=0, table=reading)


def _test_at(place: Place, settler: Settler, training: _Training) -> Split | None:
    """None if it has no labels."""
    names, pixel_range = training.class_names, training.pixel_range
    reading = (
        settler.test(place.path, training.reading, names) if place.kind == "list" else settler.for_other_kinds
    )
    if not reading:
        return None
    spec = SourceSpec(*place, test=True, holdout=0, class_names=names, table=reading, pixel_range=pixel_range)
    source = _open(spec, settler)
    return Split(spec, source, source)


def _given_test(path: Path, given: Reading, training: _Training) -> Split:
    places, top = places_to_test(path, given)
    settler = Settler(given, top)
    for place in places:
        if test := _test_at(place, settler, training):
            return test
    raise ResnetError(
        f"{path} has no labels to test with. If a column holds them, name it with -label-column."
    )


def _has_stand_ins(test: Split) -> bool:
    is_table = test.spec.kind == "list" and not test.spec.table.split_column
    return is_table and test.size >= _STAND_IN_ROWS and not np.ptp(test.source.all_labels())


def _check_flags_are_used(given: Reading, *specs: SourceSpec) -> None:
    if replace(given, task=pb.CLASSES).names_columns and all(spec.kind != "list" for spec in specs):
        raise ResnetError(f"The flags for columns need a list or CSV, but {specs[0].path} is none.")


def _check_parts_fit(spec: SourceSpec, train: Source, test: Split, was_given: bool) -> None:
    if (spec.kind in BACKENDS) != (test.spec.kind in BACKENDS):
        raise ResnetError(
            f"{spec.path} and {test.spec.path} must both be image files, or both be stored images."
        )
    if spec.kind != "list" and test.spec.kind != "list":
        return
    known = set(np.unique(train.all_labels()).tolist())
    labels = [] if spec.table.task else test.source.all_labels().tolist()
    if (index := next((index for index, label in enumerate(labels) if label not in known), None)) is not None:
        name = dict(enumerate(train.class_names)).get(labels[index], labels[index])
        raise ResnetError(
            f"{test.source.name_of(index)}: the class '{name}' has no training image in {spec.path}."
        )
    if not was_given and isinstance(train, Listed) and isinstance(test.whole, Listed):
        shared = set(test.whole.files).intersection(train.files)
        if 2 * len(shared) > test.size:
            raise ResnetError(
                f"{test.spec.path} leads to the training images, such as {os.path.abspath(min(shared))}. "
                "Give -holdout to test on others, or -test-data if that is meant."
            )
