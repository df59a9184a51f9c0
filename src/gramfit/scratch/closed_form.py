"""Least squares in one step.

The squared error ‖Xw - y‖² is lowest where its gradient, 2Xᵀ(Xw - y), is zero. That gives the
normal equation, XᵀXw = Xᵀy. `digits.py` sees to it that rounding doesn't spoil the answer.
"""

from gramfit.scratch.arithmetic import Matrix, Vector, as_floats
from gramfit.scratch.checks import checked_data
from gramfit.scratch.digits import Invert, with_every_digit
from gramfit.scratch.matrices import dot, multiply, transpose


def least_squares(X: Matrix, y: Vector, inverse: Invert) -> Vector:
    """w = (XᵀX)⁻¹Xᵀy"""
    Xt = transpose(X)
    XtX = multiply(Xt, X)
    Xty = multiply(Xt, transpose([y]))
    [w] = transpose(multiply(inverse(XtX), Xty))
    return w


def normal_equation(X: Matrix | Vector, y: Vector, decimals: int | None = 4) -> list[float]:
    """The least-squares coefficients, by the normal equation.

    Columns that depend on each other have no single best answer, and raise a `GramfitError`.

    Parameters
    ----------
    X : list
        A row of features for each value of y. A flat X is one feature.
    y : list
        The response, a value for each row.
    decimals : int or None
        The places to round to, ties to even. None gives the nearest floats.

    Returns
    -------
    list of float
        The intercept, then a weight for each feature.

    Examples
    --------
    >>> scratch.normal_equation([[1], [2], [3]], [2, 4, 6])
    [0.0, 2.0]
    >>> scratch.normal_equation([0, 25_000, 50_000], [1, 2, 3], decimals=None)
    [1.0, 4e-05]
    """
    X, y = checked_data(X, y)
    X = [[1, *row] for row in X]  # the weight of a column of ones is the intercept
    return as_floats(with_every_digit(least_squares, X, y, decimals, ones=True))


def origin_then_bias(X: Matrix | Vector, y: Vector) -> tuple[list[float], float]:
    """The shortcut that tutorials show: fit through the origin, then take the mean residual.

    This is least squares only when the true bias is zero. Otherwise the weights bend to make up for
    the missing intercept, and adding a bias afterwards can't undo it. `normal_equation` is right.

    Parameters
    ----------
    X : list
        A row of features for each value of y. A flat X is one feature.
    y : list
        The response, a value for each row.

    Returns
    -------
    weights : list of float
    bias : float

    Examples
    --------
    >>> scratch.origin_then_bias([[1], [2]], [12, 14])  # y = 2x + 10
    ([8.0], 1.0)
    """
    X, y = checked_data(X, y)

    def weights_and_bias(X: Matrix, y: Vector, inverse: Invert) -> Vector:
        w = least_squares(X, y, inverse)
        residuals = [target - dot(row, w) for row, target in zip(X, y, strict=True)]
        return [*w, sum(residuals) / len(residuals)]

    *weights, bias = as_floats(with_every_digit(weights_and_bias, X, y, None, ones=False))
    return weights, bias
