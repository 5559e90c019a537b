"""Opening a source of any format."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from resnet_cli.config import schema as pb
from resnet_cli.data.pictures import PixelRange
from resnet_cli.data.sources.arrays import open_npz
from resnet_cli.data.sources.binaries import open_cifar, open_idx
from resnet_cli.data.sources.folders import is_unsplit, open_folders
from resnet_cli.data.sources.holdout import DEFAULT_HOLDOUT, hold_out
from resnet_cli.data.sources.lmdb import open_lmdb
from resnet_cli.data.sources.relabelling import with_classes
from resnet_cli.data.sources.source import Source
from resnet_cli.data.sources.tables.columns import AS_IT_STANDS, Reading
from resnet_cli.data.sources.tables.lists import open_list
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

Kind: TypeAlias = Literal["lmdb", "cifar", "idx", "npz", "folders", "list"]
Choose: TypeAlias = Callable[[Source, float, int, bool], Source]  # takes what `hold_out` takes
BACKENDS: dict[Kind, int] = {  # the kinds that a Data layer reads; ImageData reads the others
    "lmdb": pb.DataParameter.LMDB,
    "cifar": pb.DataParameter.CIFAR,
    "idx": pb.DataParameter.IDX,
    "npz": pb.DataParameter.NPZ,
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
    renames: bool = False  # `class_names` are the layer's own, which replace the names that the source has
    table: Reading = AS_IT_STANDS
    order: pb.ChannelOrder = pb.RGB  # in which to hold the channels of CIFAR or of arrays
    pixel_range: PixelRange | None = None  # of arrays that are not bytes
    cache_bytes: int = 0  # an LMDB that fits is held in memory


def open_source(spec: SourceSpec, choose: Choose | None = None) -> Source:
    """`choose` picks the samples for a run, which knows more than a seeded holdout does."""
    source, holdout = _open_part(spec, spec.test and not spec.holdout), spec.holdout
    if holdout is None and spec.kind == "folders" and is_unsplit(spec.path):
        holdout = DEFAULT_HOLDOUT
        logger.info("%s has no val folder, so holdout: %g splits it. 0 uses it whole.", spec.path, holdout)
    if not spec.table.task:  # tags and measurements have been matched by name as they were read
        source = with_classes(source, spec.class_names, spec.renames)
    if choose:
        return choose(source, holdout or 0, spec.holdout_seed, spec.test)
    return hold_out(source, holdout, spec.holdout_seed, spec.test) if holdout else source


def _open_part(spec: SourceSpec, test: bool) -> Source:
    if spec.table.task and spec.kind not in ("list", "npz"):
        raise ResnetError(
            f"Tags and measurements come from a table or an .npz file, and {spec.path} is neither. "
            "Give a CSV with a row for each image."
        )
    match spec.kind:
        case "cifar":
            return open_cifar(spec.path, test, spec.order)
        case "idx":
            return open_idx(spec.path, test)
        case "npz":
            return open_npz(spec.path, test, spec.order, spec.pixel_range, spec.table.task, spec.class_names)
        case "lmdb":
            return open_lmdb(spec.path, spec.cache_bytes)
        case "folders":
            return open_folders(spec.path, test, spec.class_names)
        case "list":
            return open_list(spec.path, spec.table, test, spec.class_names)
