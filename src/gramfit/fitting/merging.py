"""The fit to the rows of several models, from their moments alone."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from itertools import combinations
from typing import TYPE_CHECKING, cast

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.design.arrays import ArrayDesign
from gramfit.design.base import Design
from gramfit.fitting.refitting import refitted
from gramfit.inference.result import Result
from gramfit.linalg.echelon import Echelon, Form
from gramfit.linalg.moments import Moments, merge
from gramfit.linalg.substitution import substituted

if TYPE_CHECKING:
    from gramfit.design.formula import FormulaDesign

_AT_ONCE = "Fit all the rows at once: `lm` streams a list of files of any size."


def merged(results: Sequence[Result]) -> Result:
    """The result that one fit of all their rows would have."""
    results = [result.with_moments() for result in results]
    first = results[0]
    for number, result in enumerate(results, 1):
        if reason := _needs_rows(result):
            raise GramfitError(f"Model {number} can't be merged: {reason}. {_AT_ONCE}")
        if reason := _difference(first, result):
            raise _refusal(1, number, reason)
    design: Design
    if isinstance(first.design, ArrayDesign):
        design, dropped, moments = first.design, None, [result.moments for result in results]
    else:
        design = formula = _formula_design(results)
        dropped = reduce(Dropped.merge, (result.dropped or Dropped() for result in results))
        moments = [_in_columns_of(formula, result) for result in results]
    total = first._replace(design=design, moments=reduce(merge, moments), dropped=dropped)
    norm = math.hypot(*(each.solution.residual_norm for each in results))  # for `with_drift`
    total = total._replace(solutions=(first.solution._replace(residual_norm=norm),))
    notes = tuple(dict.fromkeys(note for each in results for note in each.notes))
    return refitted(total)._replace(notes=notes)


def _refusal(first: int, second: int, reason: str) -> GramfitError:
    return GramfitError(f"Models {first} and {second} can't be merged: {reason}.")


def _needs_rows(result: Result) -> str:
    """Why the moments aren't all that a fit needs of this model's rows, if they aren't."""
    design = result.design
    has_shifts = getattr(design, "has_shifts", False)  # a design of arrays has none
    reasons = {
        "its robust errors depend on each row's residual from the whole fit": result.options.robust,
        "its absorbed effects were taken out of its own rows alone": design.absorbed,
        "it has so many columns that it was fitted without their moments": not result.has_moments,
        "its terms were selected on its own rows. Merge first, and then select": design.selection,
        "it has instruments": design.endogenous,
        "its lag(), lead() or diff() would reach across to the other models' rows": has_shifts,
        "its alpha was cross-validated on its own rows. Give every model the same alpha": (
            result.solution.cross_validation
        ),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def _difference(first: Result, other: Result) -> str:
    """Why two models aren't the same model of other rows, and what to do; or else nothing."""
    ours, theirs = first.design, other.design
    if isinstance(ours, ArrayDesign) != isinstance(theirs, ArrayDesign):
        return "one was made by `fit` and the other by `lm`. Make both in the same way"
    if (a := first.solution.estimator) != (b := other.solution.estimator):
        return f"their methods differ, {a!r} and {b!r}. Fit both with one"
    if first.options.weighted != other.options.weighted:
        return "only one has weights. Give the other some too, such as ones"
    if first.options.frequency != other.options.frequency:
        return "one has frequency weights, and the other precision weights. Choose one kind"
    if not isinstance(ours, ArrayDesign) or not isinstance(theirs, ArrayDesign):
        from gramfit.design.formula.merging import difference  # which imports Polars

        return difference(cast("FormulaDesign", ours), cast("FormulaDesign", theirs))
    if ours.intercept != theirs.intercept:
        return "only one has an intercept. Fit both with one, or neither"
    if ours.names != theirs.names:
        return (
            f"their columns differ, in {ours.text!r} and {theirs.text!r}. Give both the same "
            "columns, in the same order"
        )
    if ours.zoned != theirs.zoned:
        return "they differ in which columns hold times, or times with a zone. Give both one type"
    if ours.response != theirs.response and "y" not in (ours.response, theirs.response):
        return f"their responses differ, {ours.response!r} and {theirs.response!r}. Name them alike"
    return ""


def _formula_design(results: Sequence[Result]) -> "FormulaDesign":
    from gramfit.design.formula.merging import merged_design, reading_difference

    designs = [cast("FormulaDesign", result.design) for result in results]
    # A reading may leave open what two others disagree on, so each distinct pair is compared.
    distinct = {tuple(design.readings.values()): at for at, design in enumerate(designs)}
    for i, j in combinations(sorted(distinct.values()), 2):
        if reason := reading_difference(designs[i], designs[j]):
            raise _refusal(i + 1, j + 1, reason)
    return merged_design(designs)


def _in_columns_of(design: "FormulaDesign", result: Result) -> Moments:
    """The moments that the model's rows would have had, with all the levels of `design`."""
    from gramfit.design.formula.merging import Monomial, polynomials

    part, moments = cast("FormulaDesign", result.design), result.moments
    if part.variables == design.variables:
        return moments
    numbers: dict[Monomial, int] = {}

    def forms_of(columns: "FormulaDesign") -> list[Form]:
        return [
            {numbers.setdefault(monomial, len(numbers)): value for monomial, value in each.items()}
            for each in polynomials(columns, part)
        ]

    own, echelon = forms_of(part), Echelon(lambda j, _: (j,))
    for position in sorted(range(len(own)), key=lambda position: len(own[position])):
        echelon.add(position, own[position])
    forms: list[Form] = []
    for name, column in zip(("", *design.names), forms_of(design), strict=True):
        left, origins = echelon.remainder(column)
        if left:
            raise GramfitError(
                f"The models can't be merged: one has other levels, and its columns don't give "
                f"{name!r}, since the formula lacks a term that this one contains. Add that term, "
                "or name a reference level that all have, as in factor(g, ref = 'a')."
            )
        forms.append({j: -value for j, value in origins.items()})
    return substituted(moments, [*forms, {moments.width - 1: Fraction(1)}])[0]
