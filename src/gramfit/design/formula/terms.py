"""A formula, and the algebra that expands its right side into terms in R's order."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_COLUMNS
from gramfit.design.formula.functions import check_calls, function_of
from gramfit.design.formula.functions.base import Factor, Offset
from gramfit.design.formula.parser import parse_expression, require_text
from gramfit.design.formula.parts import absorbed_factors, parts_of
from gramfit.design.formula.tree import CONSTANTS, Node, columns_of, nodes_of

MAX_ORDER = 32  # variables in one interaction
_MAX_STEPS = 2_000_000  # terms formed on the way, repeats included
_COMPUTED = ("response", "predictors", "endogenous", "instruments", "where", "weights")

_Term = frozenset[int]
_Terms = dict[_Term, None]  # a set that keeps its order


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula and its condition on rows, checked as far as they can be without data."""

    text: str
    response: Node
    predictors: Node
    effects: Node | None
    endogenous: Node | None
    instruments: Node | None
    where: Node | None
    weights: Node | None = None

    def for_columns(self, columns: Container[str], weights: str | None) -> "Formula":
        """With its weights, and with `pi` as a constant. In both, a column of that name wins."""
        if weights is None and CONSTANTS.keys().isdisjoint(self.columns):
            return self
        whole = replace(self, weights=None if weights is None else weights_tree(weights, columns))
        trees = {name: tree for name in _COMPUTED if (tree := getattr(whole, name))}
        return replace(self, **{name: tree.with_constants(columns) for name, tree in trees.items()})

    @cached_property
    def trees(self) -> tuple[Node, ...]:
        """The parts whose columns are computed with: all but the absorbed effects."""
        return tuple(filter(None, (getattr(self, name) for name in _COMPUTED)))

    @cached_property
    def absorbed(self) -> tuple[tuple[str, ...], ...]:
        return absorbed_factors(self.effects)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names that any part mentions."""
        return columns_of(*self.trees, self.effects)

    @cached_property
    def has_dot(self) -> bool:
        return any(node.kind == "dot" for node in self.predictors.walk())

    @cached_property
    def factor_columns(self) -> tuple[str, ...]:
        """The columns whose cells are labels, although in a file they may look like numbers.

        They are given straight to factor(), absorbed, or only ever compared with text. In y ~ age
        or y ~ . with age != 'unknown', age is not one of them: it would become a factor unasked.
        But after '.', one that is compared with text that has a digit, such as '36 months', is.
        """
        calls = (node for node in nodes_of(*self.trees) if isinstance(function_of(node), Factor))
        subjects = (call.args[0].bare() for call in calls)
        names = [node.value for node in subjects if node.kind == "name"]
        names += columns_of(self.effects)
        is_label = re.compile(r"\d" if self.has_dot else "").search  # "" is found in any text
        used = {name for tree in self.trees for name in _not_compared(tree, is_label)}
        names += (name for name in self.columns if name not in used)
        return tuple(dict.fromkeys(names))


def _not_compared(node: Node, is_label: Callable[[str], object]) -> list[str]:
    """The columns that an expression uses otherwise than in a test of equality with some text."""
    if node.kind == "name":
        return [node.value]
    args = node.args
    if node.operators in (("==",), ("!=",), ("%in%",)):
        values = (part.constant() for arg in args for part in (arg, *arg.args))
        if any(isinstance(value, str) and is_label(value) for value in values):
            args = tuple(arg for arg in args if arg.bare().kind != "name")
    return [name for arg in args for name in _not_compared(arg, is_label)]


class Expansion(NamedTuple):
    variables: tuple[Node, ...]  # those in some term, by first mention; the instruments' own last
    exogenous: tuple[tuple[int, ...], ...]  # terms, as positions among the variables
    endogenous: tuple[tuple[int, ...], ...]
    instruments: tuple[tuple[int, ...], ...]  # without those that are exogenous terms
    offsets: tuple[Node, ...]  # their calls
    intercept: bool
    notes: tuple[str, ...]


def parse(text: str, where: str | None = None) -> Formula:
    """Read `response ~ terms`, and a condition that rows must meet."""
    return _parse(require_text(text), None if where is None else require_text(where))


@lru_cache(maxsize=32)  # a simulation or a bootstrap fits one formula again and again
def _parse(text: str, where: str | None) -> Formula:
    tree = parse_expression(text)
    parts, condition = parts_of(tree), None if where is None else parse_expression(where)
    for each in filter(None, (tree, condition)):
        check_calls(each)
    return Formula(text.strip(), *parts, condition)


def weights_tree(weights: str, columns: Container[str]) -> Node:
    """The column of that very name, or else the expression."""
    if weights in columns:
        return Node("name", weights, source=weights)
    tree = parse_expression(weights)
    check_calls(tree)
    return tree.with_constants(columns)


def expand(formula: Formula, dot: Sequence[str]) -> Expansion:
    """The terms, main effects first, with `dot` as the columns that '.' stands for."""
    algebra = _Algebra(dot)
    found = algebra.terms(formula.predictors, adding=True)
    offsets = {
        term: node
        for term in found
        if len(term) == 1 and isinstance(function_of(node := algebra.variables[min(term)]), Offset)
    }
    found = {term: None for term in found if term not in offsets}
    intercept, endogenous, instruments = algebra.intercept, _Terms(), _Terms()
    if formula.endogenous and formula.instruments:
        endogenous = algebra.terms(formula.endogenous, adding=True)
        named = algebra.terms(formula.instruments, adding=True)
        if not endogenous:
            raise formula.endogenous.error("Name the terms to instrument, as in price ~ tax.")
        if algebra.intercept != intercept:
            raise formula.instruments.error("The intercept is set before '|', for both stages.")
        for term in endogenous.keys() & (found | named):
            label = ":".join(algebra.variables[i].label for i in sorted(term))
            role = "stand before '|'" if term in found else "be an instrument"
            raise formula.endogenous.error(f"{label} is instrumented, so it can't also {role}.")
        instruments = {term: None for term in named if term not in found}
    in_model = {i for term in found | endogenous for i in term}
    order = sorted(in_model) + sorted({i for term in instruments for i in term} - in_model)
    used = {old: new for new, old in enumerate(order)}

    def renumbered(terms: _Terms) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(used[i] for i in sorted(term)) for term in sorted(terms, key=len))

    return Expansion(
        tuple(algebra.variables[i] for i in used),
        renumbered(found),
        renumbered(endogenous),
        renumbered(instruments),
        tuple(offsets.values()),
        intercept,
        () if formula.has_dot else tuple(algebra.notes),
    )


def fully_coded(
    terms: Sequence[tuple[int, ...]], factors: set[int], intercept: bool
) -> list[tuple[int, ...]]:
    """For each term, the factors that get a column for every level, the reference too.

    By R's rule, a factor drops its reference level when the rest of the term lies within an
    earlier term. Without an intercept, the first factor of all keeps it regardless.
    """
    earlier, codings, replaces_intercept = {_Term()}, [], not intercept
    for term in terms:
        full = []
        for i in filter(factors.__contains__, term):
            rest = _Term(term) - {i}
            if replaces_intercept or not (rest in earlier or any(map(rest.issubset, earlier))):
                full.append(i)
            replaces_intercept = False
        earlier.add(_Term(term))
        codings.append(tuple(full))
    return codings


def _needs_identity(node: Node, problem: str) -> GramfitError:
    return node.error(f"{problem} To compute with values, write I({node.code[:200]}).")


class _Algebra:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.variables: list[Node] = []
        self.known: dict[str, _Term] = {}
        self.dot_terms: list[_Term] = []
        self.intercept = True
        self.notes: list[str] = []
        self.steps = 0

    def terms(self, node: Node, adding: bool) -> _Terms:
        """`adding` is false under a minus, where 0 and 1 swap their meanings."""
        match node.kind, node.operators[0] if node.kind == "chain" else node.value:
            case "name" | "call", _:
                return {self.variable(node): None}
            case "dot", _:
                names = (Node("name", name, source=node.source, at=node.at) for name in self.dot)
                self.dot_terms = self.dot_terms or list(map(self.variable, names))
                return self.add({}, self.dot_terms, node)
            case ("group", _) | ("unary", "+"):
                return self.terms(node.args[0], adding)
            case "unary", "-":
                return self.remove({}, node.args[0], adding)
            case "literal", value if value in (0, 1):
                self.intercept = bool(value) == adding
                return {}
            case "literal", _ if node.keywords:
                raise node.error(f"There is no column {node.label!r}, and a constant is no term.")
            case "literal", _:
                raise node.error(
                    "Only 0 and 1 can stand alone as terms. A column with this name goes in "
                    "`backticks`, and arithmetic goes in I()."
                )
            case "chain", "^":
                return self.power(node, adding)
            case "chain", "+" | "-" | ":" | "*" | "/":
                return self.chain(node, adding)
            case "chain", "|":
                raise node.error(
                    "'|' is not a term operator. For an intercept for each group, add factor(g), "
                    "or absorb it, as in y ~ x | g."
                )
        raise _needs_identity(node, "This operator doesn't combine terms.")

    def variable(self, node: Node) -> _Term:
        code = node.code
        if code not in self.known:
            self.known[code] = _Term([len(self.variables)])
            self.variables.append(node)
            if len(self.variables) > 2 * MAX_COLUMNS:
                raise self.too_many(node)
        return self.known[code]

    def chain(self, node: Node, adding: bool) -> _Terms:
        if node.operators[0] not in "+-" and any(arg.bare().kind == "literal" for arg in node.args):
            raise _needs_identity(node, f"{node.operators[0]!r} combines terms, not numbers.")
        left = self.terms(node.args[0], adding)
        for operator, arg in zip(node.operators, node.args[1:], strict=True):
            if operator == "-":
                left = self.remove(left, arg, adding)
                continue
            right = self.terms(arg, adding)
            if operator == "+":
                self.add(left, right, arg)
            elif operator == ":":
                left = self.cross(left, right, node)
            elif operator == "*":
                self.add(left, [*right, *self.cross(left, right, node)], node)
            else:
                self.steps += len(left)
                outer = _Term().union(*left)
                self.add(left, self.cross([outer], right, node), node)
        return left

    def power(self, node: Node, adding: bool) -> _Terms:
        base, exponent = node.args[0], node.args[1].bare()
        first = terms = self.terms(base, adding)
        if len(first) < 2 and not any(part.kind == "dot" for part in base.walk()):
            raise _needs_identity(node, "In a formula '^' crosses terms, and is not a power.")
        if exponent.kind != "literal" or type(exponent.value) is not int or exponent.value < 1:
            raise _needs_identity(node, "Terms can be crossed only a whole number of times.")
        for _ in range(min(exponent.value, len(first)) - 1):
            terms = self.cross(first, terms, node)
        return terms

    def remove(self, terms: _Terms, node: Node, adding: bool) -> _Terms:
        unwanted = self.terms(node, not adding)
        if unwanted and not any(term in terms for term in unwanted):
            self.notes.append(
                f"'- {node.label}' removes no term. To subtract values, write I(a - b)."
            )
        for term in unwanted:
            terms.pop(term, None)
        return terms

    def cross(self, left: Iterable[_Term], right: _Terms, node: Node) -> _Terms:
        return self.add({}, (a | b for a in left for b in right), node)

    def add(self, terms: _Terms, more: Iterable[_Term], node: Node) -> _Terms:
        for term in more:
            terms[term] = None
            self.steps += 1
            if len(term) > MAX_ORDER:
                raise node.error(f"An interaction can have at most {MAX_ORDER} variables.")
            if len(terms) > MAX_COLUMNS or self.steps > _MAX_STEPS:
                raise self.too_many(node)
        return terms

    def too_many(self, node: Node) -> GramfitError:
        return node.error(f"This makes too many terms. The limit is {MAX_COLUMNS:,}.")
