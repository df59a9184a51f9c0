"""Estimates of expressions in the coefficients, such as -a / (2 * b)."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.design.formula import Node, parse_expression
from gramfit.estimators.expressions import Tangent, is_linear, tangent
from gramfit.inference.covariance_matrix import Covariance
from gramfit.inference.effects.combinations import Estimates, estimates
from gramfit.inference.result import Result
from gramfit.linalg.substitution import in_parts


def estimate(
    result: Result, covariance: Covariance, texts: Sequence[str], level: float
) -> Estimates:
    """The delta method: Var f(b) = ∇f Cov(b) ∇fᵀ, which is exact where f is linear."""
    if not texts:
        raise GramfitError("Give one expression or more, such as estimate('a + 2 * b').")
    names, tangents, unknown = result.names, [], []
    for row, text in enumerate(texts):
        node = parse_expression(text, names)
        if set(node.columns()) & set(result.aliased) and not is_linear(node):
            unknown.append(row)  # a dropped coefficient has no value to take a tangent at
            tangents.append(Tangent(Fraction(0), {}))
            continue
        tangents.append(fitted_tangent(node, result))
        if not tangents[-1].gradient:
            raise node.error("This involves no coefficient. Write them as in `model.names`.")
    multipliers, values = as_arrays(tangents, texts, len(names))
    values[0, unknown] = np.nan
    return estimates(result, covariance, multipliers, values[0], texts, level)


def as_arrays(
    tangents: Sequence[Tangent], texts: Sequence[str], width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients as rows, and the values in high and low parts."""
    multipliers, values = np.zeros((len(texts), width)), np.zeros((2, len(texts)))
    for row, (value, gradient) in enumerate(tangents):
        if max(map(abs, (value, *gradient.values()))) > 1e308:
            raise GramfitError(f"The numbers in {texts[row][:80]!r} are too large.")
        multipliers[row, list(gradient)] = list(map(float, gradient.values()))
        values[:, row] = in_parts(value)
    return multipliers, values


def fitted_tangent(node: Node, result: Result) -> Tangent:
    return tangent(node, result.design, result.solution.linear_predictor.coef[:, result.shown])
