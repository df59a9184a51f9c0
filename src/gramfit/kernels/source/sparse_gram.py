"""The Gram pass over sparse columns, at a cost set by their non-zeros. They are never shifted."""

import math

import numpy as np

from gramfit.kernels.arithmetic import scale_for
from gramfit.kernels.constants import FRACTION, LANES, PEAK, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel
from gramfit.kernels.source.layout import ADDRESS, STRIDE, cell, lay_out
from gramfit.kernels.source.scaling import raise_peak
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Int32s1D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load_float, nearest_whole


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
    for row in range(len(starts) - 1):
        is_used = load_float(weights_at + row * weights_stride) > 0.0
        for at in range(starts[row] - starts[0], starts[row + 1] - starts[0]):
            j, value = columns[at] + 1, abs(values[at])
            if not value < math.inf:
                return False
            if is_used and value > scaling[PEAK, j]:
                raise_peak(gram, scaling, j, value)
            if is_used and value != nearest_whole(value):
                scaling[FRACTION, j] = 0.5
    scales, z = np.empty(size), np.zeros((2, 1, padded))
    for j in range(size):
        scales[j] = scale_for(scaling[PEAK, j])
    # Compact, unlike the same sums in a wide Gram matrix. The last vector holds the diagonal.
    cross = np.zeros((2, size, padded + LANES))
    for row in range(len(starts) - 1):
        weight = load_float(weights_at + row * weights_stride)
        if weight == 0.0:
            continue
        for k in range(width):
            j, value = dense_at[k], cell(layout, row, k)
            z[0, 0, k], z[1, 0, k] = dd.two_sum(value * scales[j], -scaling[SHIFT, j] * scales[j])
        stop = starts[row + 1] - starts[0]
        for at in range(starts[row] - starts[0], stop):
            if values[at] == 0.0:
                continue
            i = columns[at] + 1
            value = values[at] * scales[i]
            x = weight * value, fma(weight, value, -(weight * value))
            for k in range(0, padded, LANES):
                dd.add_to_entries(cross, i, k, dd.multiply(x, dd.entries(z, 0, k)))
            dd.add_to_entry(cross, i, padded, dd.multiply(x, (value, 0.0)))
            for later in range(at + 1, stop):
                j = columns[later] + 1
                dd.add_to_entry(gram, i, j, dd.multiply(x, (values[later] * scales[j], 0.0)))
    for i in range(size):
        dd.add_to_entry(gram, i, i, dd.entry(cross, i, padded))
        for k in range(width):
            j = dense_at[k]
            dd.add_to_entry(gram, min(i, j), max(i, j), dd.entry(cross, i, k))
    return True
