"""Reverse-mode differentiation: the backward pass becomes more nodes of the same graph."""

from collections.abc import Mapping, Sequence

from resnet_cli.ops.graph import Tensor, ancestors, label
from resnet_cli.ops.pointwise import filled, pointwise


def gradients(seeds: Mapping[Tensor, Tensor], wanted: Sequence[Tensor]) -> list[Tensor]:
    """The gradient of each wanted tensor, given that of each key of `seeds` (for a loss, its weight).

    Nothing is computed for tensors that lead to no wanted one. Each result is a distinct tensor, so that it
    can be given storage of its own.
    """
    nodes = ancestors(seeds)
    learning = set(wanted)
    for node in nodes:
        if learning.intersection(node.inputs):
            learning.update(node.outputs)

    found = dict(seeds)
    for node in reversed(nodes):
        dys, wants = [found.get(y) for y in node.outputs], [x in learning for x in node.inputs]
        if any(dys) and any(wants):
            for x, dx in zip(node.inputs, node.op.gradients(node, dys, wants), strict=True):
                if dx and x in learning:
                    found[x] = pointwise(lambda a, b: a + b, found[x], dx) if x in found else dx
                    label([found[x]], node.layer, backward=True)

    results, taken = [], set(seeds.values())
    for x in wanted:
        dx = found.get(x) or filled(x.shape, 0)
        results.append(pointwise(lambda dx: dx, dx) if dx in taken else dx)
        taken.add(dx)
    return results
