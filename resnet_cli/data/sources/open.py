"""Opening a source of any format."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from resnet_cli.config import schema as pb
from resnet_cli.data.sources.binaries import open_cifar, open_idx
from resnet_cli.data.sources.folders import is_unsplit, open_folders
from resnet_cli.data.sources.holdout import DEFAULT_HOLDOUT, hold_out
from resnet_cli.data.sources.lists import open_list
from resnet_cli.data.sources.lmdb import open_lmdb
from resnet_cli.data.sources.source import Source
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

Kind: TypeAlias = Literal["lmdb", "cifar", "idx", "folders", "list"]
BACKENDS: dict[Kind, int] = {  # the kinds that a Data layer reads; ImageData reads the others
    "lmdb": pb.DataParameter.LMDB,
    "cifar": pb.DataParameter.CIFAR,
    "idx": pb.DataParameter.IDX,
}


@dataclass(frozen=True)
class SourceSpec:
    """Which samples to read, and how."""

    kind: Kind
    path: Path
    test: bool = False  # the test part, or the held-out share
    holdout: float | None = None  # None: the default share for class folders with no test part, else 0
    holdout_seed: int = 0
    class_names: tuple[str, ...] = ()  # in label order, if they are settled already
    root: str = ""  # the prefix of a list's paths
    label_list: Path | None = None  # for a list whose labels are in files of their own
    order: pb.ChannelOrder = pb.RGB  # in which to hold CIFAR's channels
    cache_bytes: int = 0  # an LMDB that fits is held in memory


def open_source(spec: SourceSpec) -> Source:
    source, holdout = _open_part(spec, spec.test and not spec.holdout), spec.holdout
    if holdout is None and spec.kind == "folders" and is_unsplit(spec.path):
        holdout = DEFAULT_HOLDOUT
        logger.info("%s has no val folder, so holdout: %g splits it. 0 uses it whole.", spec.path, holdout)
    _check_class_order(source, spec.class_names)
    source.class_names = spec.class_names or source.class_names
    return hold_out(source, holdout, spec.holdout_seed, spec.test) if holdout else source


def _open_part(spec: SourceSpec, test: bool) -> Source:
    match spec.kind:
        case "cifar":
            return open_cifar(spec.path, test, spec.order)
        case "idx":
            return open_idx(spec.path, test)
        case "lmdb":
            return open_lmdb(spec.path, spec.cache_bytes)
        case "folders":
            return open_folders(spec.path, test, spec.class_names)
        case "list":
            return open_list(spec.path, spec.class_names, spec.root, spec.label_list)


def _check_class_order(source: Source, class_names: Sequence[str]) -> None:
    """A set whose labels were numbered under another class map would be scored wrongly."""
    labels = {name: label for label, name in enumerate(class_names)}
    for label, name in enumerate(source.class_names):
        if name in labels and list(class_names[label : label + 1]) != [name]:
            raise ResnetError(
                f"'{name}' has label {label} in {source.path}, but label {labels[name]} for the net. "
                "Convert all parts of the set with the same classes.txt."
            )
