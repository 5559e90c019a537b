"""The user's shell: quoting the commands that we print, and the encoding of pipes."""

import io
import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Literal

Shell = Literal["posix", "powershell", "cmd"]

_SHELLS: dict[str, Shell] = dict(cmd="cmd", powershell="powershell", pwsh="powershell", bash="posix")


def quoted(word: str | os.PathLike[str], shell: Shell | None = None) -> str:
    """`word` as it must be typed in the user's shell."""
    text, shell = os.fspath(word), shell or users_shell()
    if shell == "posix":
        return shlex.quote(text)
    if re.fullmatch(r"\w[\w.:/\\-]*", text):
        return text
    if shell == "powershell":  # which also ends a string at a curly quote
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
    # cmd expands %NAME% even between quotes, but not %"NAME"%. A program reads \" as a quote in the word.
    pieces = (re.sub(r'(\\+)(?="|$)', r"\1\1", piece).replace('"', '""') for piece in text.split("%"))
    return "%".join(f'"{piece}"' for piece in pieces)


def users_shell() -> Shell:
    if sys.platform != "win32":
        return "posix"
    import psutil

    with suppress(psutil.Error, OSError):
        for parent in psutil.Process().parents():
            if shell := _SHELLS.get(PureWindowsPath(parent.name()).stem.lower()):
                return shell
    return "cmd"  # its double quotes nearly always suit PowerShell too


def write_utf8() -> None:
    """Windows gives pipes and files a code page, which lacks most of the world's letters."""
    if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
