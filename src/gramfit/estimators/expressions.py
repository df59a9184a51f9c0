"""Expressions in the coefficients, such as -a / (2 * b): their values and gradients.

Sums, products and quotients are taken in fractions, from both parts of each coefficient, so
terms that nearly cancel keep their digits.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError, listing, suggestion
from gramfit.design.base import INTERCEPT, Design
from gramfit.design.formula import Node
from gramfit.linalg.substitution import in_parts

_ONE = Fraction(1)
_EXACT_POWERS = 64

# Each function, and its derivative.
_FUNCTIONS: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "exp": (math.exp, math.exp),
    "expm1": (math.expm1, math.exp),
    "log": (math.log, lambda x: 1 / x),
    "log2": (math.log2, lambda x: 1 / (x * math.log(2))),
    "log10": (math.log10, lambda x: 1 / (x * math.log(10))),
    "log1p": (math.log1p, lambda x: 1 / (1 + x)),
    "sqrt": (math.sqrt, lambda x: 0.5 / math.sqrt(x)),
    "abs": (abs, lambda x: x / abs(x)),
    "sin": (math.sin, math.cos),
    "cos": (math.cos, lambda x: -math.sin(x)),
    "tan": (math.tan, lambda x: 1 / math.cos(x) ** 2),
    "atan": (math.atan, lambda x: 1 / (1 + x * x)),
}


class Tangent(NamedTuple):
    """An expression, to first order about the fitted coefficients."""

    value: Fraction
    gradient: dict[int, Fraction]  # by the position of each coefficient that it mentions


def coefficient_names(design: Design) -> tuple[str, ...]:
    return (INTERCEPT,) * design.intercept + tuple(design.names)


def linear_gap(node: Node, relations: tuple[str, ...]) -> Node | None:
    """The left side less the right, if one of `relations` joins them. None unless it is linear."""
    if len(node.operators) == 1 and node.operators[0] in relations:
        node = replace(node, operators=("-",))
    is_arithmetic = {op for each in node.walk() for op in each.operators} <= set("+-*/^")
    return node if is_arithmetic and is_linear(node) else None


def is_linear(node: Node) -> bool:
    """Whether an expression is linear in the names that it mentions, by its form."""
    varying = [bool(arg.columns()) for arg in node.args]
    if not any(varying):
        return True
    if node.kind == "call" or "^" in node.operators:
        return False
    if node.operators[:1] in (("*",), ("/",)):
        divides = any(v and op == "/" for v, op in zip(varying[1:], node.operators, strict=True))
        if divides or sum(varying) > 1:
            return False
    return all(map(is_linear, node.args))


def tangent(node: Node, design: Design, coef: np.ndarray) -> Tangent:
    """By the chain rule, from the leaves up. `coef` has the coefficients' high and low parts."""
    names = coefficient_names(design)

    def of(node: Node) -> Tangent:
        match node.kind:
            case "name" if node.value in names:
                j = names.index(node.value)
                return Tangent(Fraction(coef[0, j]) + Fraction(coef[1, j]), {j: _ONE})
            case "name":
                raise _unknown(node, node.value, design)
            case "literal" if not isinstance(node.value, str) and math.isfinite(node.value):
                return Tangent(Fraction(node.value), {})
            case "group":
                return of(node.args[0])
            case "unary" if node.value != "!":
                return _operation(Tangent(Fraction(0), {}), node.value, of(node.args[0]))
            case "chain" if set(node.operators) <= set("+-*/^"):
                total = of(node.args[0])
                for operator, arg in zip(node.operators, node.args[1:], strict=True):
                    total = _operation(total, operator, of(arg))
                return total
            case "call" if node.value in _FUNCTIONS and node.keywords == ("",):
                inner = of(node.args[0])
                function, derivative = _FUNCTIONS[node.value]
                slope = derivative(float(inner.value)) if inner.gradient else 0.0
                return _chained(Fraction(function(float(inner.value))), (Fraction(slope), inner))
        raise node.error(
            "Write coefficients as in `model.names`, with numbers, + - * / ^ and the functions "
            f"{', '.join(_FUNCTIONS)}."
        )

    try:
        return of(node)
    except GramfitError:
        raise
    except (ArithmeticError, ValueError):
        raise node.error(
            "At the fitted coefficients this is undefined, too large, or has no derivative."
        ) from None


def _operation(left: Tangent, operator: str, right: Tangent) -> Tangent:
    a, b = left.value, right.value
    match operator:
        case "+":
            return _chained(a + b, (_ONE, left), (_ONE, right))
        case "-":
            return _chained(a - b, (_ONE, left), (-_ONE, right))
        case "*":
            return _chained(a * b, (b, left), (a, right))
        case "/":
            return _chained(a / b, (1 / b, left), (-a / b**2, right))
    value = _power(a, b)
    by_base = b * _power(a, b - 1) if left.gradient else Fraction(0)
    by_exponent = value * Fraction(math.log(a)) if right.gradient else Fraction(0)
    return _chained(value, (by_base, left), (by_exponent, right))


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    """Rounded to two floats, or powers of powers would have digits without end."""
    if exponent.denominator == 1 and abs(exponent) <= _EXACT_POWERS:
        return sum(map(Fraction, in_parts(base ** int(exponent))), Fraction(0))
    return Fraction(math.pow(base, exponent))


def _chained(value: Fraction, *operands: tuple[Fraction, Tangent]) -> Tangent:
    """From the partial derivative with respect to each operand."""
    gradient: dict[int, Fraction] = {}
    for partial, operand in operands:
        for j, slope in operand.gradient.items():
            gradient[j] = gradient.get(j, 0) + partial * slope
    return Tangent(value, gradient)


def _unknown(node: Node, name: str, design: Design) -> GramfitError:
    terms = {term.label: term.columns for term in design.terms}
    hint = suggestion(name, [*coefficient_names(design), *terms])
    if name in terms:
        hint = f" That term has {listing(design.names[j] for j in terms[name])}."
    return node.error(f"The model has no coefficient {name!r}.{hint}")
