"""Gauss-Jordan elimination of sparse linear forms, in exact fractions."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

Form = dict[int, Fraction]  # the multipliers that aren't zero, by the position of their unknown

CONSTANT = -1  # the position of a form's constant term
ROUNDING = 2.0**-50  # what may be left of terms that cancel, if they were rounded to float64


class Row(NamedTuple):
    form: Form
    origins: Form  # the multiple of each given form that went into it, by that one's label


def mixture(terms: Iterable[tuple[Fraction, Form]]) -> Form:
    """The sum of multiples of forms. What cancels but for rounding, as 0.1 + 0.2 - 0.3, is zero."""
    parts: dict[int, list[Fraction]] = {}
    for factor, form in terms:
        for j, value in form.items():
            parts.setdefault(j, []).append(value if factor == 1 else factor * value)
    sums = ((j, sum(each[1:], each[0]), each) for j, each in parts.items())
    return {
        j: total
        for j, total, each in sums
        if total and (len(each) == 1 or abs(total) / sum(map(abs, each)) > ROUNDING)
    }


def _mixed(terms: list[tuple[Fraction, Row]]) -> Row:
    return Row(*(mixture((factor, row[part]) for factor, row in terms) for part in (0, 1)))


class Echelon:
    """Forms in reduced row echelon form: each row has a 1 at its pivot, and no other row has any.

    `merit` ranks a form's entries as pivots, from their position and value.
    """

    def __init__(self, merit: Callable[[int, Fraction], tuple[float | Fraction, ...]]) -> None:
        self.merit = merit
        self.rows: dict[int, Row] = {}  # by pivot

    def remainder(self, form: Form) -> Row:
        """The form less the multiples of the rows that clear their pivots from it."""
        multiples = [(-value, self.rows[j]) for j, value in form.items() if j in self.rows]
        return _mixed([(Fraction(1), Row(form, {})), *multiples])

    def add(self, label: int, form: Form) -> Row | None:
        """Take in a form. If the others span all of it but a constant, return its remainder."""
        left = self.remainder(form)
        left.origins[label] = Fraction(1)
        if not (unknowns := left.form.keys() - {CONSTANT}):
            return left
        pivot = max(unknowns, key=lambda j: self.merit(j, left.form[j]))
        new = _mixed([(1 / left.form[pivot], left)])
        for j, row in self.rows.items():
            if pivot in row.form:
                self.rows[j] = _mixed([(Fraction(1), row), (-row.form[pivot], new)])
        self.rows[pivot] = new
        return None
