"""Finding the records in an LMDB's data.mdb, which is a B-tree of pages.

LMDB's own library maps the file and trusts it, so damage ends the process with a signal; nor can it open a
database twice in one process. This reader checks every number that it follows.
"""

import os
import struct
from array import array
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

_MAGIC = 0xBEEFC0DE
_HEADER_BYTES = {1: 16, 3: 24}  # of a page, by format: LMDB 0.9 writes 1, and LMDB 1.0 writes 3
_META = struct.Struct("<II16xI44x4xHH24xQQ8xQ")  # magic, format, page size; flags, depth, entries, root; age
_NODE = struct.Struct(
    "<IHH"
)  # the record's size, flags, the key's size; in a branch, 48 bits of a page number
_BRANCH, _LEAF, _OVERFLOW = 1, 2, 4  # kinds of page
_IN_OVERFLOW = 1  # a node's flag: it holds the number of the page where its record is
_MAX_DEPTH = 32
_MAX_BYTES = 1 << 43  # file systems refuse to seek much further


class DamagedError(Exception):
    """What is wrong with the file."""


class RecordIndex:
    """The keys, and where in `file` the records are, in the order of the keys."""

    def __init__(self, file: BinaryIO) -> None:
        self.file_bytes = file.seek(0, os.SEEK_END)
        flags, depth, entries, root = self._read_meta(file)
        self.keys: list[bytes] = []
        spans = array("q")
        for page_start, page in self._leaves(file, root, depth) if entries else ():
            try:
                self._add_records(page_start, page, spans)
            except (struct.error, OverflowError):
                raise DamagedError(f"the page at byte {page_start:,} is damaged") from None
            if len(self.keys) > entries:
                break
        self.spans = np.array(spans).reshape(-1, 2)  # each record's start and end
        if len(self.keys) != entries:
            raise DamagedError(f"it should have {entries:,} records, and has {len(self.keys):,}")
        if not flags and any(map(bytes.__ge__, self.keys, self.keys[1:])):  # flags choose other orders
            raise DamagedError("its keys are out of order")

    def _read_meta(self, file: BinaryIO) -> list[int]:
        """The first two pages each describe a tree, and the later one counts."""
        start = _read(file, 0, max(_HEADER_BYTES.values()) + _META.size)
        for version, header in _HEADER_BYTES.items():
            first = _META.unpack_from(start, header)
            if first[:2] == (_MAGIC, version):
                break
        else:
            raise DamagedError("data.mdb is damaged, or not from a 64-bit LMDB 0.9 or 1.0")
        self._header, self._page_bytes = header, first[2]
        self._base = 0 if version == 1 else header  # from where the offsets in a page count
        second = _META.unpack(_read(file, self._page_bytes + header, _META.size))
        *_, flags, depth, entries, root, _ = max(first, second, key=lambda meta: meta[-1])
        if second[:3] != first[:3] or not 256 <= self._page_bytes <= 1 << 16 or depth > _MAX_DEPTH:
            raise DamagedError("its first pages are damaged")
        return [flags, depth, entries, root]

    def _leaves(self, file: BinaryIO, root: int, depth: int) -> Iterator[tuple[int, bytes]]:
        waiting, visited = [(root, depth)], set()
        while waiting:
            number, depth = waiting.pop()
            start = number * self._page_bytes
            page = self._checked(_read(file, start, self._page_bytes), start, _BRANCH if depth > 1 else _LEAF)
            if number in visited:
                raise DamagedError(f"the page at byte {start:,} is used twice")
            visited.add(number)
            if depth <= 1:
                yield start, page
                continue
            for node in reversed(self._nodes(page)):
                waiting.append((int.from_bytes(page[node : node + 6], "little"), depth - 1))

    def _checked(self, page: bytes, start: int, kind: int) -> bytes:
        """A page opens with its own number, and its header ends with its kind and its free space."""
        number = int.from_bytes(page[:8], "little")
        if number * self._page_bytes != start or page[self._header - 6] & 0x0F != kind:
            raise DamagedError(f"the page at byte {start:,} is damaged")
        return page

    def _nodes(self, page: bytes) -> list[int]:
        """Their offsets, which follow the page's header."""
        (end,) = struct.unpack_from("<H", page, self._header - 4)
        count = max(min(end + self._base, len(page)) - self._header, 0) // 2
        return [self._base + offset for offset in struct.unpack_from(f"<{count}H", page, self._header)]

    def _add_records(self, page_start: int, page: bytes, spans: "array[int]") -> None:
        for node in self._nodes(page):
            size, flags, key_bytes = _NODE.unpack_from(page, node)
            after_key = node + _NODE.size + key_bytes
            key = page[node + _NODE.size : after_key]
            if flags == _IN_OVERFLOW:
                (number,) = struct.unpack_from("<Q", page, after_key)
                start, limit = number * self._page_bytes + self._header, self.file_bytes
            else:
                start, limit = page_start + after_key, page_start + len(page)
            if flags > _IN_OVERFLOW or start + size > limit:
                raise DamagedError(f"the record '{key.decode(errors='replace')}' is damaged or cut short")
            self.keys.append(key)
            spans.extend((start, start + size))

    def read(self, file: BinaryIO, index: int) -> bytes:
        start, end = self.spans[index].tolist()
        if start % self._page_bytes != self._header:  # it is within a leaf, which has been checked
            return _read(file, start, end - start)
        start -= self._header
        return self._checked(_read(file, start, end - start), start, _OVERFLOW)[self._header :]


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    content = b""
    if start < _MAX_BYTES:
        file.seek(start)
        while len(content) < size and (more := file.read(size - len(content))):
            content += more
    if len(content) < size:
        raise DamagedError("data.mdb is damaged or cut short")
    return content
