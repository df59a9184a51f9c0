"""Whether one formula's columns lie in the span of another's, whatever the data.

Each term is expanded into monomials: products of powers of numbers, and of factors. A factor in a
monomial stands for every function of it. The smaller model is nested if the larger one spans each
monomial that it needs.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import reduce

from gramfit.design.formula import CodedTerm, FormulaDesign, Node, Variable, powers_of
from gramfit.design.formula.functions import function_of
from gramfit.design.formula.functions.splines import BasisSpline

Monomial = frozenset[tuple[Node, float]]  # bases with their powers
Monomials = set[Monomial]

_FACTOR = math.inf  # the power of a factor, which holds all the others
_ONE: Monomial = frozenset()
_MOST_MONOMIALS = 64  # a longer expansion is left as it is written


def spans(
    large: FormulaDesign, has_ones: bool, small: FormulaDesign, columns: Collection[int]
) -> bool:
    """Whether `large` spans these columns of `small`."""
    coded_terms = (
        coded for coded, width in zip(small.coded_terms, small.widths, strict=True) if width
    )
    wanted = [
        coded
        for coded, term in zip(coded_terms, small.terms, strict=True)
        if any(column in columns for column in term.columns)
    ]
    for open_sums in (False, True):  # a + b may be a variable in its own right, or two
        given = _spanned(large, has_ones, open_sums)
        wanted = [c for c in wanted if not _covers(given, _term(small, c, open_sums)[1])]
    return not wanted


def _spanned(design: FormulaDesign, has_ones: bool, open_sums: bool) -> Monomials:
    """A term adds its own monomials, once the others that it is mixed with are there."""
    given = {_ONE} if has_ones else set()
    waiting = [_term(design, coded, open_sums) for coded in design.coded_terms]
    while ready := [own for own, mixed in waiting if _covers(given, mixed - own)]:
        given.update(*ready)
        waiting = [(own, mixed) for own, mixed in waiting if not own <= given]
    return given


def _covers(given: Monomials, wanted: Monomials) -> bool:
    return all(each in given or any(_holds(ours, each) for ours in given) for each in wanted)


def _holds(ours: Monomial, wanted: Monomial) -> bool:
    """Whether `wanted` is our numbers times a function of our factors."""
    factors = {base for base, power in ours if power == _FACTOR}
    names = {base.value for base in factors if base.kind == "name"}
    numbers = {(base, power) for base, power in ours if power != _FACTOR}
    return numbers <= wanted and all(
        base in factors or names.issuperset(base.columns()) for base, _ in wanted - numbers
    )


def _term(design: FormulaDesign, coded: CodedTerm, open_sums: bool) -> tuple[Monomials, Monomials]:
    """The monomials that a term has a column for, and all that its columns are made of."""
    own, mixed = zip(*(_variable(*part, open_sums) for part in design.parts(coded)), strict=True)
    if math.prod(map(len, mixed)) > _MOST_MONOMIALS**2:
        return set(), _product({_atom(v.node)} for v, _ in design.parts(coded))
    products = _product(own)
    # In poly(x, 2):poly(x, 3), say, columns fall together and are not one to a monomial.
    return products if len(products) == math.prod(map(len, own)) else set(), _product(mixed)


def _variable(variable: Variable, full: bool, open_sums: bool) -> tuple[Monomials, Monomials]:
    node = variable.node
    if variable.level_kind:
        levels = _atom(variable.subject, _FACTOR)
        return {levels, _ONE} if full else {levels}, {levels, _ONE}
    if isinstance(function_of(node), BasisSpline):  # with the ones, it spans any straight line
        line = _expanded(node.args[0], open_sums)
        own = {_atom(node), *(line if len(line) == 1 else ())}
        return own, own | {_ONE}
    powers = powers_of(node)
    base = _expanded(node.args[0] if powers else node, open_sums)
    degree = variable.width(full)
    if len(base) ** degree > _MOST_MONOMIALS and len(base - {_ONE}) > 1:
        return set(), {_atom(node)}
    mixed = set().union(*(_product([{_ONE}, *[base] * k]) for k in powers or [1]))
    return mixed - {_ONE} if len(mixed - {_ONE}) == degree else set(), mixed


def _expanded(node: Node, open_sums: bool) -> Monomials:
    """The monomials of an expression. What is no polynomial is a variable of its own."""
    node = node.bare()
    if not node.columns():  # a constant; but one that may be zero would take its monomials away
        literal = node.args[0].bare() if node.kind == "unary" else node
        return {_ONE} if literal.kind == "literal" and literal.value else {_atom(node)}
    if powers_of(node) == range(1, 2) or node.kind == "unary" and node.value in ("+", "-"):
        return _expanded(node.args[0], open_sums)
    if node.kind == "chain":
        parts = [_expanded(arg, open_sums) for arg in node.args]
        steps = list(zip(node.operators, parts[1:], strict=True))
        if open_sums and set(node.operators) <= {"+", "-"}:
            # Were a monomial repeated, as in x - x, it might cancel.
            if len(total := set().union(*parts)) == sum(map(len, parts)):
                return total
        elif all(operator == "*" or (operator, part) == ("/", {_ONE}) for operator, part in steps):
            if math.prod(map(len, parts)) <= _MOST_MONOMIALS:
                return _product(parts)
        elif node.operators == ("^",) and (power := _whole_power(node.args[1].bare())):
            if len(parts[0]) == 1:
                return {frozenset((base, k * power) for base, k in each) for each in parts[0]}
            if power * math.log(len(parts[0])) <= math.log(_MOST_MONOMIALS):
                return _product([parts[0]] * power)
    return {_atom(node)}


def _whole_power(node: Node) -> int:
    is_number = node.kind == "literal" and not isinstance(node.value, str)
    return int(node.value) if is_number and node.value >= 1 and node.value % 1 == 0 else 0


def _atom(node: Node, power: float = 1) -> Monomial:
    return frozenset([(node, power)])


def _product(factors: Iterable[Monomials]) -> Monomials:
    return reduce(lambda these, those: {_times(a, b) for a in these for b in those}, factors)


def _times(first: Monomial, second: Monomial) -> Monomial:
    return frozenset((Counter(dict(first)) + Counter(dict(second))).items())
