"""One design for the rows of several, and its columns as linear forms in those of each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, product

import numpy as np
import polars as pl

from gramfit.core.tables import combined
from gramfit.design.formula.checks import check_columns
from gramfit.design.formula.design import FormulaDesign
from gramfit.design.formula.functions import Constants
from gramfit.design.formula.kinds import leaf
from gramfit.design.formula.variables import Level, Variable

# A product of numeric columns and of levels' indicators, each as (variable, position).
Monomial = frozenset[tuple[int, int]]


def difference(first: FormulaDesign, other: FormulaDesign) -> str:
    """Why the columns of the two don't mean the same, and what to do. Empty if they do."""
    for name in first.kinds.keys() & other.kinds.keys():
        a, b = first.kinds[name], other.kinds[name]
        if a != b:
            return f"column {name!r} is {a} in one and {b} in the other. Give it one type"
    if _structure(first) != _structure(other):
        if first.text == other.text:
            return "'.' stands for other columns, or another order of them. Write the terms out"
        return f"their formulas differ, {first.text!r} and {other.text!r}. Fit both with one"
    if first.where_node != other.where_node:
        return (
            f"their `where` differs, {first.where!r} and {other.where!r}. Fit both with one, and "
            "split the data itself"
        )
    if first.weights_node != other.weights_node:
        return f"their weights differ, {first.weights!r} and {other.weights!r}. Name them alike"
    for code, call in first.learned_calls().items():
        if tuple(first.constants[code]) != tuple(other.constants[code]):
            return (
                f"{call.label} learned other constants from the rows of each. Use the column "
                "itself, poly(x, 2, raw = TRUE), or breaks and knots of your own"
            )
    return ""


def reading_difference(first: FormulaDesign, other: FormulaDesign) -> str:
    """As `difference`, for what the numbers in a column stand for."""
    for name, ours in first.readings.items():
        theirs = other.readings[name]
        # Plain numbers pass for any unit but percent, which was divided by 100.
        units = ours.unit, theirs.unit
        if ours.unit != theirs.unit and (all(units) or "%" in units):
            a, b = (repr(unit) if unit else "plain numbers" for unit in units)
            return f"column {name!r} is in {a} in one and {b} in the other. Convert it to one unit"
        if {ours.zoned, theirs.zoned} == {True, False}:
            return f"the times in {name!r} have a time zone in only one. Give both their zone"
    return ""


def _structure(design: FormulaDesign) -> tuple[object, ...]:
    nodes = [variable.node for variable in design.variables]
    return design.response_node, design.intercept, nodes, design.coded_terms, design.offsets


def merged_design(designs: Sequence[FormulaDesign]) -> FormulaDesign:
    """That of one fit to all their rows. No two may have a `difference`."""
    first = designs[0]
    alike = zip(*(design.variables for design in designs), strict=True)
    design = replace(
        first,
        variables=tuple(_with_all_levels(each, first.constants) for each in alike),
        readings={name: combined([d.readings[name] for d in designs]) for name in first.readings},
        remarks=tuple(dict.fromkeys(remark for each in designs for remark in each.remarks)),
    )
    check_columns(design)
    return design


def _with_all_levels(variables: Sequence[Variable], constants: Constants) -> Variable:
    if not variables[0].learns_levels:
        return variables[0]
    blank, schema = replace(variables[0], levels=(), ranks=()), {}
    levels = {level for each in variables for level in each.levels}
    if ranks := _common_ranks(variables):
        declared = sorted(levels, key=ranks.__getitem__)
    elif all(blank.with_levels(v.levels, {}, constants).levels == v.levels for v in variables):
        declared = []  # each has the default order
    else:
        declared = _common_order([each.levels for each in variables])
    if declared and blank.level_kind == "text":
        schema[leaf(blank.subject).value] = pl.Enum(declared)
    merged = blank.with_levels(levels, schema, constants)
    return replace(merged, ranks=tuple(ranks[level] for level in merged.levels if ranks))


def _common_ranks(variables: Sequence[Variable]) -> dict[Level, int]:
    """Each level's place in the order that all of them declared; empty if they didn't."""
    if not all(each.ranks for each in variables):
        return {}
    pairs = {pair for each in variables for pair in zip(each.levels, each.ranks, strict=True)}
    ranks = dict(pairs)
    return ranks if len(set(ranks.values())) == len(pairs) else {}


def _common_order(orders: Sequence[Sequence[Level]]) -> list[Level]:
    """An order that agrees with each of these; empty if there is none."""
    graph = TopologicalSorter[Level](dict.fromkeys(sorted(set().union(*orders)), ()))
    for order in orders:
        for earlier, later in pairwise(order):
            graph.add(later, earlier)
    try:
        return list(graph.static_order())
    except CycleError:
        return []


def polynomials(design: FormulaDesign, part: FormulaDesign) -> Iterator[dict[Monomial, Fraction]]:
    """The ones and each of the design's columns, on rows that have only the levels of `part`.

    The monomials leave out the first level of each factor of `part`, whose indicator is 1 less
    the others. So they are independent, and equal columns have equal polynomials.
    """
    yield {Monomial(): Fraction(1)}
    for term in design.coded_terms:
        factors = [
            _variable_columns(i, variable, full, part.variables[i].levels)
            for i, (variable, full) in zip(term.variables, design.parts(term), strict=True)
        ]
        for chosen in product(*reversed(factors)):  # a column from each variable
            polynomial = {}
            for summands in product(*chosen):
                monomials, values = zip(*summands, strict=True)
                polynomial[Monomial().union(*monomials)] = Fraction(math.prod(values))
            yield polynomial


def _variable_columns(
    i: int, variable: Variable, full: bool, levels: Sequence[Level]
) -> list[list[tuple[Monomial, int]]]:
    """f = f(first level) + Σ (f(level) - f(first level)) · indicator, for each column f."""
    width = variable.width(full)
    if not variable.level_kind or not width:
        return [[(Monomial([(i, k)]), 1)] for k in range(width)]
    position = {level: k for k, level in enumerate(variable.levels)}
    codes = np.array([position[level] for level in levels])
    values = variable.coded(full, codes).T
    values[:, 1:] -= values[:, :1]
    return [
        [(Monomial([(i, k)] if k else []), int(row[k])) for k in np.flatnonzero(row).tolist()]
        for row in values
    ]
