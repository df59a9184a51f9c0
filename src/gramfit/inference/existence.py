"""Which linear combinations of the coefficients have a robust variance. Every statistic asks here.

A combination has none if its variance is zero but for rounding, or if it rests on a single cluster
or row: the fit passes through that one, so its residuals say nothing of its errors.
"""

from collections.abc import Callable

import numpy as np

from gramfit.inference.covariance.base import SandwichEstimator
from gramfit.inference.result import Result

# From a matrix M to vᵀMv for each of some vectors v, in the orthonormal columns' coordinates.
Forms = Callable[[np.ndarray], np.ndarray]

_CANCELLED = 1e-13  # a variance this far below its terms is rounding error
_SCORE_NOISE = 1e-28  # for each row: what rounding leaves in a sum of scores, squared
_BLIND_SHARE = 1e-9  # of the classical variance
_SINGULAR = 1e-10


def is_singular(meat: np.ndarray) -> bool:
    """Whether any combination may lack a variance."""
    values = np.linalg.eigvalsh(meat)
    return bool(len(values) and values[0] <= _SINGULAR * max(values[-1], 1.0))


def undefined(result: Result, forms: Forms) -> np.ndarray:
    """For each vector that `forms` describes, whether it lacks a robust variance."""
    assert result.sandwich is not None
    meat, blind = result.sandwich.meat, result.sandwich.blind
    noise = _CANCELLED * abs(meat.diagonal()) + _SCORE_NOISE * result.moments.rows
    lacking = forms(meat) < forms(np.diag(noise))
    if blind is not None:
        lacking |= forms(blind.T @ blind) > _BLIND_SHARE * forms(np.eye(len(meat)))
    return lacking


def forms_of(vectors: np.ndarray) -> Forms:
    """For the rows of a matrix."""
    return lambda matrix: np.einsum("ij,ij->i", vectors @ matrix, vectors)


def reason(result: Result) -> str:
    """Why a statistic is withheld where `undefined` holds, as a clause."""
    estimator = result.options.covariance
    assert result.sandwich is not None and isinstance(estimator, SandwichEstimator)
    if result.sandwich.blind is not None:
        unit = estimator.unit
        return (
            f"an effect that rests on a single {unit} has no robust variance, since the fit passes "
            f"through that {unit}; it takes more {unit}s, or classical errors"
        )
    return f"the robust covariance is singular, as with {estimator.singular_when}"
