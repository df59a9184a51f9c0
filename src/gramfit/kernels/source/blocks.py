"""A few rows at a time in float64, so that all the steps on them find them in the cache.

A block is a flat matrix with a line for each column.
"""

from typing import Any

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source.compiling import allocating, inline, subroutine
from gramfit.kernels.source.layout import ADDRESS, STRIDE, aligned_empty, cell
from gramfit.kernels.source.reading import read_columns
from gramfit.kernels.source.tile import SIDE, column_start
from gramfit.kernels.source.vector import fma, load, load_column, prefetch, splat, store

ROWS = 128  # in a block
LINE = ROWS + 8  # lines a power of two apart would compete for one place in the cache
RUN = 4 * LANES  # rows whose sums stay in registers together
SPAN = 8  # columns whose sums do


@allocating
def new_block(lines: int) -> np.ndarray:
    """Zeros, as a flat array. Lines are added up to a multiple of `SPAN`."""
    block = aligned_empty((lines + -lines % SPAN) * LINE)
    block.fill(0.0)
    return block


@inline
def varying(layout: np.ndarray) -> int:
    """Where the constant columns begin that end a layout, such as weights that are all one."""
    stop = layout.shape[1]
    while stop and layout[STRIDE, stop - 1] == 0:
        stop -= 1
    return stop


@subroutine
def read_dense(
    x: np.ndarray, spare: np.ndarray, layout: np.ndarray, lines: np.ndarray, start: int, rows: int
) -> None:
    """Copy each described column to its line, with zeros to fill up its last vector.

    They pass through `spare`, a block with as many lines, as the panels of `read_columns`.
    """
    stop, last = varying(layout), rows - 1 - (rows - 1) % LANES
    read_columns(layout, 1, stop, start, rows, spare, LINE)
    for j in range(len(lines)):
        line, source = lines[j] * LINE, column_start(j, LINE)
        if 0 < j < stop:
            for row in range(0, rows, LANES):
                store(x, line + row, load(spare, source + row * SIDE))
        else:
            constant = splat(cell(layout, 0, j))
            for row in range(0, last, LANES):
                store(x, line + row, constant)
            store(x, line + last, load_column(layout[ADDRESS, j], 0, rows - last))


@inline
def fetch(ahead: np.ndarray, step: int, count: int) -> None:
    """Start to fetch the `count` addresses that fall to a step of some work, if any are left."""
    for at in range(step * count, min((step + 1) * count, len(ahead))):
        prefetch(ahead[np.uintp(at)])


@subroutine
def read_sparse(
    x: np.ndarray, width: int, starts: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> None:
    """Clear the first `width` lines, and write out some compressed rows there."""
    for at in range(0, width * LINE, LANES):
        store(x, at, splat(0.0))
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            x[np.uintp((columns[np.uintp(at)] + 1) * LINE + row)] = values[np.uintp(at)]


@inline
def four(block: np.ndarray, at: int, step: int) -> Any:
    return (
        load(block, at),
        load(block, at + step),
        load(block, at + 2 * step),
        load(block, at + 3 * step),
    )


@inline
def plus_multiple(sums: Any, factor: Any, four: Any) -> Any:
    return (
        fma(factor, four[0], sums[0]),
        fma(factor, four[1], sums[1]),
        fma(factor, four[2], sums[2]),
        fma(factor, four[3], sums[3]),
    )


@inline
def _store_run(block: np.ndarray, at: int, run: Any) -> None:
    store(block, at, run[0])
    store(block, at + LANES, run[1])
    store(block, at + 2 * LANES, run[2])
    store(block, at + 3 * LANES, run[3])


@allocating
def row_ends(multipliers: np.ndarray) -> np.ndarray:
    """Where the zeros begin that end each row. The matrix is nearly triangular."""
    ends = np.empty(len(multipliers), np.intp)
    for c in range(len(ends)):
        ends[c] = multipliers.shape[1]
        while ends[c] and multipliers[c, ends[c] - 1] == 0.0:
            ends[c] -= 1
    return ends


@subroutine
def multiply(
    z: np.ndarray, x: np.ndarray, rows: int, multipliers: np.ndarray, ends: np.ndarray
) -> None:
    """z[c] = the sum over j below ends[c] of multipliers[c, j] * x[j]."""
    zeros = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    for c in range(0, len(ends), 3):  # three lines at once; the last may be found repeatedly
        d, e = min(c + 1, len(ends) - 1), min(c + 2, len(ends) - 1)
        end = max(ends[c], ends[d], ends[e])
        for row in range(0, rows, RUN):
            first = second = third = zeros
            for j in range(end):
                run = four(x, j * LINE + row, LANES)
                first = plus_multiple(first, multipliers[np.uintp(c), np.uintp(j)], run)
                second = plus_multiple(second, multipliers[np.uintp(d), np.uintp(j)], run)
                third = plus_multiple(third, multipliers[np.uintp(e), np.uintp(j)], run)
            _store_run(z, c * LINE + row, first)
            _store_run(z, d * LINE + row, second)
            _store_run(z, e * LINE + row, third)


@subroutine
def write(out: np.ndarray, start: int, block: np.ndarray, rows: int) -> None:
    """Copy a line of the block to each row of `out`, from its column `start`."""
    for c in range(len(out)):
        target, line = out[c, start:], block[c * LINE :]
        for row in range(rows):
            target[row] = line[row]
