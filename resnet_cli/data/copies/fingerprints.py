"""A picture's fingerprint: 35 bytes by which it, and copies of it, are recognised.

Snapshots store fingerprints, so a change to how they are computed is a change of the snapshot format.
"""

import hashlib
import logging
import os
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resnet_cli.backends import cache as disk_cache
from resnet_cli.config import schema as pb
from resnet_cli.data import pictures
from resnet_cli.data.decoding import Pixels, Sample
from resnet_cli.data.sources.screening import in_parallel_chunks
from resnet_cli.data.sources.source import Indices, Source
from resnet_cli.errors import ResnetError

logger = logging.getLogger(__name__)

FINGERPRINT = np.dtype(
    [
        ("digest", "<u8"),  # of the pixels: equal for copies that differ in metadata or lossless format
        ("look", "<u8", 3),  # 192 bits, of which re-saving or resizing changes few; 0 for a blank picture
        ("colour", "u1", 3),  # the mean red, green and blue
    ]
)
Fingerprints: TypeAlias = NDArray[np.void]

_SIDE = 16  # of the thumbnail that the look is taken from
_FREQUENCIES = 12  # along each axis of the thumbnail
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_CHUNK = 128
_CACHED_FROM = 500  # files; fewer take only a moment
_ANNOUNCED_FROM = 10_000
_SETTLED_SECONDS = 2  # a file that is younger could change again without getting a new time
_CACHE_ENTRY = np.dtype([("stamp", "<u8"), ("fingerprint", FINGERPRINT)])


def fingerprints(source: Source, threads: int | None = None) -> Fingerprints:
    """One for each sample. A file is decoded only if it has changed since it was last seen."""
    if source.in_memory or source.size < _CACHED_FROM:
        return _compute(source, np.arange(source.size), threads)
    identity = f"{source.path.absolute()} {source.name_of(0)}"
    known = np.frombuffer(disk_cache.load(identity, "fingerprints") or b"", _CACHE_ENTRY)
    entries = np.zeros(source.size, _CACHE_ENTRY)
    entries["stamp"] = _stamps(source)
    is_known = np.isin(entries["stamp"], known["stamp"])
    entries[is_known] = known[np.searchsorted(known["stamp"], entries["stamp"][is_known])]
    if not is_known.all():
        entries["fingerprint"][~is_known] = _compute(source, np.flatnonzero(~is_known), threads)
        settled = entries[entries["stamp"] != 0]
        disk_cache.store(identity, settled[np.argsort(settled["stamp"])].tobytes(), "fingerprints")
    return entries["fingerprint"].copy()


def _stamps(source: Source) -> NDArray[np.uint64]:
    if source.file_of(0):
        return np.array([_stamp(source.file_of(index)) for index in range(source.size)], np.uint64)
    first = np.uint64(_stamp(source.path / "data.mdb"))
    return (first + np.arange(source.size, dtype=np.uint64)) * bool(first)


def _stamp(file: Path | None) -> int:
    """A number that changes whenever the file does, or 0 if there is none to rely on."""
    with suppress(OSError, ValueError):
        status = os.stat(file or "")
        if time.time() - status.st_ctime > _SETTLED_SECONDS:
            facts = str(file), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return _digest(repr(facts).encode())
    return 0


def _digest(content: bytes | memoryview) -> int:
    return int.from_bytes(hashlib.sha1(content).digest()[:8], "little")


def _compute(source: Source, indices: Indices, threads: int | None) -> Fingerprints:
    if len(indices) >= _ANNOUNCED_FROM and not source.in_memory:
        logger.info(f"Looking through {len(indices):,} images of {source.path} for copies, this once.")
    return np.concatenate(list(in_parallel_chunks(partial(_of_samples, source), indices, _CHUNK, threads)))


def _of_samples(source: Source, indices: Indices) -> Fingerprints:
    result, bgr = np.zeros(len(indices), FINGERPRINT), source.order == pb.BGR
    try:
        samples = source.read(indices)[0]
    except ResnetError:  # training reports a bad record when it gets there
        if len(indices) == 1:
            result["digest"] = _digest(b"%d" % indices[0])
            return result
        return np.concatenate([_of_samples(source, index) for index in indices[:, None]])
    if isinstance(samples, np.ndarray):
        result["digest"], thumbnails = _of_arrays(samples, bgr)
    else:
        result["digest"], each = zip(*(_of_sample(sample, bgr) for sample in samples), strict=True)
        thumbnails = np.array(each, np.float32)
    grey = (thumbnails @ _LUMA).reshape(len(indices), -1)
    looks = np.packbits(grey @ _projection() > 0, axis=1).view("<u8")
    result["look"] = looks * (np.ptp(grey, axis=1, keepdims=True) > 2)
    result["colour"] = np.einsum("nhwc->nc", thumbnails).clip(0, 255 * _SIDE**2) / _SIDE**2
    return result


def _of_sample(sample: Sample, bgr: bool) -> tuple[int, Pixels]:
    """The digest, and the thumbnail (16, 16, 3)."""
    if isinstance(sample, np.ndarray):
        digests, thumbnails = _of_arrays(sample[None], bgr)
        return digests[0], thumbnails[0]
    with suppress(ResnetError, MemoryError), pictures.opened(sample) as image:
        return _of_image(image, pictures.deep_values(image, sample))
    # The loader will report it. Until then, it goes by its first bytes.
    content = sample if isinstance(sample, bytes) else os.fsencode(sample.name)
    if isinstance(sample, Path):
        with suppress(OSError, ValueError), sample.open("rb") as file:
            content = file.read(1 << 16)
    return _digest(content), np.zeros((_SIDE, _SIDE, 3), np.uint8)


def _of_image(image: Image.Image, deep: Pixels | None) -> tuple[int, Pixels]:
    drafted = image.draft(None, (2 * _SIDE, 2 * _SIDE))  # a JPEG is decoded at down to an eighth of its size
    plain = image
    if deep is not None:  # these have no fixed range
        plain = pictures.from_deep(deep, pictures.find_range([deep]))
    if plain.has_transparency_data:
        plain = plain.convert("RGBA")
    elif plain.mode not in ("L", "RGB"):
        plain = plain.convert("RGB")
    digest = _digest(plain.tobytes() if deep is None else deep.tobytes())
    if plain.mode == "RGBA":
        plain = pictures.on_backdrop(plain)
    thumbnail = plain.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, drafted[1] if drafted else None)
    if (turn := pictures.exif_turn(image)) is not None:
        thumbnail = thumbnail.transpose(turn)
    return digest, np.asarray(thumbnail.convert("RGB"))


def _of_arrays(batch: Pixels, bgr: bool) -> tuple[list[int], Pixels]:
    """As for files with the same pixels. `batch` is (N, H, W, C)."""
    count, height, width, channels = batch.shape
    batch = np.ascontiguousarray(batch[..., ::-1] if bgr and channels == 3 else batch)
    rows = _shrinking(height) @ batch.reshape(count, height, -1).astype(np.float32)
    planes = rows.reshape(-1, width, channels).swapaxes(1, 2).reshape(-1, width) @ _shrinking(width).T
    thumbnails = np.nan_to_num(planes).reshape(count, _SIDE, channels, _SIDE).swapaxes(2, 3)
    if channels != 3:
        thumbnails = thumbnails.mean(axis=3, keepdims=True).repeat(3, axis=3)
    return [_digest(image.data) for image in batch], thumbnails


@cache
def _shrinking(side: int) -> NDArray[np.float32]:
    """(16, side): the weights of Pillow's bilinear resize."""
    identity = Image.fromarray(np.eye(side, dtype=np.float32))
    return np.asarray(identity.resize((side, _SIDE), Image.Resampling.BILINEAR))


@cache
def _projection() -> NDArray[np.float32]:
    """(256, 192): each bit of a look is the sign of one fixed, random mixture of cosine waves.

    Two looks then differ in a share of bits that is proportional to the angle between the thumbnails
    (Charikar's SimHash). Each wave is weighted by its frequency, since pictures have far less of the fine
    ones; the constant wave drops out.
    """
    frequencies = np.arange(_FREQUENCIES)
    waves = np.cos(np.pi * frequencies[:, None] * (np.arange(_SIDE) + 0.5) / _SIDE)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    weighted = np.kron(waves, waves).T * np.hypot(frequencies[:, None], frequencies).ravel()
    random = hashlib.shake_128(b"look").digest(_FREQUENCIES**2 * 192 // 8)  # NumPy's streams may change
    signs = np.unpackbits(np.frombuffer(random, np.uint8)).reshape(-1, 192) * 2.0 - 1
    return np.asarray(weighted @ signs, np.float32)
