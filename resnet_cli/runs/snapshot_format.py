"""Snapshot files: Caffe's two messages, with a record of the run added and a checksum in front."""

import logging
import os
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from mmap import ACCESS_READ, mmap
from pathlib import Path

from resnet_cli.config import load_weights, read_binary
from resnet_cli.config import schema as pb
from resnet_cli.config.loading import MAX_BINARY_BYTES
from resnet_cli.errors import ResnetError
from resnet_cli.files import replacing
from resnet_cli.runs.paths import find_inputs
from resnet_cli.runs.wire import Chunks, serialized, size_of
from resnet_cli.system.disk import start_syncing

logger = logging.getLogger(__name__)

# Fields may be added freely. This goes up only when an older release would misread a file.
# Format 2 has relative paths, and a holdout that follows the record of the run's images.
FORMAT_VERSION = 2

_SEAL_BYTES = 6  # a two-byte tag and the checksum
_SYNC_BYTES = 4 << 20  # the disk takes a file in pieces of this size, while the next is prepared
_SEAL_TAG = pb.SolverState(checksum=0).SerializeToString()[:2]
_STATE_TAG = pb.SolverState(iter=0).SerializeToString()[:1]  # a net has no number in field 1
_HDF5_SIGNATURE = b"\x89HDF"


class NewerFormatError(ResnetError):
    """The file is whole, and only a later release can read it."""


@dataclass(frozen=True)
class Snapshot:
    path: Path  # of the state
    state: pb.SolverState
    model: pb.NetParameter
    model_path: Path


def write_sealed(path: Path, content: Chunks, ending: Callable[[], bytes] = bytes) -> int:
    """Write a serialized message behind its checksum, and return that. Caffe skips it as an unknown field.

    `ending` gives a few more fields, once the others are written.
    """

    def chunks() -> Iterator[bytes | memoryview]:
        yield from serialized(content)
        yield ending()

    if (size := _SEAL_BYTES + size_of(content)) > MAX_BINARY_BYTES:
        raise ResnetError(f"{path} would have {size:,} bytes, and Caffe's format holds at most 2 GiB.")
    checksum = unsynced = 0
    try:
        with replacing(path) as file:
            file.seek(_SEAL_BYTES)
            for chunk in chunks():
                checksum = zlib.crc32(chunk, checksum)
                file.write(chunk)
                if file.tell() - unsynced > _SYNC_BYTES:
                    start_syncing(file, unsynced)
                    unsynced = file.tell()
            file.seek(0)
            file.write(pb.SolverState(checksum=checksum).SerializeToString())
    except OSError as problem:
        raise ResnetError(
            f"Cannot write {path}: {problem.strerror}. Earlier snapshots are untouched; "
            "once that is mended, go on with -snapshot latest."
        ) from None
    return checksum


def is_sealed(path: Path) -> bool:
    """Whether we wrote the file: Caffe's have no checksum, and a link is the user's."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_SEAL_TAG)) == _SEAL_TAG and not path.is_symlink()
    return False


def _is_state(path: Path) -> bool:
    """Tell the two kinds of file apart by their first field."""
    try:
        with path.open("rb") as file:
            start = file.read(_SEAL_BYTES + 1)
    except OSError as problem:
        raise ResnetError(f"Cannot read {path}: {problem.strerror}.") from None
    if start.startswith(_HDF5_SIGNATURE):
        raise ResnetError(
            f"{path} is an HDF5 snapshot, which is not supported. "
            "Have Caffe save it again with snapshot_format: BINARYPROTO."
        )
    return start.startswith(_STATE_TAG, _SEAL_BYTES if start.startswith(_SEAL_TAG) else 0)


def _verify(path: Path) -> None:
    """Refuse a file that opens with a checksum and does not match it."""
    with path.open("rb") as file:
        if not (seal := file.read(_SEAL_BYTES)).startswith(_SEAL_TAG):
            return
        with mmap(file.fileno(), 0, access=ACCESS_READ) as mapped, memoryview(mapped) as content:
            checksum = zlib.crc32(content[_SEAL_BYTES:]).to_bytes(4, "little")
            whole = len(content) > _SEAL_BYTES and seal[2:] == checksum
    if not whole:
        raise ResnetError(
            f"{path} is truncated or damaged: it does not match its checksum. Use another snapshot."
        )


@contextmanager
def _verified(path: Path) -> Iterator[None]:
    """Verify the file on another core while the block parses it. Damage explains any error of the block's."""
    with ThreadPoolExecutor(1) as pool:
        verdict = pool.submit(_verify, path)
        try:
            yield
        finally:
            verdict.result()


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has snapshot format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade resnet-cli."
        )


def read_weights(path: Path) -> pb.NetParameter:
    """A .caffemodel, ours or Caffe's."""
    is_state = _is_state(path)
    with _verified(path):
        if is_state:
            raise ResnetError(
                f"{path} is a solver state, which holds no weights. Give its .caffemodel, or use -snapshot."
            )
        model = load_weights(path)
    _check_version(path, model.record.format_version)
    if model.HasField("record"):
        find_inputs(model.record, path.resolve().parent if path.is_symlink() else path.parent)
    return model


def read_snapshot(path: Path) -> Snapshot:
    """A .solverstate, ours or Caffe's, with the weights that belong to it."""
    is_state = _is_state(path)
    with _verified(path):
        if not is_state:
            kind = "weights" if read_binary(path, pb.NetParameter).ListFields() else "something else"
            raise ResnetError(
                f"{path} holds {kind}, not a solver state. To resume, give the .solverstate; "
                "to start a new run from a .caffemodel, use -weights."
            )
        state = read_binary(path, pb.SolverState)
    _check_version(path, state.record.format_version)
    if state.iter < 0 or not isinstance(state.learned_net, str) or not state.learned_net:
        raise ResnetError(f"{path} is truncated or damaged: it has no iteration and weights file.")
    named = Path(state.learned_net)
    places = [path.with_suffix(".caffemodel"), path.parent / named.name, named]  # the folder may have moved
    if (found := next(filter(os.path.isfile, places), None)) is None:
        raise ResnetError(
            f"{path} needs its weights, {named.name}, which are neither beside it nor at {named}."
        )
    model = read_weights(found)
    if state.record.HasField("model_checksum") and model.checksum != state.record.model_checksum:
        raise ResnetError(f"{found} is not the file that was saved with {path}. Use another snapshot.")
    return Snapshot(path, state, model, found)


def read_model(path: str | os.PathLike[str]) -> pb.NetParameter:
    """The weights and record of a snapshot, given either of its files."""
    return read_snapshot(Path(path)).model if _is_state(Path(path)) else read_weights(Path(path))
