"""Whether a fit needs the digits that float64 rounds off powers and products.

Only an ill-conditioned one does. That is read from its result, so a model that was saved, merged or
updated needs no record of it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gramfit.design.formula import FormulaDesign
from gramfit.estimators.base import Inference
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import factorise, inverse_root

# `Cholesky.rounding` allows a column 1e-14, and a product errs by 1e-16. So this leaves 14 digits.
_HARMLESS = 1e-12


def fit_exactly(fit: Callable[[FormulaDesign], Result], design: FormulaDesign) -> Result:
    """The fit to the rows that a design encodes, repeated with their rounding if that matters."""
    result = fit(design)
    encoding = exact_if_needed(design, result)
    return fit(encoding) if encoding.exact else result


def exact_if_needed(design: FormulaDesign, result: Result) -> FormulaDesign:
    """The design by which to encode rows for this result."""
    inference, at = result.inference, 1 + design.rounded_columns
    if inference is None or design.absorbed or design.endogenous or not len(at):
        return design
    cholesky, solution = inference.cholesky, result.solution
    if type(inference) is not Inference:  # its factor may be that of other columns
        cholesky = factorise(result.moments, result.design.intercept)
    coef = solution.linear_predictor.coef[0, at] / cholesky.upper.scales[at]
    matters = rounding_matters(
        cholesky.rounding[at],
        np.linalg.norm(inverse_root(cholesky)[0][at], axis=1),
        np.where(cholesky.kept[at], coef, np.nan),
        np.nan_to_num(solution.residual_norm),
    )
    return replace(design, exact=True) if matters else design


@np.errstate(all="ignore")
def rounding_matters(
    norms: np.ndarray, unit_errors: np.ndarray, coef: np.ndarray, residual_norm: np.ndarray
) -> np.ndarray:
    """Whether rounding errors of these norms would show in the orthonormal columns or residuals.

    Each of those is a sum Σ aⱼ xⱼ, to which column j brings aⱼ times its error. The arrays have a
    place for each rounded column, and may have a last axis for many fits. `coef` is NaN where a
    column was dropped: its exact values may yet tell it from the rest.
    """
    gains = np.maximum(unit_errors, abs(coef) / np.where(residual_norm > 0, residual_norm, np.inf))
    return np.asarray(((norms > 0) & ~(norms * gains <= _HARMLESS)).any(axis=0))
