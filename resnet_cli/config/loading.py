"""Read nets, solvers and binary messages from files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from mmap import ACCESS_COPY, mmap
from os import PathLike
from pathlib import Path
from typing import cast

from google.protobuf.message import DecodeError

from resnet_cli.config import schema_pb2 as pb
from resnet_cli.config.origins import M, error_at, read_config, stamp_net, stamp_solver, stamp_stored
from resnet_cli.config.text import override, parse
from resnet_cli.config.upgrade import upgrade_net, upgrade_solver
from resnet_cli.errors import ResnetError

MAX_TEXT_BYTES = 16 << 20  # ResNet-1001 takes under 1 MiB
MAX_BINARY_BYTES = (2 << 30) - 1  # protobuf's own limit


@contextmanager
def _reading(path: Path, limit: int) -> Iterator[None]:
    """Refuse a file above `limit` bytes, and report a failure to read it."""
    try:
        if (size := path.stat().st_size) > limit:
            raise ResnetError(
                f"{path} has {size:,} bytes; the limit for such a file is {limit:,}. Is it the right file?"
            )
        yield
    except OSError as problem:
        raise ResnetError(f"Cannot read {path}: {problem.strerror}.") from None


def _read_text(path: Path, message: M) -> M:
    with _reading(path, MAX_TEXT_BYTES):
        text = read_config(path)
    if "\0" in text:
        raise ResnetError(f"{path} is not UTF-8 text. Give a config file, saved as UTF-8.")
    if not parse(text, message, path).ListFields():
        raise ResnetError(f"{path} is empty.")
    return message


def load_net(path: str | PathLike[str]) -> pb.NetParameter:
    """A net definition in today's syntax, with the layers of all phases."""
    net = _read_text(Path(path), pb.NetParameter())
    stamp_net(net, Path(path))
    upgrade_net(net)
    if not net.layer:
        raise error_at(net, "the net has no layers.")
    return net


def load_solver(path: str | PathLike[str], overrides: Iterable[str] = ()) -> pb.SolverParameter:
    """A solver in today's syntax, with each `FIELD=VALUE` of `overrides` applied."""
    solver = _read_text(Path(path), pb.SolverParameter())
    stamp_solver(solver, Path(path))
    upgrade_solver(solver)
    override(solver, overrides)
    upgrade_solver(solver)  # an override may use the old syntax too
    return solver


def read_binary(path: str | PathLike[str], kind: type[M]) -> M:
    """A binary message: weights, a solver state or a mean image."""
    with _reading(Path(path), MAX_BINARY_BYTES), _mapped(path) as content:
        if not content:
            raise ResnetError(f"{path} is empty.")
        with suppress(DecodeError, UnicodeError):
            return kind.FromString(cast(bytes, content))
    raise ResnetError(
        f"{path} is not a binary {kind.DESCRIPTOR.name}: it is truncated, damaged or of another kind."
    )


@contextmanager
def _mapped(path: str | PathLike[str]) -> Iterator[memoryview]:
    """A file's content, for the block only: Windows cannot replace a file that is still mapped."""
    with open(path, "rb") as file:
        if size := Path(path).stat().st_size:
            with mmap(file.fileno(), size, access=ACCESS_COPY) as mapped, memoryview(mapped) as content:
                yield content
        else:  # a pipe has no size
            yield memoryview(file.read())


def load_weights(path: str | PathLike[str]) -> pb.NetParameter:
    """A .caffemodel in today's syntax."""
    net = read_binary(path, pb.NetParameter)
    try:
        upgrade_net(net)
    except ResnetError as problem:
        raise ResnetError(f"{path}: {problem}") from None
    stamp_stored(net)
    return net
