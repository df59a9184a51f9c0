"""Ridge's leave-one-out residuals, without refitting: e / (1 - h), for h a row's leverage.

With the centred, weighted X = U S Vᵀ and z = (x - mean) V, a row's fit is Σ z S Uᵀy / (S² + alpha),
and h = w (1 / Σw + Σ z² / (S² + alpha)).
"""

from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.blas import one_blas_thread
from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_COLUMNS, Part, Rows
from gramfit.core.threads import in_order, row_ranges
from gramfit.estimators.problem import Problem, response_blocks, response_sums, some_responses
from gramfit.estimators.wide.leave_one_out import left_out_residuals
from gramfit.estimators.wide.sample import sample_of
from gramfit.linalg.blocks import block_arguments
from gramfit.linalg.cholesky import effects, factorise, root
from gramfit.linalg.moments import Moments

_LEAST_ROWS = 1024  # enough to outweigh clearing the kernel's scratch space
_SMALL_SVD = 1000  # up to so many columns, threads save less than their spinning costs


class LeftOut(NamedTuple):
    """The errors on each row, when ridge is fitted to the others."""

    squares: np.ndarray  # Σ w e²: [response, alpha]
    residuals: np.ndarray  # [response, alpha, row]; for no alphas, unless they were asked for


def left_out(problem: Problem, part: Part, alphas: np.ndarray, keep: bool) -> LeftOut:
    """For a problem's only part. Many responses are taken in blocks, as in any fit."""
    rows = part.rows
    if min(rows.size, rows.width) > MAX_COLUMNS:
        raise GramfitError(
            f"Leave-one-out needs at most {MAX_COLUMNS:,} rows or columns. Give cv, such as cv=5."
        )
    if rows.width + 1 >= (rows.size if rows.weights is None else np.count_nonzero(rows.weights)):
        return _from_rows(problem, part, alphas)
    blocks = response_blocks(rows.responses, rows.width)
    if len(blocks) == 1:
        return _from_moments(problem, part, alphas, keep)
    found = []
    for block in blocks:
        source = some_responses(problem.source, block)
        some = Problem(source, problem.design)
        found.append(_from_moments(some, next(source.batches()), alphas, keep))
    return LeftOut(*map(np.concatenate, zip(*found, strict=True)))


class _Rotation(NamedTuple):
    """z = multipliers · ([1, x] - shifts). Its first entry is 1, for the intercept."""

    shifts: np.ndarray  # of the columns [1, X, y]
    multipliers: np.ndarray
    inverses: np.ndarray  # [alpha, entry]: 1 / (S² + alpha)
    coef: np.ndarray  # [response, alpha, entry]


def _from_moments(problem: Problem, part: Part, alphas: np.ndarray, keep: bool) -> LeftOut:
    rotation, rows = _rotation(problem.moments, problem.intercept, alphas), part.rows
    work = rotation.multipliers.size + rotation.inverses.size + rotation.coef.size
    chunks = [rows.between(*span) for span in row_ranges(rows.size, work, _LEAST_ROWS * work)]
    squares, residuals = zip(*in_order(partial(_of_chunk, rotation, keep), chunks), strict=True)
    return LeftOut(np.sum(squares, axis=0), np.concatenate(residuals, axis=2))


def _rotation(moments: Moments, intercept: bool, alphas: np.ndarray) -> _Rotation:
    """The SVD is of the Cholesky factor, so no condition is squared."""
    cholesky, count, first = factorise(moments, intercept), moments.predictors + 1, int(intercept)
    upper, kept = cholesky.upper, np.flatnonzero(cholesky.kept)[first:]
    scales = upper.scales
    with one_blas_thread() if count <= _SMALL_SVD else nullcontext():
        left, values, right = np.linalg.svd(root(cholesky)[first:, 1:] / scales[1:count], False)
    projections = np.array([effects(cholesky, k)[kept] for k in range(moments.responses)]) @ left
    units = np.hypot(values, np.sqrt(alphas.min()))  # z is counted in these, so no square overflows
    values, right = values / units, right / units[:, None]
    # The means, counted from the shifts, keep their digits far from the origin.
    means = intercept * upper.gram[0, 0, : upper.width] / moments.weight / scales
    multipliers = np.zeros((1 + len(values), count))
    multipliers[0, 0], multipliers[1:, 0], multipliers[1:, 1:] = 1, -right @ means[1:count], right
    inverses = np.full((len(alphas), len(multipliers)), intercept / moments.weight)
    inverses[:, 1:] = 1 / (values**2 + alphas[:, None] / units / units)
    coef = np.empty((moments.responses, *inverses.shape))
    coef[..., 0], coef[..., 1:] = means[count:, None], (projections * values)[:, None]
    coef[..., 1:] *= inverses[:, 1:]
    return _Rotation(upper.shifts, multipliers, inverses, coef)


def _of_chunk(rotation: _Rotation, keep: bool, rows: Rows) -> LeftOut:
    assert rows.y is not None
    responses, alphas, _ = rotation.coef.shape
    squares = np.zeros((responses, alphas))
    residuals = np.empty((responses, alphas if keep else 0, rows.size))
    weights = np.broadcast_to(1.0, rows.size) if rows.weights is None else rows.weights
    for arguments in block_arguments(rows, [rows.y, weights]):
        kernels.left_out_residuals(*arguments, *rotation, squares, residuals)
    return LeftOut(squares, residuals)


def _from_rows(problem: Problem, part: Part, alphas: np.ndarray) -> LeftOut:
    """For wide data, where 1 - h would cancel."""
    response_sums([part])  # which names any faulty value or weight
    sample = sample_of([part], problem.design)
    found = left_out_residuals(sample, problem.intercept, alphas)
    residuals = np.zeros((*found.shape[:2], part.rows.size))
    residuals[..., sample.positions] = found
    return LeftOut(found**2 @ sample.weights, residuals)
