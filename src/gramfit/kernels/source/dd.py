"""Double-double arithmetic: a number is a pair (high, low), which holds about 32 digits.

The parts are floats or vectors.
An array of such numbers has the high parts in `array[0]` and the low parts in `array[1]`.
"""

import numpy as np

from gramfit.kernels import arithmetic
from gramfit.kernels.arithmetic import DD
from gramfit.kernels.source.compiling import inline
from gramfit.kernels.source.vector import fma, load, store

add, two_sum = arithmetic.dd_add, arithmetic.two_sum


@inline
def multiply(a: DD, b: DD) -> DD:
    """a * b, not renormalised. fma(a, b, -(a * b)) is the exact error of a rounded product."""
    high = a[0] * b[0]
    return high, fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -high)))


@inline
def add_term(total: DD, term: DD) -> DD:
    """A step of a long sum: `add` without the renormalising, which `two_sum` does at the end."""
    high, error = two_sum(total[0], term[0])
    return high, total[1] + (error + term[1])


@inline
def reciprocal(a: DD) -> DD:
    """1 / a, by one Newton step from g = 1 / high: g + g (1 - a g)."""
    guess = 1.0 / a[0]
    return guess, guess * fma(-a[1], guess, fma(-a[0], guess, 1.0))


@inline
def entry(matrix: np.ndarray, i: int, j: int) -> DD:
    """One number; or a vector, if the matrix has a last axis with a place for each lane."""
    if matrix.ndim == 4:
        return load(matrix, (0, i, j, 0)), load(matrix, (1, i, j, 0))
    return matrix[0, i, j], matrix[1, i, j]


@inline
def set_entry(matrix: np.ndarray, i: int, j: int, value: DD) -> None:
    if matrix.ndim == 4:
        store(matrix, (0, i, j, 0), value[0])
        store(matrix, (1, i, j, 0), value[1])
    else:
        matrix[0, i, j], matrix[1, i, j] = value


@inline
def add_to_entry(matrix: np.ndarray, i: int, j: int, term: DD) -> None:
    set_entry(matrix, i, j, add(entry(matrix, i, j), term))


@inline
def entries(matrix: np.ndarray, i: int, j: int) -> DD:
    """A vector's worth of row i, from column j."""
    return load(matrix, (0, i, j)), load(matrix, (1, i, j))


@inline
def set_entries(matrix: np.ndarray, i: int, j: int, value: DD) -> None:
    store(matrix, (0, i, j), value[0])
    store(matrix, (1, i, j), value[1])


@inline
def add_to_entries(matrix: np.ndarray, i: int, j: int, term: DD) -> None:
    set_entries(matrix, i, j, add(entries(matrix, i, j), term))
