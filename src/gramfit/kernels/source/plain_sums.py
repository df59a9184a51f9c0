"""Steps of a sliding window for columns that need no scale, each in one sweep over the moments.

They give the bits of `centring.add_products` and `scaling.add_aligned`, without first copying the
moments, which are places in a stack and share their shifts. Each returns False, having changed no
sum, if a column needs a scale. The loops are so short that a `range` with a step would cost more
than their bodies.
"""

from typing import Any

import numpy as np

from gramfit.kernels.arithmetic import DD
from gramfit.kernels.constants import EARLIER_SQUARES, EPSILON, FRACTION, LANES, PEAK, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import inline
from gramfit.kernels.source.layout import cell
from gramfit.kernels.source.vector import above, larger, load, nearest_whole, store


@inline
def add_plain_row(
    grams: np.ndarray,
    scalings: np.ndarray,
    source: int,
    target: int,
    layout: np.ndarray,
    width: int,
    row: int,
    weight: float,
    z: np.ndarray,
) -> bool:
    """Make `target` the `source` and one more row. `z` is scratch space, zero past `width`."""
    for i in range(width):
        z[0, 0, i] = cell(layout, row, i)
    j = 0
    while j < width:
        if _needs_scale(load(scalings, (source, PEAK, j))) | _needs_scale(abs(load(z, (0, 0, j)))):
            return False
        j += LANES
    squared_weights, j = scalings[source, EARLIER_SQUARES, 0] + weight * weight, 0
    while j < width:
        x, shift = load(z, (0, 0, j)), load(scalings, (source, SHIFT, j))
        fraction = larger(load(scalings, (source, FRACTION, j)), abs(x - nearest_whole(x)))
        store(scalings, (target, FRACTION, j), fraction)
        store(scalings, (target, PEAK, j), larger(load(scalings, (source, PEAK, j)), abs(x)))
        for kept in (SHIFT, EPSILON, EARLIER_SQUARES):
            store(scalings, (target, kept, j), load(scalings, (source, kept, j)))
        centred = dd.two_sum(x, -shift)
        dd.set_entries(z, 1, j, centred)
        weighted = dd.multiply((weight, 0.0), centred)
        for i in range(min(j + LANES, width)):
            term = dd.multiply(dd.entry(z, 1, i), weighted)
            _put(grams, target, i, j, dd.add(_get(grams, source, i, j), term))
        j += LANES
    scalings[target, EARLIER_SQUARES, 0] = squared_weights
    scalings[target, PEAK, 0] = 0.0  # the ones have none
    return True


@inline
def merge_plain(
    grams: np.ndarray,
    scalings: np.ndarray,
    first: int,
    second: int,
    width: int,
    out_grams: np.ndarray,
    out_scalings: np.ndarray,
    at: int,
) -> bool:
    """Put the sum of two of the moments in another stack."""
    j = 0
    while j < width:
        peak, other = load(scalings, (first, PEAK, j)), load(scalings, (second, PEAK, j))
        if _needs_scale(peak) | _needs_scale(other):
            return False
        store(out_scalings, (at, PEAK, j), larger(peak, other))
        for row in (SHIFT, FRACTION, EPSILON):
            both = load(scalings, (first, row, j)), load(scalings, (second, row, j))
            store(out_scalings, (at, row, j), larger(both[0], both[1]))
        earlier = load(scalings, (first, EARLIER_SQUARES, j))
        earlier = earlier + load(scalings, (second, EARLIER_SQUARES, j))
        store(out_scalings, (at, EARLIER_SQUARES, j), earlier)
        for i in range(min(j + LANES, width)):
            _put(out_grams, at, i, j, dd.add(_get(grams, first, i, j), _get(grams, second, i, j)))
        j += LANES
    return True


@inline
def _needs_scale(peaks: Any) -> int:
    """The lanes in which `scale_for` isn't 1."""
    return above(peaks, 2.0**100) | (above(2.0**-100, peaks) & above(peaks, 0.0))


@inline
def _get(grams: np.ndarray, place: int, i: int, j: int) -> DD:
    return load(grams, (place, 0, i, j)), load(grams, (place, 1, i, j))


@inline
def _put(grams: np.ndarray, place: int, i: int, j: int, value: DD) -> None:
    store(grams, (place, 0, i, j), value[0])
    store(grams, (place, 1, i, j), value[1])
