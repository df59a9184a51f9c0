"""Sums about any centre, a row at a time, with each difference from it kept in two parts.

The tiles are several times quicker, but can shift a column only where the subtraction is exact.
That leaves a column far from its mean if a few rows hold nearly all the weight, or if it is
sparse. Such a column is *off centre*, and its rows are summed again here.
"""

import numpy as np

from gramfit.kernels.arithmetic import centred_squares, scale_for
from gramfit.kernels.constants import EARLIER_SQUARES, FRACTION, LANES, PEAK, SHIFT, SQUARED_WEIGHTS
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline, kernel
from gramfit.kernels.source.exact_columns import Described, exact_cell, laid_out
from gramfit.kernels.source.layout import cell
from gramfit.kernels.source.scaling import raise_peak
from gramfit.kernels.source.signatures import Bools2D, Floats3D, Floats4D, Ints1D, Out
from gramfit.kernels.source.vector import larger, load, nearest_whole, store

Stack = tuple[Out[Ints1D], Out[Floats4D], Out[Floats3D]]  # each group's rows, gram and scaling

_OFF_CENTRE = 1e4  # centring such sums afterwards would cancel four of their digits


@inline
def is_off_centre(gram: np.ndarray, scaling: np.ndarray, j: int) -> bool:
    all_ones = scaling[PEAK, j] == 1.0 and gram[0, 0, j] == gram[0, 0, 0]
    summed = gram[0, j, j] + scaling[EARLIER_SQUARES, j]
    return bool(summed > _OFF_CENTRE * abs(centred_squares(gram, j)) and not all_ones)


@kernel
def mark_off_centre(grams: Floats4D, scalings: Floats3D, marks: Out[Bools2D]) -> int:
    """Set marks[i, j] if column j is off centre in moments i of a stack. Returns how many are."""
    found = 0
    for i in range(len(marks)):
        for j in range(1, marks.shape[1]):
            marks[i, j] = is_off_centre(grams[i], scalings[i], j)
            found += marks[i, j]
    return found


@inline
def _centre_row(
    gram: np.ndarray, scaling: np.ndarray, layout: np.ndarray, width: int, row: int, z: np.ndarray
) -> None:
    """Put a row in z[:, 1], shifted and scaled as the moments are. `z` is zero past `width`."""
    for j in range(width):
        z[0, 0, j] = x = cell(layout, row, j)
        if j and abs(x) > scaling[PEAK, j]:
            raise_peak(gram, scaling, j, abs(x))
        z[1, 0, j] = scale_for(scaling[PEAK, j])
    for j in range(0, width, LANES):
        values, scales = dd.entries(z, 0, j)
        fraction = abs(values - nearest_whole(values))
        store(scaling, (FRACTION, j), larger(load(scaling, (FRACTION, j)), fraction))
        dd.set_entries(z, 1, j, dd.two_sum(values * scales, -load(scaling, (SHIFT, j)) * scales))


@inline
def _add_products(
    gram: np.ndarray, scaling: np.ndarray, width: int, weight: float, z: np.ndarray
) -> None:
    """Add the row in z[:, 1] to the moments."""
    scaling[SQUARED_WEIGHTS] += weight * weight
    for j in range(0, width, LANES):
        weighted = dd.multiply((weight, 0.0), dd.entries(z, 1, j))
        for i in range(min(j + LANES, width)):
            dd.add_to_entries(gram, i, j, dd.multiply(dd.entry(z, 1, i), weighted))


@kernel
def accumulate_exactly(
    stack: Stack, described: Described, width: int, labels: Ints1D, groups: tuple[int, int]
) -> None:
    """Add valid rows one at a time, in double-double. The last column described has the weights.

    A group with no rows so far is measured from its first.
    """
    rows, grams, scalings = stack
    columns, z = laid_out(described, width), np.zeros((2, 2, grams.shape[2]))
    layout = columns[0]
    for row in range(len(labels)):
        group = labels[row]
        if not (groups[0] <= group < groups[1] and cell(layout, row, width) > 0.0):
            continue
        gram, scaling = grams[group], scalings[group]
        for j in range(1, 0 if rows[group] else width):
            scaling[SHIFT, j] = cell(layout, row, j)
        rows[group] += 1
        _centre_row(gram, scaling, layout, width, row, z)
        for j in range(1, width):
            low = exact_cell(columns, row, j)[1]
            if low != 0.0:
                dd.add_to_entry(z, 1, j, (low * scale_for(scaling[PEAK, j]), 0.0))
                scaling[FRACTION, j] = 1.0  # a product that was rounded to a whole number isn't one
        _add_products(gram, scaling, width, cell(layout, row, width), z)
