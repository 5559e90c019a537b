"""Reading the fields of a Data or ImageData layer that say where its samples are."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from resnet_cli.config import error_at, find_input
from resnet_cli.config import schema as pb
from resnet_cli.data.sources.download import download_hint
from resnet_cli.data.sources.open import BACKENDS, SourceSpec
from resnet_cli.data.sources.tables.columns import Reading
from resnet_cli.data.transforms.preprocessor import pixel_range_of
from resnet_cli.errors import ResnetError
from resnet_cli.system.memory import free_host_bytes

MAX_CACHE_BYTES = 2 << 30


def source_param(layer: pb.LayerParameter) -> pb.DataParameter | pb.ImageDataParameter:
    return layer.data_param if layer.type == "Data" else layer.image_data_param


def cache_bytes(layer: pb.LayerParameter) -> int:
    """How much memory the layer may fill with samples."""
    if (param := source_param(layer)).HasField("cache_mb"):
        return param.cache_mb << 20
    return min(free_host_bytes() // 4, MAX_CACHE_BYTES)


def source_spec(layer: pb.LayerParameter, phase: int, class_names: Sequence[str] = ()) -> SourceSpec:
    """`class_names` is the class map of the training set or of a snapshot."""
    param, transform = source_param(layer), layer.transform_param
    if layer.type == "Data" and layer.data_param.backend == pb.DataParameter.LEVELDB:
        remedy = "Write backend: LMDB, and make the database with 'resnet data convert' if it is no LMDB yet."
        raise error_at(
            layer, f"backend is LEVELDB (Caffe's default), which is not supported. {remedy}", "backend"
        )
    try:
        path = find_input(param.source, layer, "source")
    except ResnetError as problem:
        raise ResnetError(f"{problem}{download_hint(param.source)}") from None
    spec = SourceSpec(
        kind="folders" if path.is_dir() else "list",
        path=path,
        test=(param.split if param.HasField("split") else phase) == pb.TEST,
        holdout=param.holdout if param.HasField("holdout") else None,
        holdout_seed=param.holdout_seed,
        class_names=tuple(param.class_name or class_names),
        renames=bool(param.class_name),
        table=Reading(task=param.task),
    )
    if isinstance(param, pb.DataParameter):
        return replace(
            spec,
            kind=next(kind for kind, backend in BACKENDS.items() if backend == param.backend),
            order=transform.channel_order if transform.HasField("channel_order") else pb.RGB,
            pixel_range=pixel_range_of(transform),
            cache_bytes=0 if param.skip_corrupt else cache_bytes(layer),
        )
    if path.is_dir():
        return spec
    labels = find_input(param.label_source, layer, "label_source") if param.label_source else None
    reading = Reading(
        root=_root_folder(layer),
        image_column=param.image_column,
        label_columns=tuple(param.label_column),
        split_column=param.split_column,
        labels_are_names=param.labels_are_names,
        search_root=param.search_root,
        label_list=labels,
        task=param.task,
    )
    return replace(spec, table=reading)


def _root_folder(layer: pb.LayerParameter) -> str:
    """Caffe's root is a prefix. One that is a folder may also lie beside the config."""
    root = layer.image_data_param.root_folder
    beside = Path(os.fsdecode(layer.origin.file)).parent / root
    if not root or not beside.is_dir():
        return root
    return str(find_input(root, layer, "root_folder")) + ("/" if root.endswith("/") else "")
