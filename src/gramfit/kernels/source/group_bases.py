"""Each group's orthogonal columns, and sums of products in them: `inference.basis` for many fits.

A row's label is the number of its group. A negative one is none.
"""

import numpy as np

from gramfit.kernels.arithmetic import residual_share, scale_for
from gramfit.kernels.constants import LANES, PEAK, PIVOT_ROWS, SCALING_ROWS, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel, nonallocating_kernel
from gramfit.kernels.source.elimination import eliminate, regress_on_earlier
from gramfit.kernels.source.exact_columns import Described, exact_cell, laid_out
from gramfit.kernels.source.fits import copy_moments, leave_out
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
    size, count = grams.shape[2], multipliers.shape[2]
    upper, scaling = np.zeros((2, size, size)), np.empty((SCALING_ROWS, size))
    pivots, auxiliary = np.empty((PIVOT_ROWS, size)), np.empty((2, size, LANES))
    for group in chosen:
        copy_moments(grams, scalings, group, upper, scaling)
        leave_out(upper, scaling, left_out, group)
        shares[group], width = residual_share(upper, scaling, intercept), count + 1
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
            frames[group, 0, k], frames[group, 1, k] = (
                scaling[SHIFT, k],
                scale_for(scaling[PEAK, k]),
            )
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
        for first in range(0, count if group >= 0 else 0, LANES):
            total = splat(0.0), splat(0.0)
            for k in range(min(first + LANES, count)):
                shift, scale = frames[group, 0, k], frames[group, 1, k]
                high, low = exact_cell(columns, row, k)
                x = dd.add_term((high * scale, low * scale), (-shift * scale, 0.0))
                a = load(multipliers, (group, 0, k, first)), load(multipliers, (group, 1, k, first))
                total = dd.add_term(total, dd.multiply(x, a))
            store(z, (row, first), (total[0] + total[1]) * load(lengths, (group, first)))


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
