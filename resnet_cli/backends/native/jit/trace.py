"""A small tracer: running a kernel's Python loop nest once writes it out as LLVM vector code.

Python's own loops and conditions are unrolled and decided while tracing; `Trace.range` and `Trace.when` are
the ones that remain at run time. Offsets count floats.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeAlias

from llvmlite import ir

from resnet_cli.backends.native.jit.target import Target

BIT, I32, I64, F32, F64 = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.DoubleType()
ADDRESS = F32.as_pointer()
KERNEL = ir.FunctionType(ir.VoidType(), [ADDRESS.as_pointer(), I64, I64])  # (arguments, task, thread)
LINE = 16  # floats in a cache line

Index: TypeAlias = "Value | int"
Mask: TypeAlias = "Value | None"  # which lanes count; None for all


def _arithmetic(integer: str, real: str = "", swap: bool = False) -> Callable[[Value, Value | float], Value]:
    def method(self: Value, other: Value | float) -> Value:
        a, b = self.trace.unify(*((other, self) if swap else (self, other)))
        if not self.is_real:
            return Value(self.trace, getattr(self.trace.builder, integer)(a, b))
        return Value(self.trace, getattr(self.trace.builder, real)(a, b, flags=["contract"]))

    return method


def _comparison(symbol: str) -> Callable[[Value, Value | float], Value]:
    def method(self: Value, other: Value | float) -> Value:
        builder = self.trace.builder
        compare = builder.fcmp_ordered if self.is_real else builder.icmp_signed
        return Value(self.trace, compare(symbol, *self.trace.unify(self, other)))

    return method


@dataclass(frozen=True, eq=False)
class Value:
    """A run-time integer, condition or vector. Division of integers assumes that they are not negative."""

    trace: Trace
    ir: Any

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swap=True)
    __truediv__, __floordiv__, __mod__ = _arithmetic("", "fdiv"), _arithmetic("udiv"), _arithmetic("urem")
    __and__, __xor__, __rshift__ = _arithmetic("and_"), _arithmetic("xor"), _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__, equals = map(_comparison, ("<", "<=", ">", ">=", "=="))

    @property
    def is_real(self) -> bool:
        return getattr(self.ir.type, "element", None) in (F32, F64)

    def to(self, element: Any) -> Value:
        """This vector in float32 or float64."""
        convert = self.trace.builder.fpext if element == F64 else self.trace.builder.fptrunc
        return Value(self.trace, convert(self.ir, self.trace.vector_type(element)))

    def words(self) -> Value:
        """This vector's whole numbers as 32-bit integers."""
        return Value(self.trace, self.trace.builder.fptosi(self.ir, self.trace.vector_type(I32)))

    def floats(self) -> Value:
        return Value(self.trace, self.trace.builder.sitofp(self.ir, self.trace.vector_type(F32)))


@dataclass(frozen=True, eq=False)
class Pointer:
    """An address of floats. Indexing loads and stores whole vectors."""

    trace: Trace
    ir: Any

    def __add__(self, offset: Index) -> Pointer:
        if isinstance(offset, int) and offset == 0:
            return self
        return Pointer(self.trace, self.trace.builder.gep(self.ir, [_integer(offset)]))

    def __getitem__(self, offset: Index) -> Value:
        return (self + offset).load()

    def __setitem__(self, offset: Index, value: Value) -> None:
        (self + offset).store(value)

    def load(self, mask: Mask = None, element: Any = F32) -> Value:
        """Lanes outside `mask` are not touched, and read as zero."""
        kind = self.trace.vector_type(element)
        address = self.trace.builder.bitcast(self.ir, kind.as_pointer())
        if mask is None:
            return Value(self.trace, self.trace.builder.load(address, align=4))
        return self.trace.intrinsic("masked.load", kind, kind, address, I32(4), mask.ir, kind(None))

    def store(self, value: Value, mask: Mask = None) -> None:
        address = self.trace.builder.bitcast(self.ir, value.ir.type.as_pointer())
        if mask is None:
            self.trace.builder.store(value.ir, address, align=4)
        else:
            self.trace.intrinsic(
                "masked.store", value.ir.type, ir.VoidType(), value.ir, address, I32(4), mask.ir
            )

    def broadcast(self) -> Value:
        """One float in every lane."""
        return self.trace.splat(self.trace.builder.load(self.ir))

    def prefetch(self, floats: int) -> None:
        """Ask for the next `floats` in the second-level cache. Any address is safe."""
        for line in self.trace.range(0, floats, LINE):
            self.trace.intrinsic("prefetch", None, ir.VoidType(), (self + line).ir, I32(0), I32(2), I32(1))


class Variable:
    """A value that changes in loops and conditions; LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        self._trace = initial.trace
        self._slot = self._trace.entry.alloca(initial.ir.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._trace, self._trace.builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        self._trace.builder.store(value.ir, self._slot)


class Trace:
    """One kernel being written. It is called once for each `task`, by some `thread`."""

    def __init__(self, name: str, target: Target, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self.target, self.lanes, self.module = target, target.lanes, ir.Module()
        function = ir.Function(self.module, KERNEL, name)
        self.entry, self.builder = (ir.IRBuilder(function.append_basic_block()) for _ in range(2))
        self.entry.position_before(self.entry.branch(self.builder.block))
        self.task, self.thread = (Value(self, argument) for argument in function.args[1:])

    def finish(self) -> str:
        self.builder.ret_void()
        return str(self.module)

    def argument(self, name: str) -> Pointer:
        return self._address(self._arguments.index(name))

    def operand(self, place: int) -> Pointer:
        """One of the unnamed arguments, which follow the named ones."""
        return self._address(len(self._arguments) + place)

    def _address(self, place: int) -> Pointer:
        return Pointer(self, self.entry.load(self.entry.gep(self.entry.function.args[0], [I64(place)])))

    def buffer(self, floats: int) -> Pointer:
        """A small array on the stack."""
        slot = self.entry.alloca(F32, floats)
        slot.align = 64
        return Pointer(self, slot)

    def table(self, values: Sequence[int]) -> Callable[[Index], Value]:
        """A constant list that can be indexed at run time."""
        kind = ir.ArrayType(I64, len(values))
        data = ir.GlobalVariable(self.module, kind, self.module.get_unique_name("table"))
        data.initializer, data.global_constant, data.linkage = kind(list(values)), True, "private"
        return lambda index: Value(self, self.builder.load(self.builder.gep(data, [I64(0), _integer(index)])))

    def range(self, start: Index, stop: Index, step: int = 1) -> Iterator[Index]:
        """A run-time loop: the body of the Python `for` is traced once."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
            yield from range(start, stop, step)
            return
        counter = Variable(self.integer(start))
        body, after = self.builder.append_basic_block(), self.builder.append_basic_block()
        self.builder.cbranch((counter.value < stop).ir, body, after)
        self.builder.position_at_end(body)
        index = counter.value
        yield index
        counter.value = following = index + step
        self.builder.cbranch((following < stop).ir, body, after)
        self.builder.position_at_end(after)

    def unrolled(self, count: int, copies: int) -> Iterator[tuple[Index, int]]:
        """0 to `count` as (run-time base, constant offset), with `copies` of the body in the loop."""
        whole = count - count % copies
        for base in self.range(0, whole, copies):
            yield from ((base, offset) for offset in range(copies))
        yield from ((whole, offset) for offset in range(count - whole))

    def vectors(self, count: Index, ragged: bool) -> Iterator[tuple[Index, Mask]]:
        """The offset and mask of each vector in `count` floats. If `ragged`, a partial vector comes first."""
        whole = count - count % self.lanes if ragged else count
        for offset in self.range(whole, count, self.lanes) if ragged else ():
            yield offset, self.lanes_between(0, count - offset)
        for offset in self.range(0, whole, self.lanes):
            yield offset, None

    def vacate_registers(self) -> None:
        """Let no vector register be held across this point. It costs no instruction."""
        family = "xmm" if self.target.triple.startswith("x86") else "v"
        clobbered = ",".join(f"~{{{family}{number}}}" for number in range(self.target.registers))
        self.builder.asm(ir.FunctionType(ir.VoidType(), []), "", clobbered, [], side_effect=True)

    def when(self, condition: Value) -> AbstractContextManager[Any]:
        return self.builder.if_then(condition.ir)  # type: ignore[no-any-return]

    def integer(self, index: Index) -> Value:
        return Value(self, _integer(index))

    def constant(self, number: float, element: Any = F32) -> Value:
        return Value(self, self.vector_type(element)([element(float(number))] * self.lanes))

    def real(self, index: Index) -> Value:
        """An integer as a float in every lane."""
        return self.splat(self.builder.sitofp(_integer(index), F32))

    def counting(self, first: Index) -> Value:
        """32-bit integers that count up from `first`."""
        lanes = Value(self, self.vector_type(I32)(list(range(self.lanes))))
        return lanes + self.splat(self.builder.trunc(_integer(first), I32))

    def lanes_between(self, start: Index, stop: Index) -> Value:
        lanes = self.counting(0)
        first, last = (self.splat(self.builder.trunc(_integer(at), I32)) for at in (start, stop))
        return (lanes >= first) & (lanes < last)

    def where(self, condition: Value, a: Value | float, b: Value | float) -> Value:
        return Value(self, self.builder.select(condition.ir, *self.unify(a, b)))

    def maximum(self, a: Value, b: Value | float) -> Value:
        """`a` if that is NaN."""
        return self.where(a < b, b, a)

    def minimum(self, a: Value, b: Value | float) -> Value:
        return self.where(a > b, b, a)

    def shuffle(self, a: Value, b: Value, lanes: Sequence[int]) -> Value:
        """The given lanes of `a` followed by `b`."""
        return Value(self, self.builder.shuffle_vector(a.ir, b.ir, self.vector_type(I32)(list(lanes))))

    def splat(self, scalar: Any) -> Value:
        vector = Value(self, self.builder.insert_element(self.vector_type(scalar.type)(None), scalar, I32(0)))
        return self.shuffle(vector, vector, [0] * self.lanes)

    def vector_type(self, element: Any) -> Any:
        return ir.VectorType(element, self.lanes)

    def intrinsic(self, name: str, vector: Any, result: Any, *args: Any) -> Value:
        """Call one of LLVM's functions, whose full name lists the vector and pointer types that it is for."""
        name = f"llvm.{name}" + (f".v{vector.count}{vector.element.intrinsic_name}" if vector else "")
        if any(arg.type.is_pointer for arg in args):
            name += ".p0"
        signature = ir.FunctionType(result, [arg.type for arg in args])
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return Value(self, self.builder.call(function, args))

    def unify(self, *values: Value | float) -> list[Any]:
        """Operands of one type: numbers take the others' type, and float64 wins over float32."""
        traced = [value for value in values if isinstance(value, Value)]
        if not any(value.is_real for value in traced):
            kind = traced[0].ir.type if traced else I64
            return [value.ir if isinstance(value, Value) else kind(value) for value in values]
        element = F64 if any(value.ir.type.element == F64 for value in traced) else F32
        return [(v.to(element) if isinstance(v, Value) else self.constant(v, element)).ir for v in values]


def _integer(index: Index) -> Any:
    return index.ir if isinstance(index, Value) else I64(index)
