"""Weights with PyTorch's module names, from a .safetensors file or the Hugging Face Hub.

A module `X` fills the layer named `X`. PyTorch's batch norm is two layers in Caffe: its statistics go to the
BatchNorm `X`, and its gain and bias to the Scale that follows. Nothing is ever unpickled.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from resnet_cli.config import array_to_blob
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.errors import ResnetError, require
from resnet_cli.ops.graph import Array

logger = logging.getLogger(__name__)

HUB = "hf://"
_HUB_FILE = "model.safetensors"
IMAGENET_STATISTICS = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]  # RGB mean and std, for 0 to 255


def is_pretrained(source: str) -> bool:
    return source.startswith(HUB) or source.lower().endswith(".safetensors")


def read_pretrained(source: str, net: Net) -> pb.NetParameter:
    """The weights of `source` as a .caffemodel for `net` would hold them.

    A last layer that is for another number of classes is left out, so that it starts fresh.
    """
    path = _download(source) if source.startswith(HUB) else Path(source)
    offered = dict(_as_layers(_read_modules(path), net.definition))
    for name, ours in list(net.params.items())[-1:]:
        if name in offered and offered[name][0].shape[:1] != ours[0].shape[:1]:
            del offered[name]
    unused = [name for name in offered if name not in net.params]
    if 1 < len(unused) < len(offered):  # one is expected: the old classifier
        logger.warning(
            f"{source} has weights for {len(unused)} layers that the net lacks, such as '{unused[0]}'. "
            "Is it the same architecture?"
        )
    weights = pb.NetParameter()
    for name, arrays in offered.items():
        layer = weights.layer.add(name=name)
        for array in arrays:
            array_to_blob(array, layer.blobs.add())
    return weights


def _as_layers(
    modules: Mapping[str, Mapping[str, Array]], definition: pb.NetParameter
) -> Iterator[tuple[str, list[Array]]]:
    """Each Caffe layer's name and blobs."""
    scales = {norm.name: after.name for norm, after in pairwise(definition.layer) if after.type == "Scale"}
    for name, tensors in modules.items():
        learned = [tensors[kind] for kind in ("weight", "bias") if kind in tensors]
        if {"running_mean", "running_var"} <= tensors.keys():
            yield name, [tensors["running_mean"], tensors["running_var"], np.ones(1)]
            name = scales.get(name, f"{name}.scale")
        if learned:
            yield name, learned


def _read_modules(path: Path) -> dict[str, dict[str, Array]]:
    """{"layer1.0.conv1": {"weight": array}, ...}"""
    safetensors = require("safetensors", extra="pretrained")
    modules: dict[str, dict[str, Array]] = defaultdict(dict)
    try:
        tensors = safetensors.deserialize(path.read_bytes())
    except OSError as problem:
        raise ResnetError(f"Cannot read {path}: {problem.strerror}.") from None
    except safetensors.SafetensorError as problem:
        raise ResnetError(f"{path} is damaged, or is no safetensors file ({problem}).") from None
    for key, tensor in sorted(tensors):
        module, _, kind = key.removeprefix("module.").rpartition(".")  # DataParallel adds that prefix
        if kind in ("weight", "bias", "running_mean", "running_var"):
            values = _floats(tensor["data"], tensor["dtype"], f"{path}: '{key}'")
            modules[module][kind] = values.reshape(tensor["shape"])
    return modules


def _floats(content: bytes, dtype: str, where: str) -> Array:
    if dtype == "BF16":  # the upper half of a float32
        return (np.frombuffer(content, "<u2").astype(np.uint32) << 16).view(np.float32)
    if dtype not in ("F16", "F32", "F64"):
        raise ResnetError(f"{where} has the type {dtype}. Quantised weights cannot be loaded; use floats.")
    return np.frombuffer(content, f"<f{int(dtype[1:]) // 8}")


def _download(source: str) -> Path:
    """hf://OWNER/NAME[@REVISION][/FILE], from the Hub's local cache if it is there."""
    owner, name, file = [*source.removeprefix(HUB).split("/", 2), "", ""][:3]
    name, _, revision = name.partition("@")
    file = file or _HUB_FILE
    if not (owner and name and file.endswith(".safetensors")):
        raise ResnetError(f"{source} is neither hf://OWNER/NAME nor hf://OWNER/NAME/FILE.safetensors.")
    hub = require("huggingface_hub", extra="pretrained")
    place = dict(repo_id=f"{owner}/{name}", filename=file, revision=revision or None)
    try:
        if isinstance(cached := hub.try_to_load_from_cache(**place), str):
            return Path(cached)
        logger.info("Downloading %s", source)
        return Path(hub.hf_hub_download(**place))
    except Exception as problem:  # the Hub's client and its HTTP library raise many kinds
        reason = str(problem).strip().partition("\n")[0]
        raise ResnetError(
            f"Cannot download {file} from {source}: {reason}\n"
            "Check the name and the connection, or get the file another way and give its path to -weights."
        ) from problem
