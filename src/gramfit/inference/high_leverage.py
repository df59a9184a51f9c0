"""1 - h in double-double, for the few rows whose leverage h is so near 1 that float64 cancels.

h = w Σ r² / d, over each column's residual r from those before it, and that column's pivot d.
"""

from fractions import Fraction

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.linalg.cholesky import Cholesky, auxiliary_regressions
from gramfit.linalg.combinations import product
from gramfit.linalg.substitution import as_fractions, in_parts

HIGH_LEVERAGE = 0.999  # from here on, 1 - h in float64 has lost three digits


def is_precise(cholesky: Cholesky) -> bool:
    """Whether the factor has more digits than float64 to give."""
    return not cholesky.upper.precision and cholesky.rcond >= kernels.ONE_PASS_RCOND


def one_minus_leverage(
    cholesky: Cholesky, rows: Rows, at: np.ndarray, frequency: bool
) -> np.ndarray:
    """For the rows `at` these positions. With frequency weights, h is that of one copy."""
    upper, kept = cholesky.upper, np.flatnonzero(cholesky.kept)
    count = len(cholesky.kept)
    values = np.stack([_in_parts(rows.between(row, row + 1)) for row in at], axis=1)
    shifted = kernels.dd_add(tuple(values), (-upper.shifts[:count], 0.0))
    multipliers = np.array(auxiliary_regressions(cholesky, kept)[:2])
    residuals = product(np.array(shifted) * upper.scales[:count], multipliers)
    inverse_pivots = np.zeros((2, len(kept), len(kept)))
    for k, pivot in enumerate(as_fractions(upper.gram[:, kept, kept])):
        inverse_pivots[:, k, k] = in_parts(1 / pivot)
    forms = product(product(residuals, inverse_pivots), residuals.swapaxes(1, 2))
    weights = np.ones(len(at)) if frequency or rows.weights is None else rows.weights[at]
    pairs = zip(weights, as_fractions(forms.diagonal(axis1=1, axis2=2)), strict=True)
    return np.array([float(1 - Fraction(float(weight)) * form) for weight, form in pairs])


def _in_parts(row: Rows) -> np.ndarray:
    """[1, x] of a single row, above what float64 rounded off it."""
    parts = np.zeros((2, 1 + row.width))
    parts[0] = np.column_stack([[1.0], *row.all_dense()])
    if row.rounding is not None:
        parts[1, 1 + row.rounding.at] = np.column_stack(row.rounding.errors.all_dense())
    return parts
