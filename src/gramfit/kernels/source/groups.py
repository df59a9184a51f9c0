"""The Gram pass for rows that are labelled with their group's number. A negative one is none."""

import numpy as np

from gramfit.kernels.constants import BLOCK_ROWS
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel
from gramfit.kernels.source.gram import accumulate
from gramfit.kernels.source.layout import cell, lay_out
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Floats4D, Ints1D, Out
from gramfit.kernels.source.vector import address_of, prefetch

_SCANNED = 1024  # labels at a time
_AHEAD = 12  # rows: the groups' rooms are far apart in memory


@kernel
def count_labels(labels: Ints1D, counts: Out[Ints1D]) -> None:
    for label in labels:
        if label >= 0:
            counts[label] += 1


@kernel
def accumulate_groups(
    grams: Out[Floats4D],
    scalings: Out[Floats3D],
    description: Ints1D,
    labels: Ints1D,
    counts: Ints1D,
    first: int,
    stop: int,
    buffer: Out[Floats1D],
    weights: Out[Floats1D] | None,
) -> None:
    """`accumulate` the rows of each of groups [first, stop), which must all be valid.

    They collect in `buffer`, where each group has room for a block of its `counts` rows.
    """
    layout = np.empty((2, grams.shape[2] + 1), np.intp)
    width = lay_out(description, layout) - 1
    places, block = np.empty((stop, 3), np.intp), np.empty(8, np.intp)
    end = 0
    for group in range(first, stop):  # where its room begins, the rows in it, and those to come
        places[group, 0], places[group, 1], places[group, 2] = end, 0, counts[group]
        end += min(counts[group], BLOCK_ROWS) * width
    for at in range(4):  # `block` describes the ones, and then one group's rows in the buffer
        block[at] = description[at]
    block[5], block[6], block[7] = 8 * width, 8, width
    chosen = np.empty(_SCANNED, np.intp)
    for start in range(0, len(labels), _SCANNED):
        found = 0
        for row in range(start, min(start + _SCANNED, len(labels))):  # no branch to mispredict
            chosen[found] = row
            found += (labels[row] >= first) & (labels[row] < stop)
        for k in range(found):
            later = labels[chosen[min(k + _AHEAD, found - 1)]]
            prefetch(address_of(buffer, places[later, 0] + (places[later, 1] + 1) * width))
            row = chosen[k]
            group = labels[row]
            room, held, coming = places[group, 0], places[group, 1], places[group, 2]
            for j in range(width):
                buffer[room + held * width + j] = cell(layout, row, j + 1)
            places[group, 1], places[group, 2] = (held + 1) % BLOCK_ROWS, coming - 1
            if held + 1 == BLOCK_ROWS or coming == 1:
                block[4] = address_of(buffer, room)
                accumulate(grams[group], scalings[group], block, held + 1, weights)


@kernel
def group_residuals(
    description: Ints1D, labels: Ints1D, coef: Floats3D, parts: Out[Floats2D], start: int, stop: int
) -> None:
    """The last column described, less the others times coef[group], in two parts, for some rows."""
    count = coef.shape[2]
    layout = np.empty((2, count + 1), np.intp)
    lay_out(description, layout)
    for row in range(start, stop):
        group = labels[row]
        if group >= 0:
            total = cell(layout, row, count), 0.0
            for j in range(count):
                minus = -coef[group, 0, j], -coef[group, 1, j]
                total = dd.add(total, dd.multiply(minus, (cell(layout, row, j), 0.0)))
            parts[0, row], parts[1, row] = total
