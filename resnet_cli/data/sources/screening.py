"""Finding images that cannot be read, before training does."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from resnet_cli.data.decoding import Decoder, looks_whole
from resnet_cli.data.sources.source import Indices, Source, Subset, chunks
from resnet_cli.errors import ResnetError
from resnet_cli.system.cores import usable_cores

logger = logging.getLogger(__name__)

T = TypeVar("T")
_CHUNKS_AHEAD = 4  # for each thread
_PEEKED_FILES = 50_000  # in a larger set, only the existence of each file is checked beforehand
# A JPEG is decoded at an eighth of its size, and any range serves for a deep image.
_quick_decode = Decoder(size=(8, 8), antialias=True, pixel_range=(0, 1))


def in_parallel(function: Callable[[int], T], indices: Indices, threads: int | None = None) -> Iterator[T]:
    """`function` of each index, in order, with few results waiting in memory."""
    for results in in_parallel_chunks(lambda chunk: list(map(function, chunk.tolist())), indices, 8, threads):
        yield from results


def in_parallel_chunks(
    function: Callable[[Indices], T], indices: Indices, size: int, threads: int | None = None
) -> Iterator[T]:
    """`function` of each chunk of `size` indices, in order. The threads work on while a result is used."""
    threads = threads or usable_cores()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[T]] = deque()
    try:
        for chunk in chunks(indices, size):
            pending.append(pool.submit(function, chunk))
            if len(pending) > _CHUNKS_AHEAD * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def problem_with(source: Source, index: int) -> str | None:
    """Why a sample cannot be read, if it cannot."""
    try:
        sample = source.sample(index)
        if not isinstance(sample, np.ndarray):
            with source.blaming(index):
                _quick_decode(sample)
    except ResnetError as problem:
        return str(problem)
    return None


def screened(source: Source, skip_corrupt: bool, threads: int | None = None) -> Source:
    """Stop at an unreadable image, or decode everything once and leave such images out."""
    if source.in_memory:
        return source
    indices = np.arange(source.size) if skip_corrupt else _suspects(source)
    results = in_parallel(lambda index: problem_with(source, index), indices, threads)
    problems = {}
    for index, problem in zip(indices.tolist(), results, strict=True):
        if problem and not skip_corrupt:
            raise ResnetError(
                f"{problem}\n'resnet data check' lists all such images; skip_corrupt: true leaves them out."
            )
        if problem:
            problems[index] = problem
    if not problems:
        return source
    first = next(iter(problems.values()))
    if len(problems) == source.size:
        raise ResnetError(f"None of the images of {source.path} can be read. The first: {first}")
    logger.warning(
        "Skipping %d of %d images, which cannot be read. The first: %s", len(problems), source.size, first
    )
    return Subset(source, np.setdiff1d(indices, list(problems)))


def _suspects(source: Source) -> Indices:
    if source.file_of(0) is None or source.size > _PEEKED_FILES:
        return source.missing()
    files = map(source.file_of, range(source.size))
    return np.flatnonzero([not (file and looks_whole(file)) for file in files])
