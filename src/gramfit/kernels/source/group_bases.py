"""Each group's orthogonal columns, and sums of products in them: `inference.basis` for many fits.

A row's label is the number of its group. A negative one is none.
"""

import numpy as np

from gramfit.kernels.arithmetic import DD, residual_share, scale_for
from gramfit.kernels.constants import INVERSE_PIVOT, LANES, PEAK, PIVOT_ROWS, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel, nonallocating_kernel
from gramfit.kernels.source.elimination import eliminate, regress_on_earlier
from gramfit.kernels.source.exact_columns import Columns, Described, exact_cell, laid_out
from gramfit.kernels.source.fit_arrays import copy_moments, fit_space, leave_out
from gramfit.kernels.source.layout import cell
from gramfit.kernels.source.signatures import (
    Bools2D,
    Floats1D,
    Floats2D,
    Floats3D,
    Floats4D,
    Ints1D,
    Out,
)
from gramfit.kernels.source.vector import address_of, load, prefetch, splat, store

_AHEAD = 8  # rows: the groups' arrays are far apart in memory

# The fields of `Bases`, in fitting/many/groups/bases.py.
Bases = tuple[Out[Floats4D], Out[Floats2D], Out[Floats3D], Out[Floats3D], Out[Floats1D]]


@kernel
def factor_groups(
    grams: Floats4D,
    scalings: Floats3D,
    rows: Ints1D,
    intercept: bool,
    left_out: Bools2D,
    bases: Bases,
    chosen: Ints1D,
) -> None:
    """In each of the `chosen` groups, regress every column on the kept columns before it."""
    multipliers, origins, frames, all_pivots, shares = bases
    count = multipliers.shape[2]
    width = count + 1
    space = fit_space(grams.shape[2], width)
    upper, scaling, pivots, auxiliary = space[:4]
    for group in chosen:
        copy_moments(grams, scalings, group, upper, scaling)
        leave_out(space, left_out, group)
        shares[group] = residual_share(upper, scaling, intercept)
        eliminate(
            upper, scaling, pivots, auxiliary, intercept, count - 1, width, 0, width, rows[group]
        )
        for first in range(0, count, LANES):
            stop, origin = min(first + LANES, count), origins[group, first:]
            regress_on_earlier(upper, scaling, pivots, auxiliary, first, stop, origin)
            for k in range(stop):
                store(multipliers, (group, 0, k, first), load(auxiliary, (0, k, 0)))
                store(multipliers, (group, 1, k, first), load(auxiliary, (1, k, 0)))
        for k in range(count):
            frames[group, 0, k] = scaling[SHIFT, k]
            frames[group, 1, k] = scale_for(scaling[PEAK, k])
            for i in range(PIVOT_ROWS):
                all_pivots[group, i, k] = pivots[i, k]


@kernel
def transform_by_group(
    described: Described,
    labels: Ints1D,
    multipliers: Floats4D,
    frames: Floats3D,
    lengths: Floats2D,
    z: Out[Floats2D],
    start: int,
    stop: int,
) -> None:
    """z = (([1, x] - shifts) * scales) @ multipliers * lengths, in double-double, for some rows."""
    count = multipliers.shape[2]
    columns = laid_out(described, count + 1)
    for row in range(start, stop):
        group, later = labels[row], max(labels[min(row + _AHEAD, stop - 1)], 0)
        prefetch(address_of(lengths, (later, 0)))
        for half in range(2):
            prefetch(address_of(frames, (later, half, 0)))
            for k in range(count):
                prefetch(address_of(multipliers, (later, half, k, 0)))
        if group >= 0:
            for first in range(0, count, LANES):
                high, low = _left_over(columns, row, group, multipliers, frames, first)
                store(z, (row, first), (high + low) * load(lengths, (group, first)))


@kernel
def leverage_complements(
    described: Described,
    labels: Ints1D,
    multipliers: Floats4D,
    frames: Floats3D,
    pivots: Floats3D,
    complements: Out[Floats1D],
) -> None:
    """1 - h = 1 - w Σ left² / pivot, in double-double. The weights are described last."""
    count = multipliers.shape[2]
    columns, squares = laid_out(described, count + 1), np.empty((2, 1, multipliers.shape[3]))
    for row in range(len(labels)):
        group, minus_weight = labels[row], (-cell(columns[0], row, count + 1), 0.0)
        for first in range(0, count, LANES):
            left = dd.two_sum(*_left_over(columns, row, group, multipliers, frames, first))
            dd.set_entries(squares, 0, first, dd.multiply(left, left))
        total = 1.0, 0.0
        for k in range(count):
            inverse = pivots[group, INVERSE_PIVOT, k], pivots[group, INVERSE_PIVOT + 1, k]
            share = dd.multiply(inverse, dd.entry(squares, 0, k))
            total = dd.add(total, dd.multiply(minus_weight, share))
        complements[row] = total[0]


@inline
def _left_over(
    columns: Columns, row: int, group: int, multipliers: np.ndarray, frames: np.ndarray, first: int
) -> DD:
    """What is left of a vector of a row's columns, from `first` on, after the earlier ones."""
    total = splat(0.0), splat(0.0)
    for k in range(min(first + LANES, multipliers.shape[2])):
        shift, scale = frames[group, 0, k], frames[group, 1, k]
        high, low = exact_cell(columns, row, k)
        x = dd.add_term((high * scale, low * scale), (-shift * scale, 0.0))
        a = load(multipliers, (group, 0, k, first)), load(multipliers, (group, 1, k, first))
        total = dd.add_term(total, dd.multiply(x, a))
    return total


@nonallocating_kernel
def add_products_by_group(
    left: Floats2D, right: Floats2D, weights: Floats1D, labels: Ints1D, sums: Out[Floats3D]
) -> None:
    """sums[label] += weight · left rightᵀ, for each row. `right` is whole vectors wide."""
    for row in range(len(labels)):
        group, later = labels[row], labels[min(row + _AHEAD, len(labels) - 1)]
        for i in range(sums.shape[1]):
            prefetch(address_of(sums, (later, i, 0)))
            factor = weights[row] * left[row, i]
            for j in range(0, sums.shape[2], LANES):
                term = factor * load(right, (row, j))
                store(sums, (group, i, j), load(sums, (group, i, j)) + term)
