"""Tables with a row for each term: analysis of variance, and variance inflation."""

import math
from typing import Any

import numpy as np

from gramfit.result import Result
from gramfit.solvers.factor import effects, root
from gramfit.stats import goodness
from gramfit.stats.covariance import Covariance
from gramfit.stats.wald import FTest, chi_square, f_test, omitting

Table = dict[str, list[Any]]


def sequential(result: Result) -> Table:
    """Type I: what each term adds to those before it. Its tests are always classical."""
    result = result._replace(sandwich=None)
    factor = goodness.least_squares_factor(result, "analysis of variance")
    found, kept, sigma, rows = effects(factor)[1:], factor.kept[1:], _sigma(result), []
    for label, columns, _ in result.design.terms:
        if df := int(kept[list(columns)].sum()):
            norm = math.hypot(*found[list(columns)])
            rows.append((label, norm, f_test(result, _square(norm / sigma), df)))
    return _table(result, rows)


def marginal(result: Result, covariance: Covariance) -> Table:
    """Type II: what each term adds to all the others that don't contain it."""
    goodness.least_squares_factor(result, "analysis of variance")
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
        rows.append((label, norm, f_test(result, statistic, df)))
    return _table(result, rows)


def variance_inflation(result: Result, covariance: Covariance) -> Table:
    """Fox and Monette's det(C) det(C⁻¹) over each term's block, C being the centred Gram matrix.

    For one column that is 1 / (1 - R²) on the others. A term with an aliased column has infinity.
    """
    factor = goodness.least_squares_factor(result, "variance inflation factors")
    centred_root, table = root(factor)[factor.intercept :], Table(term=[], vif=[])
    for label, columns, _ in result.design.terms:
        at, inflation = np.array(columns) + 1, math.inf
        if factor.kept[at].all():
            blocks = centred_root[:, at], covariance.root[at - 1 + factor.intercept].T
            logs = sum(np.log(abs(np.diagonal(np.linalg.qr(b, mode="r")))).sum() for b in blocks)
            inflation = math.exp(2 * logs) if logs < 350 else math.inf
        table["term"].append(label)
        table["vif"].append(inflation)
    return table


def _sigma(result: Result) -> float:
    return math.nan if "t_value" in goodness.absent(result) else goodness.sigma(result)


def _square(value: float) -> float:
    return value * value  # overflows to infinity, where ** raises


def _table(result: Result, rows: list[tuple[str, float, FTest]]) -> Table:
    labels = [row[0] for row in rows] + ["Residuals"]
    squares = [_square(row[1]) for row in rows] + [_square(result.solution.residual_norm)]
    dfs = [row[2].df for row in rows] + [goodness.df_resid(result)]
    return {
        "term": labels,
        "df": dfs,
        "sum_sq": squares,
        "mean_sq": [ss / df if df else math.nan for ss, df in zip(squares, dfs, strict=True)],
        "f_value": [row[2].f_value for row in rows] + [math.nan],
        "p_value": [row[2].p_value for row in rows] + [math.nan],
    }
