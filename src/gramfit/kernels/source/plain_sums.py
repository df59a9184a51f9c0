"""The moments of sliding windows, as places in a stack that share their shifts and have no scales.

Each step reads one place and writes another in a single sweep. The loops are so short that a
`range` with a step would cost more than their bodies.
"""

import numpy as np

from gramfit.kernels.arithmetic import DD
from gramfit.kernels.constants import EPSILON, FRACTION, LANES, PEAK, SHIFT, SQUARED_WEIGHTS
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline
from gramfit.kernels.source.signatures import Floats3D, Floats4D, Out
from gramfit.kernels.source.vector import above, larger, load, nearest_whole, store

Stack = tuple[Out[Floats4D], Out[Floats3D]]  # Gram matrices and their scalings

_WEIGHTS = SQUARED_WEIGHTS[0]  # the row of a scaling that begins with Σw²


@inline
def add_row(
    stack: Stack, source: int, target: int, width: int, weight: float, z: np.ndarray
) -> None:
    """Make `target` the `source` and the row in z[:, 0]. `z` is zero past `width`."""
    grams, scalings = stack
    j = 0
    while j < width:
        (x, low), shift = dd.entries(z, 0, j), load(scalings, (source, SHIFT, j))
        fraction = abs(x - nearest_whole(x)) + abs(low)
        for row, value in ((FRACTION, fraction), (PEAK, abs(x))):
            store(scalings, (target, row, j), larger(load(scalings, (source, row, j)), value))
        for row in (SHIFT, EPSILON):
            store(scalings, (target, row, j), load(scalings, (source, row, j)))
        centred = dd.add_term((-shift, low), (x, 0.0))
        centred = dd.two_sum(centred[0], centred[1])
        dd.set_entries(z, 1, j, centred)
        weighted = dd.multiply((weight, 0.0), centred)
        for i in range(min(j + LANES, width)):
            term = dd.multiply(dd.entry(z, 1, i), weighted)
            _put(grams, target, i, j, dd.add(_get(grams, source, i, j), term))
        j += LANES
    scalings[target, _WEIGHTS, 0] = scalings[source, _WEIGHTS, 0] + weight * weight
    scalings[target, PEAK, 0] = 0.0  # the ones have none


@inline
def merge_sums(
    stack: Stack, first: int, share: float, second: int, width: int, out: Stack, at: int
) -> bool:
    """Put in another stack one of the moments times `share`, a power of two, and a second.

    Returns whether a column is of a size that needs a scale, which makes them worthless.
    """
    grams, scalings = stack
    j = extreme = 0
    while j < width:
        for row in (SHIFT, PEAK, FRACTION, EPSILON):
            both = load(scalings, (first, row, j)), load(scalings, (second, row, j))
            store(out[1], (at, row, j), larger(both[0], both[1]))
        peaks = load(out[1], (at, PEAK, j))
        extreme |= above(peaks, 2.0**100) | (above(2.0**-100, peaks) & above(peaks, 0.0))
        for i in range(min(j + LANES, width)):
            high, low = _get(grams, first, i, j)
            _put(out[0], at, i, j, dd.add((high * share, low * share), _get(grams, second, i, j)))
        j += LANES
    squares = scalings[first, _WEIGHTS, 0], scalings[second, _WEIGHTS, 0]
    out[1][at, _WEIGHTS, 0] = share * share * squares[0] + squares[1]
    return extreme != 0


@inline
def fade_sums(stack: Stack, place: int, width: int, share: float) -> None:
    """Multiply every weight by `share`."""
    grams, j = stack[0], 0
    while j < width:
        for i in range(min(j + LANES, width)):
            _put(grams, place, i, j, dd.multiply((share, 0.0), _get(grams, place, i, j)))
        j += LANES
    stack[1][place, _WEIGHTS, 0] *= share * share


@inline
def _get(grams: np.ndarray, place: int, i: int, j: int) -> DD:
    return load(grams, (place, 0, i, j)), load(grams, (place, 1, i, j))


@inline
def _put(grams: np.ndarray, place: int, i: int, j: int, value: DD) -> None:
    store(grams, (place, 0, i, j), value[0])
    store(grams, (place, 1, i, j), value[1])
