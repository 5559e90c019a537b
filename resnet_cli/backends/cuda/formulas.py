"""A group's formulas as CUDA C++.

Tensor k of the group is the pointer `pk`. A thread owns one `column` of neighbouring channels, and moves it
as a `Pack`.
"""

from collections.abc import Iterable, Mapping, Sequence

from resnet_cli.backends.fusion import Slot
from resnet_cli.ops.formula import Expr, evaluate, operand_keys

FUNCTIONS: Mapping[str, str] = {
    "constant": "Real({})",
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "negative": "-{}",
    "abs": "fabs({})",
    "power": "pow({}, {})",
    "sqrt": "sqrt({})",
    "exp": "exp({})",
    "log": "log({})",
    "tanh": "tanh({})",
    "sigmoid": "1 / (1 + exp(-{}))",
    "erf": "erf({})",
    "where": "{} ? {} : {}",
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",  # fmax would hide a NaN
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
}
# By an operand's span: how one that changes from row to row is loaded, and the value of any in lane i.
_ROW_LOADS = {
    "element": "const Pack e{0} = p{0}[{1} * COLUMNS + column];",
    "sample": "const Pack e{0} = p{0}[{1} * COLUMNS + column];",
    "pixel": "const float s{0} = ((const float*)p{0})[{1}];",
}
_LANE = {
    "element": "e{}.at[i]",
    "sample": "e{}.at[i]",
    "channel": "c{}.at[i]",
    "pixel": "s{}",
    "single": "s{}",
    "result": "anchored[{}][i]",
}


def lines(statements: Iterable[str]) -> str:
    return "\n".join(statements)


def load_fixed(exprs: Iterable[Expr]) -> str:
    """Load the operands that are the same in every row."""
    loads = {"channel": "const Pack c{0} = p{0}[column];", "single": "const float s{0} = p{0}->at[0];"}
    return lines(loads[span].format(place) for span, place, _ in operand_keys(exprs) if span in loads)


def compute(exprs: Sequence[Expr], row: str, name: str) -> str:
    """Define `name`[k], the value of `exprs[k]` in a row. `anchored` has the anchor's results."""
    statements: list[str] = []

    def define(value: str) -> str:
        statements.append(f"const Real t{len(statements)} = {value};")
        return f"t{len(statements) - 1}"

    def load(slot: Slot) -> str:
        return define(_LANE[slot.span].format(slot.place))

    values = evaluate(exprs, load, lambda function, *args: define(FUNCTIONS[function].format(*args)))
    loads = (
        _ROW_LOADS[span].format(place, f"({row}) / {repeat}")
        for span, place, repeat in operand_keys(exprs)
        if span in _ROW_LOADS
    )
    return f"""
        Pack {name}[{max(len(exprs), 1)}];
        {{
            {lines(loads)}
            EACH_LANE {{
                {lines(statements)}
                {lines(f"{name}[{k}].at[i] = {value};" for k, value in enumerate(values))}
            }}
        }}"""
