"""The source that the fields of a Data or ImageData layer describe."""

import logging
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from resnet_cli.backends.host_memory import free_host_bytes
from resnet_cli.config import error_at, find_input
from resnet_cli.config import schema as pb
from resnet_cli.data.binaries import open_cifar, open_idx
from resnet_cli.data.database import open_lmdb
from resnet_cli.data.download import PUBLISHED
from resnet_cli.data.folders import is_unsplit, open_folders
from resnet_cli.data.holdout import DEFAULT_HOLDOUT, hold_out
from resnet_cli.data.lists import open_list
from resnet_cli.data.source import Source
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 2 << 30


def source_param(layer: pb.LayerParameter) -> pb.DataParameter | pb.ImageDataParameter:
    return layer.data_param if layer.type == "Data" else layer.image_data_param


def cache_bytes(layer: pb.LayerParameter) -> int:
    """How much memory the layer may fill with samples."""
    if (param := source_param(layer)).HasField("cache_mb"):
        return param.cache_mb << 20
    return min(free_host_bytes() // 4, MAX_CACHE_BYTES)


def download_hint(missing: str) -> str:
    """The command that fetches a standard set, if the path `missing` is named after one."""
    path = Path(missing)
    for folder in (path, path.parent):
        for name, published in PUBLISHED.items():
            if folder.name == published.folder and not folder.exists():
                out = "" if folder.parent == Path("data") else f" -out {shlex.quote(str(folder.parent))}"
                return f"\nGet it with: resnet data download {name}{out}"
    return ""


def find_source(layer: pb.LayerParameter) -> Path:
    name = source_param(layer).source
    try:
        return find_input(name, layer, "source")
    except ResnetError as problem:
        raise ResnetError(f"{problem}{download_hint(name)}") from None


def open_source(layer: pb.LayerParameter, phase: int, class_names: Sequence[str] = ()) -> Source:
    """The layer's samples. `class_names` is the class map of the training set or of a snapshot."""
    param = source_param(layer)
    if layer.type == "Data" and layer.data_param.backend == pb.DataParameter.LEVELDB:
        remedy = "Write backend: LMDB, and make the database with 'resnet data convert' if it is no LMDB yet."
        raise error_at(
            layer, f"backend is LEVELDB (Caffe's default), which is not supported. {remedy}", "backend"
        )
    path = find_source(layer)
    test = (param.split if param.HasField("split") else phase) == pb.TEST
    holdout = param.holdout
    class_names = tuple(param.class_name or class_names)
    if layer.type == "Data":
        source = _open_stored(layer, path, test and not holdout)
    elif path.is_dir():
        source = open_folders(path, test and not holdout, class_names)
        if not param.HasField("holdout") and is_unsplit(path):
            holdout = DEFAULT_HOLDOUT
            logger.info("%s has no val folder, so holdout: %g splits it. 0 uses it whole.", path, holdout)
    else:
        fields = layer.image_data_param
        labels = find_input(fields.label_source, layer, "label_source") if fields.label_source else None
        source = open_list(path, class_names, _root_folder(layer), labels)
    _check_class_order(source, class_names)
    source.class_names = class_names or source.class_names
    return hold_out(source, holdout, param.holdout_seed, test) if holdout else source


def _open_stored(layer: pb.LayerParameter, path: Path, test: bool) -> Source:
    transform = layer.transform_param
    if layer.data_param.backend == pb.DataParameter.CIFAR:
        return open_cifar(
            path, test, transform.channel_order if transform.HasField("channel_order") else pb.RGB
        )
    if layer.data_param.backend == pb.DataParameter.IDX:
        return open_idx(path, test)
    return open_lmdb(path, 0 if layer.data_param.skip_corrupt else cache_bytes(layer))


def _root_folder(layer: pb.LayerParameter) -> str:
    """Caffe's root is a prefix. One that is a folder may also lie beside the config."""
    root = layer.image_data_param.root_folder
    beside = Path(os.fsdecode(layer.origin.file)).parent / root
    if not root or not beside.is_dir():
        return root
    return str(find_input(root, layer, "root_folder")) + ("/" if root.endswith("/") else "")


def _check_class_order(source: Source, class_names: Sequence[str]) -> None:
    """A set whose labels were numbered under another class map would be scored wrongly."""
    labels = {name: label for label, name in enumerate(class_names)}
    for label, name in enumerate(source.class_names):
        if name in labels and list(class_names[label : label + 1]) != [name]:
            raise ResnetError(
                f"'{name}' has label {label} in {source.path}, but label {labels[name]} for the net. "
                "Convert all parts of the set with the same classes.txt."
            )
