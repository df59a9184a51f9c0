"""Gauss-Jordan elimination of sparse linear forms, in exact fractions."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

Form = dict[int, Fraction]  # the multipliers that aren't zero, by the position of their unknown

CONSTANT = -1  # the position of a form's constant term
ROUNDING = 2.0**-50  # what may be left of terms that cancel, if they were rounded to float64


class Row(NamedTuple):
    form: Form
    origins: Form  # the multiple of each given form that went into it, by that one's label


def _add_multiple(form: Form, factor: Fraction, other: Form) -> None:
    """In place. What cancels but for rounding, as 0.1 + 0.2 - 0.3, is zero."""
    for j, value in other.items():
        term = value if factor == 1 else -value if factor == -1 else factor * value
        if j not in form:
            form[j] = term
        elif (total := form[j] + term) and abs(total / term) > 2 * ROUNDING:
            form[j] = total
        else:
            del form[j]


def _add_row(row: Row, factor: Fraction, other: Row) -> None:
    _add_multiple(row.form, factor, other.form)
    _add_multiple(row.origins, factor, other.origins)


class Echelon:
    """Forms in reduced row echelon form: each row has a 1 at its pivot, and no other row has any.

    `merit` ranks a form's entries as pivots, from their position and value.
    """

    def __init__(self, merit: Callable[[int, Fraction], tuple[float | Fraction, ...]]) -> None:
        self.merit = merit
        self.rows: dict[int, Row] = {}  # by pivot

    def remainder(self, form: Form) -> Row:
        """The form less the multiples of the rows that clear their pivots from it."""
        left = Row(dict(form), {})
        for j in form.keys() & self.rows.keys():
            _add_row(left, -form[j], self.rows[j])
        return left

    def add(self, label: int, form: Form) -> Row | None:
        """Take in a form. If the others span all of it but a constant, return its remainder."""
        left = self.remainder(form)
        left.origins[label] = Fraction(1)
        unknowns = left.form.keys() - {CONSTANT}
        if not unknowns:
            return left
        pivot = max(unknowns, key=lambda j: self.merit(j, left.form[j]))
        new = Row({}, {})
        _add_row(new, 1 / left.form[pivot], left)
        for row in [row for row in self.rows.values() if pivot in row.form]:
            _add_row(row, -row.form[pivot], new)
        self.rows[pivot] = new
        return None
