"""The parts of a formula: `response ~ terms | absorbed factors | endogenous ~ instruments`."""

from typing import NamedTuple

from gramfit.design.formula.functions import function_of
from gramfit.design.formula.functions.base import Factor
from gramfit.design.formula.tree import Node, nodes_of

_WITH_INSTRUMENTS = "y ~ x | price ~ tax, or with absorbed effects y ~ x | firm | price ~ tax"


class Parts(NamedTuple):
    response: Node
    predictors: Node
    effects: Node | None = None
    endogenous: Node | None = None
    instruments: Node | None = None


def parts_of(tree: Node) -> Parts:
    if tree.kind != "chain" or set(tree.operators) != {"~"}:
        raise tree.error("A formula is a response, '~' and terms, as in price ~ area + district.")
    response, right, *instruments = tree.args
    predictors, *rest = right.args if right.operators[:1] == ("|",) else (right,)
    if len(instruments) > 1 or (instruments and not rest):
        raise tree.args[-1].error(
            f"A formula has one '~', or two for instruments, as in {_WITH_INSTRUMENTS}."
        )
    endogenous = rest.pop() if instruments else None
    if len(rest) > 1:
        raise rest[1].error(
            "Join absorbed factors with '+', as in y ~ x | firm + year. Instruments are written "
            f"{_WITH_INSTRUMENTS}."
        )
    for node in nodes_of(*rest, endogenous, *instruments):
        if node.kind == "dot":
            raise node.error("'.' can't stand after '|'. Name the columns.")
    effects = rest[0] if rest and rest[0].constant() != 0 else None
    return Parts(response.bare(), predictors, effects, endogenous, *instruments)


def absorbed_factors(effects: Node | None) -> tuple[tuple[str, ...], ...]:
    """Each factor once, as the columns whose combinations are its levels."""
    factors: dict[frozenset[str], tuple[str, ...]] = {}
    for summand in _operands(effects, {"+"}) if effects else ():
        columns = tuple(dict.fromkeys(map(_column, _operands(summand, {"^", ":"}))))
        factors.setdefault(frozenset(columns), columns)
    return tuple(factors.values())


def _operands(node: Node, operators: set[str]) -> list[Node]:
    node = node.bare()
    if node.kind == "chain" and set(node.operators) <= operators:
        return [operand for arg in node.args for operand in _operands(arg, operators)]
    return [node]


def _column(node: Node) -> str:
    if isinstance(function_of(node), Factor):
        return _column(node.args[0].bare())
    if node.kind != "name":
        hint = "Make this a column of the data first."
        if node.operators[:1] == ("~",):
            hint = f"Instruments go without parentheses, as in {_WITH_INSTRUMENTS}."
        raise node.error(
            "Absorbed effects are columns, joined by '+' and combined by '^', as in "
            f"y ~ x | firm + industry^year. {hint}"
        )
    return str(node.value)
