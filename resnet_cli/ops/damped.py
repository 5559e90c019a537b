"""Ops whose gradient Caffe damps where the true one has no limit, so that no formula gives it."""

from dataclasses import dataclass

from resnet_cli.ops.graph import Array, ArrayOp, Namespace

DISTANCE_DAMPING = 1e-4


@dataclass(frozen=True)
class Standardize(ArrayOp):
    """(x - mean) / (standard deviation + eps), both taken over `axes`. Without `scales`, only x - mean."""

    axes: tuple[int, ...]
    eps: float
    scales: bool

    def forward(self, xp: Namespace, x: Array) -> Array:
        centred = x - x.mean(self.axes, keepdims=True)
        return centred / (x.std(self.axes, keepdims=True) + self.eps) if self.scales else centred

    def backward(self, xp: Namespace, dy: Array, x: Array, y: Array) -> Array:
        centred = dy - dy.mean(self.axes, keepdims=True)
        if not self.scales:
            return centred
        centred -= y * (dy * y).mean(self.axes, keepdims=True)
        return centred / (x.std(self.axes, keepdims=True) + self.eps)


@dataclass(frozen=True)
class SquaredShortfall(ArrayOp):
    """From a squared distance to max(margin - distance, 0) ** 2."""

    margin: float

    def forward(self, xp: Namespace, squares: Array) -> Array:
        return xp.maximum(self.margin - xp.sqrt(squares), 0) ** 2

    def backward(self, xp: Namespace, dy: Array, squares: Array, y: Array) -> Array:
        return -dy * xp.sqrt(y) / (xp.sqrt(squares) + DISTANCE_DAMPING)
