"""The sliding window that convolution and pooling share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from resnet_cli.ops.graph import Array, Namespace, Shape

Pair: TypeAlias = tuple[int, int]  # (height, width)


@dataclass(frozen=True)
class Window:
    """Its array helpers work on channels-last maps, (N, H, W, C)."""

    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    pad: Pair = (0, 0)
    dilation: Pair = (1, 1)

    def reach(self, axis: int, positions: int) -> int:
        """How many padded pixels `positions` neighbouring windows cover along an axis."""
        return (positions - 1) * self.stride[axis] + (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def positions(self, size: Shape) -> Pair:
        """How many whole windows fit a padded image of `size`: convolution's output size."""
        rows, columns = ((size[a] + 2 * self.pad[a] - self.reach(a, 1)) // self.stride[a] + 1 for a in (0, 1))
        return rows, columns

    def canvas(
        self, xp: Namespace, shape: Shape, positions: Shape, dtype: Any, fill: float = 0
    ) -> tuple[Array, Array]:
        """A padded map that holds every window, and the view of it in which the image of `shape` lies."""
        batch, height, width, channels = shape
        top, left = self.pad
        size = max(top + height, self.reach(0, positions[0])), max(left + width, self.reach(1, positions[1]))
        padded = xp.full((batch, *size, channels), fill, dtype)
        return padded, padded[:, top : top + height, left : left + width]

    def taps(self, padded: Array, positions: Shape) -> Iterator[Array]:
        """For each kernel element in row-major order, the view of `padded` that it meets at all positions."""
        for row in range(self.kernel[0]):
            for column in range(self.kernel[1]):
                start = padded[:, row * self.dilation[0] :, column * self.dilation[1] :]
                yield start[:, :: self.stride[0], :: self.stride[1]][:, : positions[0], : positions[1]]

    def taps_of(self, xp: Namespace, image: Array, positions: Shape, fill: float = 0) -> Iterator[Array]:
        padded, inside = self.canvas(xp, image.shape, positions, image.dtype, fill)
        inside[...] = image
        return self.taps(padded, positions)


def map_shape(shape: Shape) -> tuple[int, int, int, int]:
    """(N, C, H, W) as (N, H, W, C). A matrix is a batch of single pixels."""
    batch, channels, height, width = (*shape, 1, 1)[:4]
    return batch, height, width, channels


def to_map(x: Array) -> Array:
    return x.transpose(0, 2, 3, 1) if x.ndim == 4 else x[:, None, None, :]


def from_map(x: Array, ndim: int = 4) -> Array:
    return x.transpose(0, 3, 1, 2) if ndim == 4 else x[:, 0, 0, :]
