"""Image sizes that an exported model leaves open: numbers that remember how they were computed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any


def _traced(name: str, function: Callable[[int, int], int], is_reflected: bool = False) -> Any:
    def method(self: FreeSize, other: int) -> FreeSize:
        if not isinstance(other, int):
            return NotImplemented
        left, right = (other, self) if is_reflected else (self, other)
        return FreeSize(function(int(left), int(right)), name, left, right)

    return method


class FreeSize(int):
    """The ONNX node `op` of `operands`, or else an input's "height" or "width".

    Layers compute shapes with it as with any number. They see its value for one particular image size.
    """

    op: str
    operands: tuple[int, ...]

    def __new__(cls, value: int, op: str, *operands: int) -> FreeSize:
        size = super().__new__(cls, value)
        size.op, size.operands = op, operands
        return size

    __add__ = __radd__ = _traced("Add", operator.add)
    __mul__ = __rmul__ = _traced("Mul", operator.mul)
    __sub__, __rsub__ = _traced("Sub", operator.sub), _traced("Sub", operator.sub, is_reflected=True)
    __floordiv__ = _traced("Div", operator.floordiv)  # ONNX rounds toward zero, which is alike above it
    __rfloordiv__ = _traced("Div", operator.floordiv, is_reflected=True)

    def __neg__(self) -> Any:
        return 0 - self
