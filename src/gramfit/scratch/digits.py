"""The care that the normal equation needs: enough digits, and columns that are independent.

Forming XᵀX doubles the number of digits lost to rounding, and on real data, such as a column of
timestamps, that is more than a float has. So the formula runs on Decimals with many digits.
"""

from bisect import bisect_left
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from gramfit.core.arguments import whole_number
from gramfit.core.errors import GramfitError
from gramfit.scratch.arithmetic import (
    Matrix,
    Vector,
    as_decimals,
    as_fractions,
    is_exact,
    orders_of_magnitude,
    working_digits,
)
from gramfit.scratch.matrices import SingularError, inverse, transpose

Invert = Callable[[Matrix], Matrix]

_TRUSTED = 30  # decimal places beyond those asked for
_MOST_DECIMALS = 400  # more than any float has


def with_every_digit(
    formula: Callable[[Matrix, Vector, Invert], Vector],
    X: Matrix,
    y: Vector,
    decimals: int | None,
    ones: bool,
) -> Vector:
    """What a formula gives, rounded as its exact answer would be. `ones` marks an added column."""
    if decimals is not None:
        decimals = whole_number("decimals", decimals, least=0, most=_MOST_DECIMALS)
    if len(X) < len(X[0]):
        raise GramfitError(
            f"{len(X[0])} coefficients need at least as many rows, and X has {len(X)}. "
            "With fewer, the columns are linearly dependent and XᵀX is singular."
        )
    sizes = [max(map(abs, column)) for column in [*transpose(X), y]]
    orders = orders_of_magnitude([sizes])
    # Columns as close as 1e-25 cost up to 100 digits, and large weights need more before the point.
    with working_digits(150 + 2 * orders + (decimals or 0)):
        careful_inverse = partial(_inverse_or_refusal, _rounding_in(X), ones)
        w = formula(as_decimals(X), as_decimals([y])[0], careful_inverse)
        if any(_is_in_doubt(weight, decimals, orders) for weight in w):
            w = formula(as_fractions(X), as_fractions([y])[0], inverse)
        return w if decimals is None else [round(weight, decimals) for weight in w]


def _is_in_doubt(weight: Decimal, decimals: int | None, orders: int) -> bool:
    """Whether only exact arithmetic can say which way to round, or whether this is zero."""
    margin = Decimal(10) ** -_TRUSTED
    if decimals is None:
        return 0 < abs(weight) < margin.scaleb(-orders)
    return abs(abs(weight).scaleb(decimals) % 1 - Decimal("0.5")) < margin


def _inverse_or_refusal(rounding: Vector, ones: bool, XtX: Matrix) -> Matrix:
    def is_dependent(last: int) -> bool:
        corner = [row[: last + 1] for row in XtX[: last + 1]]
        return _invert_if_independent(corner, rounding[: last + 1]) is None

    if XtX_inverse := _invert_if_independent(XtX, rounding):
        return XtX_inverse
    first = bisect_left(range(len(XtX)), True, key=is_dependent)
    raise SingularError(
        "The columns of X are linearly dependent, so XᵀX is singular and many sets of weights "
        f"fit equally well. Remove column {first - ones} (counting from 0): it is "
        f"{'constant' if ones else 'zero'}, or follows from those before it."
    )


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


def _rounding_in(X: Matrix) -> list[Decimal]:
    """The relative error that each column may carry: some dozens of roundings, or next to none."""
    return [
        Decimal("1e-14" if any(type(x) is float and not is_exact(x) for x in column) else "1e-25")
        for column in transpose(X)
    ]
