"""Fetching one large file over a line that may break."""

import hashlib
import time
from pathlib import Path

import requests
from rich import console, progress

from resnet_cli.errors import ResnetError

_PAUSES = (1, 2, 5, 10, 30)  # seconds before each new attempt; one that gets further starts them again
_TIMEOUT = 60  # seconds of silence
_CHUNK = 1 << 14
_BUSY = (408, 429, 500, 502, 503, 504)


def has_checksum(file: Path, checksum: str) -> bool:
    """`checksum` is written as md5:... or sha256:..."""
    algorithm, _, expected = checksum.partition(":")
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with file.open("rb") as content:
        while block := content.read(1 << 20):
            digest.update(block)
    return digest.hexdigest() == expected


def fetch(url: str, file: Path, checksum: str) -> None:
    """Complete `file`, going on from what an earlier attempt has left of it."""
    if file.exists() and has_checksum(file, checksum):
        return
    resumed = file.exists()
    _fetch_rest(url, file)
    if not has_checksum(file, checksum):
        file.unlink()
        if not resumed:
            algorithm = checksum.partition(":")[0].upper()
            raise ResnetError(f"{url} does not have the published {algorithm} checksum.")
        fetch(url, file, checksum)  # the earlier part may have been of another file


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _fetch_rest(url: str, file: Path) -> None:
    terminal = console.Console(stderr=True)
    columns = (file.name, progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=terminal, disable=not terminal.is_terminal) as bar:
        task, pauses, furthest = bar.add_task(file.name), iter(_PAUSES), _size(file)
        while True:
            try:
                return _attempt(url, file, bar, task)
            except requests.RequestException as problem:
                if _size(file) > furthest:
                    pauses, furthest = iter(_PAUSES), _size(file)
                status = problem.response.status_code if problem.response is not None else None
                is_final = isinstance(problem, ValueError) or (status is not None and status not in _BUSY)
                if is_final or (pause := next(pauses, None)) is None:
                    raise ResnetError(f"Cannot download {url}: {problem}") from None
                time.sleep(pause)


def _attempt(url: str, file: Path, bar: progress.Progress, task: progress.TaskID) -> None:
    start = _size(file)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        if start and response.status_code == 416:  # nothing follows what is there
            return
        response.raise_for_status()
        if response.status_code != 206:  # the server sends all of it again
            start = 0
        length = response.headers.get("Content-Length", "")
        bar.update(task, completed=start, total=start + int(length) if length.isdecimal() else None)
        with file.open("ab" if start else "wb") as content:
            for chunk in response.iter_content(_CHUNK):
                content.write(chunk)
                bar.advance(task, len(chunk))
