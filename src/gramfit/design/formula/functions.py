"""The functions that a formula may call, their options, and the kind of value of an expression."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from gramfit.core.errors import listing, suggestion
from gramfit.design.formula.parser import COMPARISONS
from gramfit.design.formula.tree import Node, quoted_name

MAX_DEGREE = 25
MAX_INTERVALS = 1_000

# The kinds of column and of value, as messages describe them.
KINDS = {"number": "numbers", "logical": "true or false", "date": "dates", "text": "text"}

MATH = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
CALENDAR = ("year", "month", "weekday")
FACTORS = ("factor", "C", "as.factor", "relevel")

# Each function takes one expression and then these options, in this order, with these defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("I", *MATH, *CALENDAR, "center", "number")},
    **{name: {"ref": None} for name in FACTORS},
    "scale": {"center": True, "scale": True},
    "poly": {"degree": 1, "raw": False},
    "cut": {"breaks": None, "labels": None, "include.lowest": False, "right": True},
}


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _are_breaks(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_number, value)) and 1 < len(set(map(float, value))) == len(value)
    return type(value) is int and 2 <= value <= MAX_INTERVALS


def _are_labels(value: Any) -> bool:
    texts = isinstance(value, tuple) and all(isinstance(item, str) for item in value)
    return texts and len(set(value)) == len(value)


_FLAG = (lambda value: isinstance(value, bool), "TRUE or FALSE")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "ref": (lambda value: isinstance(value, str | int | float), "a number, or a level in quotes"),
    "degree": (
        lambda value: type(value) is int and 1 <= value <= MAX_DEGREE,
        f"a whole number from 1 to {MAX_DEGREE}",
    ),
    "breaks": (
        _are_breaks,
        f"a count of intervals from 2 to {MAX_INTERVALS:,}, or distinct edges as in c(0, 18, Inf)",
    ),
    "labels": (_are_labels, "distinct texts, as in c('low', 'high')"),
}


def constant(node: Node) -> Any:
    """The value of a literal, a signed number or a c() of those; None for anything else."""
    if node.calls("c") and not any(node.marks):
        values = tuple(None if arg.calls("c") else constant(arg) for arg in node.args)
        return None if None in values else values
    if node.kind == "unary" and node.value != "!" and _is_number(value := constant(node.args[0])):
        return -value if node.value == "-" else value
    return node.value if node.kind == "literal" else None


def options(call: Node) -> dict[str, Any]:
    """The checked options of a call to one of our functions, with defaults filled in."""
    name = call.value
    if name not in _OPTIONS:
        hint = suggestion(name.rpartition(".")[2], _OPTIONS)
        raise call.error(
            f"Unknown function {name!r}.{hint} The functions are {', '.join(_OPTIONS)}. "
            "A column with parentheses in its name goes in `backticks`."
        )
    if not call.args or call.marks[0]:
        hint = " To compare, write ==." * bool(call.args)
        raise call.error(f"{name}() needs a column or an expression first.{hint}")
    defaults, given = _OPTIONS[name], dict[str, Any]()
    unnamed = (key for key in defaults if key not in call.marks)
    for keyword, arg in zip(call.marks[1:], call.args[1:], strict=True):
        key = keyword or next(unnamed, "")
        if key not in defaults or key in given:
            allowed = f"then {listing(defaults)}, once" if defaults else "and nothing else"
            raise arg.error(f"{name}() takes one column or expression, {allowed}.")
        given[key] = constant(arg)
        is_valid, wanted = _RULES.get(key, _FLAG)
        if not is_valid(given[key]):
            raise arg.error(f"In {name}(), {key} must be {wanted}.")
    if name == "cut":
        breaks = given.get("breaks")
        if breaks is None:
            raise call.error(f"cut() needs {_RULES['breaks'][1]}.")
        count = breaks if isinstance(breaks, int) else len(breaks) - 1
        if "labels" in given and len(given["labels"]) != count:
            raise call.error(f"cut() needs one label for each of its {count} intervals.")
    return defaults | given


def check_calls(node: Node) -> None:
    """Refuse unknown functions and options, which takes no data."""
    if node.kind == "call":
        options(node)
    takes_values = node.kind == "call" or node.marks == ("%in%",)
    for arg in node.args[:1] if takes_values else node.args:
        check_calls(arg)


def is_learned(node: Node) -> bool:
    """Whether this is a call whose value in one row depends on the other rows."""
    if node.calls("poly"):
        return not options(node)["raw"]
    if node.calls("cut"):
        return isinstance(options(node)["breaks"], int)
    return node.calls("scale", "center")


def kind_of(node: Node, kinds: Mapping[str, str]) -> str:
    """The kind of an expression's value, given its columns' kinds. Refuses what has no meaning."""
    match node.kind:
        case "name":
            return kinds[node.value]
        case "literal":
            return {bool: "logical", str: "text"}.get(type(node.value), "number")
        case "group":
            return kind_of(node.args[0], kinds)
        case "dot":
            raise node.error("'.' stands for terms, so it can't be part of an expression.")
        case "call":
            return _kind_of_call(node, kinds)
    operator = node.value or node.marks[0]
    if operator in ("=", "~", ":"):
        hint = " To compare, write ==." * (operator == "=")
        raise node.error(f"{operator!r} can't be part of an expression.{hint}")
    if operator in (*COMPARISONS, "%in%"):
        _check_comparison(node, kinds)
        return "logical"
    for arg in node.args:
        if operator not in ("!", "&", "|"):
            require_numbers(arg, kinds)
        elif kind_of(arg, kinds) != "logical":
            raise arg.error(f"{operator!r} works on conditions, such as x > 0, and this isn't one.")
    return "logical" if operator in ("!", "&", "|") else "number"


def require_numbers(node: Node, kinds: Mapping[str, str]) -> None:
    """Dates count as days, and conditions as 0 and 1."""
    if kind_of(node, kinds) == "text":
        raise node.error(f"Numbers are needed here, but {node.label} is text.")


def compared_with(comparison: Node) -> tuple[Node, ...]:
    """The right side of a comparison, or each value after %in%."""
    right = comparison.args[1]
    if comparison.marks != ("%in%",):
        return (right,)
    if not (right.calls("c") and constant(right)):
        raise right.error("%in% needs a list of values, as in c('a', 'b') or c(1, 2).")
    return right.args


def _kind_of_call(call: Node, kinds: Mapping[str, str]) -> str:
    if call.calls("poly", "cut", *FACTORS):
        raise call.error(f"{call.value}() makes a whole term, so it can't be used here.")
    inside = call.args[0]
    if call.calls("number") and inside.kind != "name":
        raise inside.error("number() takes the name of a column.")
    if call.calls("I"):
        return kind_of(inside, kinds)
    if not call.calls(*CALENDAR):
        require_numbers(inside, kinds)
    elif (kind := kind_of(inside, kinds)) != "date":
        raise inside.error(f"{call.value}() needs dates, but {inside.label} holds {KINDS[kind]}.")
    return "number"


def _check_comparison(comparison: Node, kinds: Mapping[str, str]) -> None:
    left, (operator,) = comparison.args[0], comparison.marks
    first = kind_of(left, kinds)
    for right in compared_with(comparison):
        second = kind_of(right, kinds)
        pair = {first, second}
        if pair == {"text"} and operator not in ("==", "!=", "%in%"):
            raise right.error(f"Text can be compared with ==, != and %in%, not with {operator}.")
        if pair == {"date", "text"}:
            moment(right if second == "text" else left)
        elif len(pair) > 1 and pair != {"number", "logical"}:
            hint = "Text goes in quotes, and numbers go without."
            if "date" in pair:  # unquoted, 2024-01-31 is a subtraction
                hint = "Write a date in quotes, as in '2024-01-31'."
            raise right.error(
                f"{left.label} ({KINDS[first]}) can't be compared with {right.label} "
                f"({KINDS[second]}). {hint}"
            )


def leaf(node: Node) -> Node:
    """The name or literal in an expression of text or dates, which no operation makes."""
    return leaf(node.args[0]) if node.args else node


def moment(node: Node) -> datetime:
    """The date and time that a text literal spells."""
    node = leaf(node)
    try:
        return datetime.fromisoformat(node.value if node.kind == "literal" else "")
    except ValueError:
        raise node.error("Write a date as '2024-01-31' or '2024-01-31 14:30'.") from None


def unknown_column(name: str, columns: Mapping[str, Any], text: str = "") -> str:
    """The message for a name that isn't among the columns, where `text` is the formula."""
    for column in columns:
        quoted = quoted_name(column)
        if quoted != column and name in column and column in text and quoted not in text:
            return f"There is no column {name!r}. For the column {column!r}, write {quoted}."
    hint = suggestion(name, columns) or f" The columns are {listing(columns) or 'none'}."
    return f"There is no column {name!r}.{hint}"
