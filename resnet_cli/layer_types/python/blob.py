"""Blobs as pycaffe shows them: row-major NumPy arrays that the user reads and writes in place.

The engine keeps its arrays channels-last, and many not at all. So a blob is a mirror, which fetches its
values when they are first asked for.
"""

import math
import operator
import weakref
from collections.abc import Callable
from typing import SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Shape

Floats: TypeAlias = NDArray[np.float32]
Source: TypeAlias = Callable[[], Floats]  # its result has any layout, and must not be changed


class Mirror:
    """A blob's data or its diff. `revision` rises whenever the values may have changed."""

    def __init__(self, shape: Shape = ()) -> None:
        self.shape, self.revision = shape, 0
        self.was_fetched = False  # the user has asked for the values of its latest source
        self._memory = np.zeros(0, np.float32)
        self._source: Source | None = None  # has newer values than the memory
        self._lent: Callable[[], Floats | None] = lambda: None

    @property
    def is_held(self) -> bool:
        """Whether the user still has the array or a view of it, and so may read or write it at any time."""
        return self._lent() is not None

    def lend(self) -> Floats:
        """The array that the user works on."""
        self.was_fetched |= self._source is not None
        self.revision += 1
        self._fetch()
        if (flat := self._lent()) is None:
            # An array over a memoryview is the base of all its views, and so lives as long as any of them.
            flat = np.frombuffer(self._memory.data, np.float32)
            self._lent = weakref.ref(flat)
        return flat[: math.prod(self.shape)].reshape(self.shape)

    def read(self) -> Floats:
        """The values, not to be changed or kept."""
        return self._source() if self._source else self._array()

    def frozen(self) -> Source:
        """The present values, whatever happens to the mirror later."""
        if self._source:
            return self._source
        values = self._array().copy()
        return lambda: values

    def assign(self, values: NDArray[np.floating]) -> None:
        self.defer(values.shape, None)
        self._array()[...] = values

    def defer(self, shape: Shape, source: Source | None) -> None:
        """Take new values from `source` once they are needed, which is at once if the array is held."""
        self.shape, self._source = shape, source
        self.revision, self.was_fetched = self.revision + 1, False
        if self.is_held:
            self._fetch()

    def reshape(self, shape: Shape) -> None:
        """As in Caffe, the flat values stay unless the blob grows past its memory."""
        if shape != self.shape:
            if math.prod(shape) == math.prod(self.shape):
                self._fetch()
            self.defer(shape, None)

    def _fetch(self) -> None:
        array = self._array()
        if self._source:
            array[...] = self._source()
            self._source = None

    def _array(self) -> Floats:
        if (size := math.prod(self.shape)) > self._memory.size:
            self._memory, self._lent = np.zeros(size, np.float32), lambda: None
        return self._memory[:size].reshape(self.shape)


class Blob:
    """An array of values, `data`, and one of their gradients, `diff`."""

    def __init__(self, *shape: SupportsIndex) -> None:
        self.values, self.gradient = Mirror(), Mirror()
        self.reshape(*shape)

    @property
    def data(self) -> Floats:
        return self.values.lend()

    @data.setter
    def data(self, values: ArrayLike) -> None:
        self.data[...] = values

    @property
    def diff(self) -> Floats:
        return self.gradient.lend()

    @diff.setter
    def diff(self, values: ArrayLike) -> None:
        self.diff[...] = values

    def reshape(self, *shape: SupportsIndex) -> None:
        sizes = tuple(map(operator.index, shape))
        if min(sizes, default=0) < 0:
            raise ResnetError(f"A blob cannot have the shape {sizes}: give each size, none negative.")
        self.values.reshape(sizes)
        self.gradient.reshape(sizes)

    def assign(self, values: NDArray[np.floating]) -> None:
        """Copy `values` in, and take their shape."""
        self.values.assign(values)
        self.gradient.reshape(self.shape)

    def defer(self, shape: Shape, source: Source) -> None:
        self.values.defer(shape, source)
        self.gradient.reshape(shape)

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def num(self) -> int:
        return self._image_axis(0)

    @property
    def channels(self) -> int:
        return self._image_axis(1)

    @property
    def height(self) -> int:
        return self._image_axis(2)

    @property
    def width(self) -> int:
        return self._image_axis(3)

    def _image_axis(self, axis: int) -> int:
        if len(self.shape) > 4:
            raise ResnetError(f"A blob of shape {self.shape} has no num, channels, height and width.")
        return self.shape[axis] if axis < len(self.shape) else 1

    def __repr__(self) -> str:
        return f"<Blob of shape {self.shape}>"


class BlobList(list[Blob]):
    """The blobs that a layer learns."""

    def add_blob(self, *shape: SupportsIndex) -> None:
        self.append(Blob(*shape))
