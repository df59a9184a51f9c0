"""The functions that a formula may call. A new one needs only an entry here."""

from collections.abc import Mapping
from itertools import takewhile

import numpy as np

from gramfit.core.errors import listing, suggestion
from gramfit.design.formula.functions.base import Call, Factor, Function, Offset
from gramfit.design.formula.functions.cut import Cut
from gramfit.design.formula.functions.dates import AsDate
from gramfit.design.formula.functions.poly import Poly
from gramfit.design.formula.functions.rowwise import (
    DatePart,
    Elementwise,
    Extreme,
    Identity,
    IfElse,
    Number,
    Round,
)
from gramfit.design.formula.functions.scale import Center, Scale
from gramfit.design.formula.functions.shift import Difference, Shift
from gramfit.design.formula.functions.splines import BasisSpline, NaturalSpline
from gramfit.design.formula.tree import Node

Constants = Mapping[str, tuple[float, ...]]  # by the code of the call that learned them

FUNCTIONS: dict[str, Function] = {
    "I": Identity(),
    "log": Elementwise(np.log, lambda x: 1 / x),
    "log2": Elementwise(np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": Elementwise(np.log10, lambda x: 1 / (x * np.log(10))),
    "log1p": Elementwise(np.log1p, lambda x: 1 / (1 + x)),
    "exp": Elementwise(np.exp, np.exp),
    "sqrt": Elementwise(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": Elementwise(np.abs, np.sign),
    "sin": Elementwise(np.sin, np.cos),
    "cos": Elementwise(np.cos, lambda x: -np.sin(x)),
    "asinh": Elementwise(np.arcsinh, lambda x: 1 / np.hypot(x, 1)),
    "floor": Elementwise(np.floor),
    "round": Round(),
    "pmin": Extreme(np.minimum),
    "pmax": Extreme(np.maximum),
    "ifelse": IfElse(),
    "date": AsDate(),
    "year": DatePart("year"),
    "quarter": DatePart("quarter"),
    "month": DatePart("month"),
    "weekday": DatePart("weekday"),
    "hour": DatePart("hour"),
    "lag": Shift(1),
    "lead": Shift(-1),
    "diff": Difference(1),
    "center": Center(),
    "number": Number(),
    "factor": Factor(),
    "C": Factor(),
    "as.factor": Factor(),
    "relevel": Factor(),
    "scale": Scale(),
    "poly": Poly(),
    "cut": Cut(),
    "ns": NaturalSpline(),
    "bs": BasisSpline(),
    "offset": Offset(),
}


def function_of(node: Node) -> Function | None:
    """The function that a node calls, if it is a call to one of ours."""
    return FUNCTIONS.get(node.value) if node.kind == "call" else None


def call_of(node: Node, constants: Constants | None = None) -> Call:
    """Check a call, and sort what it was given into arguments and options."""
    name, function = node.value, function_of(node)
    if function is None:
        hint = suggestion(name.rpartition(".")[2], FUNCTIONS)
        raise node.error(
            f"Unknown function {name!r}.{hint} The functions are {', '.join(FUNCTIONS)}. "
            "A column with parentheses in its name goes in `backticks`."
        )
    unnamed, least = len(list(takewhile("".__eq__, node.keywords))), len(function.takes)
    if unnamed < least:
        wanted = "a column or an expression" if least == 1 else f"{least} columns or expressions"
        hint = " To compare, write ==." * (unnamed < len(node.args))
        raise node.error(f"{name}() needs {wanted} first.{hint}")
    count = unnamed if function.variadic else least
    call = Call(node, node.args[:count], _options(node, function, count))
    function.check(call)
    if constants and function.learns(call):
        return call._replace(constants=constants.get(node.code, ()))
    return call


def _options(node: Node, function: Function, start: int) -> dict[str, object]:
    """The values of the arguments from `start` on, and the defaults of the options not given."""
    known, given = function.options, dict[str, object]()
    by_position = (key for key in known if key not in node.keywords)
    for keyword, arg in zip(node.keywords[start:], node.args[start:], strict=True):
        key = keyword or next(by_position, "")
        if key not in known or key in given:
            first = "one column or expression" if start == 1 else f"{start} columns or expressions"
            rest = f"then {listing(known)}, once" if known else "and nothing else"
            raise arg.error(f"{node.value}() takes {first}, {rest}.")
        given[key] = arg.constant()
        if not known[key].is_valid(given[key]):
            raise arg.error(f"In {node.value}(), {key} must be {known[key].rule}.")
    return {key: option.default for key, option in known.items()} | given


def check_calls(node: Node) -> None:
    """Refuse unknown functions and options, which takes no data."""
    expressions = call_of(node).arguments if node.kind == "call" else node.args
    for arg in expressions[:1] if node.operators == ("%in%",) else expressions:
        check_calls(arg)


def is_learned(node: Node) -> bool:
    """Whether this is a call whose value in one row depends on the other rows."""
    function = function_of(node)
    return function is not None and function.learns(call_of(node))


def are_usable(node: Node, constants: tuple[float, ...]) -> bool:
    """Whether a learned call can work with these constants."""
    call = call_of(node)._replace(constants=constants)
    return bool(np.isfinite(constants).all()) and FUNCTIONS[node.value].accepts(call)


def powers_of(node: Node) -> range | None:
    """If this is a call that makes polynomials in its argument, the powers that they combine."""
    function = function_of(node)
    return None if function is None else function.powers(call_of(node))
