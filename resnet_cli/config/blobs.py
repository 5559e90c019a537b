"""Blobs to arrays and back, as whole runs of bytes.

A packed list of floats and a `bytes` field look the same on the wire. Reading a BlobProto as a
RawBlob therefore gives its values in one piece, without a Python object for each.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resnet_cli.config import schema_pb2 as pb
from resnet_cli.errors import ResnetError


def _has_old_shape(blob: pb.BlobProto) -> bool:
    return any(blob.HasField(axis) for axis in ("num", "channels", "height", "width"))


def blob_shape(blob: pb.BlobProto) -> tuple[int, ...]:
    """The stored shape. Blobs from before Caffe had N-D shapes always have four axes."""
    if _has_old_shape(blob):
        return blob.num, blob.channels, blob.height, blob.width
    return tuple(blob.shape.dim)


def blob_fits(blob: pb.BlobProto, shape: Sequence[int]) -> bool:
    """Whether Caffe would load `blob` into `shape`: an old blob matches a shape left-padded with ones."""
    padding = (1,) * (4 - len(shape)) if _has_old_shape(blob) else ()
    return blob_shape(blob) == (*padding, *shape)


def _values(blob: pb.BlobProto) -> NDArray[np.floating]:
    if hasattr(blob.data, "__array__"):  # recent runtimes hand over the list in one copy
        return np.asarray(blob.double_data or blob.data)
    raw = pb.RawBlob.FromString(blob.SerializeToString())
    return np.frombuffer(raw.double_data, "<f8") if blob.double_data else np.frombuffer(raw.data, "<f4")


def blob_to_array(blob: pb.BlobProto) -> NDArray[np.float32]:
    """The blob's values in its stored shape. The array may be read-only."""
    values, shape = _values(blob), blob_shape(blob)
    if min(shape, default=0) < 0 or math.prod(shape) != values.size:
        raise ResnetError(f"A stored blob of shape {shape} holds {values.size} values: the file is damaged.")
    try:
        return values.astype(np.float32, copy=False).reshape(shape)
    except ValueError as problem:  # more or longer axes than NumPy allows
        raise ResnetError(
            f"A stored blob has the impossible shape {shape}: the file is damaged."
        ) from problem


def array_to_blob(array: ArrayLike, into: pb.BlobProto | None = None) -> pb.BlobProto:
    """Store `array` as float32. Passing `into=layer.blobs.add()` saves a copy."""
    values = np.asarray(array, "<f4")
    blob = pb.BlobProto() if into is None else into
    blob.ParseFromString(pb.RawBlob(data=values.tobytes()).SerializeToString())
    blob.shape.CopyFrom(pb.BlobShape(dim=values.shape))
    return blob
