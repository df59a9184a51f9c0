"""The solver of `elimination`, called on many small moments in turn.

Each result has a last axis with a place for each fit, so that the columns of a table are
contiguous.
"""

import math

import numpy as np

from gramfit.core.rows import MIN_WEIGHT
from gramfit.kernels.arithmetic import has_rounded_integers, scale_for
from gramfit.kernels.constants import (
    CENTRED_SQUARES,
    COLUMN_NOISE,
    FIT_EXPLAINED_NORM,
    FIT_NOISE,
    FIT_RANK,
    FIT_RCOND,
    FIT_RESIDUAL_NORM,
    FIT_ROUNDED_COLUMN,
    FIT_WEIGHT,
    INPUT_ROUNDING,
    INVERSE_PIVOT,
    LANES,
    NEARLY_COLLINEAR,
    ONE_PASS_RCOND,
    PEAK,
    ROLE_NEARLY_COLLINEAR,
    ROLE_NOT_ESTIMABLE,
    ROLE_PARTNER,
    SINGULAR_RCOND,
)
from gramfit.kernels.source.compiling import inline, kernel, subroutine
from gramfit.kernels.source.elimination import (
    back_substitute,
    eliminate,
    regress_on_earlier,
    solve_response,
)
from gramfit.kernels.source.fit_arrays import (
    ResultArrays,
    Results,
    Space,
    copy_moments,
    fit_space,
    is_left_out,
    leave_out,
)
from gramfit.kernels.source.lanes import Lanes, lane_space, solve_lanes
from gramfit.kernels.source.signatures import Bools2D, Floats3D, Floats4D, Ints1D
from gramfit.kernels.source.vector import load, store


@kernel
def solve_each(
    grams: Floats4D,
    scalings: Floats3D,
    rows: Ints1D,
    intercept: bool,
    left_out: Bools2D,
    arrays: ResultArrays,
    start: int,
    stop: int,
) -> None:
    """Solve moments [start, stop) of a stack. See `solve_one`."""
    results = Results(*arrays)
    width = len(results.roles) + 1
    spaces, lows = (fit_space(grams.shape[2], width), lane_space(width)), np.empty((0, 0))
    for first in range(start, stop, LANES):
        end = min(first + LANES, stop)
        some, their_scalings = grams[first:end], scalings[first:end]
        solve_several(
            some, their_scalings, rows[first:end], spaces, intercept, left_out, results, lows, first
        )


@subroutine
def solve_several(
    grams: np.ndarray,
    scalings: np.ndarray,
    rows: np.ndarray,
    spaces: tuple[Space, Lanes],
    intercept: bool,
    left_out: np.ndarray,
    results: Results,
    lows: np.ndarray,
    first: int,
) -> None:
    """Solve LANES moments at most, as the fits from `first` on: in lanes, or else one by one.

    `lows` gets the coefficients' low parts, by column and fit, unless it has no rows.
    """
    space, lanes = spaces
    wanted = 0
    for lane in range(len(rows)):
        is_plain = rows[lane] > space.width - 2 + intercept and len(results.estimates) == 1
        if len(left_out):
            for k in range(left_out.shape[1]):
                is_plain &= not left_out[first + lane, k]
        wanted |= is_plain << lane
    solved = solve_lanes(grams, scalings, wanted, lanes, intercept, results, lows, first)
    for lane in range(len(rows)):
        if not solved >> lane & 1:
            copy_moments(grams, scalings, lane, space.upper, space.scaling)
            solve_one(space, intercept, rows[lane], left_out, results, first + lane)
            for k in range(len(lows)):
                lows[k, first + lane] = space.coef[1, k]


@subroutine
def solve_one(
    space: Space, intercept: bool, rows: int, left_out: np.ndarray, results: Results, fit: int
) -> None:
    """Solve the moments in `space`, and overwrite them.

    Rows that a single fit would refuse leave the results as they were, but for the weight.
    FIT_ROUNDED_COLUMN is then the column at fault, unless the weights are.
    """
    upper, scaling, pivots, auxiliary = space[:4]
    figures, predictors = results.figures, space.width - 2
    width = 1 + predictors + len(results.estimates)
    leave_out(space, left_out, fit)
    figures[FIT_WEIGHT, fit] = upper[0, 0, 0]
    for k in range(1, width):
        if has_rounded_integers(upper, scaling, k):
            figures[FIT_ROUNDED_COLUMN, fit] = k
            return
    if upper[0, 0, 0] < MIN_WEIGHT:
        return
    rank, rcond, tolerance = eliminate(
        upper, scaling, pivots, auxiliary, intercept, predictors, width, 0, width, rows
    )
    write_estimates(space, rank < rows, results, fit)
    is_collinear = rank < predictors + intercept or tolerance < NEARLY_COLLINEAR
    if len(results.unit_errors) or is_collinear:
        write_errors(space, results, fit)
    if is_collinear:
        mark_roles(space, left_out, results.roles, fit)
        if intercept and _has_doubtful_drop(space, left_out, fit):
            rcond = min(rcond, ONE_PASS_RCOND / 2)  # so that the fit gets its rows again
    figures[FIT_RANK, fit], figures[FIT_RCOND, fit] = rank, rcond


@subroutine
def write_estimates(space: Space, has_residuals: bool, results: Results, fit: int) -> None:
    """The coefficients and the residuals' norm, from the factor in `space`."""
    upper, scaling, pivots, auxiliary, coef = space[:5]
    count = space.width - 1
    for response in range(len(results.estimates) - 1, -1, -1):
        norm, noise = solve_response(upper, scaling, pivots, auxiliary, count + response, coef)
        results.figures[FIT_RESIDUAL_NORM, fit] = norm * has_residuals
        results.figures[FIT_NOISE, fit] = noise * has_residuals
        for k in range(count):
            is_known = pivots[INVERSE_PIVOT, k] != 0.0 and not math.isnan(noise)
            results.estimates[response, k, fit] = coef[0, k] if is_known else math.nan


@subroutine
def write_errors(space: Space, results: Results, fit: int) -> None:
    """The unit errors and the explained norm, and the variances in `space`."""
    upper, scaling, pivots = space[:3]
    response, explained = space.width - 1, 0.0
    _find_variances(space)
    for k in range(len(results.unit_errors)):
        results.unit_errors[k, fit] = math.sqrt(space.variances[k]) * scale_for(scaling[PEAK, k])
        if k > 0:
            explained += upper[0, k, response] * pivots[INVERSE_PIVOT, k] * upper[0, k, response]
    scale = scale_for(scaling[PEAK, response])
    results.figures[FIT_EXPLAINED_NORM, fit] = math.sqrt(explained) / scale


@inline
def _find_variances(space: Space) -> None:
    """The diagonal of (XᵀWX)⁻¹ = A D⁻¹ Aᵀ, with A from `back_substitute`."""
    upper, scaling, pivots, auxiliary = space[:4]
    count = space.width - 1
    for k in range(count):
        space.variances[k] = 0.0
    for first in range(0, count, LANES):
        stop = min(first + LANES, count)
        regress_on_earlier(upper, scaling, pivots, auxiliary, first, stop, space.origin)
        store(auxiliary, (0, 0, 0), load(space.origin, 0))
        for k in range(stop):
            for j in range(first, stop):
                multiplier = auxiliary[0, k, j - first]
                space.variances[k] += multiplier * pivots[INVERSE_PIVOT, j] * multiplier


@subroutine
def mark_roles(space: Space, left_out: np.ndarray, roles: np.ndarray, fit: int) -> None:
    """Mark the columns that help to explain each one that is dropped or nearly collinear.

    The rules are those of `linalg.collinearity`. It follows `write_errors`.
    """
    upper, scaling, pivots, auxiliary = space[:4]
    for k in range(1, len(roles)):
        spread = pivots[CENTRED_SQUARES, k]
        if _is_dropped(space, left_out, fit, k):
            regress_on_earlier(upper, scaling, pivots, auxiliary, k, k + 1, space.origin)
            rounding = 0.0
            for i in range(k + 1):
                uncertainty = pivots[INPUT_ROUNDING, i] + SINGULAR_RCOND * pivots[COLUMN_NOISE, i]
                rounding += abs(auxiliary[0, i, 0]) * uncertainty
            auxiliary[0, 0, 0] = space.origin[0]
            for i in range(k):
                if abs(auxiliary[0, i, 0]) > rounding * math.sqrt(space.variances[i]):
                    roles[i, fit] |= ROLE_NOT_ESTIMABLE
        elif spread * pivots[INVERSE_PIVOT, k] > 1 / NEARLY_COLLINEAR:
            back_substitute(upper, pivots, k, k + 1, auxiliary)
            roles[k, fit] |= ROLE_NEARLY_COLLINEAR
            for i in range(1, k):
                if auxiliary[0, i, 0] ** 2 * pivots[CENTRED_SQUARES, i] > NEARLY_COLLINEAR * spread:
                    roles[i, fit] |= ROLE_PARTNER


@inline
def _has_doubtful_drop(space: Space, left_out: np.ndarray, fit: int) -> bool:
    """Whether a dropped column was summed about a point so far away that its spread was lost."""
    for k in range(1, space.width - 1):
        noise, spread = space.pivots[COLUMN_NOISE, k], space.pivots[CENTRED_SQUARES, k]
        if _is_dropped(space, left_out, fit, k) and ONE_PASS_RCOND * noise**2 > spread:
            return True
    return False


@inline
def _is_dropped(space: Space, left_out: np.ndarray, fit: int, k: int) -> bool:
    """As a combination of others: a column that is all zeros or left out doesn't count."""
    is_absent = space.scaling[PEAK, k] == 0.0 or is_left_out(left_out, fit, k)
    return space.pivots[INVERSE_PIVOT, k] == 0.0 and not is_absent
