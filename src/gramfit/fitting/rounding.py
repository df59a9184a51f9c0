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

# `Cholesky.rounding` allows a column 1e-14, and a product errs by 1e-16. So this leaves 13 digits.
_HARMLESS = 1e-11


def fit_exactly(fit: Callable[[FormulaDesign], Result], design: FormulaDesign) -> Result:
    """The fit to the rows that a design encodes, repeated with their rounding if that matters."""
    result = fit(design)
    encoding = exact_if_needed(design, result)
    return fit(encoding) if encoding.exact else result


def exact_if_needed(design: FormulaDesign, result: Result) -> FormulaDesign:
    """The design by which to encode rows for this result."""
    if result.inference is None or design.absorbed or design.endogenous:
        return design
    at = 1 + design.rounded_columns
    matters = len(at) and _magnified_rounding(result, result.inference, at) > _HARMLESS
    return replace(design, exact=True) if matters else design


def _magnified_rounding(result: Result, inference: Inference, at: np.ndarray) -> float:
    """The relative error that the columns `at` may bring to the orthonormal columns or residuals.

    Each of those is a sum Σ aⱼ xⱼ, which errs by ‖(aⱼ eⱼ)‖ for eⱼ the norm of xⱼ's rounding.
    """
    cholesky, solution = inference.cholesky, result.solution
    if type(inference) is not Inference:  # its factor may be that of other columns
        cholesky = factorise(result.moments, result.design.intercept)
    norms = cholesky.rounding[at]  # zero for whole numbers
    if norms[~cholesky.kept[at]].any():  # further rows may yet tell such a column from the rest
        return np.inf
    columns = np.linalg.norm(inverse_root(cholesky)[0][at] * norms[:, None], axis=0).max(initial=0)
    terms = solution.linear_predictor.coef[0, at] * norms / cholesky.upper.scales[at]
    residuals = float(abs(terms).max()) / (solution.residual_norm or np.inf)
    return max(float(columns), residuals)
