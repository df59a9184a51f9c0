"""Tests of linear restrictions written as text, such as "rooms = 2 * baths"."""

from collections.abc import Sequence
from fractions import Fraction
from math import isfinite, isnan

import numpy as np

from gramfit.core.errors import GramfitError, listing, suggestion
from gramfit.design.formula import Node, parse_expression
from gramfit.inference import existence, goodness
from gramfit.inference.covariance_matrix import Covariance
from gramfit.inference.hypotheses import orthonormalised
from gramfit.inference.result import Result
from gramfit.inference.wald import FTest, chi_square, f_test
from gramfit.linalg.collinearity import estimable

# A linear function of the coefficients: multipliers by position, and the constant under _ONE.
Linear = dict[int, Fraction]
_ONE = -1


def wald_test(result: Result, covariance: Covariance, texts: Sequence[str]) -> FTest:
    """Test that all the restrictions hold. One without `=` sets its expression to zero."""
    cholesky = goodness.require(result, "t_value", "tests")
    if not texts:
        raise GramfitError("Give one restriction or more, such as test('area = 0').")
    names, coef = result.names, result.solution.linear_predictor.coef[:, result.shown]
    multipliers, gaps = np.zeros((len(texts), len(names))), np.zeros((2, len(texts)))
    for row, text in enumerate(texts):
        linear = _linear(parse_expression(text, names), names)
        gap = linear.pop(_ONE, Fraction(0))
        for j, multiplier in linear.items():
            gap += multiplier * (Fraction(coef[0, j]) + Fraction(coef[1, j]))
            multipliers[row, j] = _float(multiplier, text)
        high = _float(gap, text)
        gaps[:, row] = high, float(gap - Fraction(high))
    lengths = abs(multipliers).max(axis=1, keepdims=True)
    if not lengths.all() or np.linalg.matrix_rank(multipliers / lengths) < len(texts):
        raise GramfitError(
            "Each restriction must involve a coefficient, and be independent of the others."
        )
    with_ones = multipliers if cholesky.intercept else np.insert(multipliers, 0, 0.0, axis=1)
    for row in np.flatnonzero(~estimable(cholesky, with_ones)).tolist():
        raise GramfitError(
            f"{texts[row][:80]!r} is not estimable: its value depends on which column was dropped "
            f"as aliased, here {listing(result.aliased)}. Test a combination that doesn't, or "
            "take the redundant terms out of the model."
        )
    directions, distances = orthonormalised(cholesky, covariance.root, multipliers, gaps)
    statistic = chi_square(result, directions, distances / goodness.sigma(result))
    if isnan(statistic):
        raise GramfitError(f"These restrictions can't be tested: {existence.reason(result)}.")
    return f_test(result, statistic, len(texts))


def _float(value: Fraction, text: str) -> float:
    if abs(value) > 1e308:
        raise GramfitError(f"The numbers in {text[:80]!r} are too large.")
    return float(value)


def _linear(node: Node, names: Sequence[str], top: bool = True) -> Linear:
    parts = [_linear(arg, names, top=False) for arg in node.args if node.kind != "call"]
    match node.kind:
        case "name" if node.value in names:
            return {names.index(node.value): Fraction(1)}
        case "name":
            hint = suggestion(node.value, names)
            raise node.error(f"The model has no coefficient {node.value!r}.{hint}")
        case "literal" if not isinstance(node.value, str) and isfinite(node.value):
            return {_ONE: Fraction(node.value)}
        case "group":
            return parts[0]
        case "unary" if node.value != "!":
            return _times(parts[0], Fraction(-1 if node.value == "-" else 1))
        case "chain" if top or node.operators[0] not in ("=", "=="):
            total = parts[0]
            for operator, part in zip(node.operators, parts[1:], strict=True):
                total = _combine(node, total, operator, part)
            return total
    raise _not_linear(node)


def _combine(node: Node, left: Linear, operator: str, right: Linear) -> Linear:
    if operator in ("+", "-", "=", "=="):
        sign = 1 if operator == "+" else -1
        return left | {key: left.get(key, 0) + sign * value for key, value in right.items()}
    if operator == "*" and set(left) == {_ONE}:
        return _times(right, left[_ONE])
    if operator == "*" and set(right) == {_ONE}:
        return _times(left, right[_ONE])
    if operator == "/" and set(right) == {_ONE} and right[_ONE]:
        return _times(left, 1 / right[_ONE])
    raise _not_linear(node)


def _times(linear: Linear, multiplier: Fraction) -> Linear:
    return {key: value * multiplier for key, value in linear.items()}


def _not_linear(node: Node) -> GramfitError:
    return node.error(
        "A restriction is a linear equation in the coefficients, named as in `model.names`, "
        "such as rooms = 2 * baths."
    )
