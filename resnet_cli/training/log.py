"""Caffe's log format, and where log lines go."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

package_logger = logging.getLogger("resnet_cli")


def printable(text: str) -> str:
    """Escape control characters, so that a name from a user's file cannot drive the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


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

    def emit(self, record: logging.LogRecord) -> None:
        if not sys.stderr.isatty():
            line = CaffeFormatter().format(record)
        elif record.levelno >= logging.WARNING:
            line = printable(f"Warning: {record.getMessage()}")
        elif getattr(record, "routine", False):
            return  # the progress bar shows it
        else:
            line = printable(record.getMessage())
        try:
            print(line, file=sys.stderr, flush=True)  # looked up now: the progress bar redirects it
        except OSError:
            pass  # a closed terminal or pipe must not end a run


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


@contextmanager
def on_stderr() -> Iterator[None]:
    """Show the package's log on stderr, as the commands do."""
    with attached(_Stderr()):
        yield
