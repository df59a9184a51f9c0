"""The Gram pass over sparse columns, at a cost set by their non-zeros. They are never shifted."""

import math

import numpy as np

from gramfit.kernels.arithmetic import scale_for
from gramfit.kernels.constants import FRACTION, LANES, PEAK, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import allocating, inline, kernel, subroutine
from gramfit.kernels.source.layout import ADDRESS, STRIDE, cell, lay_out
from gramfit.kernels.source.scaling import raise_peak
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Int32s1D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load, load_float, nearest_whole

_BLOCK = 64  # rows, whose dense cells are laid side by side before they are read as vectors


@kernel
def accumulate_sparse(
    gram: Out[Floats3D],
    scaling: Out[Floats2D],
    description: Ints1D,
    weighted: bool,
    dense_at: Ints1D,
    starts: Ints1D,
    columns: Int32s1D,
    values: Floats1D,
) -> bool:
    """Add the products that involve a sparse column. False on NaN or infinity.

    The dense columns, described as for `accumulate`, stand at `dense_at` in the Gram matrix and
    must be in it already, so that their scaling suits these rows. `starts` count from starts[0].
    """
    width, size = len(dense_at), gram.shape[1]
    padded = width + -width % LANES
    layout = np.empty((2, padded + 1), np.intp)
    lay_out(description, layout)
    weights_at, weights_stride = layout[ADDRESS, width * weighted], layout[STRIDE, width * weighted]
    if not _suit_scaling(gram, scaling, weights_at, weights_stride, starts, columns, values):
        return False
    scales, units = np.empty(size), np.zeros((2, padded))
    for j in range(size):
        scales[j] = scale_for(scaling[PEAK, j])
    for k in range(width):
        j = dense_at[k]
        units[0, k], units[1, k] = scales[j], -scaling[SHIFT, j] * scales[j]
    # Compact, unlike the same sums in a wide Gram matrix. The last vector holds the diagonal.
    cross, block = _aligned_zeros(2, size, padded + LANES), _aligned_zeros(1, _BLOCK, padded)[0]
    for first in range(0, len(starts) - 1, _BLOCK):
        count = min(_BLOCK, len(starts) - 1 - first)
        for k in range(width):
            for row in range(count):
                block[row, k] = cell(layout, first + row, k)
        for row in range(count):
            weight = load_float(weights_at + (first + row) * weights_stride)
            start, stop = starts[first + row] - starts[0], starts[first + row + 1] - starts[0]
            if weight != 0.0:
                _add_row(
                    gram, cross, block, row, units, scales, weight, columns, values, start, stop
                )
    for i in range(size):
        dd.add_to_entry(gram, i, i, dd.entry(cross, i, padded))
        for k in range(width):
            j = dense_at[k]
            dd.add_to_entry(gram, min(i, j), max(i, j), dd.entry(cross, i, k))
    return True


@subroutine
def _suit_scaling(
    gram: np.ndarray,
    scaling: np.ndarray,
    weights_at: int,
    weights_stride: int,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> bool:
    """Note the peaks and fractions in the rows that have weight. False on NaN or infinity."""
    row = 0
    for at in range(starts[-1] - starts[0]):
        j, value = _gram_column(columns[at]), abs(values[at])
        is_whole = value == nearest_whole(value)
        if value <= scaling[PEAK, j] and (is_whole or scaling[FRACTION, j] != 0.0):
            continue  # as nearly all do: the scaling suits it already
        if not value < math.inf:
            return False
        while starts[row + 1] - starts[0] <= at:
            row += 1
        if load_float(weights_at + row * weights_stride) > 0.0:
            raise_peak(gram, scaling, j, value)
            scaling[FRACTION, j] = scaling[FRACTION, j] if is_whole else 0.5
    return True


@inline
def _gram_column(predictor: int) -> int:
    """An index that was unsigned needs no test of its sign."""
    return int(np.uint32(predictor)) + 1


@allocating
def _aligned_zeros(layers: int, rows: int, columns: int) -> np.ndarray:
    """No vector straddles two cache lines, which would delay loading what was just stored."""
    cells = np.zeros((layers, rows, columns + LANES))
    skew = -(cells.ctypes.data // 8) % LANES
    return cells[:, :, skew : skew + columns]


@inline
def _add_row(
    gram: np.ndarray,
    cross: np.ndarray,
    block: np.ndarray,
    row: int,
    units: np.ndarray,
    scales: np.ndarray,
    weight: float,
    columns: np.ndarray,
    values: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """The products of entries [start, stop) with a row of `block`, and with one another."""
    padded = units.shape[1]
    for at in range(np.uintp(start), np.uintp(stop)):
        if values[at] == 0.0:
            continue
        i = _gram_column(columns[at])
        value = values[at] * scales[i]
        x = weight * value, fma(weight, value, -(weight * value))
        for k in range(0, padded, LANES):
            z = dd.two_sum(load(block, (row, k)) * load(units, (0, k)), load(units, (1, k)))
            dd.add_to_entries(cross, i, k, dd.multiply(x, z))
        dd.add_to_entry(cross, i, padded, dd.multiply(x, (value, 0.0)))
        for later in range(np.intp(at) + 1, stop):
            j = _gram_column(columns[later])
            dd.add_to_entry(gram, i, j, dd.multiply(x, (values[later] * scales[j], 0.0)))
