"""What the guards of files need of each column, in one pass over it."""

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source.compiling import inline, kernel
from gramfit.kernels.source.layout import ADDRESS, STRIDE, cell, lay_out
from gramfit.kernels.source.signatures import Floats2D, Ints1D, Out
from gramfit.kernels.source.vector import larger, load_column, splat, store


@kernel
def widen_extents(description: Ints1D, rows: int, extents: Out[Floats2D]) -> None:
    """Take these rows into each column's row of `extents`: least, greatest, sum. NaN is skipped."""
    layout, lanes = np.empty((2, len(extents) + 1), np.int64), np.empty((3, LANES))
    zero, whole = splat(0.0), rows - rows % LANES
    for j in range(1, lay_out(description, layout)):  # column 0 is the ones
        address, stride = layout[ADDRESS, j], layout[STRIDE, j]
        below, above, total = splat(-np.inf), splat(-np.inf), zero
        for row in range(0, whole, LANES):
            values = load_column(address + row * stride, stride, LANES)
            below, above = larger(below, zero - values), larger(above, values)
            total = total + (larger(zero, values) - larger(zero, zero - values))
        store(lanes, (0, 0), zero - below)
        store(lanes, (1, 0), above)
        store(lanes, (2, 0), total)
        for k in range(LANES):
            _widen(extents[j - 1], lanes[0, k], lanes[1, k], lanes[2, k])
        for row in range(whole, rows):
            value = cell(layout, row, j)
            if not np.isnan(value):
                _widen(extents[j - 1], value, value, value)


@inline
def _widen(extent: np.ndarray, low: float, high: float, total: float) -> None:
    extent[0], extent[1], extent[2] = min(extent[0], low), max(extent[1], high), extent[2] + total
