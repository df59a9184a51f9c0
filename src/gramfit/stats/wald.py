"""Wald F tests. With classical errors they are the F tests of nested models.

A hypothesis is a subspace of the orthonormal columns' coefficients, which are uncorrelated with
equal variance, or else have the sandwich's meat as their covariance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit.moments import narrowed
from gramfit.result import Result
from gramfit.solvers.factor import effects, factorise, root
from gramfit.stats import goodness
from gramfit.stats.covariance import Covariance
from gramfit.stats.distributions import f_p_value

TOO_FEW_CLUSTERS = "the robust covariance is singular, as with fewer clusters than restrictions"
_SINGULAR = 1e-12


class FTest(NamedTuple):
    f_value: float
    df: int  # the number of restrictions
    df_resid: float
    p_value: float


def f_test(result: Result, chi_square: float, df: int) -> FTest:
    """The test for a Wald statistic on `df` restrictions."""
    f, df_resid = chi_square / df if df else math.nan, goodness.df_tests(result)
    return FTest(f, df, df_resid, f_p_value(f, df, df_resid))


def chi_square(result: Result, directions: np.ndarray, distances: np.ndarray) -> float:
    """The Wald statistic for departures of `distances` sigmas, along orthonormal `directions`."""
    if result.sandwich is None or not len(distances):
        return float(distances @ distances)
    variances, axes = np.linalg.eigh(directions.T @ result.sandwich.meat @ directions)
    if not variances[0] > _SINGULAR * variances[-1]:
        return math.nan
    return float(((distances @ axes) ** 2 / variances).sum())


def overall_f(result: Result) -> FTest:
    """The test that every coefficient but the intercept is zero."""
    factor = result.solution.factor
    if factor is None or "f_value" in goodness.absent(result):
        return f_test(result, math.nan, 0)
    distances = effects(factor)[1:][factor.kept[1:]] / goodness.sigma(result)
    directions = np.eye(factor.rank)[:, factor.intercept :]
    return f_test(result, chi_square(result, directions, distances), len(distances))


def omitting(
    result: Result, covariance: Covariance, predictors: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """What the model would lose without some predictors: directions, and the effects along them.

    The effects are in the response's units, so their squares add up to the extra sum of squares.
    """
    factor = goodness.least_squares_factor(result, "tests")
    if factor.rank == len(covariance.root):
        rows = covariance.root[np.array(predictors, np.intp) + factor.intercept]
        directions = np.linalg.qr(rows.T)[0]
    else:  # an aliased column may stand in for an omitted one
        others = np.setdiff1d(np.arange(result.moments.predictors), predictors)
        kept = factorise(narrowed(result.moments, others), factor.intercept).kept
        remaining = root(factor)[:, np.append(0, others + 1)[kept]]
        directions = np.linalg.qr(remaining, mode="complete")[0][:, remaining.shape[1] :]
    return directions, effects(factor)[factor.kept] @ directions
