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
    "erf": "erf({})",
    "where": "{} ? {} : {}",
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",  # fmax would hide a NaN
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
}


def lines(statements: Iterable[str]) -> str:
    return "\n".join(statements)


def load_fixed(exprs: Iterable[Expr]) -> str:
    """Load the operands that are the same in every row."""
    loads = {"channel": "const Pack c{0} = p{0}[column];", "single": "const float s{0} = p{0}->at[0];"}
    return lines(loads[span].format(place) for span, place in operand_keys(exprs) if span in loads)


def compute(exprs: Sequence[Expr], row: str, name: str) -> str:
    """Define `name`[k], the value of `exprs[k]` in a row. `anchored` has the anchor's results."""
    statements: list[str] = []

    def define(value: str) -> str:
        statements.append(f"const Real t{len(statements)} = {value};")
        return f"t{len(statements) - 1}"

    def load(slot: Slot) -> str:
        names = {"element": "e{}.at[i]", "channel": "c{}.at[i]", "single": "s{}", "result": "anchored[{}][i]"}
        return define(names[slot.span].format(slot.place))

    values = evaluate(exprs, load, lambda function, *args: define(FUNCTIONS[function].format(*args)))
    elements = [slot.place for slot in operand_keys(exprs) if slot.span == "element"]
    return f"""
        Pack {name}[{max(len(exprs), 1)}];
        {{
            {lines(f"const Pack e{place} = p{place}[({row}) * COLUMNS + column];" for place in elements)}
            EACH_LANE {{
                {lines(statements)}
                {lines(f"{name}[{k}].at[i] = {value};" for k, value in enumerate(values))}
            }}
        }}"""
