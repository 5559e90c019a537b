"""What the engine asks of a back end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from resnet_cli.errors import ResnetError
from resnet_cli.ops.graph import Array, Namespace, Node, Shape, Tensor

Call: TypeAlias = Callable[[], None]
ALIGNMENT = 64  # floats; suits cache lines and cuDNN alike


class NoGpuError(ResnetError):
    """The GPU that was asked for cannot be used."""


@dataclass(eq=False)
class Step:
    """One call of a program. A tensor that it writes and nothing reads is its scratch space."""

    nodes: Sequence[Node]  # what it computes; the first one names it
    method: str  # back end and algorithm, such as "native winograd"
    reads: Sequence[Tensor]
    writes: Sequence[Tensor]
    bind: Callable[[Mapping[Tensor, Array]], Call]  # this, or `link`, compiles it
    flops: int = 0
    is_compiled: bool = True  # false for an op's own array code


class Backend(ABC):
    name: str
    xp: Namespace = np
    dtype: Any = np.float32
    threads = 1  # the host's cores that it, and the data loaders that feed it, may use

    @abstractmethod
    def lower(self, nodes: Sequence[Node], kept: Set[Tensor]) -> list[Step]:
        """Steps that have the effect of `nodes` on the `kept` tensors. It allocates and compiles nothing."""

    def link(self, calls: Sequence[Call]) -> Call:
        """One call that makes `calls` in order, with as little overhead as the back end can manage."""

        def run() -> None:
            with np.errstate(all="ignore"):  # the solver reports non-finite values, with their layer
                for call in calls:
                    call()

        return run

    def zeros(self, size: int) -> Array:
        """A flat, aligned buffer."""
        raw = np.zeros(size + ALIGNMENT, self.dtype)
        start = -raw.ctypes.data // raw.itemsize % ALIGNMENT
        return raw[start : start + size]

    def assign(self, target: Array, values: Any) -> None:
        """Copy a NumPy array or a number into one of the back end's arrays."""
        target[...] = values

    def to_host(self, array: Array) -> Array:
        """A NumPy array, which may be `array` itself."""
        return array

    def synchronize(self) -> None:  # noqa: B027 (only a device runs behind the host)
        """Wait until all calls made so far have finished."""

    def free_bytes(self) -> int | None:
        """The free memory of a device; None when arrays live in the host's memory."""
        return None


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    return ceil_div(a, multiple) * multiple


def rows_of(shape: Shape) -> tuple[int, int]:
    """A tensor's memory as (pixels, channels). A vector is one pixel."""
    channels = shape[1] if len(shape) >= 2 else math.prod(shape)
    return math.prod(shape) // channels, channels


def checked(array: Array, tensor: Tensor) -> Array:
    """Compiled code gets a bare address, so the array must be exactly what it was compiled for."""
    in_memory_order = np.moveaxis(array, 1, -1) if array.ndim > 2 else array
    if array.dtype != np.float32 or array.shape != tensor.shape or not in_memory_order.flags.c_contiguous:
        raise ValueError(
            f"expected channels-last float32 {tensor.shape}, not {array.dtype} {array.shape} {array.strides}"
        )
    return array
