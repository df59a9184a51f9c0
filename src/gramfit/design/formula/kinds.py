"""The kind of value that an expression has, and the refusal of those that have no meaning."""

import re
from collections.abc import Mapping
from datetime import datetime
from itertools import chain, repeat

from gramfit.design.formula.functions import FUNCTIONS, call_of
from gramfit.design.formula.functions.base import Argument, Kind, Transform
from gramfit.design.formula.functions.shift import Shift
from gramfit.design.formula.parser import COMPARISONS
from gramfit.design.formula.tree import Node

# As messages describe them.
KINDS: dict[Kind, str] = {
    "number": "numbers",
    "logical": "true or false",
    "date": "dates",
    "text": "text",
}
_LITERALS: dict[type, Kind] = {bool: "logical", str: "text", int: "number", float: "number"}


def kind_of(node: Node, kinds: Mapping[str, Kind]) -> Kind:
    """The kind of an expression's value, given its columns' kinds. Refuses what has no meaning."""
    match node.kind:
        case "name":
            return kinds[node.value]
        case "literal":
            return _LITERALS[type(node.value)]
        case "group":
            return kind_of(node.args[0], kinds)
        case "dot":
            raise node.error("'.' stands for terms, so it can't be part of an expression.")
        case "call":
            function = FUNCTIONS[node.value]
            if not isinstance(function, Transform | Shift):
                raise node.error(f"{node.value}() makes a whole term, so it can't be used here.")
            return function.kind(call_of(node), argument_kinds(node, kinds))
    operator = node.value or node.operators[0]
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


def require_numbers(node: Node, kinds: Mapping[str, Kind]) -> Kind:
    """Any kind but text: dates count as days, and conditions as 0 and 1."""
    if (kind := kind_of(node, kinds)) == "text":
        raise node.error(f"Numbers are needed here, but {node.label} is text.")
    return kind


def compared_with(comparison: Node) -> tuple[Node, ...]:
    """The right side of a comparison, or each value after %in%."""
    right = comparison.args[1]
    if comparison.operators != ("%in%",):
        return (right,)
    if right.kind != "call" or not right.constant():
        raise right.error("%in% needs a list of values, as in c('a', 'b') or c(1, 2).")
    return right.args


def argument_kinds(node: Node, kinds: Mapping[str, Kind]) -> list[Kind]:
    """The kinds of a call's arguments, which must be what its function takes."""
    found: list[Kind] = []
    for argument, wanted in arguments_of(node):
        if wanted == "column" and argument.kind != "name":
            raise argument.error(f"{node.value}() takes the name of a column.")
        kind = (kind_of if wanted in ("anything", "dates") else require_numbers)(argument, kinds)
        if wanted == "dates" and kind != "date":
            holds = f"{argument.label} holds {KINDS[kind]}"
            raise argument.error(f"{node.value}() needs dates, but {holds}.")
        found.append(kind)
    return found


def arguments_of(node: Node) -> list[tuple[Node, Argument]]:
    """Each argument of a call, with what its function takes in that place."""
    takes = FUNCTIONS[node.value].takes
    return list(zip(call_of(node).arguments, chain(takes, repeat(takes[-1])), strict=False))


def _check_comparison(comparison: Node, kinds: Mapping[str, Kind]) -> None:
    left, (operator,) = comparison.args[0], comparison.operators
    first = kind_of(left, kinds)
    for right in compared_with(comparison):
        second = kind_of(right, kinds)
        pair = {first, second}
        if pair == {"text"} and operator not in ("==", "!=", "%in%"):
            raise right.error(f"Text can be compared with ==, != and %in%, not with {operator}.")
        if pair == {"date", "text"}:
            time_literal(right if second == "text" else left)
        elif len(pair) > 1 and pair != {"number", "logical"}:
            hint = "Text goes in quotes, and numbers go without."
            if "date" in pair:  # unquoted, 2024-01-31 is a subtraction
                hint = "Write a date in quotes, as in '2024-01-31'."
            raise right.error(
                f"{left.label} ({KINDS[first]}) can't be compared with {right.label} "
                f"({KINDS[second]}). {hint}"
            )


def leaf(node: Node) -> Node:
    """The name or literal that an expression of text passes on, or else the call that makes it."""
    chooses = node.kind == "call" and len(call_of(node).arguments) > 1
    return leaf(node.args[0]) if node.args and not chooses else node


def time_literal(node: Node) -> datetime:
    """The date and time that a text literal spells. A month is its first day."""
    node = leaf(node)
    text = node.value if node.kind == "literal" else ""
    try:
        return datetime.fromisoformat(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text)
    except ValueError:
        raise node.error("Write a date as '2024-01-31' or '2024-01-31 14:30'.") from None
