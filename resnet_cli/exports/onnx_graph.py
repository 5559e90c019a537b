"""An ONNX graph under construction.

Our graphs have fixed shapes. To write one that takes any batch size, a net is built for the absurd batch size
ANY_BATCH: each size in it then reads as `multiple * ANY_BATCH + rest`, which the graph computes when it runs.
An open height and width are FreeSizes, and it computes those too.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from resnet_cli.errors import ResnetError, require
from resnet_cli.exports.free_sizes import FreeSize

Value: TypeAlias = str | NDArray[Any]  # the name of a computed tensor, or a constant

ANY_BATCH = 2**61 - 1  # a prime, so that a net which divides its batch does not build
OPSET, IR_VERSION = 18, 8


class Port(NamedTuple):
    """An input or an output. A size that is text is left open."""

    name: str
    shape: Sequence[int | str]
    dtype: DTypeLike = np.float32


def integers(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def floats(values: Any) -> NDArray[np.float32]:
    return np.asarray(values, np.float32)


def batches_in(size: int) -> int:
    """How many times the batch size goes into `size`."""
    return round(size / ANY_BATCH)


def is_open(size: int) -> bool:
    """Whether `size` is known only when the model runs."""
    return isinstance(size, FreeSize) or bool(batches_in(size))


class Graph:
    def __init__(self, inputs: Sequence[Port]) -> None:
        self._onnx = require("onnx", extra="onnx")
        self._inputs = inputs
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._computed: dict[int, tuple[FreeSize, str]] = {}  # by id, since equal sizes may differ later
        self.scope = "input"  # the start of new names

    def add(self, op: str, *inputs: Value, **attributes: Any) -> str:
        return self.add_many(op, 1, *inputs, **attributes)[0]

    def add_many(self, op: str, count: int, *inputs: Value, **attributes: Any) -> list[str]:
        """A node with `count` outputs, and their names."""
        name = f"{self.scope}/{op}_{len(self._nodes)}"
        outputs = [f"{name}:{index}" for index in range(count)]
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self._nodes.append(self._onnx.helper.make_node(op, names, outputs, name, **attributes))
        return outputs

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"{self.scope}/constant_{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def cast(self, x: Value, dtype: DTypeLike) -> str:
        return self.add("Cast", x, to=self._type(dtype))

    def _type(self, dtype: DTypeLike) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def sizes(self, sizes: Sequence[int]) -> Value:
        """`sizes` for the batch that the model is given."""
        if any(isinstance(size, FreeSize) for size in sizes):
            return self.add("Concat", *map(self._size, sizes), axis=0)
        multiples = [batches_in(size) for size in sizes]
        rests = integers(*(size - count * ANY_BATCH for size, count in zip(sizes, multiples, strict=True)))
        if not any(multiples):
            return rests
        return self.add("Add", self.add("Mul", self._batch_size, integers(*multiples)), rests)

    @cached_property
    def _batch_size(self) -> str:
        return self._input_size(lambda size: size == ANY_BATCH)

    def _size(self, size: int) -> Value:
        if not isinstance(size, FreeSize):
            return self.sizes([size])
        if id(size) not in self._computed:
            if size.operands:
                value = self.add(size.op, *map(self._size, size.operands))
            else:
                value = self._input_size(lambda each: isinstance(each, FreeSize) and each.op == size.op)
            self._computed[id(size)] = size, value
        return self._computed[id(size)][1]

    def _input_size(self, matches: Callable[[int | str], bool]) -> str:
        places = (
            (port, axis) for port in self._inputs for axis, size in enumerate(port.shape) if matches(size)
        )
        if (place := next(places, None)) is None:
            raise ResnetError("The outputs take their size from an input whose values they do not read.")
        port, axis = place
        return self.lengths(port.name, axis)

    def lengths(self, x: Value, *axes: int) -> str:
        """Part of the shape of `x`. OpenCV 4 ignores the `start` and `end` of Shape."""
        return self.add("Gather", self.add("Shape", x), integers(*axes))

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        if sum(map(is_open, shape)) == 1:
            shape = [-1 if is_open(size) else size for size in shape]
        return self.add("Reshape", x, self.sizes(shape)) if isinstance(x, str) else x.reshape(shape)

    def expand(self, x: Value, shape: Sequence[int]) -> Value:
        sizes = self.sizes(shape)
        if isinstance(x, str) or isinstance(sizes, str):
            return self.add("Expand", x, sizes)
        return np.broadcast_to(x, shape)

    def to_model(
        self, name: str, outputs: Sequence[tuple[Port, Value]], metadata: Mapping[str, str] | None = None
    ) -> bytes:
        """The content of an .onnx file."""
        helper = self._onnx.helper
        for port, value in outputs:
            self.add("Identity", value)
            self._nodes[-1].output[0] = port.name
        ports = (
            [helper.make_tensor_value_info(p.name, self._type(p.dtype), self._declared(p)) for p in side]
            for side in (self._inputs, [port for port, _ in outputs])
        )
        model = helper.make_model(
            helper.make_graph(self._nodes, name or "net", *ports, self._constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="resnet-cli",
            producer_version=version("resnet-cli"),
        )
        helper.set_model_props(model, dict(metadata or {}))
        return bytes(model.SerializeToString())

    @staticmethod
    def _declared(port: Port) -> list[int | str | None]:
        def declared(size: int) -> int | str | None:
            if isinstance(size, FreeSize):
                return None if size.operands else size.op
            return "batch" if size == ANY_BATCH else None if batches_in(size) else size

        return [size if isinstance(size, str) else declared(size) for size in port.shape]
