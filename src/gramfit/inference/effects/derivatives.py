"""The derivatives of a formula's variables with respect to one source column, by the chain rule."""

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.design.formula import Node, Variable
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import argument_values, evaluate, require_finite
from gramfit.design.formula.functions import Constants, call_of, function_of
from gramfit.design.formula.functions.base import Basis

Slope = np.ndarray | float

_ARITHMETIC = {"+", "-", "*", "/", "^", "%%"}


def derivative_block(
    variable: Variable, name: str, columns: BatchColumns, constants: Constants
) -> np.ndarray:
    """The derivative of each of a variable's columns."""
    node = variable.node
    if variable.level_kind:
        raise _in_steps(node, name)
    slopes: list[Slope]
    if isinstance(function_of(node), Basis):
        inner = _derivative(node.args[0], name, columns, constants)
        slopes = [_times(outer, inner) for outer in _partials(node, name, columns, constants)]
    else:
        slopes = [_derivative(node, name, columns, constants)]
    label, size = f"The slope of {node.label}", columns.size
    return np.array([require_finite(np.broadcast_to(s, size), label, columns) for s in slopes]).T


def _derivative(node: Node, name: str, columns: BatchColumns, constants: Constants) -> Slope:
    """A condition counts as constant: the slope is that between its jumps."""
    is_condition = (node.kind, node.value) == ("unary", "!") or set(node.operators) - _ARITHMETIC
    if name not in node.columns() or is_condition:
        return 0.0
    if node.kind == "name":
        return 1.0
    inner = [_derivative(arg, name, columns, constants) for arg in node.args]
    if node.kind == "call":
        outer = _partials(node, name, columns, constants)
        return sum(map(_times, outer, inner), 0.0)
    if node.kind != "chain":
        return -inner[0] if node.value == "-" else inner[0]
    value, slope = evaluate(node.args[0], columns, constants), inner[0]
    for operator, arg, other in zip(node.operators, node.args[1:], inner[1:], strict=True):
        value, by_left, by_right = _operation(value, operator, evaluate(arg, columns, constants))
        slope = _times(by_left, slope) + _times(by_right, other)
    return slope


def _operation(a: np.ndarray, operator: str, b: np.ndarray) -> tuple[np.ndarray, Slope, Slope]:
    """The value, and its partial derivatives with respect to a and b."""
    match operator:
        case "+":
            return a + b, 1.0, 1.0
        case "-":
            return a - b, 1.0, -1.0
        case "*":
            return a * b, b, a
        case "/":
            return a / b, 1 / b, -a / b / b
        case "%%":
            return a % b, 1.0, -(a // b)
    return a**b, _times(b, a ** (b - 1)), _times(a**b, np.log(a))


def _partials(node: Node, name: str, columns: BatchColumns, constants: Constants) -> list[Slope]:
    function = function_of(node)
    assert function is not None
    found = function.derivatives(
        call_of(node, constants), *argument_values(node, columns, constants)
    )
    if found is None:
        raise _in_steps(node, name)
    return list(found)


def _times(a: Slope, b: Slope) -> np.ndarray:
    """Zero times anything is zero: a branch that isn't taken may be undefined."""
    return np.where((a == 0) | (b == 0), 0.0, a * b)


def _in_steps(node: Node, name: str) -> GramfitError:
    return node.error(
        f"{name!r} has no slope, since {node.label} moves in steps. Compare some of its values "
        f"with contrasts(data, {name!r}, at={{{name!r}: [...]}})."
    )
