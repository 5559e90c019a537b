"""What every labelled set of images offers, wherever it is stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import schema as pb
from resnet_cli.data.decoding import Pixels, Sample
from resnet_cli.data.pictures import PixelRange
from resnet_cli.errors import ResnetError
from resnet_cli.terminal import one_line

Indices: TypeAlias = NDArray[np.intp]
Labels: TypeAlias = NDArray[Any]  # (N,) of classes, or float32 (N, K) of tags or measurements
Samples: TypeAlias = Pixels | Sequence[Sample]  # one array when they are stored pixels of one shape
Advance: TypeAlias = Callable[[int], None]  # is told how many more images are done


class Source(ABC):
    """Samples 0 to size - 1, in stored order. Several threads may read at once."""

    path: Path
    size: int
    class_names: tuple[str, ...] = ()
    bytes = 0  # of a database that is not held in memory
    in_memory = False  # reading is too quick to be worth a thread
    quick_labels = True  # reading every label takes no longer than a moment
    order: pb.ChannelOrder | None = pb.BGR  # in which Caffe would give the net the channels, if that is known
    from_imageset = False  # written by convert_imageset, and so resized as OpenCV does
    pixel_range: PixelRange | None = None  # by which stored pixels were brought to 8 bits

    @abstractmethod
    def read(self, indices: Indices) -> tuple[Samples, Labels]: ...

    @abstractmethod
    def labels(self, indices: Indices) -> Labels: ...

    @abstractmethod
    def name_of(self, index: int) -> str:
        """Where a user finds the sample."""

    def file_of(self, index: int) -> Path | None:
        """The sample's image file, if it has one to itself."""
        return None

    def missing(self) -> Indices:
        """The samples whose files were not found when the source was opened."""
        return np.empty(0, np.intp)

    def copy_meaning(self, other: Source) -> None:
        """Take over what the labels and pixels of `other` stand for."""
        self.class_names, self.order, self.from_imageset = other.class_names, other.order, other.from_imageset
        self.pixel_range = other.pixel_range

    def all_labels(self) -> Labels:
        return self.labels(np.arange(self.size))

    def sample(self, index: int) -> Sample:
        return self.read(np.array([index]))[0][0]

    @contextmanager
    def blaming(self, index: int) -> Iterator[None]:
        """Put the sample's name in front of an error about it."""
        try:
            yield
        except ResnetError as problem:
            raise ResnetError(f"{one_line(self.name_of(index))}: {problem}") from problem
        except MemoryError as problem:
            raise ResnetError(
                f"{one_line(self.name_of(index))}: there is not enough memory to read the image. Shrink it."
            ) from problem


class Stored(Source):
    """Images of one shape, held in memory."""

    in_memory = True

    def __init__(self, path: Path, pixels: Pixels, labels: Labels, name_of: Callable[[int], str]) -> None:
        self.path, self.size = path, len(labels)
        self._pixels, self._labels, self._name_of = pixels, labels, name_of

    def read(self, indices: Indices) -> tuple[Samples, Labels]:
        return self._pixels[indices], self._labels[indices]

    def labels(self, indices: Indices) -> Labels:
        return self._labels[indices]

    def name_of(self, index: int) -> str:
        return self._name_of(index)


class Files(Source):
    """Image files. `lines` are their lines in the list at `path`, if they come from one."""

    def __init__(
        self,
        path: Path,
        files: Sequence[str],
        labels: Sequence[int] | Labels,
        class_names: Sequence[str],
        lines: Sequence[int] = (),
    ) -> None:
        self.path, self.size, self.class_names = path, len(files), tuple(class_names)
        self.files, self._lines = files, lines
        self._labels = labels if isinstance(labels, np.ndarray) else np.array(labels, np.int32)

    def read(self, indices: Indices) -> tuple[Samples, Labels]:
        return [self.file_of(index) for index in indices], self._labels[indices]

    def labels(self, indices: Indices) -> Labels:
        return self._labels[indices]

    def name_of(self, index: int) -> str:
        file = self.files[index]
        return f"{self.path}:{self._lines[index]}: {file}" if self._lines else file

    def file_of(self, index: int) -> Path:
        return Path(self.files[index])


class Subset(Source):
    def __init__(self, whole: Source, members: Indices) -> None:
        self._whole, self._members = whole, members
        self.path, self.size = whole.path, len(members)
        self.in_memory, self.quick_labels, self.bytes = whole.in_memory, whole.quick_labels, whole.bytes
        self.copy_meaning(whole)

    def read(self, indices: Indices) -> tuple[Samples, Labels]:
        return self._whole.read(self._members[indices])

    def labels(self, indices: Indices) -> Labels:
        return self._whole.labels(self._members[indices])

    def name_of(self, index: int) -> str:
        return self._whole.name_of(int(self._members[index]))

    def file_of(self, index: int) -> Path | None:
        return self._whole.file_of(int(self._members[index]))

    def missing(self) -> Indices:
        return np.flatnonzero(np.isin(self._members, self._whole.missing()))


def chunks(indices: Indices, size: int = 256) -> Iterator[Indices]:
    return (indices[start : start + size] for start in range(0, len(indices), size))


def evenly_spaced(size: int, count: int) -> Indices:
    """At most `count` indices, evenly spaced over a source of `size`."""
    return np.linspace(0, size - 1, min(size, count)).round().astype(np.intp)


def interleave(planes: Pixels, out: Pixels | None = None) -> Pixels:
    """(N, C, H, W) to (N, H, W, C). Going plane by plane keeps NumPy's inner loop long."""
    return np.stack(list(planes.swapaxes(0, 1)), axis=-1, out=out)
