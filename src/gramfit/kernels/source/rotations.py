"""Hard windows, by Givens rotations without square roots (Gentleman, 1973), in double-double.

Moments square the condition number, and lose what lies far from their centre. Rotations do neither,
at a few times the cost. They keep the factor itself, G = RᵀDR with R unit upper triangular, in the
place of the Gram matrix and with D on its diagonal. Columns are scaled but not shifted: the first
row of R holds their means.

A factor stands for as many rows as it has columns, those of R with the weights D. So factors
merge, change their scales and drop a column in one way: by rotating such rows in.
"""

import math

import numpy as np

from gramfit.kernels.arithmetic import DD, scale_for
from gramfit.kernels.constants import (
    COLUMN_NOISE,
    FIT_RANK,
    FIT_RCOND,
    FIT_RESIDUAL_NORM,
    FIT_WEIGHT,
    FRACTION,
    INVERSE_PIVOT,
    LANES,
    NEARLY_COLLINEAR,
    ONE_PASS_RCOND,
    PEAK,
    SHIFT,
    SQUARED_WEIGHTS,
)
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, subroutine
from gramfit.kernels.source.elimination import eliminate
from gramfit.kernels.source.fit_arrays import Results, Space, is_left_out
from gramfit.kernels.source.fits import mark_roles, write_errors, write_estimates

_NEGLIGIBLE = 1e-290  # a pivot, far below `elimination.TINY`
_ROUNDING = 1e-30  # what rotations leave of terms that cancel, over the root of their number


@subroutine
def rotate_row(
    factor: np.ndarray, scaling: np.ndarray, width: int, weight: float, z: np.ndarray
) -> None:
    """Add the row in z[:, 0] to a factor."""
    for j in range(1, width):
        x, low = dd.entry(z, 0, j)
        _raise_peak(factor, scaling, width, j, abs(x), z)
        scaling[FRACTION, j] = max(scaling[FRACTION, j], abs(x - np.rint(x)), abs(low))
    for j in range(width):
        scale = scale_for(scaling[PEAK, j])
        dd.set_entry(z, 1, j, (z[0, 0, j] * scale, z[1, 0, j] * scale))
    scaling[SQUARED_WEIGHTS] += weight * weight
    _rotate(factor, width, 0, (weight, 0.0), z)


@subroutine
def merge_factors(
    factor: np.ndarray,
    scaling: np.ndarray,
    other: np.ndarray,
    other_scaling: np.ndarray,
    width: int,
    share: float,
    z: np.ndarray,
) -> None:
    """Add another factor's rows, with their weights times `share`."""
    for j in range(1, width):
        _raise_peak(factor, scaling, width, j, other_scaling[PEAK, j], z)
        scaling[FRACTION, j] = max(scaling[FRACTION, j], other_scaling[FRACTION, j])
    scaling[SQUARED_WEIGHTS] += share * share * other_scaling[SQUARED_WEIGHTS]
    # The last rows go first: they may bring the only pivots that tiny entries above can move.
    for k in range(width - 1, -1, -1):
        weight = dd.multiply((share, 0.0), _take_row(other, k, z))
        for j in range(k, width):
            scale, old = scale_for(scaling[PEAK, j]), scale_for(other_scaling[PEAK, j])
            if scale != old:
                dd.set_entry(z, 1, j, dd.multiply((scale / old, 0.0), dd.entry(z, 1, j)))
        _rotate(factor, width, k, weight, z)


@inline
def fade_factor(factor: np.ndarray, scaling: np.ndarray, width: int, share: float) -> None:
    """Multiply every weight by `share`."""
    for k in range(width):
        dd.set_entry(factor, k, k, dd.multiply((share, 0.0), dd.entry(factor, k, k)))
    scaling[SQUARED_WEIGHTS] *= share * share


@subroutine
def _rotate(factor: np.ndarray, width: int, first: int, weight: DD, z: np.ndarray) -> None:
    """Rotate in the row x = z[:, 1], which is zero before column `first`.

    Step k makes x[k] zero. With r and d for row k of R and D, and w the weight:

        x' = x - x[k] r,    d' = d + w x[k]²,    w' = w d / d',    r' = r + x' w x[k] / d'

    That r' cancels if the new row outweighs the old. It is then (x - x' d / d') / x[k].
    """
    for k in range(first, width):
        lead, pivot = dd.entry(z, 1, k), dd.entry(factor, k, k)
        weighted = dd.multiply(weight, lead)
        term = dd.multiply(weighted, lead)
        # A term that is nothing beside the pivot may yet have a lead that moves the row of R.
        if weighted[0] == 0.0 or not pivot[0] + term[0] > _NEGLIGIBLE:
            dd.set_entry(z, 1, k, (0.0, 0.0))
            continue
        total = dd.add(pivot, term)
        inverse = dd.reciprocal(total)
        kept, outweighs = dd.multiply(pivot, inverse), term[0] > pivot[0]
        if outweighs:
            inverse, weighted = dd.reciprocal(lead), (-kept[0], -kept[1])
        gain = dd.multiply(weighted, inverse)
        dd.set_entry(factor, k, k, (1.0, 0.0))
        j = k - k % LANES
        while j < width:
            r, x = dd.entries(factor, k, j), dd.entries(z, 1, j)
            left = dd.add(x, dd.multiply((-lead[0], -lead[1]), r))
            base = dd.multiply(inverse, x) if outweighs else r
            dd.set_entries(factor, k, j, dd.add(base, dd.multiply(gain, left)))
            dd.set_entries(z, 1, j, left)
            j += LANES
        dd.set_entry(factor, k, k, total)
        weight = dd.multiply(weight, kept)


@inline
def _take_row(factor: np.ndarray, k: int, z: np.ndarray) -> DD:
    """Put row k of R in z[:, 1], and return its weight."""
    for j in range(k - k % LANES, factor.shape[2], LANES):
        dd.set_entries(z, 1, j, dd.entries(factor, k, j))
    dd.set_entry(z, 1, k, (1.0, 0.0))
    return dd.entry(factor, k, k)


@inline
def _raise_peak(
    factor: np.ndarray, scaling: np.ndarray, width: int, j: int, peak: float, z: np.ndarray
) -> None:
    """Let column j hold values up to `peak`."""
    old = scaling[PEAK, j]
    if peak > old:
        scaling[PEAK, j] = peak
        if scale_for(peak) != scale_for(old):
            _rescale(factor, width, j, scale_for(peak) / scale_for(old), z)


@subroutine
def _rescale(factor: np.ndarray, width: int, j: int, ratio: float, z: np.ndarray) -> None:
    """Multiply column j by `ratio`. Its row would lose its unit diagonal, so it goes in again."""
    for i in range(j):
        dd.set_entry(factor, i, j, dd.multiply((ratio, 0.0), dd.entry(factor, i, j)))
    weight = _take_row(factor, j, z)
    for i in range(j, width):
        dd.set_entry(factor, j, i, (0.0, 0.0))
    z[0, 1, j] = ratio
    _rotate(factor, width, j, weight, z)


@subroutine
def choose_rank(
    space: Space, intercept: bool, rows: int, left_out: np.ndarray, fit: int, z: np.ndarray
) -> tuple[int, float]:
    """Turn the factor in `space` into what `eliminate` makes of moments, by the same rules.

    Returns the rank and the least tolerance.
    """
    upper, scaling, pivots, auxiliary, coef = space[:5]
    width, weight = space.width, dd.entry(upper, 0, 0)
    if not intercept:
        _take_row(upper, 0, z)
    # The first step of `eliminate` reads the Gram matrix's first row and diagonal, so those are
    # made here, about the means. Meanwhile D waits in `coef`.
    for j in range(width - 1, 0, -1):
        coef[0, j], coef[1, j] = dd.entry(upper, j, j)
        centre = upper[0, 0, j] * intercept
        scaling[SHIFT, j] = centre / scale_for(scaling[PEAK, j])
        dd.set_entry(upper, 0, j, dd.add(dd.entry(upper, 0, j), (-centre, 0.0)))
        for k in range(j):
            upper[0, j, j] += upper[0, k, k] * upper[0, k, j] * upper[0, k, j]
    _times_pivot(upper, 0, width)
    rank, _, tolerance = eliminate(
        upper, scaling, pivots, auxiliary, intercept, width - 2, width, 0, 1, rows
    )
    for j in range(1, width):
        dd.set_entry(upper, j, j, (coef[0, j], coef[1, j]))
    for k in range(1, width):
        if pivots[INVERSE_PIVOT, k - 1] == 0.0:  # what a dropped column explained goes to the rest
            dd.set_entry(z, 1, k - 1, (0.0, 0.0))
            _rotate(upper, width, k, weight, z)
        weight = _take_row(upper, k, z)
        _times_pivot(upper, k, width)
        if k < width - 1 and not is_left_out(left_out, fit, k):
            kept, _, least = eliminate(
                upper, scaling, pivots, auxiliary, intercept, k, width, k, k + 1, rows - rank
            )
            rank, tolerance = rank + kept, min(tolerance, least)
    return rank, tolerance


@inline
def _times_pivot(upper: np.ndarray, k: int, width: int) -> None:
    """Turn a row of R into one of U = DR."""
    for j in range(k + 1, width):
        dd.set_entry(upper, k, j, dd.multiply(dd.entry(upper, k, k), dd.entry(upper, k, j)))


@subroutine
def solve_factor(
    space: Space,
    intercept: bool,
    rows: int,
    left_out: np.ndarray,
    results: Results,
    fit: int,
    z: np.ndarray,
) -> None:
    """`solve_one` for a factor. Its fit needs no refining."""
    figures = results.figures
    rank, tolerance = choose_rank(space, intercept, rows, left_out, fit, z)
    figures[FIT_WEIGHT, fit], figures[FIT_RCOND, fit] = space.upper[0, 0, 0], ONE_PASS_RCOND
    figures[FIT_RANK, fit] = rank
    write_estimates(space, rank < rows, results, fit)
    write_errors(space, results, fit)
    _without_rounding(space, rows, results, fit)
    if rank < space.width - 2 + intercept or tolerance < NEARLY_COLLINEAR:
        mark_roles(space, left_out, results.roles, fit)


@inline
def _without_rounding(space: Space, rows: int, results: Results, fit: int) -> None:
    """Set to zero what is only our own rounding, so that a perfect fit shows as one."""
    estimates, figures = results.estimates[0], results.figures
    size = _norm(space, len(estimates))
    for k in range(len(estimates)):
        if not math.isnan(estimates[k, fit]):
            size += abs(estimates[k, fit]) * _norm(space, k)
    error = _ROUNDING * math.sqrt(100.0 + rows) * size
    if not figures[FIT_RESIDUAL_NORM, fit] <= error < math.inf:
        return
    figures[FIT_RESIDUAL_NORM, fit] = 0.0
    for k in range(len(estimates)):
        unit_error = math.sqrt(space.variances[k]) * scale_for(space.scaling[PEAK, k])
        # It is zero if rounding could explain it, and no row's fit would change in float64.
        peak = space.scaling[PEAK, k] if k else 1.0
        unseen = 2.0**-53 * size / (peak * math.sqrt(space.upper[0, 0, 0]))
        if abs(estimates[k, fit]) <= min(error * unit_error, unseen):
            estimates[k, fit] = space.coef[1, k] = 0.0


@inline
def _norm(space: Space, j: int) -> float:
    """Of a column about zero, in its own units."""
    scaling, weight = space.scaling, space.upper[0, 0, 0]
    spread = space.pivots[COLUMN_NOISE, j] / scale_for(scaling[PEAK, j])
    return spread + abs(scaling[SHIFT, j]) * math.sqrt(weight)
