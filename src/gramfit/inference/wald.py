"""Wald F tests. With classical errors they are the F tests of nested models.

A hypothesis is a subspace of the orthonormal columns' coefficients, which are uncorrelated with
equal variance, or else have the sandwich's meat as their covariance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit.inference import existence, goodness
from gramfit.inference.covariance_matrix import Covariance
from gramfit.inference.distributions import f_p_value
from gramfit.inference.hypotheses import orthonormalised
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import effects, factorise, root
from gramfit.linalg.moments import select_predictors

_SINGULAR = 1e-13  # an eigenvalue this far below the largest is rounding error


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
    """The Wald statistic for departures of `distances` sigmas, along orthonormal `directions`.

    NaN if any mixture of the directions lacks a robust variance.
    """
    if result.sandwich is None or not len(distances):
        return float(distances @ distances)
    meat = result.sandwich.meat
    # Each direction is measured by the terms of its own variance, so a tiny one keeps its digits.
    sizes = np.sqrt(abs(meat.diagonal()) @ directions**2)
    if not sizes.all():
        return math.nan
    scaled = directions / sizes
    variances, axes = np.linalg.eigh(scaled.T @ meat @ scaled)
    mixtures = existence.forms_of(np.hstack([directions, scaled @ axes]).T)
    if variances[0] <= _SINGULAR * variances[-1] or existence.undefined(result, mixtures).any():
        return math.nan
    return float(((distances / sizes @ axes) ** 2 / variances).sum())


def overall_f(result: Result) -> FTest:
    """The test that every coefficient but the intercept is zero."""
    if result.inference is None or "f_value" in goodness.absent(result):
        return f_test(result, math.nan, 0)
    cholesky = result.inference.cholesky
    distances = effects(cholesky)[1:][cholesky.kept[1:]] / goodness.sigma(result)
    directions = np.eye(cholesky.rank)[:, cholesky.intercept :]
    return f_test(result, chi_square(result, directions, distances), len(distances))


def omitting(
    result: Result, covariance: Covariance, predictors: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """What the model would lose without some predictors: directions, and the effects along them.

    The effects are in the response's units, so their squares add up to the extra sum of squares.
    """
    cholesky = goodness.require_cholesky(result, "tests")
    at = np.array(predictors, np.intp) + 1
    if len(cholesky.aliased):
        others = np.setdiff1d(np.arange(result.moments.predictors), predictors)
        kept = factorise(select_predictors(result.moments, others), cholesky.intercept).kept
        remaining = np.append(0, others + 1)[kept]
        if not cholesky.kept[remaining].all():  # an aliased column stands in for an omitted one
            directions = np.linalg.qr(root(cholesky)[:, remaining], mode="complete")[0]
            directions = directions[:, len(remaining) :]
            return directions, effects(cholesky)[cholesky.kept] @ directions
    at = at[cholesky.kept[at]]
    picks = at[:, None] == np.arange(len(cholesky.kept))[result.shown]
    return orthonormalised(
        cholesky, covariance.root, picks, result.solution.linear_predictor.coef[:, at]
    )
