"""The solver of `cholesky`, called on many small moments in turn.

Each result has a last axis with a place for each fit, so that the columns of a table are
contiguous.
"""

import math

import numpy as np

from gramfit.kernels.cholesky import INVERSE, eliminate, relate, solve_target
from gramfit.kernels.compiling import bare_kernel, inline, part
from gramfit.kernels.frame import FRAME_ROWS, PEAK, scale_for
from gramfit.kernels.vector import LANES, load, store

# The rows of `figures`.
WEIGHT, RANK, CLARITY, TOLERANCE, NORM, NOISE, EXPLAINED = range(7)
FIGURES = 7

Arrays = tuple[np.ndarray, ...]


@inline
def copy(
    grams: np.ndarray, frames: np.ndarray, source: int, gram: np.ndarray, frame: np.ndarray
) -> None:
    """Copy one of a stack of moments."""
    for j in range(0, gram.shape[1], LANES):
        for i in range(j + LANES):
            store(gram, (0, i, j), load(grams, (source, 0, i, j)))
            store(gram, (1, i, j), load(grams, (source, 1, i, j)))
        for i in range(FRAME_ROWS):
            store(frame, (i, j), load(frames, (source, i, j)))


@part
def solve_one(
    space: Arrays, intercept: bool, rows: int, left_out: np.ndarray, results: Arrays, fit: int
) -> None:
    """Solve the moments in `space`, and spoil them. `left_out` marks predictors, or is empty.

    `results` are the coefficients by target, NaN where aliased; the roots of the diagonal of
    (XᵀWX)⁻¹, unless there is no room for them; and the figures, of the first target.
    """
    upper, frame, pivots, relation, coef, origin = (
        space[0],
        space[1],
        space[2],
        space[3],
        space[4],
        space[5],
    )
    estimates, errors, figures = results[0], results[1], results[2]
    targets, count = estimates.shape[0], estimates.shape[1]
    width = count + targets
    for k in range(1, len(left_out) and count):
        if left_out[fit, k - 1]:
            upper[0, k, k] = upper[1, k, k] = upper[0, 0, k] = upper[1, 0, k] = frame[0, k] = 0.0
    figures[WEIGHT, fit] = upper[0, 0, 0]
    rank, figures[CLARITY, fit], figures[TOLERANCE, fit] = eliminate(
        upper, frame, pivots, relation, intercept, count - 1, width, 0, width, rows
    )
    figures[RANK, fit] = rank
    for target in range(targets - 1, -1, -1):
        norm, noise = solve_target(upper, frame, pivots, relation, count + target, coef)
        figures[NORM, fit], figures[NOISE, fit] = norm * (rank < rows), noise * (rank < rows)
        for k in range(count):
            is_known = pivots[INVERSE, k] != 0.0 and not math.isnan(noise)
            estimates[target, k, fit] = coef[0, k] if is_known else math.nan
    if not len(errors):
        return
    explained = 0.0
    for k in range(count):
        errors[k, fit] = 0.0
        explained += upper[0, k, count] * pivots[INVERSE, k] * upper[0, k, count] * (k > 0)
    figures[EXPLAINED, fit] = math.sqrt(explained) / scale_for(frame[PEAK, count])
    for first in range(0, count, LANES):
        stop = min(first + LANES, count)
        relate(upper, frame, pivots, relation, first, stop, origin)
        store(relation, (0, 0, 0), load(origin, 0))
        for k in range(stop):
            variance = 0.0
            for j in range(first, stop):
                multiplier = relation[0, k, j - first]
                variance += multiplier * pivots[INVERSE, j] * multiplier
            errors[k, fit] += variance
    for k in range(count):
        errors[k, fit] = math.sqrt(errors[k, fit]) * scale_for(frame[PEAK, k])


@bare_kernel
def solve_each(
    grams: np.ndarray,
    frames: np.ndarray,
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
        copy(grams, frames, fit, space[0], space[1])
        solve_one(space, intercept, rows[fit], left_out, results, fit)
