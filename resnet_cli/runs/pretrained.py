"""Weights with PyTorch's module names, from a .safetensors file or the Hugging Face Hub.

A module `X` fills the layer named `X`. PyTorch's batch norm is two layers in Caffe: its statistics go to the
BatchNorm `X`, and its gain and bias to the Scale that follows. Nothing is ever unpickled.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from resnet_cli.config import array_to_blob
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.engine.weights import listed
from resnet_cli.errors import ResnetError, require
from resnet_cli.ops.graph import Array, Shape
from resnet_cli.runs.hub import HUB, HubFile

logger = logging.getLogger(__name__)

Stored: TypeAlias = Mapping[str, Any]  # a tensor's "key", "shape", "dtype" and "data"
LEARNED, STATISTICS = ("weight", "bias"), ("running_mean", "running_var")
_ONE: Stored = dict(key="", shape=[1], dtype="F32", data=np.ones(1, "<f4").tobytes())


def is_pretrained(source: str) -> bool:
    return source.startswith(HUB) or source.lower().endswith(".safetensors")


def read_pretrained(source: str, net: Net) -> pb.NetParameter:
    """The weights of `source` as a .caffemodel for `net` would hold them.

    A last layer that is for another number of classes is left out, so that it starts fresh.
    """
    path = HubFile.of_weights(source).fetch() if source.startswith(HUB) else Path(source)
    offered = dict(_as_layers(_read_modules(path), net.definition))
    used = [name for name in net.params if name in offered]
    for name, ours in list(net.params.items())[-1:]:
        if name in used and tuple(offered[name][0]["shape"][:1]) != ours[0].shape[:1]:
            used.remove(name)
    if not used:
        raise ResnetError(
            f"{source} matches no layer: it has weights for {listed(offered)}, "
            f"and the net needs them for {listed(net.params)}. Is it for this net?"
        )
    whole_stages = set(map(_stage, used)) - {_stage(name) for name in net.params if name not in used}
    _check_leftovers(source, {name: offered[name] for name in offered if name not in used}, whole_stages)
    weights = pb.NetParameter()
    for name in used:
        layer, shapes = weights.layer.add(name=name), [array.shape for array in net.params[name]]
        for tensor in offered[name]:
            array_to_blob(_fitted(_floats(tensor, path), shapes), layer.blobs.add())
    return weights


def _check_leftovers(source: str, left: Mapping[str, Sequence[Stored]], whole_stages: Set[str]) -> None:
    """A net may stop early, or put layers of its own in the place of some.

    But where all of a stage's layers are loaded, a tensor that is left over means that the net lacks a part.
    """
    if holes := [tensors[0]["key"] for name, tensors in left.items() if _stage(name) in whole_stages]:
        raise ResnetError(
            f"{source} is for another architecture: the net has no place for {holes[0]!r}"
            + (f" and the weights of {len(holes) - 1} more layers. " if len(holes) > 1 else ". ")
            + "`gen-net finetune -backbone` and `predict` without -model build the net that weights are for."
        )
    if [len(tensors[0]["shape"]) for tensors in left.values()] == [2]:
        logger.info("Left out the classifier of %s: %s", source, *left)
    elif left:
        logger.warning(
            f"{source} has weights for {len(left)} layers that the net lacks: {listed(left)}. "
            "Is it the same architecture?"
        )


def _stage(module: str) -> str:
    """A name up to its first number: "layer1" of "layer1.0.conv2", and "blocks.3" of "blocks.3.1.se"."""
    numbered = re.match(r"\D*\d+", module)
    return numbered[0] if numbered else module


def _fitted(values: Array, shapes: Collection[Shape]) -> Array:
    """A Linear module's matrix serves a 1x1 convolution too."""
    return values[:, :, None, None] if values.ndim == 2 and (*values.shape, 1, 1) in shapes else values


def scales_of_norms(definition: pb.NetParameter) -> dict[str, str]:
    """The Scale layer that follows each BatchNorm."""
    pairs = pairwise(definition.layer)
    return {
        norm.name: after.name for norm, after in pairs if (norm.type, after.type) == ("BatchNorm", "Scale")
    }


def _as_layers(
    modules: Mapping[str, Mapping[str, Stored]], definition: pb.NetParameter
) -> Iterator[tuple[str, list[Stored]]]:
    """Each Caffe layer's name and blobs."""
    scales = scales_of_norms(definition)
    for name, tensors in modules.items():
        if statistics := [tensors[kind] for kind in STATISTICS if kind in tensors]:
            yield name, [*statistics, _ONE]
            name = scales.get(name, f"{name}.scale")
        if learned := [tensors[kind] for kind in LEARNED if kind in tensors]:
            yield name, learned


def _read_modules(path: Path) -> dict[str, dict[str, Stored]]:
    """{"layer1.0.conv1": {"weight": tensor}, ...}. A tensor of any other kind is a module of its own."""
    safetensors = require("safetensors", extra="pretrained")
    modules: dict[str, dict[str, Stored]] = defaultdict(dict)
    try:
        tensors = dict(safetensors.deserialize(path.read_bytes()))
    except OSError as problem:
        raise ResnetError(f"Cannot read {path}: {problem.strerror}.") from None
    except safetensors.SafetensorError as problem:
        raise ResnetError(f"{path} is damaged, or is no safetensors file ({problem}).") from None
    for key in sorted(tensors):
        name = key.removeprefix("module.")  # DataParallel adds that prefix
        module, _, kind = name.rpartition(".")
        if kind in LEARNED + STATISTICS:
            modules[module][kind] = tensors[key] | {"key": key}
        elif kind != "num_batches_tracked":
            modules[name]["weight"] = tensors[key] | {"key": key}
    return modules


def _floats(tensor: Stored, path: Path) -> Array:
    content, dtype = tensor["data"], tensor["dtype"]
    if dtype == "BF16":  # the upper half of a float32
        return (
            (np.frombuffer(content, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
        )
    if dtype not in ("F16", "F32", "F64"):
        raise ResnetError(
            f"{path}: '{tensor['key']}' has the type {dtype}. Quantised weights cannot be loaded; use floats."
        )
    return np.frombuffer(content, f"<f{int(dtype[1:]) // 8}").reshape(tensor["shape"])
