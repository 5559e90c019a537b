"""A small tracer: running a kernel's Python loop nest once writes it out as LLVM vector code.

Python's own loops and conditions are unrolled and decided while tracing; `Trace.range` and `Trace.when` are
the ones that remain at run time. Offsets count floats. The code is written as text, which is several times
quicker than building it from llvmlite's objects.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TypeAlias

import numpy as np

from resnet_cli.backends.native.jit.target import Target

BIT, I32, I64, F32, F64 = "i1", "i32", "i64", "float", "double"
LINE = 16  # floats in a cache line
_IN_NAMES = {I32: "i32", F32: "f32", F64: "f64"}  # as LLVM's functions spell them

Index: TypeAlias = "Value | int"
Mask: TypeAlias = "Value | None"  # which lanes count; None for all


def _arithmetic(
    integer: str, real: str = "", neutral: int | None = None, swap: bool = False
) -> Callable[[Value, Value | float], Value]:
    def method(self: Value, other: Value | float) -> Value:
        if other == neutral and not self.is_real:
            return self
        a, b = self.trace.unify(other, self) if swap else self.trace.unify(self, other)
        return a.derived(f"{real} contract {a}, {b.name}" if a.is_real else f"{integer} {a}, {b.name}")

    return method


def _comparison(relation: str) -> Callable[[Value, Value | float], Value]:
    def method(self: Value, other: Value | float) -> Value:
        a, b = self.trace.unify(self, other)
        test = "fcmp o" if a.is_real else "icmp " if relation == "eq" else "icmp s"
        return a.derived(f"{test}{relation} {a}, {b.name}", BIT)

    return method


class Value:
    """A run-time integer, condition or vector. Division of integers assumes that they are not negative."""

    __slots__ = "element", "is_real", "is_vector", "name", "trace", "type"

    def __init__(self, trace: Trace, name: str, element: str, is_vector: bool) -> None:
        self.trace, self.name, self.element, self.is_vector = trace, name, element, is_vector
        self.type = trace.vector_type(element) if is_vector else element
        self.is_real = element in (F32, F64)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__ = __radd__ = _arithmetic("add", "fadd", neutral=0)
    __mul__ = __rmul__ = _arithmetic("mul", "fmul", neutral=1)
    __sub__, __rsub__ = _arithmetic("sub", "fsub", neutral=0), _arithmetic("sub", "fsub", swap=True)
    __truediv__ = _arithmetic("", "fdiv")
    __floordiv__, __mod__ = _arithmetic("udiv", neutral=1), _arithmetic("urem")
    __and__, __or__, __xor__ = _arithmetic("and"), _arithmetic("or"), _arithmetic("xor")
    __lshift__, __rshift__, signed_shift = _arithmetic("shl"), _arithmetic("lshr"), _arithmetic("ashr")
    __lt__, __le__, __gt__, __ge__, equals = map(_comparison, ("lt", "le", "gt", "ge", "eq"))

    @property
    def is_constant(self) -> bool:
        return not self.name.startswith("%")

    def derived(self, instruction: str, element: str = "") -> Value:
        """The result of an instruction, with as many lanes as this value and by default its type."""
        return Value(self.trace, self.trace.emit(instruction), element or self.element, self.is_vector)

    def cast(self, method: str, element: str) -> Value:
        kind = self.trace.vector_type(element) if self.is_vector else element
        return self.derived(f"{method} {self} to {kind}", element)

    def to(self, element: str) -> Value:
        """This vector in float32 or float64."""
        return (
            self if element == self.element else self.cast("fpext" if element == F64 else "fptrunc", element)
        )

    def words(self) -> Value:
        """This vector's whole numbers as 32-bit integers."""
        return self.cast("fptosi", I32)

    def floats(self) -> Value:
        return self.cast("sitofp", F32)

    def bits_as(self, element: str) -> Value:
        return self.cast("bitcast", element)

    def apply(self, function: str) -> Value:
        """One of LLVM's functions of a vector, such as sqrt."""
        return self.derived(self.trace.call(self.type, f"{function}.{self.trace.suffix(self.element)}", self))


class Pointer:
    """An address of floats. Indexing loads and stores whole vectors."""

    __slots__ = "_base", "_offset", "trace"

    def __init__(self, trace: Trace, base: str, offset: int = 0) -> None:
        self.trace, self._base, self._offset = trace, base, offset  # constants add up without any code

    def __add__(self, offset: Index) -> Pointer:
        if isinstance(offset, Value):
            moved = self.trace.emit(f"getelementptr float, ptr {self._base}, {offset}")
            return Pointer(self.trace, moved, self._offset)
        return Pointer(self.trace, self._base, self._offset + offset)

    def __getitem__(self, offset: Index) -> Value:
        return (self + offset).load()

    def __setitem__(self, offset: Index, value: Value) -> None:
        (self + offset).store(value)

    def address(self) -> str:
        if not self._offset:
            return f"ptr {self._base}"
        return "ptr " + self.trace.emit(f"getelementptr float, ptr {self._base}, i64 {self._offset}")

    def load(self, mask: Mask = None, element: str = F32) -> Value:
        """Lanes outside `mask` are not touched, and read as zero."""
        t, kind = self.trace, self.trace.vector_type(element)
        if mask is None:
            return Value(t, t.emit(f"load {kind}, {self.address()}, align 4"), element, True)
        function, zeros = f"masked.load.{t.suffix(element)}.p0", t.constant(0, element)
        return zeros.derived(t.call(kind, function, self.address(), "i32 4", mask, zeros))

    def store(self, value: Value, mask: Mask = None) -> None:
        t = self.trace
        if mask is None:
            t.do(f"store {value}, {self.address()}, align 4")
        else:
            t.do(
                t.call(
                    "void", f"masked.store.{t.suffix(value.element)}.p0", value, self.address(), "i32 4", mask
                )
            )

    def scalar(self, element: str = F32) -> Value:
        return Value(self.trace, self.trace.emit(f"load {element}, {self.address()}"), element, False)

    def broadcast(self) -> Value:
        """One float in every lane."""
        return self.trace.splat(self.scalar())

    def prefetch(self, floats: int) -> None:
        """Ask for the next `floats` in the second-level cache. Any address is safe."""
        t = self.trace
        for line in range(0, floats, LINE) if floats <= 4 * LINE else t.range(0, floats, LINE):
            t.do(t.call("void", "prefetch.p0", (self + line).address(), "i32 0", "i32 2", "i32 1"))


class Variable:
    """A value that changes in loops and conditions; LLVM keeps it in a register."""

    _latest: Value  # as read or written in the block `_block`
    _block: str

    def __init__(self, initial: Value) -> None:
        self._trace, self._slot = initial.trace, initial.trace.at_entry(f"alloca {initial.type}")
        self.value = initial

    @property
    def value(self) -> Value:
        if self._block != self._trace.block:  # other paths may lead here
            self._latest = self._latest.derived(f"load {self._latest.type}, ptr {self._slot}")
            self._block = self._trace.block
        return self._latest

    @value.setter
    def value(self, value: Value) -> None:
        self._trace.do(f"store {value}, ptr {self._slot}")
        self._latest, self._block = value, self._trace.block


class Trace:
    """One kernel being written: void(arguments, task, thread). It is called once for each task."""

    def __init__(self, name: str, target: Target, arguments: Sequence[str]) -> None:
        self.target, self.lanes, self._name, self._arguments = target, target.lanes, name, arguments
        self.task, self.thread = Value(self, "%task", I64, False), Value(self, "%thread", I64, False)
        self.block = "start"  # the label of the code that is being written
        self._globals: dict[str, str] = {}
        self._addresses: dict[int, Pointer] = {}
        self._entry: list[str] = []
        self._body: list[str] = []

    def finish(self) -> str:
        # A large buffer's pages are touched in order. For Windows, LLVM can only have __chkstk do that.
        attributes = "nounwind" if "windows" in self.target.triple else 'nounwind "probe-stack"="inline-asm"'
        head = f"define void @{self._name}(ptr %arguments, i64 %task, i64 %thread) {attributes} {{"
        lines = [*self._globals.values(), head, *self._entry, "br label %start", "start:", *self._body]
        return "\n".join(lines) + "\nret void\n}\n"

    def emit(self, instruction: str) -> str:
        """Write an instruction that has a result, and return the result's name."""
        name = f"%v{len(self._body)}"
        self._body.append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        self._body.append(instruction)

    def at_entry(self, instruction: str) -> str:
        name = f"%e{len(self._entry)}"
        self._entry.append(f"{name} = {instruction}")
        return name

    def call(self, result: str, function: str, *args: Value | str) -> str:
        """The instruction that calls one of LLVM's functions. An argument in text is a type and a value."""
        typed = list(map(str, args))
        if function not in self._globals:
            types = (arg.type if isinstance(arg, Value) else arg.split()[0] for arg in args)
            self._globals[function] = f"declare {result} @llvm.{function}({', '.join(types)})"
        return f"call {result} @llvm.{function}({', '.join(typed)})"

    def argument(self, name: str) -> Pointer:
        return self._address(self._arguments.index(name))

    def operand(self, place: int) -> Pointer:
        """One of the unnamed arguments, which follow the named ones."""
        return self._address(len(self._arguments) + place)

    def _address(self, place: int) -> Pointer:
        if place not in self._addresses:
            slot = self.at_entry(f"getelementptr ptr, ptr %arguments, i64 {place}")
            self._addresses[place] = Pointer(self, self.at_entry(f"load ptr, ptr {slot}"))
        return self._addresses[place]

    def buffer(self, floats: int) -> Pointer:
        """A small array on the stack."""
        return Pointer(self, self.at_entry(f"alloca [{floats} x float], align 64"))

    def table(self, values: Sequence[int]) -> Callable[[Index], Value]:
        """A constant list that can be indexed at run time."""
        name, items = f"@table{len(self._globals)}", ", ".join(f"i64 {value}" for value in values)
        self._globals[name] = f"{name} = private constant [{len(values)} x i64] [{items}]"
        return lambda index: (Pointer(self, name) + index * 2).scalar(I64)

    def range(self, start: Index, stop: Index, step: int = 1) -> Iterator[Index]:
        """A run-time loop: the body of the Python `for` is traced once."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
            yield from range(start, stop, step)
            return
        counter = Variable(self.integer(start))
        for _ in self.repeat(lambda: counter.value < stop):
            index = counter.value
            yield index
            counter.value = index + step

    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """A run-time `while`."""
        body, after = self._labels()
        self._branch(condition(), body, after, then=body)
        yield
        self._branch(condition(), body, after, then=after)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, after = self._labels()
        self._branch(condition, body, after, then=body)
        yield
        self._branch(Value(self, "true", BIT, False), after, after, then=after)

    def _labels(self) -> tuple[str, str]:
        return f"body{len(self._body)}", f"after{len(self._body)}"

    def _branch(self, condition: Value, yes: str, no: str, then: str) -> None:
        self.do(f"br label %{yes}" if yes == no else f"br {condition}, label %{yes}, label %{no}")
        self.do(f"{then}:")
        self.block = then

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
        family = "xmm" if self.target.is_x86 else "v"
        clobbered = ",".join(f"~{{{family}{number}}}" for number in range(self.target.registers))
        self.do(f'call void asm sideeffect "", "{clobbered}"()')

    def keep_order(self) -> None:
        """Let no memory access move across this point. It costs no instruction."""
        self.do('call void asm sideeffect "", "~{memory}"()')

    def integer(self, index: Index) -> Value:
        return index if isinstance(index, Value) else Value(self, str(index), I64, False)

    def constant(self, number: float, element: str = F32) -> Value:
        return Value(self, f"splat ({element} {_literal(repr(float(number)), element)})", element, True)

    def real(self, index: Index) -> Value:
        """An integer as a float in every lane."""
        return self.splat(self.integer(index).floats())

    def counting(self, first: Index) -> Value:
        """32-bit integers that count up from `first`."""
        return self._words(range(self.lanes)) + self.splat(self.integer(first).cast("trunc", I32))

    def lanes_between(self, start: Index, stop: Index) -> Value:
        lanes = self._words(range(self.lanes))
        first, last = (self.splat(self.integer(at).cast("trunc", I32)) for at in (start, stop))
        return (lanes >= first) & (lanes < last)

    def where(self, condition: Value, a: Value | float, b: Value | float) -> Value:
        a, b = self.unify(a, b)
        return a.derived(f"select {condition}, {a}, {b}")

    def maximum(self, a: Value, b: Value | float) -> Value:
        """`a` if that is NaN."""
        return self.where(a < b, b, a)

    def minimum(self, a: Value, b: Value | float) -> Value:
        return self.where(a > b, b, a)

    def shuffle(self, a: Value, b: Value, lanes: Sequence[int]) -> Value:
        """The given lanes of `a` followed by `b`."""
        return a.derived(f"shufflevector {a}, {b}, {self._words(lanes)}")

    def splat(self, scalar: Value) -> Value:
        kind = self.vector_type(scalar.element)
        first = self.emit(f"insertelement {kind} poison, {scalar}, i32 0")
        every = self.emit(
            f"shufflevector {kind} {first}, {kind} poison, {self.vector_type(I32)} zeroinitializer"
        )
        return Value(self, every, scalar.element, True)

    def _words(self, numbers: Sequence[int]) -> Value:
        return Value(self, f"<{', '.join(f'i32 {number}' for number in numbers)}>", I32, True)

    def vector_type(self, element: str) -> str:
        return f"<{self.lanes} x {element}>"

    def suffix(self, element: str) -> str:
        """What LLVM appends to the name of a function of such vectors."""
        return f"v{self.lanes}{_IN_NAMES[element]}"

    def unify(self, a: Value | float, b: Value | float) -> tuple[Value, Value]:
        """Operands of one type: a number takes the other's type, and float64 wins over float32."""
        if isinstance(a, Value) and isinstance(b, Value):
            return (a, b) if a.element == b.element else (a.to(F64), b.to(F64))
        like = a if isinstance(a, Value) else b if isinstance(b, Value) else self.task
        return self._like(a, like), self._like(b, like)

    def _like(self, number: Value | float, other: Value) -> Value:
        if isinstance(number, Value):
            return number
        if other.is_vector:
            return self.constant(number, other.element)
        return Value(self, str(number), other.element, False)


@cache
def _literal(number: str, element: str) -> str:
    """LLVM takes any float as the bits of a float64. The key is text, since 0.0 equals -0.0."""
    if element == I32:
        return str(int(float(number)))
    with np.errstate(over="ignore"):
        rounded = np.float32(number) if element == F32 else float(number)
    return "0x" + struct.pack(">d", rounded).hex().upper()
