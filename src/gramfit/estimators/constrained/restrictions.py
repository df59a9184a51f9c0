"""Restrictions as linear forms in the coefficients of [ones, predictors]."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError, listing
from gramfit.design.base import Design
from gramfit.linalg.echelon import CONSTANT, Form

_RELATIONS = ("=", "==", ">=", "<=")


class Restriction(NamedTuple):
    """form = 0, or form ≥ 0."""

    text: str
    form: Form
    is_equality: bool


def parsed(text: str, design: Design) -> Iterator[Restriction]:
    """One restriction, or several inequalities joined by &."""
    from gramfit.design.formula import parse_expression  # these import Polars
    from gramfit.estimators.expressions import coefficient_names, linear_gap, tangent

    names = coefficient_names(design)
    whole = parse_expression(text, names)
    for node in whole.args if set(whole.operators) == {"&"} else [whole]:
        node = node.bare()
        relation = node.operators[0] if node.operators else ""
        if relation in ("<", ">"):
            raise node.error(f"The best fit may lie on the bound itself, so write {relation}=.")
        if relation not in _RELATIONS or (gap := linear_gap(node, _RELATIONS)) is None:
            raise node.error(
                "A restriction is linear in the coefficients, named as in `model.names`, and has "
                "=, >= or <=, as in a + b = 1 or a >= 2 * b."
            )
        constant, gradient = tangent(gap, design, np.zeros((2, len(names))))
        if not gradient:
            raise node.error("This involves no coefficient. Write them as in `model.names`.")
        form = {j + 1 - design.intercept: value for j, value in gradient.items()}
        yield _restriction(text.strip(), form, relation, -constant)


def on_slopes(
    design: Design, lower: float | None, upper: float | None, total: float | None
) -> Iterator[Restriction]:
    slopes = dict(enumerate(design.names, 1))
    for relation, bound in (">=", lower), ("<=", upper):
        if bound is not None:
            for j, name in slopes.items():
                text = f"{name} {relation} {bound:.15g}"
                yield _restriction(text, {j: Fraction(1)}, relation, Fraction(bound))
    if total is not None:
        form = dict.fromkeys(slopes, Fraction(1))
        yield _restriction(f"sum of slopes = {total:.15g}", form, "=", Fraction(total))


def contradiction(restrictions: Iterable[Restriction]) -> GramfitError:
    texts = dict.fromkeys(each.text for each in sorted(restrictions, key=lambda r: -r.is_equality))
    return GramfitError(
        f"The restrictions contradict each other: no coefficients meet {listing(texts)}. "
        "Loosen one, or leave it out."
    )


def _restriction(text: str, left: Form, relation: str, right: Fraction) -> Restriction:
    sign = -1 if relation == "<=" else 1
    form = {j: sign * value for j, value in (left | {CONSTANT: -right}).items() if value}
    return Restriction(text, form, relation not in (">=", "<="))
