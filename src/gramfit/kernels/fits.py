"""The solver of `cholesky`, called on many small moments in turn.

Each result has a last axis with a place for each fit, so that the columns of a table are
contiguous.
"""

import math

import numpy as np

from gramfit.core.rows import MIN_WEIGHT
from gramfit.kernels import elimination
from gramfit.kernels.compiling import bare_kernel, inline, part
from gramfit.kernels.elimination import (
    CLEAR,
    INVERSE,
    LOST,
    NEARLY_REDUNDANT,
    ROUNDING,
    SPREAD,
    eliminate,
    relate,
    solve_response,
)
from gramfit.kernels.limits import is_blurred
from gramfit.kernels.scaling import PEAK, SCALING_ROWS, scale_for
from gramfit.kernels.vector import LANES, load, store

# The rows of `figures`.
WEIGHT, RANK, RCOND, TOLERANCE, NORM, NOISE, EXPLAINED, BLURRED = range(8)
FIGURES = 8

# The bits of `roles`: a coefficient depends on which column was dropped; a column is nearly a
# combination of earlier ones; it is one of those.
ARBITRARY, NEARLY, PARTNER = 1, 2, 4

Arrays = tuple[np.ndarray, ...]


@inline
def copy(
    grams: np.ndarray, scalings: np.ndarray, source: int, gram: np.ndarray, scaling: np.ndarray
) -> None:
    """Copy one of a stack of moments."""
    for j in range(0, gram.shape[1], LANES):
        for i in range(j + LANES):
            store(gram, (0, i, j), load(grams, (source, 0, i, j)))
            store(gram, (1, i, j), load(grams, (source, 1, i, j)))
        for i in range(SCALING_ROWS):
            store(scaling, (i, j), load(scalings, (source, i, j)))


@part
def solve_one(
    space: Arrays, intercept: bool, rows: int, left_out: np.ndarray, results: Arrays, fit: int
) -> None:
    """Solve the moments in `space`, and spoil them. `left_out` marks predictors, or is empty.

    `results` are the coefficients by target, NaN where aliased; the roots of the diagonal of
    (XᵀWX)⁻¹, unless there is no room for them; the figures, of the first target; and the columns'
    roles. Rows that a single fit would refuse leave them as they were. BLURRED is then the column
    at fault, unless the weights are.
    """
    upper, scaling, pivots, relation, coef = space[0], space[1], space[2], space[3], space[4]
    estimates, errors, figures = results[0], results[1], results[2]
    responses, count = estimates.shape[0], estimates.shape[1]
    width = count + responses
    for k in range(1, len(left_out) and count):
        if left_out[fit, k - 1]:
            upper[0, k, k] = upper[1, k, k] = upper[0, 0, k] = upper[1, 0, k] = scaling[0, k] = 0.0
    figures[WEIGHT, fit] = upper[0, 0, 0]
    for k in range(1, width):
        if is_blurred(upper, scaling, k):
            figures[BLURRED, fit] = k
            return
    if upper[0, 0, 0] < MIN_WEIGHT:
        return
    rank, figures[RCOND, fit], figures[TOLERANCE, fit] = eliminate(
        upper, scaling, pivots, relation, intercept, count - 1, width, 0, width, rows
    )
    figures[RANK, fit] = rank
    for response in range(responses - 1, -1, -1):
        norm, noise = solve_response(upper, scaling, pivots, relation, count + response, coef)
        figures[NORM, fit], figures[NOISE, fit] = norm * (rank < rows), noise * (rank < rows)
        for k in range(count):
            is_known = pivots[INVERSE, k] != 0.0 and not math.isnan(noise)
            estimates[response, k, fit] = coef[0, k] if is_known else math.nan
    is_doubtful = rank < count - 1 + intercept or figures[TOLERANCE, fit] < NEARLY_REDUNDANT
    if not (len(errors) or is_doubtful):
        return
    variances = coef[0]
    _variances(space, count, variances)
    if is_doubtful and _mark_roles(space, variances, left_out, results[3], fit) and intercept:
        figures[RCOND, fit] = min(figures[RCOND, fit], CLEAR / 2)
    explained = 0.0
    for k in range(len(errors)):
        errors[k, fit] = math.sqrt(variances[k]) * scale_for(scaling[PEAK, k])
        explained += upper[0, k, count] * pivots[INVERSE, k] * upper[0, k, count] * (k > 0)
    figures[EXPLAINED, fit] = math.sqrt(explained) / scale_for(scaling[PEAK, count])


@inline
def _variances(space: Arrays, count: int, variances: np.ndarray) -> None:
    """The diagonal of (XᵀWX)⁻¹, in scaled units."""
    upper, scaling, pivots, relation, origin = space[0], space[1], space[2], space[3], space[5]
    for k in range(count):
        variances[k] = 0.0
    for first in range(0, count, LANES):
        stop = min(first + LANES, count)
        relate(upper, scaling, pivots, relation, first, stop, origin)
        store(relation, (0, 0, 0), load(origin, 0))
        for k in range(stop):
            variance = 0.0
            for j in range(first, stop):
                multiplier = relation[0, k, j - first]
                variance += multiplier * pivots[INVERSE, j] * multiplier
            variances[k] += variance


@part
def _mark_roles(
    space: Arrays, variances: np.ndarray, left_out: np.ndarray, roles: np.ndarray, fit: int
) -> bool:
    """Mark the columns in the relation of each one that is dropped or nearly redundant.

    The rules are those of `solvers.redundancy`. True if a column was dropped that was measured
    from too far away to tell, so that the fit needs its rows again.
    """
    upper, scaling, pivots, relation, origin = space[0], space[1], space[2], space[3], space[5]
    is_unsure = False
    for k in range(1, len(roles)):
        is_dropped, spread = pivots[INVERSE, k] == 0.0, pivots[SPREAD, k]
        if scaling[PEAK, k] == 0.0 or (len(left_out) > 0 and left_out[fit, k - 1]):
            continue
        if not (is_dropped or spread * pivots[INVERSE, k] > 1 / NEARLY_REDUNDANT):
            continue
        relate(upper, scaling, pivots, relation, k, k + 1, origin)
        if is_dropped:
            is_unsure |= CLEAR * pivots[elimination.NOISE, k] ** 2 > spread
            rounding = 0.0
            for i in range(k + 1):
                doubt = pivots[ROUNDING, i] + LOST * pivots[elimination.NOISE, i]
                rounding += abs(relation[0, i, 0]) * doubt
            relation[0, 0, 0] = origin[0]
            for i in range(k):
                if abs(relation[0, i, 0]) > rounding * math.sqrt(variances[i]):
                    roles[i, fit] |= ARBITRARY
        else:
            roles[k, fit] |= NEARLY
            for i in range(1, k):
                if relation[0, i, 0] ** 2 * pivots[SPREAD, i] > NEARLY_REDUNDANT * spread:
                    roles[i, fit] |= PARTNER
    return is_unsure


@bare_kernel
def solve_each(
    grams: np.ndarray,
    scalings: np.ndarray,
    rows: np.ndarray,
    space: Arrays,
    intercept: bool,
    left_out: np.ndarray,
    results: Arrays,
    start: int,
    stop: int,
) -> None:
    """`solve_one` on moments [start, stop) of a stack."""
    for fit in range(start, stop):
        copy(grams, scalings, fit, space[0], space[1])
        solve_one(space, intercept, rows[fit], left_out, results, fit)
