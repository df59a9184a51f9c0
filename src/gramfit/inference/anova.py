"""Tables with a row for each term: analysis of variance, and variance inflation."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from gramfit.core.arguments import choice
from gramfit.core.errors import GramfitError, listing, warn
from gramfit.estimators.constrained.inference import Restricted
from gramfit.inference import existence, goodness
from gramfit.inference.covariance_matrix import Covariance
from gramfit.inference.effects.combinations import not_estimable
from gramfit.inference.hypotheses import are_estimable, orthonormalised, values_of
from gramfit.inference.result import Result
from gramfit.inference.wald import FTest, chi_square, f_test, omitting
from gramfit.linalg.cholesky import Cholesky, effects, factorise, inverse_root, root
from gramfit.linalg.moments import select_predictors

Table = dict[str, list[Any]]

_NEARLY_DEPENDENT = 1e-6  # below this 1 - R², a QR in float64 loses digits


class _Row(NamedTuple):
    term: str
    norm: float  # the root of its sum of squares
    test: FTest


def table(result: Result, covariance: Covariance, kind: Literal[1, 2, 3]) -> Table:
    """The analysis of variance of type I, II or III."""
    if choice("kind", kind, (1, 2, 3)) != 1:
        rows = (_type_2 if kind == 2 else _type_3)(result, covariance)
        _warn_of_untested(result, rows)
        return _table(result, rows)
    if result.sandwich is not None:
        warn("Sequential ANOVA is classical. `anova(kind=2)` uses this model's robust errors.")
    return _table(result, _type_1(result._replace(sandwich=None)))


def _type_1(result: Result) -> list[_Row]:
    """What each term adds to those before it."""
    if result.design.endogenous:
        raise GramfitError(
            "Two-stage least squares has no sequential sums of squares. Use anova(kind=2) "
            "(--anova 2), whose F tests are Wald tests."
        )
    cholesky = _unrestricted_cholesky(result, "analysis of variance")
    found, kept, sigma, rows = effects(cholesky)[1:], cholesky.kept[1:], _sigma(result), []
    for label, columns, _ in result.design.terms:
        if df := int(kept[list(columns)].sum()):
            norm = math.hypot(*found[list(columns)])
            rows.append(_Row(label, norm, f_test(result, _square(norm / sigma), df)))
    return rows


def _type_2(result: Result, covariance: Covariance) -> list[_Row]:
    """What each term adds to all the others that don't contain it."""
    _unrestricted_cholesky(result, "analysis of variance")
    terms, sigma, rows = result.design.terms, _sigma(result), []
    for label, columns, variables in terms:
        above = [j for term in terms if variables < term.variables for j in term.columns]
        outer, outer_effects = omitting(result, covariance, above + list(columns))
        statistic, own = chi_square(result, outer, outer_effects / sigma), outer_effects
        df = len(own)
        if above:
            inner, inner_effects = omitting(result, covariance, above)
            own, df = outer @ outer_effects - inner @ inner_effects, df - len(inner_effects)
            statistic -= chi_square(result, inner, inner_effects / sigma)
        norm = math.hypot(*own) if df else math.nan
        statistic = _square(norm / sigma) if result.sandwich is None else max(statistic, 0.0)
        rows.append(_Row(label, norm, f_test(result, statistic, df)))
    return rows


def _type_3(result: Result, covariance: Covariance) -> list[_Row]:
    """What each term adds to all the others, were every factor coded to sum to zero."""
    from gramfit.inference.effects.sum_coding import averaged_hypotheses  # it imports Polars

    cholesky = _unrestricted_cholesky(result, "analysis of variance")
    sigma, rows, unknown = _sigma(result), [], []
    averaged = averaged_hypotheses(result.design)
    for position, (label, columns, _) in enumerate(result.design.terms):
        if position not in averaged:
            directions, distances = omitting(result, covariance, columns)
        elif are_estimable(result, multipliers := averaged[position][:, result.shown]).all():
            gaps = values_of(result, multipliers)
            directions, distances = orthonormalised(cholesky, covariance.root, multipliers, gaps)
        else:
            unknown.append(label)
            rows.append(_Row(label, math.nan, f_test(result, math.nan, 0)))
            continue
        statistic, df = chi_square(result, directions, distances / sigma), len(distances)
        norm = math.hypot(*distances) if df else math.nan
        rows.append(_Row(label, norm, f_test(result, statistic, df)))
    if unknown:
        warn(f"The type III effect of {not_estimable(result, unknown)} Or use kind=2.")
    return rows


def _unrestricted_cholesky(result: Result, wanted: str) -> Cholesky:
    if isinstance(result.inference, Restricted):
        raise GramfitError(
            f"This model has no {wanted}: its restrictions tie its terms together. Use `test` "
            "(--test), or fit it without the restrictions."
        )
    return goodness.require_cholesky(result, wanted)


def _warn_of_untested(result: Result, rows: list[_Row]) -> None:
    untested = [label for label, _, test in rows if test.df and math.isnan(test.f_value)]
    if untested and result.sandwich:
        reason = goodness.absent(result).get("t_value") or existence.reason(result)
        warn(f"No F test for {listing(untested)}: {reason}.")


def variance_inflation(result: Result) -> Table:
    """Fox and Monette's det(C) det(C⁻¹) over each term's block, C being the centred Gram matrix.

    For one column that is 1 / (1 - R²) on the others. A term that isn't estimable has infinity.
    """
    cholesky = _unrestricted_cholesky(result, "variance inflation factors")
    estimable = goodness.estimable_coefficients(result)[cholesky.intercept :]
    cholesky = _with_implied_intercept(result, cholesky)
    centred_root, inverse = root(cholesky)[cholesky.intercept :], inverse_root(cholesky)[0]
    table = Table(term=[], vif=[])
    for label, columns, _ in result.design.terms:
        at = np.array(columns) + 1
        at = at[cholesky.kept[at]]
        if not estimable[list(columns)].all():
            inflation = math.inf
        elif not len(at):  # the term is the intercept
            inflation = math.nan
        elif len(at) > 1 and cholesky.tolerance < _NEARLY_DEPENDENT:
            others = np.setdiff1d(np.flatnonzero(cholesky.kept[1:]), at - 1)
            parts = (
                factorise(select_predictors(result.moments, j), cholesky.intercept)
                for j in (at - 1, others)
            )
            logs = sum(map(_log_determinant, parts)) - _log_determinant(cholesky)
            inflation = math.exp(logs) if logs < 700 else math.inf
        else:
            blocks = centred_root[:, at], inverse[at].T
            logs = sum(np.log(abs(np.diagonal(np.linalg.qr(b, mode="r")))).sum() for b in blocks)
            inflation = math.exp(2 * logs) if logs < 350 else math.inf
        table["term"].append(label)
        table["vif"].append(inflation)
    return table


def _log_determinant(cholesky: Cholesky) -> float:
    """That of C, from pivots that were found in double-double."""
    return -np.log(cholesky.inverse_pivots[1:][cholesky.kept[1:]]).sum()


def _with_implied_intercept(result: Result, cholesky: Cholesky) -> Cholesky:
    """The factor with an intercept, if one term holds it, as g does in 0 + g + x."""
    if result.has_constant:
        return cholesky
    centred = factorise(result.moments, True)
    replaced = set(centred.aliased - 1) - set(cholesky.aliased - 1)
    for term in result.design.terms:
        if replaced.intersection(term.columns):
            own = select_predictors(result.moments, term.columns)
            if factorise(own, True).rank == factorise(own, False).rank:
                return centred
    return cholesky


def _sigma(result: Result) -> float:
    return math.nan if "t_value" in goodness.absent(result) else goodness.sigma(result)


def _square(value: float) -> float:
    return value * value  # overflows to infinity, where ** raises


def _table(result: Result, rows: list[_Row]) -> Table:
    labels = [row.term for row in rows] + ["Residuals"]
    norms = [math.nan if result.design.endogenous else row.norm for row in rows]
    squares = [_square(norm) for norm in (*norms, result.solution.residual_norm)]
    dfs = [row.test.df for row in rows] + [goodness.df_resid(result)]
    return {
        "term": labels,
        "df": dfs,
        "sum_sq": squares,
        "mean_sq": [ss / df if df else math.nan for ss, df in zip(squares, dfs, strict=True)],
        "f_value": [row.test.f_value for row in rows] + [math.nan],
        "p_value": [row.test.p_value for row in rows] + [math.nan],
    }
