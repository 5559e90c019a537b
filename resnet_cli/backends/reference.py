"""The reference back end: each op's own array code, one node at a time."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from resnet_cli.backends.base import Backend, Call, Step
from resnet_cli.ops.graph import Array, Namespace, Node, Tensor


class ReferenceBackend(Backend):
    name = "reference"

    def __init__(self, dtype: Any = np.float32) -> None:
        self.dtype = dtype

    def lower(self, nodes: Sequence[Node], kept: Set[Tensor]) -> list[Step]:
        return [reference_step(node, self.xp) for node in nodes]


def reference_step(node: Node, xp: Namespace) -> Step:
    def bind(arrays: Mapping[Tensor, Array]) -> Call:
        inputs, outputs = [arrays[x] for x in node.inputs], [arrays[y] for y in node.outputs]

        def run() -> None:
            results = node.op.forward(xp, *inputs)
            results = results if isinstance(results, tuple) else (results,)
            for output, result in zip(outputs, results, strict=True):
                output[...] = result

        return run

    return Step([node], "reference", node.inputs, node.outputs, bind, node.op.flops(node), is_compiled=False)
