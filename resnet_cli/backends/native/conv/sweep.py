"""One description for every pass of a convolution.

A sweep slides a window over a source map, once for each pixel of a grid, and forms either or both of

    product[pixel, n]    = sum over taps and k of  source[pixel + tap, k] * weights[tap, k, n]
    gradient[tap, k, n]  = sum over pixels of      source[pixel + tap, k] * grid_map[pixel, n]

    pass                 source  grid_map  product  gradient
    forward              x                 y
    backward             dy      x         dx       dw
    backward without dx  x       dy                 dw
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from resnet_cli.backends.base import ceil_div
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.graph import Node
from resnet_cli.ops.window import map_shape


class Tap(NamedTuple):
    phase: int  # which grid pixel of a cell it adds to
    offset: int  # where it reads, from the start of the cell's window
    place: int  # in the kernel


@dataclass(frozen=True)
class Axis:
    """Rows or columns. The grid is cut into cells of `phases` pixels, whose windows lie `step` apart."""

    source: int
    grid: int
    kernel: int = 1
    stride: int = 1
    pad: int = 0
    dilation: int = 1
    transposed: bool = False

    @property
    def phases(self) -> int:
        return self.stride if self.transposed else 1

    @property
    def cells(self) -> int:
        return ceil_div(self.grid, self.phases)

    @property
    def skip(self) -> int:
        """A strided kernel of one tap needs only every `skip`-th source pixel."""
        return self.stride if self.kernel == 1 and not self.transposed else 1

    @property
    def step(self) -> int:
        return self.stride // self.phases // self.skip

    @cached_property
    def _reads(self) -> list[Tap]:
        shifts = [place * self.dilation - self.pad for place in range(self.kernel)]
        if self.transposed:
            return sorted(
                Tap(at % self.stride, -(at // self.stride), place) for place, at in enumerate(shifts)
            )
        return [Tap(0, at, place) for place, at in enumerate(shifts)]

    @cached_property
    def origin(self) -> int:
        """The source pixel at which the first cell's window starts."""
        return min(tap.offset for tap in self._reads)

    @cached_property
    def taps(self) -> list[Tap]:
        return [tap._replace(offset=tap.offset - self.origin) for tap in self._reads]

    def reach(self, cells: int) -> int:
        """The source pixels that `cells` neighbouring cells read."""
        return (cells - 1) * self.step + max(tap.offset for tap in self.taps) + 1


@dataclass(frozen=True)
class Sweep:
    batch: int
    y: Axis
    x: Axis
    groups: int
    depth: int  # k: the source's channels in a group
    width: int  # n: the grid's channels in a group
    product: bool
    gradient: bool  # of the weights

    @property
    def taps(self) -> int:
        return self.y.kernel * self.x.kernel


def sweep_of(node: Node) -> Sweep:
    op, source = node.op, node.inputs[0].shape
    if isinstance(op, ConvolutionBackward):
        convolution, product, gradient, transposed = op.convolution, op.to_input, op.to_weights, op.to_input
        source, grid = (source, op.input_shape) if transposed else (op.input_shape, source)
    else:
        assert isinstance(op, Convolution)
        convolution, product, gradient, transposed, grid = op, True, False, False, node.outputs[0].shape
    source, grid, window, groups = map_shape(source), map_shape(grid), convolution.window, convolution.groups
    settings = window.kernel, window.stride, window.pad, window.dilation
    geometry = zip(source[1:3], grid[1:3], *settings, strict=True)
    y, x = (replace(Axis(*sizes), transposed=transposed) for sizes in geometry)
    sweep = Sweep(source[0], y, x, groups, source[3] // groups, grid[3] // groups, product, gradient)
    if window.kernel == window.stride == (1, 1) and window.pad == (0, 0):  # then blocks may end anywhere
        pixels = sweep.batch * y.grid * x.grid
        columns = max(count for count in range(1, 17) if pixels % count == 0)
        y, x = (Axis(size, size, transposed=transposed) for size in (pixels // columns, columns))
        return replace(sweep, batch=1, y=y, x=x)
    return sweep
