"""Products, quotients and whole powers in double-double, to find what float64 rounds off them.

Their operands count as exact: a column, or any other expression as float64 evaluates it.
"""

from itertools import accumulate
from typing import Any, cast

import numpy as np

from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import evaluate
from gramfit.design.formula.functions import Constants, call_of
from gramfit.design.formula.tree import Node
from gramfit.design.formula.variables import Variable
from gramfit.kernels import two_sum

DD = tuple[Any, Any]  # high and low parts

_SPLITTER = 2.0**27 + 1


def is_product(node: Node) -> bool:
    """Whether float64 may round a variable that `exact_numbers` doesn't."""
    node = _inside(node)
    if node.kind == "unary":
        return node.value == "-" and is_product(node.args[0])
    return _is_raw_poly(node) or _multiplies(node) or _whole_exponent(node) is not None


def exact_numbers(variable: Variable, columns: BatchColumns, constants: Constants) -> list[DD]:
    """`Variable.numbers`, to about 30 digits."""
    node = variable.node
    if _is_raw_poly(node):
        x = _exact(call_of(node).arguments[0], columns, constants)
        return list(accumulate([x] * variable.width(full=False), multiply))
    if is_product(node):
        return [_exact(node, columns, constants)]
    return [(x.astype(float, copy=False), 0.0) for x in variable.numbers(columns, constants)]


def rounding_error(exact: DD, rounded: np.ndarray) -> np.ndarray:
    """exact - rounded. It is taken as zero where a value is too large to split, beyond 1e300."""
    error = (exact[0] - rounded) + exact[1]
    return np.where(np.isfinite(error), error, 0.0)


def multiply(a: DD, b: DD) -> DD:
    """a b, by Dekker's product: those of the halves of two floats are exact."""
    (a1, a2), (b1, b2), high = _halves(a[0]), _halves(b[0]), a[0] * b[0]
    error = ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2
    return two_sum(high, error + (a[0] * b[1] + a[1] * b[0]))


def _halves(x: np.ndarray) -> DD:
    """Two floats of 26 bits that add up to x (Veltkamp's split)."""
    spread = _SPLITTER * x
    upper = spread - (spread - x)
    return upper, x - upper


def _divide(a: DD, b: DD) -> DD:
    """q + (a - q b) / b, for q the quotient in float64."""
    quotient = a[0] / b[0]
    high, low = multiply((quotient, 0.0), b)
    return two_sum(quotient, ((a[0] - high) + (a[1] - low)) / b[0])


def _power(x: DD, exponent: int) -> DD:
    """By repeated squaring."""
    if exponent < 0:
        return _divide((1.0, 0.0), _power(x, -exponent))
    if exponent == 1:
        return x
    half = _power(x, exponent // 2)
    square = multiply(half, half)
    return multiply(square, x) if exponent % 2 else square


def _exact(node: Node, columns: BatchColumns, constants: Constants) -> DD:
    node = _inside(node)
    if not is_product(node) or node.kind == "call":
        return evaluate(node, columns, constants), 0.0
    value = _exact(node.args[0], columns, constants)
    if node.kind == "unary":
        return -value[0], -value[1]
    if not _multiplies(node):
        return _power(value, cast(int, _whole_exponent(node)))
    for symbol, arg in zip(node.operators, node.args[1:], strict=True):
        value = (multiply if symbol == "*" else _divide)(value, _exact(arg, columns, constants))
    return value


def _inside(node: Node) -> Node:
    """Without parentheses or I() around it."""
    node = node.bare()
    return _inside(node.args[0]) if node.kind == "call" and node.value == "I" else node


def _is_raw_poly(node: Node) -> bool:
    return node.kind == "call" and node.value == "poly" and bool(call_of(node).options["raw"])


def _multiplies(node: Node) -> bool:
    return node.kind == "chain" and set(node.operators) <= {"*", "/"}


def _whole_exponent(node: Node) -> int | None:
    """The k of x^k, if it is a whole number other than zero."""
    k = node.args[1].bare().constant() if node.operators == ("^",) else None
    return int(k) if isinstance(k, int | float) and 0 < abs(k) < 1024 and k == int(k) else None
