"""Which linear combinations of the coefficients have a robust variance. Every statistic asks here.

A combination has none if its variance is zero but for rounding, or if it rests on a single cluster
or row: the fit passes through that one, so its residuals say nothing of its errors.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gramfit.inference.covariance.base import SandwichEstimator
from gramfit.inference.result import Result

# From a matrix M to vᵀMv for each of some vectors v, in the orthonormal columns' coordinates.
Forms = Callable[[np.ndarray], np.ndarray]

_CANCELLED = 1e-13  # a variance this far below its terms is rounding error
_SCORE_NOISE = 1e-28  # for each row: what rounding leaves in a sum of scores, squared
_BLIND_SHARE = 1e-9  # of the classical variance
_SINGULAR = 1e-10


def is_singular(meat: np.ndarray) -> Any:
    """Whether any combination may lack a variance; for a stack of meats, in each."""
    values = np.linalg.eigvalsh(meat)
    return values.min(-1, initial=np.inf) <= _SINGULAR * values.max(-1, initial=1.0)


def undefined(result: Result, forms: Forms) -> np.ndarray:
    """For each vector that `forms` describes, whether it lacks a robust variance."""
    assert result.sandwich is not None
    meat, blind = result.sandwich.meat, result.sandwich.blind
    return lacks_variance(meat, blind, result.moments.rows, forms)


def lacks_variance(
    meat: np.ndarray, blind: np.ndarray | None, rows: Any, forms: Forms
) -> np.ndarray:
    """`undefined`, from the parts of one sandwich or from stacks of them."""
    identity = np.eye(meat.shape[-1])
    noise = (_CANCELLED * abs(meat) + _SCORE_NOISE * rows) * identity
    lacking = forms(meat) < forms(noise)
    if blind is not None:
        lacking |= forms(blind.swapaxes(-1, -2) @ blind) > _BLIND_SHARE * forms(identity)
    return lacking


def forms_of(vectors: np.ndarray) -> Forms:
    """For the rows of a matrix, or of each of a stack."""
    return lambda matrix: np.einsum("...ij,...ij->...i", vectors @ matrix, vectors)


def reason(result: Result) -> str:
    """Why a statistic is withheld where `undefined` holds, as a clause."""
    estimator = result.options.covariance
    assert result.sandwich is not None and isinstance(estimator, SandwichEstimator)
    return reason_with(estimator, result.sandwich.blind is not None)


def reason_with(estimator: SandwichEstimator[Any], blind: bool) -> str:
    if blind:
        unit = estimator.unit
        return (
            f"an effect that rests on a single {unit} has no robust variance, since the fit passes "
            f"through that {unit}; it takes more {unit}s, or classical errors"
        )
    return f"the robust covariance is singular, as with {estimator.singular_when}"
