"""Where a layer, net or solver was written: for error messages, and for paths relative to its file.

Loading stamps each of them with an `origin` field, which survives copying and filtering. Lines are
looked up only when a message needs one.
"""

import copy
import difflib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import Message

from resnet_cli.config import schema_pb2 as pb
from resnet_cli.errors import ResnetError

M = TypeVar("M", bound=Message)
Located = pb.LayerParameter | pb.NetParameter | pb.SolverParameter

_INPUT_FIELDS = (
    ("data_param", "source"),
    ("hdf5_data_param", "source"),
    ("image_data_param", "source"),
    ("image_data_param", "label_source"),
    ("image_data_param", "root_folder"),
    ("infogain_loss_param", "source"),
    ("transform_param", "mean_file"),
)
_IN_SNAPSHOT = pb.Origin(key="(snapshot)")
_TOKEN = re.compile(
    r"""\#.* | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | (?P<field>\b\w+)\s*(?=[:{<]) | [{}<>\n]""",
    re.VERBOSE,
)


def read_config(path: Path) -> str:
    """Caffe takes any bytes in a comment, so bytes that are not UTF-8 are no error here either."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def field_lines(text: str) -> Iterator[tuple[str, int]]:
    """Each field of a text message with its line, as in (".layer[3].bottom[0]", 41)."""
    line, key = 1, ""
    scopes: list[tuple[str, Counter[str]]] = [("", Counter())]
    for token in _TOKEN.finditer(text):
        if name := token["field"]:
            parent, seen = scopes[-1]
            key = f"{parent}.{name}[{seen[name]}]"
            seen[name] += 1
            yield key, line
        elif token[0] in "{<":
            scopes.append((key, Counter()))
        elif token[0] in "}>" and len(scopes) > 1:
            scopes.pop()
        line += token[0].count("\n")


def stamp_net(net: pb.NetParameter, path: Path, key: str = "") -> None:
    """Record that `net` is the message at `key` in the file `path`."""
    net.origin.CopyFrom(pb.Origin(file=_storable(path), key=key))
    for index, layer in enumerate(net.layer):
        layer.origin.CopyFrom(pb.Origin(file=net.origin.file, key=f"{key}.layer[{index}]"))


def stamp_solver(solver: pb.SolverParameter, path: Path) -> None:
    solver.origin.CopyFrom(pb.Origin(file=_storable(path)))
    for key, net in inline_nets(solver):
        stamp_net(net, path, key)


def stamp_stored(weights: pb.NetParameter) -> None:
    """Mark the Python layers that a weights file describes, whatever origin it claims for them."""
    for net in (weights, weights.record.net, *(net for _, net in inline_nets(weights.record.solver))):
        for layer in net.layer:
            if layer.type == "Python":
                layer.origin.CopyFrom(_IN_SNAPSHOT)


def is_stored(layer: pb.LayerParameter) -> bool:
    """Whether a Python layer comes from a weights file, and not from a config that the user named."""
    return layer.origin == _IN_SNAPSHOT


def inline_nets(solver: pb.SolverParameter) -> Iterator[tuple[str, pb.NetParameter]]:
    """The nets written inside a solver, each with its key."""
    for field in ("net_param", "train_net_param"):
        if solver.HasField(field):
            yield f".{field}[0]", getattr(solver, field)
    for index, net in enumerate(solver.test_net_param):
        yield f".test_net_param[{index}]", net


def without_origins(message: M) -> M:
    """A copy of `message` as it is stored or compared."""
    plain = copy.deepcopy(message)
    _clear_origins(plain)
    return plain


def _clear_origins(message: Message) -> None:
    if isinstance(message, pb.SolverParameter):
        for _, net in inline_nets(message):
            _clear_origins(net)
    if isinstance(message, pb.NetParameter):
        for layer in message.layer:
            _clear_origins(layer)
    if isinstance(message, Located):
        message.ClearField("origin")


def _storable(path: Path) -> bytes:
    return os.fsencode(path.absolute())


def _file(origin: pb.Origin) -> Path:
    path, here = Path(os.fsdecode(origin.file)), Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path


def _line(origin: pb.Origin, field: str) -> int | None:
    """The line of `field` inside the origin's message, else of the message itself."""
    try:
        text = read_config(_file(origin)) if _file(origin).is_file() else ""
    except OSError:
        return None
    inside = [(key, line) for key, line in field_lines(text) if key.startswith(origin.key)]
    ending = "".join(f".{name}" if "[" in name else f".{name}[0]" for name in field.split("."))
    matches = [(key.count("."), line) for key, line in inside if key.endswith(ending)]
    if matches:
        return min(matches)[1]
    return inside[0][1] if inside and origin.key else None


def locate(where: Located, field: str = "") -> str:
    """A prefix for messages, such as "net.cfg:12: layer 'conv1'".

    `field` is the end of a field's path: "kernel_size", "transform_param.mirror" or "bottom[1]".
    """
    parts = []
    if (name := field.partition("[")[0]) in where.origin.overridden:
        parts.append(f"-set {name}")
    elif where.origin.file:
        line = _line(where.origin, field)
        parts.append(f"{_file(where.origin)}:{line}" if line else str(_file(where.origin)))
    if isinstance(where, pb.LayerParameter):
        parts.append(f"layer '{where.name}'")
    return ": ".join(parts) or ("solver" if isinstance(where, pb.SolverParameter) else "net")


def error_at(where: Located, message: str, field: str = "") -> ResnetError:
    """An error that points at the file and line of a layer, net or solver, or of one of its fields."""
    return ResnetError(f"{locate(where, field)}: {message}")


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to a misspelt `word`, or nothing if none is near."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower()[:200], by_lowercase, n=1)
    return f" Did you mean '{by_lowercase[nearest[0]]}'?" if nearest else ""


def find_input(name: str, where: Located, field: str = "") -> Path:
    """The file or folder that a config names: from the working directory, else from beside the config."""
    label = field.rpartition(".")[2].partition("[")[0] or "path"
    if not name:
        raise error_at(where, f"{label} is missing or empty.", field)
    places = [Path(name)]
    if where.origin.file:
        places.append(_file(where.origin).parent / name)
    found = [place for place in places if os.path.exists(place)]
    if not found:
        tried = " or ".join(dict.fromkeys(str(place.absolute()) for place in places))
        raise error_at(where, f"{label} '{name}' was not found at {tried}.", field)
    if not found[0].samefile(found[-1]):
        both = " and ".join(str(place.absolute()) for place in found)
        raise error_at(where, f"{label} '{name}' could mean both {both}. Write the full path.", field)
    return found[0]


def with_absolute_inputs(net: pb.NetParameter) -> pb.NetParameter:
    """A copy of `net` that finds its data from any directory. A path that leads nowhere stays as it is."""
    net = copy.deepcopy(net)
    for layer in net.layer:
        for group, field in _INPUT_FIELDS:
            if name := getattr(getattr(layer, group), field):
                with suppress(ResnetError, UnicodeError):  # a message holds only UTF-8
                    path = str(find_input(name, layer).absolute())
                    setattr(getattr(layer, group), field, path + "/" if name.endswith("/") else path)
    return net
