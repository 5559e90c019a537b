"""Folding a stride into the channels, so that Winograd's method can serve a net's first convolution.

A 7x7 kernel at stride 2 on 3 channels equals a 4x4 kernel at stride 1 on 12, once each square of 2x2 pixels
has become one pixel, in the image and in the weights alike. That needs a quarter of the multiplications.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from resnet_cli.backends.base import ceil_div
from resnet_cli.backends.native.jit.trace import Index, Trace, Value
from resnet_cli.backends.native.kernels.formulas import Column, Epilogue
from resnet_cli.backends.native.kernels.pointwise import Pass
from resnet_cli.ops.convolution import Convolution, ConvolutionBackward
from resnet_cli.ops.graph import Array, Namespace, Node, Op, Shape, Tensor
from resnet_cli.ops.window import Pair, Window, from_map, to_map

MOST_CHANNELS = 4
FEWEST_TAPS = 3  # along each axis, after folding


@dataclass(frozen=True)
class Fold(Op):
    """(N, C, H, W) to (N, taps * C, *positions): each result holds the pixels of one `window`."""

    window: Window
    positions: Pair

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        batch, channels, _, _ = inputs[0]
        return [(batch, self.window.kernel[0] * self.window.kernel[1] * channels, *self.positions)]

    def forward(self, xp: Namespace, x: Array) -> Array:
        return from_map(xp.concatenate(list(self.window.taps_of(xp, to_map(x), self.positions)), axis=3))


@dataclass(frozen=True)
class Unfold(Op):
    """Undoes an unpadded `Fold` of something that had `shape`."""

    stride: Pair
    shape: Shape

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, x: Array) -> Array:
        (count, channels, height, width), (rows, columns) = self.shape, x.shape[2:]
        squares = to_map(x).reshape(count, rows, columns, *self.stride, channels)
        whole = squares.swapaxes(2, 3).reshape(count, rows * self.stride[0], -1, channels)
        return from_map(whole[:, :height, :width])


def with_folded_strides(nodes: Sequence[Node]) -> Iterator[Node]:
    """Nodes with the same results. The new ones write the old ones' tensors."""
    folded: dict[tuple[Tensor, Fold], Tensor] = {}  # the backward pass reuses those of the forward pass

    def fold(node: Node, x: Tensor, op: Fold) -> Iterator[Node]:
        if (x, op) not in folded:
            folded[x, op] = Tensor(op.shapes(x.shape)[0])
            yield replace(node, op=op, inputs=(x,), outputs=(folded[x, op],))

    for node in nodes:
        op = node.op
        if isinstance(op, Convolution):
            dy, (x, w) = None, node.inputs
        elif isinstance(op, ConvolutionBackward) and not op.to_input:
            op, (dy, w, x) = op.convolution, node.inputs
        if not isinstance(op, Convolution) or not _pays(op, x):
            yield node
            continue
        stride, (rows, columns) = op.window.stride, op.window.positions(x.shape[2:])
        height, width = kernel = _folded_kernel(op.window)
        of_image = Fold(Window(stride, stride, op.window.pad), (rows + height - 1, columns + width - 1))
        of_weights = Fold(Window(stride, stride), kernel)
        yield from fold(node, x, of_image)
        yield from fold(node, w, of_weights)
        x, w, op = folded[x, of_image], folded[w, of_weights], Convolution(Window(kernel))
        if dy is None:
            yield replace(node, op=op, inputs=(x, w))
        else:
            backward, dw = ConvolutionBackward(op, x.shape, to_input=False, to_weights=True), Tensor(w.shape)
            yield replace(node, op=backward, inputs=(dy, w, x), outputs=(dw,))
            yield replace(node, op=Unfold(stride, node.outputs[0].shape), inputs=(dw,))


def _folded_kernel(window: Window) -> Pair:
    return ceil_div(window.kernel[0], window.stride[0]), ceil_div(window.kernel[1], window.stride[1])


def _pays(op: Convolution, x: Tensor) -> bool:
    is_plain = op.groups == 1 and op.window.dilation == (1, 1) and min(op.window.stride) > 1
    return is_plain and x.shape[1] <= MOST_CHANNELS and min(_folded_kernel(op.window)) >= FEWEST_TAPS


@dataclass(frozen=True)
class FoldPass(Pass):
    """Each row of a window is one stretch of the source, and is loaded straight into its lanes."""

    window: Window
    input_shape: Shape

    name = "fold"
    arguments = ("sums", "source")

    @property
    def rows(self) -> int:
        return self.formulas.shape[0] * self.formulas.shape[2]

    def finish(self, t: Trace, epilogue: Epilogue, start: Value, stop: Value) -> None:
        _, _, height, width = self.formulas.shape
        for row in map(t.integer, t.range(start, stop)):
            epilogue.row(row * width, width, partial(self._pixel, t, row // height, row % height))

    def _pixel(self, t: Trace, image: Value, y: Value, x: Index, column: Column) -> list[Value]:
        (_, channels, height, width), window = self.input_shape, self.window
        stretch, line = window.kernel[1] * channels, width * channels
        left = t.integer((x * window.stride[1] - window.pad[1]) * channels)
        first, last = t.maximum(0 - left, 0), t.minimum(line - left, stretch)  # of the stretch, in the image
        result = t.constant(0)
        for down in range(window.kernel[0]):
            row, lane = y * window.stride[0] - window.pad[0] + down, down * stretch - column.channel
            mask = t.lanes_between(lane + first, lane + t.where((row >= 0) & (row < height), last, 0))
            result += (t.argument("source") + (image * height + row) * line + left + (0 - lane)).load(mask)
        return [result]
