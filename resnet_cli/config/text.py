"""Protobuf's text format, with errors that a user can act on."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from resnet_cli.config import schema_pb2 as pb
from resnet_cli.config.origins import M, field_lines, suggest, without_origins
from resnet_cli.errors import ResnetError

_UNKNOWN_FIELD = re.compile(r'Message type "([\w.]+)" has no field named "(.*)"')
_UNKNOWN_VALUE = re.compile(r'Enum type "([\w.]+)" has no value named (\S*)\.')
_SET_TWICE = re.compile(r'should not have multiple "(\w+)" fields')
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a terminal would obey these
_HINTS = {"Expected string": "Put text in straight quotes.", "got /": "A comment starts with #."}
_PATH_FIELD = re.compile(
    r"""(\b(?:net|train_net|test_net|snapshot_prefix|weights|source|label_source|root_folder|mean_file)\s*:\s*)"""
    r"""("[^"\n]*"|'[^'\n]*')"""
)
_WRITTEN_ESCAPE = re.compile(
    r"\\\\|\\'|\\3[0-7]{2}(?:\\2[0-7]{2})+"
)  # a backslash, a quote, a letter in UTF-8
_EXCERPT_LENGTH = 100
MAX_NESTING = 32  # real files reach 5


def parse(text: str, message: M, source: Path) -> M:
    """Fill `message` from `text`, the content of the file `source`."""
    if os.sep == "\\":
        text = with_windows_paths(text)
    for key, line in field_lines(text):
        if key.count(".") > MAX_NESTING:
            raise ResnetError(f"{source}:{line}: over {MAX_NESTING} braces are open. Look for missing '}}'.")
    try:
        return text_format.Parse(text, message)
    except text_format.ParseError as problem:
        lines = text.rstrip().split("\n")
        line = min(problem.GetLine() or len(lines), len(lines))
        report = f"{source}:{line}: {_explain(problem)}\n    {lines[line - 1].strip()[:_EXCERPT_LENGTH]}"
        raise ResnetError(_CONTROL_CHARACTER.sub("?", report)) from None


def with_windows_paths(text: str) -> str:
    """Let a path be pasted as Windows shows it. Protobuf would read a tab and a line end in C:\\temp\\new.

    No name on Windows has such characters. A path with only the escapes that programs write is left alone.
    """

    def mended(field: re.Match[str]) -> str:
        is_pasted = "\\" in _WRITTEN_ESCAPE.sub("", field[2])
        return field[1] + field[2].replace("\\", "/") if is_pasted else field[0]

    return _PATH_FIELD.sub(mended, text)


def _explain(problem: text_format.ParseError) -> str:
    """Reword protobuf's complaint, adding the nearest valid name."""
    report, pool = str(problem), pb.DESCRIPTOR.pool
    if match := _UNKNOWN_FIELD.search(report):
        return unknown_field(pool.FindMessageTypeByName(match[1]).name, match[2][:_EXCERPT_LENGTH])
    if match := _UNKNOWN_VALUE.search(report):
        choices = ", ".join(value.name for value in pool.FindEnumTypeByName(match[1]).values)
        return f"{match[2][:_EXCERPT_LENGTH]} is not one of {choices} (written without quotes)."
    if match := _SET_TWICE.search(report):
        return f"'{match[1]}' is set twice. Remove one, or look for a missing '}}' above."
    if "codec can't decode" in report:
        return "a backslash starts an escape here. Write / in a path, and save the file as UTF-8."
    reason = re.sub(r"^\d+:\d+ : ('.*?': )?", "", report, flags=re.DOTALL)[: 2 * _EXCERPT_LENGTH]
    return reason + next((f" {hint}" for sign, hint in _HINTS.items() if sign in reason), "")


def unknown_field(kind: str, name: str) -> str:
    """Say that the message type `kind` has no field `name`, and what may have been meant."""
    kinds = pb.DESCRIPTOR.message_types_by_name
    complaint = f"{kind} has no field '{name}'."
    if kind == "NetParameter" and name in kinds["SolverParameter"].fields_by_name:
        return f"{complaint} This looks like a solver file, where a net was expected."
    if kind == "SolverParameter" and name in kinds["NetParameter"].fields_by_name:
        return f"{complaint} This looks like a net file, where a solver was expected."
    if name == "layer":
        return f"{complaint} Look for a missing '}}' above."
    if nearest := suggest(name, set(kinds[kind].fields_by_name) - {"origin"}):
        return complaint + nearest
    inner = [f.name for f in kinds[kind].fields if f.message_type and name in f.message_type.fields_by_name]
    return complaint + (f" It belongs inside {' or '.join(inner[:3])}." if inner else "")


def is_repeated(message: Message, name: str) -> bool:
    """Asks the value, since the descriptor's way to say so changed between protobuf releases."""
    return hasattr(getattr(message, name), "extend")


def override(solver: pb.SolverParameter, settings: Iterable[str]) -> None:
    """Apply `FIELD=VALUE` settings. Text needs no quotes, commas separate a list, and no value unsets."""
    for setting in settings:
        path, equals, value = (part.strip() for part in setting.partition("="))
        try:
            if not equals:
                raise ResnetError("write FIELD=VALUE, such as max_iter=2000.")
            _set(solver, path, value, extend=path in solver.origin.overridden)
        except text_format.ParseError as problem:
            raise ResnetError(f"-set {setting}: {_explain(problem)}") from None
        except (ResnetError, UnicodeError) as problem:
            raise ResnetError(f"-set {setting}: {problem}") from None
        solver.origin.overridden.append(path)


def _set(message: Message, path: str, value: str, extend: bool) -> None:
    name, _, rest = path.partition(".")
    field = message.DESCRIPTOR.fields_by_name.get(name)
    if field is None or field.name != name:  # the look-up stops at a NUL
        raise ResnetError(unknown_field(message.DESCRIPTOR.name, name))
    repeated = is_repeated(message, name)
    if rest:
        if repeated or field.message_type is None:
            raise ResnetError(f"'{name}' has no single '{rest}' inside it; set '{name}' as a whole.")
        return _set(getattr(message, name), rest, value, extend)
    if not (repeated and extend and value):
        message.ClearField(name)
    items = value.strip("[]").split(",") if repeated and field.message_type is None else [value]
    for item in filter(None, map(str.strip, items)):
        parsed = type(message)()
        if field.type == FieldDescriptor.TYPE_STRING:
            escaped = "".join(f"\\{byte:03o}" for byte in item.strip("\"'").encode())
            item = f'"{escaped}"'
        text_format.Parse(f"{name}: {item}", parsed)
        if len(parsed.ListFields()) > 1:
            raise ResnetError("give one field to each -set.")
        message.MergeFrom(parsed)


def to_text(message: Message) -> str:
    """The text of a message as a config file holds it, without the origins that loading stamped on it."""
    return text_format.MessageToString(without_origins(message), as_utf8=True)
