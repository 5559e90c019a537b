"""Where a script's passes stand in the data, and the MemoryData layer."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from resnet_cli.layer_types import Layer
from resnet_cli.layer_types.python.blob import Floats


class Reader(Protocol):
    position: int  # samples read so far


@dataclass
class Counter:
    position: int = 0


class MemoryData:
    """The arrays of `set_input_arrays`, a batch at a time. As in Caffe they are not copied."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self._position = layer, 0
        self._arrays: tuple[NDArray[Any], NDArray[Any]] | None = None

    def set(self, data: NDArray[Any], labels: NDArray[Any]) -> None:
        batch, *sample = self.layer.tops[0].shape
        if list(data.shape[1:]) != sample or labels.size != len(data) or not len(data) or len(data) % batch:
            raise self.layer.error(
                f"it needs samples of shape {tuple(sample)}, in a multiple of its batch_size {batch}, and "
                f"one label for each. The arrays have shapes {data.shape} and {labels.shape}."
            )
        self._arrays, self._position = (data, labels), 0

    def next_batch(self) -> list[Floats]:
        if self._arrays is None:
            raise self.layer.error("it has no data yet. Call set_input_arrays(data, labels) first.")
        (data, labels), batch = self._arrays, self.layer.tops[0].shape[0]
        taken = slice(self._position, self._position + batch)
        self._position = taken.stop % len(data)
        return [
            np.asarray(data[taken], np.float32),
            np.asarray(labels[taken], np.float32).reshape(-1, 1, 1, 1),
        ]
