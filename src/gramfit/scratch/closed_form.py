"""Least squares in one step: w = (XᵀX)⁻¹Xᵀy.

The squared error ‖Xw - y‖² is lowest where its gradient, 2Xᵀ(Xw - y), is zero. That gives the
normal equation, XᵀXw = Xᵀy.

Forming XᵀX doubles the number of digits lost to rounding, and on real data, such as a column of
timestamps, that is more than a float has. So the formula runs here on Decimals with many digits.
"""

from bisect import bisect_left
from decimal import Decimal

from gramfit.core.errors import GramfitError
from gramfit.scratch.arithmetic import (
    Matrix,
    Vector,
    as_decimals,
    as_floats,
    as_fractions,
    is_exact,
    orders_of_magnitude,
    working_digits,
)
from gramfit.scratch.checks import checked_data
from gramfit.scratch.matrices import SingularError, dot, inverse, multiply, transpose


def normal_equation(X: Matrix, y: Vector) -> list[float]:
    """The least-squares coefficients, intercept first, rounded to 4 decimals (ties to even).

    >>> normal_equation([[1], [2], [3]], [2, 4, 6])
    [0.0, 2.0]

    Columns that depend on each other have no single best answer, and raise a `GramfitError`.
    """
    X, y = checked_data(X, y)
    X = [[1, *row] for row in X]  # the weight of a column of ones is the intercept

    with working_digits(_digits_for(X, y)):
        w = _least_squares(as_decimals(X), as_decimals([y]), _rounding_in(X), ones=True)
        if any(map(_is_near_a_tie, w)):  # only exact arithmetic can say which way to round
            w = _least_squares(as_fractions(X), as_fractions([y]), [0] * len(w), ones=True)
        return as_floats([round(weight, 4) for weight in w])


def origin_then_bias(X: Matrix, y: Vector) -> tuple[list[float], float]:
    """The shortcut that tutorials show: fit through the origin, then take the mean residual.

    Returns `weights, bias`. This is least squares only when the true bias is zero. Otherwise the
    weights bend to make up for the missing intercept, and adding a bias afterwards can't undo it:

    >>> origin_then_bias([[1], [2]], [12, 14])  # y = 2x + 10
    ([8.0], 1.0)

    Use `normal_equation` for the right answer.
    """
    X, y = checked_data(X, y)
    with working_digits(_digits_for(X, y)):
        rows, [targets] = as_decimals(X), as_decimals([y])
        w = _least_squares(rows, [targets], _rounding_in(X), ones=False)
        residuals = [target - dot(row, w) for row, target in zip(rows, targets, strict=True)]
        *weights, bias = as_floats([*w, sum(residuals) / len(residuals)])
    return weights, bias


def _least_squares(X: Matrix, yt: Matrix, rounding: Vector, ones: bool) -> Vector:
    """w = (XᵀX)⁻¹Xᵀy, where `yt` is y as a matrix of one row, and `ones` marks an added column."""
    if len(X) < len(X[0]):
        raise GramfitError(
            f"{len(X[0])} coefficients need at least as many rows, and X has {len(X)}. "
            "With fewer, the columns are linearly dependent and XᵀX is singular."
        )
    Xt = transpose(X)
    XtX = multiply(Xt, X)
    XtX_inverse = _invert_if_independent(XtX, rounding)
    if XtX_inverse is None:
        raise SingularError(
            "The columns of X are linearly dependent, so XᵀX is singular and many sets of weights "
            f"fit equally well. Remove column {_first_dependent(XtX, rounding) - ones} (counting "
            f"from 0): it is {'constant' if ones else 'zero'}, or follows from those before it."
        )
    Xty = multiply(Xt, transpose(yt))
    return [weight for [weight] in multiply(XtX_inverse, Xty)]


def _invert_if_independent(XtX: Matrix, rounding: Vector) -> Matrix | None:
    """(XᵀX)⁻¹, or None if at most its rounding sets some column apart from the others.

    Celsius and Kelvin are such a pair: as floats, they don't differ by exactly 273.15.
    """
    try:
        XtX_inverse = inverse(XtX)
    except SingularError:
        return None

    for j, error in enumerate(rounding):
        length_squared = XtX[j][j]
        distance_squared = 1 / XtX_inverse[j][j]  # from the nearest mix of the other columns
        if distance_squared <= error**2 * length_squared:
            return None
    return XtX_inverse


def _first_dependent(XtX: Matrix, rounding: Vector) -> int:
    """The column that first makes the columns so far dependent."""

    def is_dependent(last: int) -> bool:
        corner = [row[: last + 1] for row in XtX[: last + 1]]
        return _invert_if_independent(corner, rounding[: last + 1]) is None

    return bisect_left(range(len(XtX)), True, key=is_dependent)


def _rounding_in(X: Matrix) -> list[Decimal]:
    """The relative error that each column may carry: some dozens of roundings, or next to none."""
    return [
        Decimal("1e-14" if any(type(x) is float and not is_exact(x) for x in column) else "1e-25")
        for column in transpose(X)
    ]


def _digits_for(X: Matrix, y: Vector) -> int:
    """Enough digits to leave 40 right decimals in every weight.

    Columns as close as 1e-25 cost up to 100 digits, and large weights need more before the point.
    """
    sizes = [max(map(abs, column)) for column in [*transpose(X), y]]
    return 150 + orders_of_magnitude([sizes])


def _is_near_a_tie(weight: Decimal) -> bool:
    """Whether the decimals after the fourth are 5000... or 4999..., as far as we trust them."""
    return abs(abs(weight) * 10**4 % 1 - Decimal("0.5")) < Decimal("1e-30")
