"""The rounding that columns bring: that of a coarse type, or of integers too long for float64."""

from collections.abc import Sequence

import numpy as np

from gramfit import kernels

_EPSILONS = {"e": 2.0**-10, "f": 2.0**-23}  # by dtype character: float16 and float32


def epsilon_of(array: np.ndarray, peak: float | None = None) -> float | np.ndarray:
    """The rounding that each column has beyond float64's own. `peak` bounds |values|, if known.

    That is the spacing of a coarser type, or ROUNDED_INTEGERS where float64 can't hold a value.
    """
    if array.dtype.kind not in "iu" or array.dtype.itemsize < 8:
        return _EPSILONS.get(array.dtype.char, 0.0)
    if peak is None:
        peak = max(int(array.max(initial=0)), -int(array.min(initial=0)))
    if peak < 2**53:
        return 0.0
    with np.errstate(invalid="ignore"):  # the largest integers round up, out of their type's range
        rounded = array.astype(float).astype(array.dtype) != array
    return kernels.ROUNDED_INTEGERS * np.asarray(rounded.any(axis=0))


def note_epsilons(scaling: np.ndarray, arrays: Sequence[np.ndarray], span: tuple[int, int]) -> None:
    """Enter `epsilon_of` a span of each array's rows in `scaling`, which has their peaks."""
    column = 1
    for array in arrays:
        stop = column + (array.shape[1] if array.ndim == 2 else 1)
        if array.dtype.char != "d":
            peak = scaling[kernels.PEAK, column:stop].max(initial=0)
            noted = scaling[kernels.EPSILON, column:stop]
            np.maximum(noted, epsilon_of(array[slice(*span)], peak), out=noted)
        column = stop


def rounded_integer_column(gram: np.ndarray, scaling: np.ndarray) -> int | None:
    """The first column of long integers whose rounding to float64 would show in the fit."""
    if kernels.ROUNDED_INTEGERS in scaling[kernels.EPSILON].tolist():
        for j in range(gram.shape[1]):
            if kernels.has_rounded_integers(gram, scaling, j):
                return j
    return None


def rounded_integers_message(names: Sequence[str], column: int) -> str:
    """Why a column of the Gram matrix `has_rounded_integers`, and how to go on."""
    name = f"Column {names[column - 1]!r}" if column <= len(names) else "The response"
    return (
        f"{name} has integers beyond 2^53 that lie too close together for float64 to keep their "
        "differences. Subtract a whole number near them first, as in I(t - 1700000000000000000); "
        "or, if they are labels, use factor()."
    )
