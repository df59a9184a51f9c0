"""From a result to that of the terms that AIC or BIC chooses, with no pass over the rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Literal, NamedTuple, cast, get_args

import numpy as np

from gramfit.core.arguments import choice
from gramfit.core.errors import GramfitError, listing
from gramfit.design.arrays import ArrayDesign
from gramfit.design.base import Design
from gramfit.estimators.base import Inference, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.subsets.candidates import Candidates
from gramfit.estimators.subsets.search import exhaustive, stepwise
from gramfit.fitting.drift import with_drift
from gramfit.inference import goodness
from gramfit.inference.result import Result
from gramfit.linalg import combinations
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.collinearity import nearly_redundant
from gramfit.linalg.least_squares import least_squares
from gramfit.linalg.moments import Moments, select_predictors
from gramfit.linalg.substitution import in_parts

if TYPE_CHECKING:
    from gramfit.design.formula import FormulaDesign

Criterion = Literal["aic", "bic"]
Search = Literal["stepwise", "exhaustive"]


class _Columns(NamedTuple):
    """The moments to choose from, and each term's predictors in them."""

    moments: Moments
    own: list[Sequence[int]]  # as the term is coded in the whole model
    full: dict[int, Sequence[int]]  # for a factor that may stand in for the intercept


def select(result: Result, criterion: Criterion, search: Search) -> Result:
    criterion = choice("criterion", criterion, get_args(Criterion))
    find = stepwise if choice("search", search, get_args(Search)) == "stepwise" else exhaustive
    _require_selectable(result)
    design, n = result.design, goodness.observations(result)
    needs, holders = _structure(design)
    moments, own, full = _columns(result, holders)
    # Every factor that may stand in for the intercept brings it along; the rank counts it once.
    searched = [full.get(t, columns) for t, columns in enumerate(own)]
    cost = (2 if criterion == "aic" else math.log(n)) / n
    chosen = find(Candidates(moments, design.intercept, searched, needs, cost))

    smaller = _smaller(result, chosen, _account(design, chosen, criterion, search))
    if len(chosen) == len(own):  # its solution may have been refined
        return result._replace(design=smaller)
    first = min(full.keys() & chosen, default=-1)
    moments = select_predictors(
        moments, [j for t in chosen for j in (full[t] if t == first else own[t])]
    )
    earlier = result._replace(design=smaller, moments=moments)
    return with_drift(earlier._replace(solutions=(_fit(moments, smaller),)), earlier)


def _require_selectable(result: Result) -> None:
    design, solution = result.design, result.solution
    if design.endogenous:
        raise GramfitError(
            "A model with instruments can't be selected from: two-stage least squares has no AIC "
            "or BIC. Compare terms with `test` or `anova(kind=2)` (--test, --anova 2)."
        )
    if design.absorbed:
        raise GramfitError(
            "A model with absorbed effects can't be selected from: a smaller model's effects need "
            "the rows. Write them as terms, as in factor(firm), or compare fits by `aic`."
        )
    if not isinstance(solution.estimator, LeastSquares):
        raise GramfitError(
            f"Selection compares exact least-squares fits, and this one has "
            f"method={solution.estimator!r}. "
            "Fit without `method` (--method) to select terms."
        )
    if result.options.robust:
        raise GramfitError(
            "A model with robust errors can't be selected from: a smaller model's errors need the "
            "rows. Select without `errors` and `cluster` (--errors, --cluster), then fit the "
            "chosen formula with them."
        )
    reason = goodness.absent(result).get("aic")
    if not reason and math.isnan(_fit(result.moments, design).residual_norm):
        reason = "the residuals are too small to resolve without the rows"
    if reason:
        raise GramfitError(
            f"There is no AIC or BIC to select by: {reason}. Begin with fewer terms, or let "
            "gf.Lasso() (--method lasso) choose."
        )


def _structure(design: Design) -> tuple[list[frozenset[int]], dict[int, np.ndarray | None]]:
    if isinstance(design, ArrayDesign):
        return [frozenset()] * design.width, {}
    from gramfit.design.formula.subsets import constant_holders, needed_terms  # it imports Polars

    formula = cast("FormulaDesign", design)
    return needed_terms(formula), constant_holders(formula)


def _smaller(result: Result, chosen: Sequence[int], selection: str) -> Design:
    if isinstance(result.design, ArrayDesign):
        return result.design.with_columns(chosen)._replace(selection=selection)
    from gramfit.design.formula.subsets import with_terms

    gaps = result.dropped.by_column if result.dropped else ()
    design = with_terms(cast("FormulaDesign", result.design), chosen, gaps)
    return replace(design, selection=selection)


def _account(design: Design, chosen: Sequence[int], criterion: Criterion, search: Search) -> str:
    gone = [term.label for t, term in enumerate(design.terms) if t not in chosen]
    outcome = f"dropped {len(gone):,} of {len(design.terms):,} terms: {listing(gone)}"
    sentence = (
        f"{search.title()} search by {criterion.upper()} {outcome if gone else 'dropped no term'}."
    )
    return f"{design.selection} {sentence}".lstrip()


def _fit(moments: Moments, design: Design) -> Solution:
    cholesky = factorise(moments, design.intercept)
    linear_predictor, norm, warnings = least_squares(cholesky, None)
    warnings += tuple(nearly_redundant(cholesky, design.names))
    inference = Inference(cholesky, cholesky.rank)
    return Solution(LeastSquares(), linear_predictor, norm, inference, warnings=warnings)


def _columns(result: Result, holders: Mapping[int, np.ndarray | None]) -> _Columns:
    """With a column for every level of each of the `holders`, after any contrasts that it has."""
    terms = result.design.terms
    if all(contrasts is None for contrasts in holders.values()):
        return _Columns(
            result.moments, [term.columns for term in terms], {t: terms[t].columns for t in holders}
        )
    given = combinations.columns(result.moments)
    own: list[Sequence[int]] = []
    full: dict[int, Sequence[int]] = {}
    parts, count = [], 0
    for t, term in enumerate(terms):
        at = np.array(term.columns) + 1
        parts.append(given.take(at))
        own.append(range(count, count + len(at)))
        count += len(at)
        if (contrasts := holders.get(t)) is not None:
            parts.append(_indicators(given.take([0, *at]), contrasts))
            full[t] = range(count, count + len(contrasts))
            count += len(contrasts)
        elif t in holders:
            full[t] = own[t]
    return _Columns(given.take([0]).beside(*parts, given.take([-1])).moments(), own, full)


def _indicators(
    coded: combinations.Combinations, contrasts: np.ndarray
) -> combinations.Combinations:
    """A factor's levels: the ones and its columns, times the inverse of [1, contrasts]."""
    count = len(contrasts)
    unshifted = coded.multipliers.copy()  # such columns are never scaled
    unshifted[0, 0, 1:] = coded.of.shifts[coded.like[1:]]
    # Every entry of the inverse is a whole number over the count of levels.
    numerators = np.rint(count * np.linalg.inv(np.column_stack([np.ones(count), contrasts])))
    distinct, places = np.unique(numerators, return_inverse=True)
    parts = np.array([in_parts(Fraction(int(numerator), count)) for numerator in distinct]).T
    multipliers = combinations.product(unshifted, parts[:, places.reshape(count, count)])
    return combinations.Combinations(coded.of, multipliers, np.zeros(count, np.intp))
