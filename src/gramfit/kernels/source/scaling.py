"""Changes to the shifts and scales of moments, and their merging. See `constants`."""

import numpy as np

from gramfit.kernels.arithmetic import scale_for
from gramfit.kernels.constants import EARLIER_SQUARES, EPSILON, FRACTION, LANES, PEAK, SHIFT
from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import kernel, nonallocating_kernel, subroutine
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Floats3D, Out, Strided
from gramfit.kernels.source.vector import larger, load, store


@subroutine
def raise_peak(gram: np.ndarray, scaling: np.ndarray, j: int, peak: float) -> bool:
    """Let column j hold values up to `peak`. True if that changed its scale."""
    old = scaling[PEAK, j]
    if peak <= old:
        return False
    scaling[PEAK, j] = peak
    ratio = scale_for(peak) / scale_for(old)
    if ratio == 1.0:
        return False
    for half in range(2):
        for i in range(gram.shape[1]):
            gram[half, i, j] *= ratio
            gram[half, j, i] *= ratio
    scaling[EARLIER_SQUARES, j] = scaling[EARLIER_SQUARES, j] * ratio * ratio
    return True


@subroutine
def reshift(gram: np.ndarray, scaling: np.ndarray, j: int, shift: float) -> None:
    """Measure column j from `shift`, by adding a multiple of column 0 to it."""
    old = scaling[SHIFT, j]
    scaling[SHIFT, j] = shift
    if old == shift or gram[0, 0, 0] == 0.0:
        return
    scaling[EARLIER_SQUARES, j] = max(scaling[EARLIER_SQUARES, j], gram[0, j, j])
    scale = scale_for(scaling[PEAK, j])
    step = dd.two_sum(old * scale, -shift * scale)
    # (z + d)² = z² + d z + d (z + d): the loop adds the last term, after it has moved row 0.
    dd.add_to_entry(gram, j, j, dd.multiply(step, dd.entry(gram, 0, j)))
    for i in range(gram.shape[1]):
        dd.add_to_entry(gram, min(i, j), max(i, j), dd.multiply(step, dd.entry(gram, 0, i)))


@nonallocating_kernel
def fill_scales(peaks: Strided[Floats1D], scales: Out[Floats1D]) -> None:
    for j in range(len(peaks)):
        scales[j] = scale_for(peaks[j])


@kernel
def recentre(gram: Out[Floats3D], scaling: Out[Floats2D], shifts: Floats1D) -> None:
    """Measure the leading columns from `shifts`."""
    for j in range(len(shifts)):
        reshift(gram, scaling, j, shifts[j])


@kernel
def centre_shifted(gram: Out[Floats3D], scaling: Out[Floats2D]) -> None:
    """Move each shift to its column's mean. It was some row's value, which a model mustn't keep."""
    for j in range(1, gram.shape[1]):
        if scaling[SHIFT, j] != 0.0 and gram[0, 0, 0] > 0.0:
            gap = gram[0, 0, j] / gram[0, 0, 0] / scale_for(scaling[PEAK, j])
            reshift(gram, scaling, j, scaling[SHIFT, j] + gap)


@nonallocating_kernel
def merge_into(
    gram: Out[Floats3D], scaling: Out[Floats2D], other: Out[Floats3D], other_scaling: Out[Floats2D]
) -> None:
    """Add `other` to `gram`. Both first move to one scaling, so both change."""
    size = gram.shape[1]
    weight, other_weight = gram[0, 0, 0], other[0, 0, 0]
    for j in range(1, size):
        raise_peak(gram, scaling, j, other_scaling[PEAK, j])
        raise_peak(other, other_scaling, j, scaling[PEAK, j])
        shift = scaling[SHIFT, j] if weight > 0.0 else other_scaling[SHIFT, j]
        if other_weight > 0.0 and shift != other_scaling[SHIFT, j]:
            scale = scale_for(scaling[PEAK, j])
            gap = other_scaling[SHIFT, j] * scale - shift * scale
            total = gram[0, 0, j] + other[0, 0, j] + gap * other_weight
            shift = (shift * scale + total / (weight + other_weight)) / scale  # the weighted mean
        reshift(gram, scaling, j, shift)
        reshift(other, other_scaling, j, shift)
    for j in range(0, size, LANES):
        for row in (PEAK, FRACTION, EPSILON):
            store(scaling, (row, j), larger(load(scaling, (row, j)), load(other_scaling, (row, j))))
        at = EARLIER_SQUARES, j
        store(scaling, at, load(scaling, at) + load(other_scaling, at))
    for i in range(size):
        for j in range(i - i % LANES, size, LANES):
            dd.add_to_entries(gram, i, j, dd.entries(other, i, j))
