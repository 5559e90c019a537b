"""What the training loop sees of a data layer."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resnet_cli.config import schema as pb
from resnet_cli.data.order import SampleOrder
from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Array

T = TypeVar("T")
MAX_LOADER_THREADS = 8
_MOST_CLASSES = 1 << 20


class Feed(ABC):
    """The samples of a data layer in one endless order, which depends only on the seed."""

    shapes: list[tuple[int, ...]]  # one for each top
    class_names: tuple[str, ...] = ()
    preprocessing: pb.Preprocessing | None = None  # how a test prepares an image

    def __init__(self, size: int, batch_size: int, order: SampleOrder) -> None:
        self.size, self.batch_size, self._order = size, batch_size, order
        self._label_rules: dict[int, tuple[int, int | None]] = {}

    @property
    def shuffles(self) -> bool:
        return self._order.shuffle

    @abstractmethod
    def fill(self, position: int, outputs: Sequence[Array], stride: int | None = None) -> None:
        """Write the samples from `position` on into `outputs`, one array a top, as many as they hold.

        `stride` is the distance to the position of the next call, for reading ahead.
        """

    def name_of(self, position: int) -> str:
        """Where a user finds the sample at `position`."""
        return self._name(int(self._order.indices(position, 1)[0]))

    def file_of(self, position: int) -> Path | None:
        """The image file of the sample at `position`, if it has one to itself."""
        return None

    def picture(self, position: int) -> Image.Image | None:
        """The sample at `position` before any crop or augmentation, if it is an image."""
        return None

    def class_counts(self, top: int) -> list[int]:
        """How often each label occurs in that top; for a very large set, in a part of it."""
        labels = self._surveyed_labels(top)[1].ravel()
        return list(np.bincount(labels[(labels >= 0) & (labels < _MOST_CLASSES)].astype(int)).tolist())

    def check_labels(self, classes: int, ignore_label: int | None = None, top: int = 1) -> None:
        """Refuse labels that are not below `classes`: now if that is quick, and whenever a batch is read."""
        self._label_rules[top] = classes, ignore_label
        self._enforce(top, *self._surveyed_labels(top))

    @abstractmethod
    def close(self) -> None:
        """Stop reading ahead."""

    @abstractmethod
    def _name(self, index: int) -> str: ...

    @abstractmethod
    def _surveyed_labels(self, top: int) -> tuple[NDArray[np.intp], NDArray[Any]]:
        """Indices and their labels: all of them, or some if the set is too large to read through."""

    def _enforce(self, top: int, indices: NDArray[np.intp], labels: NDArray[Any]) -> None:
        if top not in self._label_rules:
            return
        classes, ignore_label = self._label_rules[top]
        wrong = ~((labels >= 0) & (labels < classes)) & (labels != ignore_label)
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0])
            raise ResnetError(
                f"{self._name(int(indices[first[0]]))}: the label {labels[first]:g} is outside 0 to "
                f"{classes - 1}, the range of the classifier. Correct it, or raise num_output."
            )


class ReadAhead(Generic[T]):
    """Runs `load(position, count)` on threads for the calls that are expected next."""

    def __init__(self, load: Callable[[int, int], T], threads: int) -> None:
        self._load = load
        self._threads = min(threads, MAX_LOADER_THREADS)
        self._start()

    def _start(self) -> None:
        self._process = os.getpid()
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="loader")
        self._pending: dict[tuple[int, int], Future[T]] = {}

    def get(self, position: int, count: int, stride: int) -> T:
        """The batch, or the error that loading it raised."""
        if self._process != os.getpid():  # a forked child has none of the threads
            self._start()
        expected = [(position + ahead * stride, count) for ahead in range(self._threads + 1)]
        for unwanted in self._pending.keys() - expected:
            self._pending.pop(unwanted).cancel()
        for request in expected:
            if request not in self._pending:
                self._pending[request] = self._pool.submit(self._load, *request)
        return self._pending.pop(expected[0]).result()

    def close(self) -> None:
        if self._process == os.getpid():
            self._pool.shutdown(cancel_futures=True)
        self._pending.clear()
