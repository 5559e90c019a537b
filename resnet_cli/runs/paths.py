"""The paths in a snapshot, which must lead to its data and tell no one whose computer it comes from.

An input is stored by its path from the snapshot's folder. Where that would spell out an absolute path or a
user's name, only its last name is stored. The full paths stay in the user's cache, for a snapshot that has
moved without its data; those that were cut short are in a hidden file beside the snapshot too.
"""

import getpass
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from google.protobuf.message import Message

from resnet_cli.backends import cache
from resnet_cli.config import schema as pb
from resnet_cli.files import write_atomically

_PATH_FIELDS = {
    "source", "label_source", "root_folder", "mean_file", "file_name",
    "net", "train_net", "test_net", "snapshot_prefix", "weights",
}  # fmt: skip
_CUT_SHORT = ".../"


def _path_fields(message: Message) -> Iterator[tuple[Message, str]]:
    """Each field in and below `message` that holds a path or a list of them."""
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _path_fields(inner)
        elif field.name in _PATH_FIELDS:
            yield message, field.name


def _private_names() -> set[str]:
    names = {"home", "Users", os.path.basename(os.path.expanduser("~"))}
    with suppress(KeyError, OSError, ImportError):  # a user may have no name
        names.add(getpass.getuser())
    return names


def _last_name(path: str) -> str:
    name = PurePath(path).name
    return "" if name in _private_names() else name


def discreet_path(path: Path, start: Path) -> str | None:
    """From the folder `start` to `path`, unless that gives away where they are."""
    with suppress(ValueError):  # they are on different drives
        common, relative = Path(os.path.commonpath([path, start])), Path(os.path.relpath(path, start))
        if common != common.parent and _private_names().isdisjoint(relative.parts):
            return os.fsencode(relative.as_posix()).decode(errors="replace")
    return None


def drop_folders(message: Message) -> None:
    """Cut each path down to its last name, in a message that is kept only to be read."""

    def cut(value: str) -> str:
        return ",".join(part if part.startswith("hf://") else _last_name(part) for part in value.split(","))

    for owner, name in _path_fields(message):
        value = getattr(owner, name)
        if isinstance(value, str):
            setattr(owner, name, cut(value))
        elif not isinstance(value, bytes):
            value[:] = [cut(each) for each in value]


def _inputs(net: pb.NetParameter) -> list[tuple[Message, str, str]]:
    fields = ((owner, name, getattr(owner, name)) for owner, name in _path_fields(net))
    return [(owner, name, value) for owner, name, value in fields if isinstance(value, str)]


def _ending(path: str) -> str:
    """Caffe's root_folder is a prefix, so a closing slash matters."""
    return "/" if path.endswith(("/", os.sep)) else ""


def make_relative(record: pb.ModelRecord, folder: Path) -> None:
    """Rewrite the absolute inputs of `record.net` for a snapshot in `folder`."""
    inputs, folder = _inputs(record.net), Path(os.path.abspath(folder))
    if not any(os.path.isabs(value) for *_, value in inputs):
        return
    originals = json.dumps([value for *_, value in inputs]).encode()
    record.paths_key = hashlib.sha256(originals).hexdigest()[:16]
    if cache.load(record.paths_key, "paths") is None:
        cache.store(record.paths_key, originals, "paths")
    for owner, name, value in inputs:
        if not os.path.isabs(value):
            continue
        plain = os.path.normpath(value)  # which is another place if ".." follows a link
        path = Path(plain if os.path.realpath(plain) == os.path.realpath(value) else os.path.realpath(value))
        relative = discreet_path(path, folder)
        setattr(
            owner, name, (f"./{relative}" if relative else _CUT_SHORT + _last_name(plain)) + _ending(value)
        )
        if not relative and not _paths_file(record, folder).exists():
            with suppress(OSError):  # writing the snapshot reports it
                write_atomically(_paths_file(record, folder), [originals])


def find_inputs(record: pb.ModelRecord, folder: Path) -> None:
    """Point `record.net` at its data: where it lies from the snapshot's `folder`, or else where it was."""
    inputs, folder = _inputs(record.net), Path(os.path.abspath(folder))
    originals = _originals(record, folder)
    for index, (owner, name, value) in enumerate(inputs):
        if value.startswith("./") and record.paths_key:
            places = [os.path.normpath(folder / value) + _ending(value), *originals[index : index + 1]]
        elif value.startswith(_CUT_SHORT):
            places = originals[index : index + 1] or [value]
        elif os.path.isabs(value) and record.folder:  # format 1
            places = [value, _moved(value, str(record.folder), folder)]
        else:
            continue
        with suppress(UnicodeError):  # a message holds only UTF-8
            setattr(owner, name, next(filter(os.path.exists, places), places[0]))


def _moved(path: str, old_folder: str, new_folder: Path) -> str:
    with suppress(ValueError):  # they are on different drives
        return os.path.normpath(new_folder / os.path.relpath(path, old_folder)) + _ending(path)
    return path


def _paths_file(record: pb.ModelRecord, folder: Path) -> Path:
    return folder / f".{record.paths_key}.paths"


def _originals(record: pb.ModelRecord, folder: Path) -> list[str]:
    with suppress(OSError, ValueError, TypeError):
        if record.paths_key.isalnum():
            content = cache.load(record.paths_key, "paths") or _paths_file(record, folder).read_bytes()
            return [str(path) for path in json.loads(content)]
    return []
