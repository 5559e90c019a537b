"""Protobuf's wire format in pieces, so that weights go from their arrays to the file without being copied.

A message is its fields one after another, in any order. So the small fields are serialized as usual, and the
blobs are appended to them.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb

Chunks = list[bytes | NDArray[Any]]  # an array stands for its values in row-major order, as float32
_LENGTH_DELIMITED = 2


def _varint(number: int) -> bytes:
    """Seven bits a byte, lowest first; the top bit says that more follow."""
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def size_of(content: Chunks) -> int:
    return sum(len(chunk) if isinstance(chunk, bytes) else 4 * chunk.size for chunk in content)


def serialized(content: Chunks) -> Iterator[bytes | memoryview]:
    """Only an array in another order is copied, and not before its turn."""
    return (
        chunk if isinstance(chunk, bytes) else np.ascontiguousarray(chunk, "<f4").data for chunk in content
    )


def nested(field_number: int, content: Chunks) -> Chunks:
    """A field that holds a message, or a packed list."""
    return [_varint(field_number << 3 | _LENGTH_DELIMITED) + _varint(size_of(content)), *content]


def blobs(field_number: int, arrays: Iterable[NDArray[Any]]) -> Chunks:
    """A repeated BlobProto field."""
    chunks: Chunks = []
    for array in arrays:
        shape = pb.BlobProto(shape=pb.BlobShape(dim=array.shape)).SerializeToString()
        chunks += nested(field_number, [*nested(pb.BlobProto.DATA_FIELD_NUMBER, [array]), shape])
    return chunks
