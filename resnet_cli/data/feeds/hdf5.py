"""The feed of HDF5Data layers: each top is the data set of its name, in the files that a list names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resnet_cli.config import suggest
from resnet_cli.data.feeds.base import Feed
from resnet_cli.data.order import SampleOrder
from resnet_cli.data.sources.source import Indices, evenly_spaced
from resnet_cli.data.sources.tables.finder import Finder
from resnet_cli.data.sources.text import read_lines
from resnet_cli.errors import ResnetError, require
from resnet_cli.ops.graph import Array, Namespace

_SURVEYED_VALUES = 1 << 22


class Hdf5Feed(Feed):
    def __init__(
        self,
        listing: Path,
        tops: Sequence[str],
        batch_size: int,
        seed: int,
        shuffle: bool,
        cache_bytes: int,
        xp: Namespace,
    ) -> None:
        self._h5py, self._tops, self._xp = require("h5py", extra="hdf5"), list(tops), xp
        lines = [(number, name) for number, name in read_lines(listing) if not name.startswith("#")]
        if not lines:
            raise ResnetError(f"{listing} lists no HDF5 files. Write one on each line.")
        numbers, names = zip(*lines, strict=True)
        self._files, _ = Finder(listing).find_all(names, numbers)
        shapes = [
            self._shapes_in(file, f"{listing}:{line}: {file}")
            for file, (line, _) in zip(self._files, lines, strict=True)
        ]
        for file, found in zip(self._files, shapes, strict=True):
            if [shape[1:] for shape in found] != [shape[1:] for shape in shapes[0]]:
                raise ResnetError(
                    f"{file} has the shapes {found}, which do not go with {shapes[0]} in {self._files[0]}."
                )
        self._starts = np.cumsum([0, *(found[0][0] for found in shapes)])
        size = int(self._starts[-1])
        super().__init__(size, batch_size, SampleOrder(size, seed, shuffle))
        self.shapes = [(batch_size, *shape[1:]) for shape in shapes[0]]
        fits = 4 * size * sum(np.prod(shape[1:]) for shape in self.shapes) <= cache_bytes
        self._held = [self._read(top, np.arange(size)) for top in range(len(tops))] if fits else None

    def _shapes_in(self, file: str, where: str) -> list[tuple[int, ...]]:
        try:
            with self._h5py.File(file, "r") as content:
                for top in self._tops:
                    is_data_set = isinstance(content.get(top), self._h5py.Dataset)
                    if not is_data_set or content[top].dtype.kind not in "fiub":
                        raise ResnetError(f"{where} has no numeric data set '{top}'.{suggest(top, content)}")
                shapes = [tuple(content[top].shape or ()) for top in self._tops]
        except OSError as problem:
            raise ResnetError(f"{where} cannot be read as HDF5 ({problem}).") from None
        if len({shape[:1] for shape in shapes}) > 1 or any(min(shape, default=0) < 1 for shape in shapes):
            raise ResnetError(
                f"{where}: {self._tops} have the shapes {shapes}. They need the same number of rows."
            )
        return shapes

    def _read(self, top: int, indices: Indices) -> NDArray[np.float32]:
        values = np.empty((len(indices), *self.shapes[top][1:]), np.float32)
        numbers = np.searchsorted(self._starts, indices, side="right") - 1
        for number in np.unique(numbers):
            inside = numbers == number
            rows, order = np.unique(indices[inside] - self._starts[number], return_inverse=True)
            wanted = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows
            try:
                with self._h5py.File(self._files[number], "r") as content:
                    values[inside] = content[self._tops[top]][wanted][order]
            except OSError as problem:
                raise ResnetError(f"{self._files[number]} cannot be read as HDF5 ({problem}).") from None
        return values

    def _values(self, top: int, indices: Indices) -> NDArray[np.float32]:
        return self._held[top][indices] if self._held else self._read(top, indices)

    def fill(self, position: int, outputs: Sequence[Array], stride: int | None = None) -> None:
        indices = self._order.indices(position, len(outputs[0]))
        for top, output in enumerate(outputs):
            values = self._values(top, indices)
            self._enforce(top, indices, values)
            output[...] = self._xp.asarray(values)

    def close(self) -> None:
        self._held = None

    def _name(self, index: int) -> str:
        number = int(np.searchsorted(self._starts, index, side="right")) - 1
        return f"{self._files[number]}, row {index - self._starts[number]}"

    def _surveyed_labels(self, top: int) -> tuple[Indices, NDArray[Any]]:
        few = self.size * np.prod(self.shapes[top][1:]) <= _SURVEYED_VALUES
        indices = evenly_spaced(self.size, self.size if few else self.batch_size)
        return indices, self._values(top, indices)
