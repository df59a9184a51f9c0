"""The three matrix operations that the normal equation needs."""

import sys
from decimal import Decimal, getcontext
from fractions import Fraction
from operator import mul

from gramfit.core.errors import GramfitError
from gramfit.scratch.arithmetic import (
    Matrix,
    Number,
    Vector,
    as_decimals,
    as_floats,
    as_fractions,
    is_exact,
    orders_of_magnitude,
    working_digits,
)
from gramfit.scratch.checks import checked_matrix


class SingularError(GramfitError):
    """The matrix has no inverse."""


def dot(u: Vector, v: Vector) -> Number:
    """u[0] * v[0] + u[1] * v[1] + ..."""
    return sum(map(mul, u, v))


def transpose(A: Matrix) -> Matrix:
    """Aᵀ, whose rows are the columns of A.

    Parameters
    ----------
    A : list of rows

    Returns
    -------
    list of rows

    Examples
    --------
    >>> scratch.transpose([[1, 2, 3], [4, 5, 6]])
    [[1, 4], [2, 5], [3, 6]]
    """
    return [list(column) for column in zip(*checked_matrix(A, "A"), strict=True)]


def multiply(A: Matrix, B: Matrix) -> Matrix:
    """AB, whose entry (i, j) is the dot product of row i of A and column j of B.

    Parameters
    ----------
    A, B : list of rows
        A has as many columns as B has rows.

    Returns
    -------
    list of rows

    Examples
    --------
    >>> scratch.multiply([[1, 2], [3, 4]], [[1], [10]])
    [[21], [43]]
    """
    A, B = checked_matrix(A, "A"), checked_matrix(B, "B")
    if len(A[0]) != len(B):
        raise GramfitError(
            f"Can't multiply a {len(A)}x{len(A[0])} matrix by a {len(B)}x{len(B[0])} matrix: "
            "the columns of the first must match the rows of the second."
        )
    columns = transpose(B)
    try:
        return [[dot(row, column) for column in columns] for row in A]
    except TypeError:
        raise GramfitError("Decimals don't mix with floats or Fractions. Use one kind.") from None


def inverse(A: Matrix) -> Matrix:
    """A⁻¹, by Gauss-Jordan elimination with row pivoting.

    Parameters
    ----------
    A : list of rows
        A square matrix. One that is singular, or differs from a singular one only by rounding,
        raises a `GramfitError`.

    Returns
    -------
    list of rows
        Fractions give Fractions, Decimals give Decimals, and floats or ints give floats.

    Examples
    --------
    >>> scratch.inverse([[1, 2], [3, 4]])
    [[-2.0, 1.0], [1.5, -0.5]]
    """
    A = checked_matrix(A, "A")
    if len(A) != len(A[0]):
        raise GramfitError(f"Only a square matrix has an inverse, and A is {len(A)}x{len(A[0])}.")

    kinds = {type(a) for row in A for a in row}
    if Fraction in kinds and kinds <= {Fraction, int}:
        return _gauss_jordan(as_fractions(A), noise=0)
    if Decimal in kinds and float not in kinds:
        wide = _wide_inverse(A, epsilon=Decimal(10) ** (1 - getcontext().prec))
        return [[+b for b in row] for row in wide]  # + rounds to the caller's number of digits
    wide = _wide_inverse(A, epsilon=Decimal.from_float(sys.float_info.epsilon))
    return [as_floats(row) for row in wide]


def _gauss_jordan(A: Matrix, noise: Number) -> Matrix:
    """Turn [A | I] into [I | A⁻¹] by swapping, scaling and subtracting rows."""
    n, kind = len(A), type(A[0][0])
    rows = [row + [kind(i == j) for j in range(n)] for i, row in enumerate(A)]

    def minus(a: Number, b: Number) -> Number:
        """a - b, or zero if all that is left is rounding noise, which must never be a pivot."""
        difference = a - b
        return difference if abs(difference) > noise * abs(a) else kind(0)

    for k in range(n):
        # 1. Swap up the row with the largest entry in column k. That entry is the pivot.
        best = max(range(k, n), key=lambda i: abs(rows[i][k]))
        rows[k], rows[best] = rows[best], rows[k]
        pivot = rows[k][k]
        if pivot == 0:
            raise SingularError(
                f"A is singular, so it has no inverse: column {k} (counting from 0) "
                "is zero or a combination of the columns before it."
            )

        # 2. Divide the row by the pivot, which leaves a 1 on the diagonal.
        rows[k] = [a / pivot for a in rows[k]]

        # 3. Subtract a multiple of it from every other row, which clears the rest of column k.
        for i in range(n):
            factor = rows[i][k]
            if i != k and factor != 0:
                rows[i] = [minus(a, factor * b) for a, b in zip(rows[i], rows[k], strict=True)]

    return [row[n:] for row in rows]


def _wide_inverse(A: Matrix, epsilon: Decimal) -> Matrix:
    """Invert numbers that were rounded to a relative `epsilon`, adding no error of our own."""
    # Adding a small entry to a large one costs as many digits as lie between them.
    digits = 3 * -epsilon.adjusted() + 2 * orders_of_magnitude(A) + 40
    with working_digits(digits):
        wide = as_decimals(A)
        B = _gauss_jordan(wide, noise=Decimal(10) ** (30 - digits))

        # Changing A[i][j] by 1% changes the determinant by A[i][j] * B[j][i] percent, in any units.
        # If a few roundings of each entry could change it by 100%, it may really be zero.
        n = len(A)
        rounded = [(i, j) for i in range(n) for j in range(n) if not is_exact(A[i][j])]
        if 4 * epsilon * sum(abs(wide[i][j] * B[j][i]) for i, j in rounded) >= 1:
            raise SingularError(
                "A is singular to within the rounding of its entries, so no digit of an inverse "
                "could be trusted. If the entries are exact, give them as Fractions."
            )
    return B
