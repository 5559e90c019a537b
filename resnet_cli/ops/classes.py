"""Ops on class scores and labels. Scores have their classes along `axis`; labels have all the other axes."""

from collections.abc import Sequence
from dataclasses import dataclass

from resnet_cli.ops.graph import Array, ArrayOp, Namespace, Op, Shape
from resnet_cli.ops.layout import with_axis

HIGHEST_COST = 87.33654475055310898657  # -log(FLT_MIN), the most that Caffe charges for one sample


def _softmax(xp: Namespace, scores: Array, axis: int) -> tuple[Array, Array, Array]:
    """The probabilities, then the shifted scores and the sum of their exponentials."""
    shifted = scores - scores.max(axis, keepdims=True)
    powers = xp.exp(shifted)
    total = powers.sum(axis, keepdims=True)
    return powers / total, shifted, total


def _labels_and_classes(xp: Namespace, labels: Array, shape: Shape, axis: int) -> tuple[Array, Array]:
    """The labels as integers, and every class index, shaped to broadcast against scores of `shape`."""
    classes = xp.arange(shape[axis], dtype=xp.int32).reshape(-1, *[1] * (len(shape) - axis - 1))
    return labels.astype(xp.int32).reshape(with_axis(shape, axis, 1)), classes


@dataclass(frozen=True)
class Softmax(ArrayOp):
    axis: int

    def forward(self, xp: Namespace, scores: Array) -> Array:
        return _softmax(xp, scores, self.axis)[0]

    def backward(self, xp: Namespace, dy: Array, scores: Array, y: Array) -> Array:
        return y * (dy - (dy * y).sum(self.axis, keepdims=True))


@dataclass(frozen=True)
class SoftmaxLoss(ArrayOp):
    """Scores and `Targets` give -sum(targets * log(probabilities)), and the probabilities."""

    axis: int
    highest_cost: float = HIGHEST_COST

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [(), inputs[0]]

    def forward(self, xp: Namespace, scores: Array, targets: Array) -> tuple[Array, Array]:
        probabilities, shifted, total = _softmax(xp, scores, self.axis)
        return (targets * xp.minimum(xp.log(total) - shifted, self.highest_cost)).sum(), probabilities

    def backward(
        self, xp: Namespace, dy: Array, scores: Array, targets: Array, loss: Array, probabilities: Array
    ) -> Array:
        return (probabilities * targets.sum(self.axis, keepdims=True) - targets) * dy


@dataclass(frozen=True)
class Targets(Op):
    """How much each class of each sample counts in a loss: at its plainest, the one-hot labels.

    The labels are followed by each class's weight if `weighted`, then by (partner's label, partner's share)
    for each sample if mixed. A label that is no class gives NaN, so that it cannot pass unnoticed.
    """

    shape: Shape
    axis: int
    divisor: float | None = 1  # None: the weight of the labels that are not ignored
    ignored: int | None = None
    smoothing: float = 0
    weighted: bool = False

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [self.shape]

    def forward(self, xp: Namespace, labels: Array, *extras: Array) -> Array:
        hard = self._one_hot(xp, labels)
        for mix in extras[1:] if self.weighted else extras:
            share = mix[:, 1].reshape(with_axis(self.shape, self.axis, 1))
            hard = hard + share * (self._one_hot(xp, mix[:, 0]) - hard)
        soft = hard
        if self.smoothing:
            even = hard.sum(self.axis, keepdims=True) * (self.smoothing / self.shape[self.axis])
            soft = hard * (1 - self.smoothing) + even
        if self.weighted:
            weights = extras[0].reshape(-1, *[1] * (len(self.shape) - self.axis - 1))
            hard, soft = hard * weights, soft * weights
        if self.divisor is not None:
            return soft / self.divisor
        total = hard.sum()
        return soft / xp.where(total > 0, total, 1)

    def _one_hot(self, xp: Namespace, labels: Array) -> Array:
        truth, classes = _labels_and_classes(xp, labels, self.shape, self.axis)
        hits = truth == classes
        rows = hits / hits.sum(self.axis, keepdims=True, dtype=labels.dtype)
        return rows if self.ignored is None else xp.where(truth == self.ignored, 0, rows)


@dataclass(frozen=True)
class Gains(Op):
    """One-hot `Targets` and a square matrix give each label's row of the matrix, along `axis`."""

    axis: int

    def forward(self, xp: Namespace, targets: Array, matrix: Array) -> Array:
        return xp.moveaxis(xp.moveaxis(targets, self.axis, -1) @ matrix, -1, self.axis)


@dataclass(frozen=True)
class Accuracy(Op):
    """The share of labels among the `top_k` best scores, and if asked that share for each class.

    A tie goes to the higher class index, and a share of no labels is 0.
    """

    axis: int
    top_k: int = 1
    ignored: int | None = None
    per_class: bool = False

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [(), (inputs[0][self.axis],)] if self.per_class else [()]

    def forward(self, xp: Namespace, scores: Array, labels: Array) -> tuple[Array, ...]:
        truth, classes = _labels_and_classes(xp, labels, scores.shape, self.axis)
        hits = truth == classes
        own = xp.where(hits, scores, -xp.inf).max(self.axis, keepdims=True)
        beaten = xp.where(classes <= truth, scores <= own, scores < own).sum(self.axis, keepdims=True)
        right = beaten > scores.shape[self.axis] - self.top_k
        if self.ignored is None and not self.per_class:
            return (right.mean(),)

        def share(counted: Array, axes: tuple[int, ...] | None) -> Array:
            return (right & counted).sum(axes) / xp.maximum(counted.sum(axes), 1)

        counted = xp.ones_like(right) if self.ignored is None else truth != self.ignored
        others = tuple(axis for axis in range(scores.ndim) if axis != self.axis)
        overall = share(counted, None)
        return (overall, share(counted & hits, others)) if self.per_class else (overall,)


@dataclass(frozen=True)
class TopK(Op):
    """The indices and values of the `count` highest scores, best first; a tie goes to the higher index."""

    axis: int
    count: int

    def shapes(self, *inputs: Shape) -> Sequence[Shape]:
        return [with_axis(inputs[0], self.axis, self.count)] * 2

    def forward(self, xp: Namespace, scores: Array) -> tuple[Array, Array]:
        ranked = xp.argsort(scores, self.axis, kind="stable")
        best = ranked[(slice(None),) * self.axis + (slice(None, -self.count - 1, -1),)]
        return best, xp.take_along_axis(scores, best, self.axis)
