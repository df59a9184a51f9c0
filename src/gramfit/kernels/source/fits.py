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
    FIT_TOLERANCE,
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
    ROLE_UNSURE,
    SCALING_ROWS,
    SHIFT,
    SINGULAR_RCOND,
)
from gramfit.kernels.source.compiling import inline, kernel, subroutine
from gramfit.kernels.source.elimination import eliminate, regress_on_earlier, solve_response
from gramfit.kernels.source.lanes import Lanes, lane_space, solve_lanes
from gramfit.kernels.source.signatures import (
    Bools2D,
    Bytes2D,
    Floats1D,
    Floats2D,
    Floats3D,
    Floats4D,
    Ints1D,
    Out,
)
from gramfit.kernels.source.vector import load, store

# The scratch (gram, scaling, pivots, auxiliary, coef, origin) of one fit at a time.
Space = tuple[
    Out[Floats3D], Out[Floats2D], Out[Floats2D], Out[Floats3D], Out[Floats2D], Out[Floats1D]
]
Results = tuple[Out[Floats3D], Out[Floats2D], Out[Floats2D], Out[Bytes2D]]  # see `solve_one`


@inline
def copy_moments(
    grams: np.ndarray, scalings: np.ndarray, source: int, gram: np.ndarray, scaling: np.ndarray
) -> None:
    """Copy one of a stack of moments."""
    for j in range(0, gram.shape[1], LANES):
        for i in range(j + LANES):
            store(gram, (0, i, j), load(grams, (source, 0, i, j)))
            store(gram, (1, i, j), load(grams, (source, 1, i, j)))
        for i in range(SCALING_ROWS):
            store(scaling, (i, j), load(scalings, (source, i, j)))


@inline
def leave_out(gram: np.ndarray, scaling: np.ndarray, left_out: np.ndarray, fit: int) -> None:
    """Make the predictors that `left_out` marks for this fit look like zeros, to be dropped."""
    for k in range(1, len(left_out) and 1 + left_out.shape[1]):
        if left_out[fit, k - 1]:
            gram[0, k, k] = gram[1, k, k] = gram[0, 0, k] = gram[1, 0, k] = scaling[SHIFT, k] = 0.0


@subroutine
def solve_one(
    space: Space, intercept: bool, rows: int, left_out: np.ndarray, results: Results, fit: int
) -> None:
    """Solve the moments in `space`, and overwrite them. `left_out` marks predictors, or is empty.

    `results` are the coefficients by response, NaN where aliased; the roots of the diagonal of
    (XᵀWX)⁻¹, unless there is no room for them; the figures, of the first response; and the columns'
    roles. Rows that a single fit would refuse leave them as they were. FIT_ROUNDED_COLUMN is then
    the column at fault, unless the weights are.
    """
    upper, scaling, pivots, auxiliary = space[0], space[1], space[2], space[3]
    estimates, figures = results[0], results[2]
    responses, count = estimates.shape[0], estimates.shape[1]
    width = count + responses
    leave_out(upper, scaling, left_out, fit)
    figures[FIT_WEIGHT, fit] = upper[0, 0, 0]
    for k in range(1, width):
        if has_rounded_integers(upper, scaling, k):
            figures[FIT_ROUNDED_COLUMN, fit] = k
            return
    if upper[0, 0, 0] < MIN_WEIGHT:
        return
    rank, figures[FIT_RCOND, fit], figures[FIT_TOLERANCE, fit] = eliminate(
        upper, scaling, pivots, auxiliary, intercept, count - 1, width, 0, width, rows
    )
    figures[FIT_RANK, fit] = rank
    write_estimates(space, rank < rows, results, fit)
    is_doubtful = rank < count - 1 + intercept or figures[FIT_TOLERANCE, fit] < NEARLY_COLLINEAR
    if len(results[1]) or is_doubtful:
        write_errors(space, results, fit)
    if is_doubtful and mark_roles(space, space[4][0], left_out, results[3], fit) and intercept:
        figures[FIT_RCOND, fit] = min(figures[FIT_RCOND, fit], ONE_PASS_RCOND / 2)


@subroutine
def write_estimates(space: Space, has_residuals: bool, results: Results, fit: int) -> None:
    """The coefficients and the residuals' norm, from the factor in `space`."""
    upper, scaling, pivots, auxiliary, coef = space[0], space[1], space[2], space[3], space[4]
    estimates, figures = results[0], results[2]
    count = estimates.shape[1]
    for response in range(len(estimates) - 1, -1, -1):
        norm, noise = solve_response(upper, scaling, pivots, auxiliary, count + response, coef)
        figures[FIT_RESIDUAL_NORM, fit] = norm * has_residuals
        figures[FIT_NOISE, fit] = noise * has_residuals
        for k in range(count):
            is_known = pivots[INVERSE_PIVOT, k] != 0.0 and not math.isnan(noise)
            estimates[response, k, fit] = coef[0, k] if is_known else math.nan


@subroutine
def write_errors(space: Space, results: Results, fit: int) -> None:
    """The unit errors and the explained norm. The variances take the place of coef[0]."""
    upper, scaling, pivots, variances = space[0], space[1], space[2], space[4][0]
    count, errors, figures = results[0].shape[1], results[1], results[2]
    _variances(space, count, variances)
    explained = 0.0
    for k in range(len(errors)):
        errors[k, fit] = math.sqrt(variances[k]) * scale_for(scaling[PEAK, k])
        explained += upper[0, k, count] * pivots[INVERSE_PIVOT, k] * upper[0, k, count] * (k > 0)
    figures[FIT_EXPLAINED_NORM, fit] = math.sqrt(explained) / scale_for(scaling[PEAK, count])


@inline
def _variances(space: Space, count: int, variances: np.ndarray) -> None:
    """The diagonal of (XᵀWX)⁻¹ = A D⁻¹ Aᵀ in scaled units, with A from `back_substitute`."""
    upper, scaling, pivots, auxiliary, origin = space[0], space[1], space[2], space[3], space[5]
    for k in range(count):
        variances[k] = 0.0
    for first in range(0, count, LANES):
        stop = min(first + LANES, count)
        regress_on_earlier(upper, scaling, pivots, auxiliary, first, stop, origin)
        store(auxiliary, (0, 0, 0), load(origin, 0))
        for k in range(stop):
            for j in range(first, stop):
                multiplier = auxiliary[0, k, j - first]
                variances[k] += multiplier * pivots[INVERSE_PIVOT, j] * multiplier


@subroutine
def mark_roles(
    space: Space, variances: np.ndarray, left_out: np.ndarray, roles: np.ndarray, fit: int
) -> bool:
    """Mark the columns that help to explain each one that is dropped or nearly collinear.

    The rules are those of `linalg.collinearity`. True if a column was dropped that was measured
    from too far away to tell, so that the fit needs its rows again.
    """
    upper, scaling, pivots, auxiliary, origin = space[0], space[1], space[2], space[3], space[5]
    is_unsure = False
    for k in range(1, len(roles)):
        is_dropped, spread = pivots[INVERSE_PIVOT, k] == 0.0, pivots[CENTRED_SQUARES, k]
        if scaling[PEAK, k] == 0.0 or (len(left_out) > 0 and left_out[fit, k - 1]):
            continue
        if not (is_dropped or spread * pivots[INVERSE_PIVOT, k] > 1 / NEARLY_COLLINEAR):
            continue
        regress_on_earlier(upper, scaling, pivots, auxiliary, k, k + 1, origin)
        if is_dropped:
            if ONE_PASS_RCOND * pivots[COLUMN_NOISE, k] ** 2 > spread:
                is_unsure = True
                roles[k, fit] |= ROLE_UNSURE
            rounding = 0.0
            for i in range(k + 1):
                uncertainty = pivots[INPUT_ROUNDING, i] + SINGULAR_RCOND * pivots[COLUMN_NOISE, i]
                rounding += abs(auxiliary[0, i, 0]) * uncertainty
            auxiliary[0, 0, 0] = origin[0]
            for i in range(k):
                if abs(auxiliary[0, i, 0]) > rounding * math.sqrt(variances[i]):
                    roles[i, fit] |= ROLE_NOT_ESTIMABLE
        else:
            roles[k, fit] |= ROLE_NEARLY_COLLINEAR
            for i in range(1, k):
                if auxiliary[0, i, 0] ** 2 * pivots[CENTRED_SQUARES, i] > NEARLY_COLLINEAR * spread:
                    roles[i, fit] |= ROLE_PARTNER
    return is_unsure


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
    space, wanted = spaces[0], 0
    for lane in range(len(rows)):
        is_plain = rows[lane] > results[0].shape[1] - 1 + intercept and len(results[0]) == 1
        for k in range(len(left_out) and left_out.shape[1]):
            is_plain &= not left_out[first + lane, k]
        wanted |= is_plain << lane
    solved = solve_lanes(grams, scalings, wanted, spaces[1], intercept, results, lows, first)
    for lane in range(len(rows)):
        if not solved >> lane & 1:
            copy_moments(grams, scalings, lane, space[0], space[1])
            solve_one(space, intercept, rows[lane], left_out, results, first + lane)
            for k in range(len(lows)):
                lows[k, first + lane] = space[4][1, k]


@kernel
def solve_each(
    grams: Floats4D,
    scalings: Floats3D,
    rows: Ints1D,
    space: Space,
    intercept: bool,
    left_out: Bools2D,
    results: Results,
    start: int,
    stop: int,
) -> None:
    """Solve moments [start, stop) of a stack. See `solve_one`."""
    spaces, lows = (space, lane_space(results[0].shape[1] + 1)), np.empty((0, 0))
    for first in range(start, stop, LANES):
        end = min(first + LANES, stop)
        some, their_scalings = grams[first:end], scalings[first:end]
        solve_several(
            some, their_scalings, rows[first:end], spaces, intercept, left_out, results, lows, first
        )
