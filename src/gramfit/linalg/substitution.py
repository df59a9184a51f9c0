"""The moments of new columns, which are exact linear forms in the data's own columns."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gramfit import kernels
from gramfit.linalg.combinations import Combinations
from gramfit.linalg.echelon import Form
from gramfit.linalg.moments import Moments


def in_parts(value: Fraction) -> tuple[float, float]:
    """As a double-double."""
    high = float(value)
    (a, b), (c, d) = value.as_integer_ratio(), high.as_integer_ratio()
    return high, (a * d - c * b) / (b * d)


def as_fractions(parts: np.ndarray) -> list[Fraction]:
    """The values of an array of high and low parts."""
    return [Fraction(a) + Fraction(b) if b else Fraction(a) for a, b in parts.T.tolist()]


def magnitudes(moments: Moments) -> np.ndarray:
    """For each column, a power of two near its largest value. Saving a model doesn't change it."""
    return np.ldexp(1.0, np.frexp(moments.scaling[kernels.PEAK, : moments.width])[1] - 1)


def substituted(
    moments: Moments, forms: Sequence[Form], shifted: bool = True
) -> tuple[Moments, Combinations]:
    """`forms` give the new [ones, predictors, responses] in the old, unshifted and unscaled.

    Each new column gets a shift and a scale of its own. The combinations are in those units.
    """
    old, width = moments.scaling, len(forms)
    shifts, scales = moments.shifts.tolist(), [*map(Fraction, moments.scales.tolist())]
    peaks = (2 * magnitudes(moments)).tolist()
    multipliers, like = np.zeros((2, moments.width, width)), np.zeros(width, np.intp)
    made: dict[int, tuple[float, float]] = {}  # the shift and peak of each that isn't a copy
    for c, form in enumerate(forms):
        like[c] = first = max(form, default=0)
        if form == {first: 1} and (first or not c) and (shifted or not shifts[first]):
            multipliers[0, first, c] = 1.0
            continue
        used = {j: value for j, value in form.items() if j and old[kernels.PEAK, j]}
        offset = sum((v * Fraction(shifts[j]) for j, v in used.items()), form.get(0, Fraction(0)))
        peak = sum((abs(v) * peaks[j] for j, v in used.items()), float(abs(form.get(0, 0))))
        shift, scale = float(offset) * shifted, Fraction(kernels.scale_for(peak))
        multipliers[:, 0, c] = in_parts((offset - Fraction(shift)) * scale)
        for j, value in used.items():
            multipliers[:, j, c] = in_parts(value * scale / scales[j])
        made[c] = shift, peak
    combinations = Combinations(moments, multipliers, like)
    new = combinations.moments(moments.responses)
    noise = abs(multipliers[0]).T @ combinations.noise
    for c, (shift, peak) in made.items():
        sources, own = [j for j in forms[c] if j], new.scaling[:, c]
        own[:] = old[:, sources].max(axis=1, initial=0.0)
        own[kernels.FRACTION] += any(value.denominator > 1 for value in forms[c].values())
        own[[kernels.SHIFT, kernels.PEAK, kernels.EARLIER_SQUARES]] = shift, peak, noise[c] ** 2
    return new, combinations
