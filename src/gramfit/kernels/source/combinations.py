"""Linear combinations of columns in double-double: fitted values and residuals."""

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel, nonallocating_kernel
from gramfit.kernels.source.layout import ADDRESS, STRIDE, aligned_empty, lay_out
from gramfit.kernels.source.reading import advance, plan_prefetch, read_columns
from gramfit.kernels.source.signatures import (
    Floats1D,
    Floats2D,
    Floats3D,
    Int32s1D,
    Ints1D,
    Out,
    Strided,
)
from gramfit.kernels.source.tile import SIDE, column_start
from gramfit.kernels.source.vector import address_of, load, load_column, prefetch, splat, store

_BLOCK = 64


@kernel
def linear_combination(
    description: Ints1D,
    rows: int,
    coef: Floats2D,
    centre: Floats1D,
    high: Out[Floats1D],
    low: Out[Floats1D],
) -> None:
    """Set (high, low) to the sum of coef[:, j] * (column j - centre[j]), column 0 being ones."""
    layout = np.empty((2, len(centre)), np.intp)
    lay_out(description, layout)
    sums, panels = np.empty((2, _BLOCK)), aligned_empty((len(centre) + SIDE) * _BLOCK)
    copied = len(centre)
    while copied > 1 and layout[STRIDE, copied - 1] == 8:  # these are read where they lie
        copied -= 1
    plan, lines = plan_prefetch(layout, len(centre), _BLOCK, rows)
    for start in range(0, rows, _BLOCK):
        block = min(_BLOCK, rows - start)
        read_columns(layout, 1, copied, start, block, panels, _BLOCK)
        advance(plan, lines)
        for at in range(0, block, LANES):
            store(sums, (0, at), splat(coef[0, 0]))
            store(sums, (1, at), splat(coef[1, 0]))
        for j in range(1, len(centre)):
            slope, minus = (coef[0, j], coef[1, j]), -centre[j]
            address, step = layout[ADDRESS, j] + 8 * start, 8
            if j < copied:
                address, step = address_of(panels, column_start(j, _BLOCK)), 8 * SIDE
            for at in range(0, block, LANES):
                prefetch(plan[ADDRESS, np.uintp(min(((j - 1) * _BLOCK + at) // LANES, lines - 1))])
                x = load_column(address + at * step, 8, block - at)
                if minus == 0.0:
                    term = dd.multiply(slope, (x, 0.0))
                else:
                    term = dd.multiply(slope, dd.two_sum(x, minus))
                total = dd.add_term((load(sums, (0, at)), load(sums, (1, at))), term)
                store(sums, (0, at), total[0])
                store(sums, (1, at), total[1])
        for row in range(block):
            high[start + row], low[start + row] = dd.two_sum(sums[0, row], sums[1, row])


@kernel
def add_sparse_combination(
    starts: Ints1D,
    columns: Int32s1D,
    values: Floats1D,
    coef: Floats2D,
    centre: Floats1D,
    high: Out[Floats1D],
    low: Out[Floats1D],
) -> None:
    """Add the same sum over sparse columns. `centre` is zero for all the others."""
    offset = 0.0, 0.0
    for j in range(len(centre)):
        offset = dd.add(offset, dd.multiply((coef[0, j], coef[1, j]), (-centre[j], 0.0)))
    for row in range(len(starts) - 1):
        total = dd.add_term((high[row], low[row]), offset)
        for at in range(starts[row] - starts[0], starts[row + 1] - starts[0]):
            j = columns[at] + 1
            total = dd.add_term(total, dd.multiply((coef[0, j], coef[1, j]), (values[at], 0.0)))
        high[row], low[row] = dd.two_sum(total[0], total[1])


@nonallocating_kernel
def combine_rows(multipliers: Strided[Floats3D], rows: Floats3D, out: Out[Floats3D]) -> None:
    """Add multipliersᵀ @ rows to `out`, which is zero. Most multipliers are, and cost nothing."""
    for i in range(out.shape[1]):
        for k in range(rows.shape[1]):
            if multipliers[0, k, i] != 0.0:
                factor = dd.entry(multipliers, k, i)
                for j in range(out.shape[2]):
                    term = dd.multiply(factor, dd.entry(rows, k, j))
                    dd.set_entry(out, i, j, dd.add_term(dd.entry(out, i, j), term))
        for j in range(out.shape[2]):
            dd.set_entry(out, i, j, dd.two_sum(out[0, i, j], out[1, i, j]))


@nonallocating_kernel
def mirror(gram: Floats3D, out: Out[Floats3D]) -> None:
    """The leading part of a Gram matrix, normalised, with both its triangles."""
    for i in range(out.shape[1]):
        for j in range(i, out.shape[1]):
            value = dd.two_sum(gram[0, i, j], gram[1, i, j])
            dd.set_entry(out, i, j, value)
            dd.set_entry(out, j, i, value)
