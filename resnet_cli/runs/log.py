"""Caffe's log format, and where log lines go."""

import logging
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from resnet_cli.errors import ResnetError
from resnet_cli.system import disk
from resnet_cli.terminal import printable, wrapped

package_logger = logging.getLogger("resnet_cli")
ROUTINE = {"routine": True}  # the `extra` of a line that a terminal is spared
_LINE = re.compile(rb"\0*([DIWEC]\d{4} [\d:.]+ +\d+ \w+\.py:\d+\] |$)")  # a power cut may leave NULs


def briefly(text: str) -> dict[str, str]:
    """The `extra` of a long line, for which a terminal gets `text`."""
    return {"brief": text}


def is_run_log(path: Path) -> bool:
    """Whether every line is one of ours. Caffe's name a .cpp file."""
    with path.open("rb") as file:
        return all(map(_LINE.match, file))


def listed(value: float | list[float]) -> list[float]:
    return value if isinstance(value, list) else [value]


def output_lines(
    outputs: Mapping[str, float | list[float]], loss_weights: Mapping[str, float]
) -> Iterator[str]:
    """`name = value` for each value of each output, with what it adds to the loss."""
    for name, values in outputs.items():
        weight = loss_weights.get(name)
        for value in listed(values):
            yield f"{name} = {value:g}" + (f" (* {weight:g} = {weight * value:g} loss)" if weight else "")


class CaffeFormatter(logging.Formatter):
    """`I0102 15:04:05.678901  1234 file.py:56] message`, the prefix repeated on every line."""

    def format(self, record: logging.LogRecord) -> str:
        clock = time.strftime("%m%d %H:%M:%S", time.localtime(record.created))
        micros = int(record.created % 1 * 1e6)
        source = f"{record.process:5d} {record.filename}:{record.lineno}"
        prefix = f"{record.levelname[0]}{clock}.{micros:06d} {source}] "
        return "\n".join(prefix + line for line in printable(record.getMessage()).split("\n"))


class _Stderr(logging.Handler):
    """Caffe's lines for a pipe or file; plain sentences for a terminal."""

    def __init__(self) -> None:
        super().__init__()
        self._terminal = sys.stderr.isatty()

    def emit(self, record: logging.LogRecord) -> None:
        if not self._terminal:
            line = CaffeFormatter().format(record)
        elif record.levelno >= logging.WARNING:
            line = wrapped(printable(f"Warning: {record.getMessage()}"))
        elif getattr(record, "routine", False):
            return  # the progress bar shows it
        else:
            line = wrapped(printable(getattr(record, "brief", record.getMessage())))
        with suppress(OSError):  # a closed terminal or pipe must not end a run
            print(line, file=sys.stderr, flush=True)  # looked up now: the progress bar redirects it


class RunLog(logging.Handler):
    """The log file. Lines wait until it is opened, so a run that fails to start leaves an old log alone."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[str] = []
        self._file: TextIO | None = None

    def open(self, path: Path, append: bool) -> None:
        if not append:
            disk.remove(path)  # rather than empty it, since it may have another name too
        self._file = path.open("a", encoding="utf-8")

    def emit(self, record: logging.LogRecord) -> None:
        self._waiting.append(CaffeFormatter().format(record) + "\n")
        if self._file:
            lines, self._waiting = self._waiting, []
            with suppress(OSError):  # on a full disk, it is the next snapshot that stops the run
                self._file.writelines(lines)
                self._file.flush()

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
        super().close()


class _ToProgram(logging.Handler):
    """Hands the calling program's handlers the lines of the level that it asked for."""

    def emit(self, record: logging.LogRecord) -> None:
        logging.root.callHandlers(record)


@contextmanager
def _level_kept_for_program() -> Iterator[None]:
    """The log file needs every line, but the program's handlers must not get more than before."""
    handler, propagates = _ToProgram(package_logger.getEffectiveLevel()), package_logger.propagate
    if propagates and logging.root.handlers:
        package_logger.addHandler(handler)
    package_logger.propagate = False
    try:
        yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.propagate = propagates


class _WarnOnce(logging.Filter):
    """The training net and the test nets repeat the same layers, and so the same warnings."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        repeated = record.getMessage() in self._seen
        self._seen.add(record.getMessage())
        return not repeated


@contextmanager
def attached(handler: logging.Handler) -> Iterator[None]:
    """Send the package's log to `handler` for a while."""
    handler.addFilter(_WarnOnce())
    level = package_logger.level
    package_logger.setLevel(logging.INFO)
    package_logger.addHandler(handler)
    try:
        yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(level)
        handler.close()


def _is_shown() -> bool:
    return any(isinstance(handler, _Stderr) for handler in package_logger.handlers)


def on_terminal() -> bool:
    """Whether a command is running, and someone is watching it."""
    return _is_shown() and sys.stderr.isatty()


@contextmanager
def on_stderr() -> Iterator[None]:
    """Show the package's log on stderr, as the commands do."""
    with ExitStack() as stack:
        if not _is_shown():
            stack.enter_context(attached(_Stderr()))
        yield


@contextmanager
def of_run(quiet: bool) -> Iterator[RunLog]:
    """Log to a file too, which also gets the error that ends the run. `quiet` ranks log nothing."""
    file = RunLog()
    with _level_kept_for_program(), attached(file):
        if quiet:
            package_logger.setLevel(logging.CRITICAL)
        try:
            yield file
        except ResnetError as problem:
            file.emit(logging.LogRecord(__name__, logging.ERROR, __file__, 0, "%s", (problem,), None))
            raise
