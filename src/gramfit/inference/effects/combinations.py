"""Estimates and standard errors of linear combinations of the coefficients, Lb.

Everything in this folder ends here. Var(Lb) = L Cov(b) Lᵀ is taken in the orthonormal columns,
where nothing cancels.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from gramfit.core.errors import listing, warn
from gramfit.estimators.constrained.inference import FIXED, Restricted
from gramfit.inference import existence, goodness
from gramfit.inference.covariance_matrix import Covariance
from gramfit.inference.definitions import t_table
from gramfit.inference.hypotheses import are_estimable, coordinates, in_free_coefficients, values_of
from gramfit.inference.result import Result

Estimates = dict[str, np.ndarray]  # the columns of `t_table`


def estimates(
    result: Result,
    covariance: Covariance,
    multipliers: np.ndarray,
    values: np.ndarray,
    labels: Sequence[str],
    level: float,
) -> Estimates:
    """The table for functions that have these `values`, and the rows of `multipliers` as gradients.

    What the data can't settle is NaN, and a warning gives the reason under the row's label.
    """
    errors = np.full(len(values), np.nan)
    if result.inference is not None:
        known = are_estimable(result, multipliers) & ~np.isnan(values)
        values = np.where(known, values, np.nan)
        if not known.all():
            warn(not_estimable(result, list(compress(labels, ~known))))
        if "std_error" not in goodness.absent(result):
            cholesky, root, free = in_free_coefficients(result, covariance.root, multipliers)
            fixed = known & ~free.any(axis=1) & isinstance(result.inference, Restricted)
            if fixed.any():
                warn(f"No standard error for {listing(compress(labels, fixed))}: {FIXED}.")
            known &= ~fixed
            errors[known] = _std_errors(result, *coordinates(cholesky, root, free[known]))
            if lacking := list(compress(labels, known & np.isnan(errors))):
                warn(f"No standard error for {listing(lacking)}: {existence.reason(result)}.")
    return t_table(values + 0.0, errors, goodness.df_tests(result), level)


def linear_estimates(
    result: Result, covariance: Covariance, rows: np.ndarray, labels: Sequence[str], level: float
) -> Estimates:
    """`estimates` for rows of [ones, predictors, offset], or for sums and differences of such."""
    multipliers = rows[:, result.shown]
    values = values_of(result, multipliers)[0] + rows[:, -1]
    return estimates(result, covariance, multipliers, values, labels, level)


def not_estimable(result: Result, labels: Sequence[str]) -> str:
    return (
        f"{listing(labels)} can't be estimated: the value depends on which column was dropped as "
        f"aliased, here {listing(result.aliased)}. The cause is a combination of levels that has "
        "no rows (an empty cell), or a redundant term. Merge levels, or take the term out."
    )


def _std_errors(result: Result, z: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """From what `coordinates` gives."""
    if result.sandwich is None:
        variances = (z * z).sum(axis=1)
    else:
        forms = existence.forms_of(z)
        variances = forms(result.sandwich.meat)
        variances[existence.undefined(result, forms)] = np.nan
    errors: np.ndarray = np.ldexp(goodness.sigma(result) * np.sqrt(abs(variances)), -exponents)
    return errors
