"""The three kinds of number, and the ways between them.

A float has about 16 digits. A Decimal has as many as we ask for. A Fraction is exact, but grows
longer and slower with every step. So we work in Decimals, with digits to spare.
"""

import math
from contextlib import AbstractContextManager
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from typing import Any

from gramfit.core.errors import GramfitError

Number = Any  # an int, a float, a Fraction or a Decimal
Vector = list[Number]
Matrix = list[Vector]


def working_digits(digits: int) -> AbstractContextManager[Context]:
    """Inside `with working_digits(100):`, arithmetic on Decimals keeps 100 digits."""
    return localcontext(Context(prec=digits))


def as_fractions(A: Matrix) -> Matrix:
    return [[Fraction(a) for a in row] for row in A]


def as_decimals(A: Matrix) -> Matrix:
    return [
        [Decimal(a.numerator) / a.denominator if type(a) is Fraction else Decimal(a) for a in row]
        for row in A
    ]


def as_floats(values: Vector) -> list[float]:
    """The nearest floats, with 0.0 in place of -0.0."""
    try:
        floats = [float(value) + 0.0 for value in values]
    except OverflowError:
        floats = [math.inf]
    if not all(map(math.isfinite, floats)):
        raise GramfitError("A value is too large for a float. Change the units of the data.")
    return floats


def is_exact(value: Number) -> bool:
    """Whether we can take a number at its word: 3.0 means 3, but the float 0.1 is not 1/10."""
    if isinstance(value, float):
        return value.is_integer() and abs(value) <= 2**53
    return not isinstance(value, Decimal)


def orders_of_magnitude(A: Matrix) -> int:
    """How many powers of ten lie between the smallest and the largest entry, zeros aside."""
    exponents = [a.adjusted() for row in as_decimals(A) for a in row if a]
    return max(exponents, default=0) - min(exponents, default=0)
