"""Training on a program's arrays. They are saved with the run, which can then be tested like any other."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import error_at, solver_nets
from resnet_cli.config import schema as pb
from resnet_cli.data.feeds.fields import source_param
from resnet_cli.data.in_memory import as_bytes, usual_range
from resnet_cli.data.pictures import PixelRange, find_range
from resnet_cli.data.sources.arrays import Arrays, checked_arrays
from resnet_cli.data.sources.holdout import DEFAULT_HOLDOUT
from resnet_cli.data.sources.source import evenly_spaced
from resnet_cli.files import replacing


def use_arrays(
    config: pb.SolverParameter,
    data: Arrays,
    test_data: Arrays | None,
    prefix: Path,
    stages: Sequence[str],
    level: int | None,
    writes: bool,
) -> None:
    """Make the nets of `config` read the arrays. Without `test_data`, their tests get a holdout."""
    given = {"train": data} | ({"test": test_data} if test_data is not None else {})
    parts = {part: checked_arrays(arrays) for part, arrays in given.items()}
    images = parts["train"][0]
    usual = usual_range(images)
    deep_range = None if usual else find_range(images[evenly_spaced(len(images), 1000)])
    stored: dict[str, Any] = {}
    for part, (images, labels) in parts.items():
        stored |= {f"{part}_images": as_bytes(images, usual or deep_range), f"{part}_labels": labels}
    path = prefix.with_name(f"{prefix.name}_arrays_{_digest(stored)}.npz").absolute()

    training, tests = solver_nets(config, stages, level)
    holdout = DEFAULT_HOLDOUT if tests and test_data is None else 0
    for net in training, *tests:
        _read_from(path, net, holdout, deep_range)
    for field in "net", "net_param", "train_net", "test_net", "test_net_param":
        config.ClearField(field)
    config.train_net_param.CopyFrom(training)
    config.test_net_param.extend(tests)
    config.test_whole_set = bool(tests)  # test_iter was chosen for another set
    if writes and not path.exists():
        with replacing(path) as file:
            np.savez(file, **stored)


def _digest(arrays: dict[str, NDArray[Any]]) -> str:
    """Other arrays get another file, so those of an earlier run are never overwritten."""
    digest = hashlib.sha1()
    for array in arrays.values():
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()[:8]


def _read_from(path: Path, net: pb.NetParameter, holdout: float, pixel_range: PixelRange | None) -> None:
    layers = [layer for layer in net.layer if layer.type in ("Data", "ImageData")]
    if len(layers) != 1:
        raise error_at(net, "arrays need a net with one Data or ImageData layer, whose set they replace.")
    (layer,), is_training = layers, net.state.phase == pb.TRAIN
    old, listed, transform = source_param(layer), layer.image_data_param, layer.transform_param
    param = pb.DataParameter(
        source=str(path), backend=pb.DataParameter.NPZ, batch_size=old.batch_size, shuffle=is_training
    )
    param.holdout, param.task = holdout, old.task
    if listed.new_height:
        transform.stretch_height, transform.stretch_width = listed.new_height, listed.new_width
    if pixel_range:
        transform.pixel_range.low, transform.pixel_range.high = pixel_range
    layer.type = "Data"
    layer.ClearField("image_data_param")
    layer.data_param.CopyFrom(param)
