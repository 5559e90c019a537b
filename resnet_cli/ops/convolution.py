"""Convolution, its transpose and its weight gradient. On matrices it is an inner product, x @ w.T."""

from collections.abc import Sequence
from dataclasses import dataclass

from resnet_cli.ops.graph import Array, Gradients, Namespace, Node, Op, Shape
from resnet_cli.ops.window import Window, from_map, map_shape, to_map


@dataclass(frozen=True)
class Convolution(Op):
    """x (N, C, H, W) and w (K, C / groups, kh, kw) give (N, K, H', W'); x (N, C) and w (K, C) give (N, K)."""

    window: Window = Window()  # noqa: RUF009 (it is immutable)
    groups: int = 1

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        x, w = inputs
        return [(x[0], w[0], *(self.window.positions(x[2:]) if len(x) == 4 else ()))]

    def flops(self, node: Node) -> int:
        (_, w), (y,) = node.inputs, node.outputs
        return 2 * y.size * w.size // w.shape[0]

    def forward(self, xp: Namespace, x: Array, w: Array) -> Array:
        shape = map_shape(self.shapes(x.shape, w.shape)[0])
        taps = self.window.taps_of(xp, to_map(x), shape[1:3])
        y = sum(
            self.rows(tap) @ matrix.swapaxes(1, 2)
            for tap, matrix in zip(taps, self.matrices(xp, w), strict=True)
        )
        return from_map(_ungrouped(y, shape), x.ndim)

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        (x, w), (dy,) = node.inputs, dys
        assert dy
        to_input, to_weights = wanted
        inputs = (dy, w, x) if to_weights else (dy, w)
        results = ConvolutionBackward(self, x.shape, to_input, to_weights).apply(*inputs)
        return [results[0] if to_input else None, results[-1] if to_weights else None]

    def rows(self, image: Array) -> Array:
        """A channels-last map as (groups, pixels, channels of a group)."""
        return image.reshape(-1, self.groups, image.shape[-1] // self.groups).swapaxes(0, 1)

    def matrices(self, xp: Namespace, w: Array) -> Array:
        """The weights as (taps, groups, outputs of a group, inputs of a group)."""
        by_group = to_map(w).reshape(self.groups, w.shape[0] // self.groups, -1, w.shape[1])
        return xp.ascontiguousarray(by_group.transpose(2, 0, 1, 3))


@dataclass(frozen=True)
class ConvolutionBackward(Op):
    """(dy, w) give dx, which is also Deconvolution's result; (dy, w, x) give dw, after dx if both are asked.

    They are one op because a fast kernel reads dy once for both.
    """

    convolution: Convolution
    input_shape: Shape
    to_input: bool = True
    to_weights: bool = False

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        dx, dw = self.input_shape, inputs[1]
        return [shape for shape, wanted in [(dx, self.to_input), (dw, self.to_weights)] if wanted]

    def flops(self, node: Node) -> int:
        dy, w = node.inputs[:2]
        return len(node.outputs) * 2 * dy.size * w.size // w.shape[0]

    def forward(self, xp: Namespace, dy: Array, w: Array, x: Array = None) -> tuple[Array, ...]:
        conv, positions = self.convolution, map_shape(dy.shape)[1:3]
        dy_rows, results = conv.rows(to_map(dy)), []
        if self.to_input:
            padded, dx = conv.window.canvas(xp, map_shape(self.input_shape), positions, dy.dtype)
            for tap, matrix in zip(conv.window.taps(padded, positions), conv.matrices(xp, w), strict=True):
                tap += _ungrouped(dy_rows @ matrix, tap.shape)
            results.append(dx)
        if self.to_weights:
            taps = conv.window.taps_of(xp, to_map(x), positions)
            dw = xp.stack([dy_rows.swapaxes(1, 2) @ conv.rows(tap) for tap in taps], axis=2)
            results.append(dw.reshape(map_shape(w.shape)))
        return tuple(from_map(result, dy.ndim) for result in results)

    def gradients(self, node: Node, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        """Deconvolution's gradients, which swap the roles of the two maps."""
        (x, w), (dy,) = node.inputs, dys
        assert dy
        to_weights = ConvolutionBackward(self.convolution, dy.shape, to_input=False, to_weights=True)
        return [self.convolution(dy, w), to_weights(x, w, dy)]


def _ungrouped(rows: Array, shape: Shape) -> Array:
    return rows.swapaxes(0, 1).reshape(shape)
