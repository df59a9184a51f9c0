"""Fits to subsets of the columns, from the Cholesky factor of them all, in double-double.

A `factor` is the U of `elimination`, with the response last and a zero pivot for a dropped column.
The Gram matrix is the sum over its rows u of uᵀu / pivot. So to take a column out is to add its row
to the factor of the later columns, which Gentleman's square-root-free Givens rotations do. They
subtract no sums of squares, and so lose no digits however many columns go.

`floors` has, for each dropped column, the sum of squares that rounding could leave of it. It gets a
pivot when the loss of an earlier column leaves more than that.
"""

import math

import numpy as np

from gramfit.kernels.arithmetic import DD
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel, subroutine
from gramfit.kernels.source.signatures import Floats1D, Floats3D, Floats4D, Ints1D, Ints2D, Out

_NEW, _TRIED_WITH, _TRIED_BOTH = range(3)  # how far the search is with a term


@subroutine
def _add_row(
    factor: np.ndarray, floors: np.ndarray, start: int, last: int, row: np.ndarray, weight: DD
) -> None:
    """Add weight · rowᵀ row to the Gram matrix of columns `start` to `last`. `row` is spent."""
    for j in range(start, last + 1):
        x, pivot = dd.entry(row, 0, j), dd.entry(factor, j, j)
        weighted = dd.multiply(weight, x)
        if weighted[0] * x[0] <= (floors[j] if pivot[0] == 0.0 else 0.0):
            continue
        if pivot[0] == 0.0:
            for k in range(j, last + 1):
                factor[0, j, k], factor[1, j, k] = dd.multiply(weighted, dd.entry(row, 0, k))
            return
        ratio = dd.multiply((-x[0], -x[1]), dd.reciprocal(pivot))
        for k in range(j, last + 1):
            old = dd.entry(factor, j, k)
            dd.add_to_entry(factor, j, k, dd.multiply(weighted, dd.entry(row, 0, k)))
            dd.add_to_entry(row, 0, k, dd.multiply(ratio, old))
        weight = dd.multiply(weight, dd.multiply(pivot, dd.reciprocal(dd.entry(factor, j, j))))


@subroutine
def _restrict(
    factor: np.ndarray,
    floors: np.ndarray,
    first: int,
    start: int,
    stop: int,
    out: np.ndarray,
    row: np.ndarray,
) -> float:
    """The factor of columns [start, stop), given those before `first`. Returns the fit's RSS.

    It goes to the same places in `out`, with the response at `stop`.
    """
    y = factor.shape[1] - 1
    for half in range(2):
        for i in range(start, stop):
            for k in range(i, stop):
                out[half, i, k] = factor[half, i, k]
            out[half, i, stop] = factor[half, i, y]
        out[half, stop, stop] = factor[half, y, y]
    for i in range(stop, y):
        if factor[0, i, i] != 0.0:
            out[0, stop, stop] += factor[0, i, y] ** 2 / factor[0, i, i]
    for i in range(first, start):
        if factor[0, i, i] != 0.0:
            for half in range(2):
                for k in range(start, stop):
                    row[half, 0, k] = factor[half, i, k]
                row[half, 0, stop] = factor[half, i, y]
            _add_row(out, floors, start, stop, row, dd.reciprocal(dd.entry(factor, i, i)))
    return out[0, stop, stop]


@subroutine
def _rank(factor: np.ndarray, start: int, stop: int) -> int:
    rank = 0
    for j in range(start, stop):
        rank += factor[0, j, j] != 0.0
    return rank


@kernel
def fit_neighbours(
    factor: Floats3D,
    floors: Floats1D,
    starts: Ints1D,
    count: int,
    ranks: Out[Ints1D],
    squares: Out[Floats1D],
) -> None:
    """The rank and RSS of each model that is one term away from that of the first `count` terms.

    Term t has columns [starts[t], starts[t + 1]). The last place is for that model itself.
    """
    out, row, end = np.empty_like(factor), np.empty((2, 1, factor.shape[1])), starts[count]
    for t in range(len(starts)):
        if t < count:
            first, start, stop = starts[t], starts[t + 1], end
        else:
            first, start, stop = end, starts[t], starts[min(t + 1, len(starts) - 1)]
        squares[t] = _restrict(factor, floors, first, start, stop, out, row)
        ranks[t] = _rank(factor, 0, first) + _rank(out, start, stop)


@kernel
def branch_and_bound(
    factors: Out[Floats4D],
    floors: Floats1D,
    starts: Ints1D,
    needs: Ints1D,
    cost: float,
    path: Out[Ints2D],
    t: int,
    least: float,
    work: int,
) -> tuple[int, float, int]:
    """Search depth first for terms whose log RSS + cost · rank is below `least`.

    Each term in turn is kept, and then dropped. No model below a node has a lower RSS than the one
    with all the undecided terms, or a lower rank than the one with none, which is the bound.

    Sets of terms are bits, and term t is kept only with the earlier terms `needs[t]`. `path[t]` is
    the node at which t is decided: its progress, the terms kept, their rank, and which of `factors`
    is that of the columns left. To begin, only factors[0] and the rank in path[0] are filled in.

    It pauses after about `work` operations, and returns the t to go on from (-1 at the end), the
    least score, and the terms that have it (-1 if this call found none).
    """
    y, best = factors.shape[2] - 1, -1
    row = np.empty((2, 1, y + 1))
    while t >= 0 and work > 0:
        progress, kept, rank, at = path[t, 0], path[t, 1], path[t, 2], path[t, 3]
        path[t, 0] += 1
        bound = math.log(factors[at, 0, y, y]) + cost * rank
        if progress == _TRIED_BOTH or bound >= least:
            t -= 1
            continue
        if t == len(needs):
            if rank > 0:
                least, best = bound, kept
            t -= 1
            continue
        start, stop = starts[t], starts[t + 1]
        if progress == _TRIED_WITH:
            _restrict(factors[at], floors, start, stop, y, factors[at + 1], row)
            at, work = at + 1, work - (stop - start) * (y + 1 - stop) ** 2
        elif needs[t] & ~kept:
            continue
        else:
            kept, rank = kept | 1 << t, rank + _rank(factors[at], start, stop)
        t += 1
        path[t, 0], path[t, 1], path[t, 2], path[t, 3] = _NEW, kept, rank, at
    return t, least, best
