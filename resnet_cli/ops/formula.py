"""Elementwise formulas: written once with operators, then differentiated, run on arrays or compiled."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Term: TypeAlias = "Expr | float"


@dataclass(slots=True)
class Expr:
    """A function of other expressions, mostly by NumPy's name; or an "operand" (a key) or a "constant"."""

    function: str
    args: tuple[Any, ...]
    children: tuple[Expr, ...] = field(init=False, repr=False, compare=False)
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:  # an expression never changes, and graphs have very many
        self.children = () if self.function in ("operand", "constant") else self.args
        self._hash = hash((self.function, self.args))

    def __add__(self, other: Term) -> Expr:
        return self if other == 0 else call("add", self, other)

    def __sub__(self, other: Term) -> Expr:
        return self if other == 0 else call("subtract", self, other)

    def __mul__(self, other: Term) -> Expr:
        return self if other == 1 else call("multiply", self, other)

    def __truediv__(self, other: Term) -> Expr:
        return call("divide", self, other) if isinstance(other, Expr) else self * (1 / other)

    def __pow__(self, exponent: float) -> Expr:
        return self if exponent == 1 else self * self if exponent == 2 else call("power", self, exponent)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> Expr:
        return call("subtract", other, self)

    def __rtruediv__(self, other: float) -> Expr:
        return call("divide", other, self)

    def __neg__(self) -> Expr:
        return call("negative", self)

    def __abs__(self) -> Expr:
        return call("abs", self)

    def __gt__(self, other: Term) -> Expr:
        return call("greater", self, other)

    def __lt__(self, other: Term) -> Expr:
        return call("greater", other, self)

    def __ge__(self, other: Term) -> Expr:
        return call("greater_equal", self, other)

    def __le__(self, other: Term) -> Expr:
        return call("greater_equal", other, self)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type[Expr], tuple[str, tuple[Any, ...]]]:
        return Expr, (self.function, self.args)  # another process hashes strings differently


def operand(key: Hashable) -> Expr:
    return Expr("operand", (key,))


def as_expr(term: Term) -> Expr:
    return term if isinstance(term, Expr) else Expr("constant", (float(term),))


def call(function: str, *args: Term) -> Expr:
    return Expr(function, tuple(map(as_expr, args)))


def where(condition: Expr, if_true: Term, if_false: Term) -> Expr:
    """The only use of a comparison."""
    return call("where", condition, if_true, if_false)


def maximum(a: Term, b: Term) -> Expr:
    """On a tie, the gradient goes to `b`."""
    return call("maximum", a, b)


def minimum(a: Term, b: Term) -> Expr:
    """On a tie, the gradient goes to `b`."""
    return call("minimum", a, b)


def sqrt(x: Expr) -> Expr:
    return call("sqrt", x)


def exp(x: Expr) -> Expr:
    return call("exp", x)


def log(x: Expr) -> Expr:
    return call("log", x)


def tanh(x: Expr) -> Expr:
    return call("tanh", x)


def erf(x: Expr) -> Expr:
    return call("erf", x)


def sigmoid(x: Expr) -> Expr:
    return call("sigmoid", x)


def sign(x: Expr) -> Expr:
    return where(x > 0, 1, where(x < 0, -1, 0))


def terms(roots: Iterable[Expr]) -> list[Expr]:
    """Every distinct subexpression, each after its children."""
    found: dict[Expr, None] = {}
    _add_terms(roots, found)
    return list(found)


def _add_terms(exprs: Iterable[Expr], found: dict[Expr, None]) -> None:
    for expr in exprs:
        if not expr.children:
            found[expr] = None
        elif expr not in found:
            _add_terms(expr.children, found)
            found[expr] = None


def operand_keys(roots: Iterable[Expr]) -> list[Any]:
    return [term.args[0] for term in terms(roots) if term.function == "operand"]


def evaluate(roots: Iterable[Expr], load: Callable[[Any], T], apply: Callable[..., T]) -> list[T]:
    """Compute each distinct term once: `load(key)` for an operand, else `apply(function, *arguments)`."""
    roots = list(roots)
    values: dict[Expr, T] = {}
    for term in terms(roots):
        if term.function == "operand":
            values[term] = load(term.args[0])
        else:
            values[term] = apply(term.function, *([values[child] for child in term.children] or term.args))
    return [values[root] for root in roots]


def substitute(roots: Iterable[Expr], replacement: Callable[[Any], Expr]) -> list[Expr]:
    """Put `replacement(key)` in the place of each operand."""
    return evaluate(roots, replacement, lambda function, *args: Expr(function, args))


# For y = function(*args) with gradient dy, the gradient of each argument. Where they can, the rules read y
# and not the arguments, so that a ReLU's input need not be kept for the backward pass.
CHAIN_RULES: Mapping[str, Callable[..., tuple[Expr | None, ...]]] = {
    "add": lambda dy, y, a, b: (dy, dy),
    "subtract": lambda dy, y, a, b: (dy, -dy),
    "multiply": lambda dy, y, a, b: (dy * b, dy * a),
    "divide": lambda dy, y, a, b: (dy / b, -dy * y / b),
    "negative": lambda dy, y, x: (-dy,),
    "abs": lambda dy, y, x: (dy * sign(x),),
    "power": lambda dy, y, x, p: (dy * p * x ** (p.args[0] - 1), None),
    "sqrt": lambda dy, y, x: (dy * 0.5 / y,),
    "exp": lambda dy, y, x: (dy * y,),
    "log": lambda dy, y, x: (dy / x,),
    "tanh": lambda dy, y, x: (dy * (1 - y * y),),
    "sigmoid": lambda dy, y, x: (dy * (y - y * y),),
    "erf": lambda dy, y, x: (dy * (2 / math.sqrt(math.pi)) * exp(-(x * x)),),
    "maximum": lambda dy, y, a, b: (where(y > b, dy, 0), where(y > b, 0, dy)),
    "minimum": lambda dy, y, a, b: (where(y < b, dy, 0), where(y < b, 0, dy)),
    "where": lambda dy, y, condition, a, b: (None, where(condition, dy, 0), where(condition, 0, dy)),
}


def derivatives(root: Expr, result: Expr, gradient: Expr) -> Iterator[tuple[Any, Expr]]:
    """Each operand's key with its share of `gradient`; `result` stands for the value of `root`."""
    shares = {root: gradient}
    for term in reversed(terms([root])):
        if term in shares and term.function == "operand":
            yield term.args[0], shares[term]
        elif term in shares and term.children:
            rule = CHAIN_RULES[term.function](shares[term], result if term == root else term, *term.children)
            for child, share in zip(term.children, rule, strict=True):
                if share:
                    shares[child] = shares[child] + share if child in shares else share
