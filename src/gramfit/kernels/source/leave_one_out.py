"""Ridge's leave-one-out residuals. `estimators.tuning.leave_one_out` has the method."""

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source.blocks import (
    LINE,
    ROWS,
    fetch,
    multiply,
    new_block,
    read_dense,
    read_sparse,
    row_ends,
    varying,
    write,
)
from gramfit.kernels.source.compiling import kernel
from gramfit.kernels.source.layout import ADDRESS, lay_out
from gramfit.kernels.source.reading import advance, plan_prefetch
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Int32s1D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load, splat, store, total


@kernel
def left_out_residuals(
    description: Ints1D,
    lines: Ints1D,
    starts: Ints1D,
    columns: Int32s1D,
    values: Floats1D,
    first: int,
    stop: int,
    shifts: Floats1D,
    multipliers: Floats2D,
    inverses: Floats2D,
    coef: Floats3D,
    squares: Out[Floats2D],
    residuals: Out[Floats3D],
) -> None:
    """For each response and alpha, e = (y - coef · z) / (1 - w inverses · z²), and squares += w e².

    The columns [1, X, y, w] are given as to `transform_rows`. All but w are taken less their
    shifts, and z = multipliers · [1, X]. `residuals` gets each e, unless it has room for no alphas.
    """
    (rank, count), (responses, alphas) = multipliers.shape, squares.shape
    ends, whole = row_ends(multipliers), np.empty(alphas, np.intp)
    whole.fill(rank)
    layout = np.empty((2, len(lines)), np.intp)
    lay_out(description, layout)
    x, z = new_block(len(shifts) + 1), new_block(len(shifts) + 1)
    fits, leverages = new_block(alphas), new_block(alphas)
    weights = x[len(shifts) * LINE :]
    plan, planned = plan_prefetch(layout, varying(layout), ROWS, stop - first)
    share = 3 * planned // rank + 1
    for start in range(first, stop, ROWS):
        rows = min(ROWS, stop - start)
        if len(starts):
            read_sparse(x, count, starts[start : start + rows + 1], columns, values)
        read_dense(x, z, layout, lines, start - first, rows)
        for j in range(1, len(shifts)):
            for row in range(0, rows, LANES):  # past the last row, the ones are zeros
                store(x, j * LINE + row, load(x, j * LINE + row) - shifts[j] * load(x, row))
        advance(plan, planned)
        for c in range(0, rank, 3):  # in steps, so that the next block is fetched meanwhile
            fetch(plan[ADDRESS, :planned], c // 3, share)
            multiply(z[c * LINE :], x, rows, multipliers[c : c + 3], ends[c : c + 3])
        for at in range(0, rank * LINE, LANES):  # the squares take the place of [1, X]
            store(x, at, load(z, at) * load(z, at))
        multiply(leverages, x, rows, inverses, whole)
        for k in range(responses):
            multiply(fits, z, rows, coef[k], whole)
            for alpha in range(alphas):
                sums = splat(0.0)
                for row in range(0, rows, LANES):
                    at, w = alpha * LINE + row, load(weights, row)
                    error = load(x, (count + k) * LINE + row) - load(fits, at)
                    error = error / (1.0 - w * load(leverages, at))
                    sums = fma(w * error, error, sums)
                    store(fits, at, error)
                squares[k, alpha] += total(sums)
            write(residuals[k], start, fits, rows)
