"""What a single fit's summary or error would say, for groups and windows."""

from collections.abc import Sequence

import numpy as np

from gramfit import kernels
from gramfit.core.errors import listing, warn
from gramfit.core.rows import MIN_WEIGHT, TOO_LIGHT
from gramfit.core.tables import Table
from gramfit.design.base import INTERCEPT
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.fits import Fits
from gramfit.linalg.epsilons import rounded_integers_message
from gramfit.linalg.least_squares import OUT_OF_RANGE

# These notes restate the manual, and clean data gets them.
_ROUTINE = ("Lags go", "R-squared and F", "Dates are days since", "'.' leaves out")

# Causes of refusal. A positive one is the column whose integers float64 has rounded.
_TINY_WEIGHTS, _OUT_OF_RANGE = -1, -2

# The roles of columns that deserve a sentence.
ROLES = (kernels.ROLE_NOT_ESTIMABLE, kernels.ROLE_NEARLY_COLLINEAR)


def warn_of_reading(table: Table, design: FormulaDesign) -> None:
    """The notes on how the data and the formula were read. They concern every fit."""
    for note in (*design.notes, *table.notes):
        if not note.startswith(_ROUTINE):
            warn(note)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count > 1)}"


def refusal_causes(fits: Fits) -> np.ndarray:
    """For each fit, the reason that `lm` would refuse its rows, or 0."""
    causes = np.zeros(len(fits.weight), np.int16)
    refused = np.flatnonzero((fits.weight > 0) & ~fits.is_solved)
    column = fits.figures[kernels.FIT_ROUNDED_COLUMN, refused]
    other = np.where(fits.weight[refused] < MIN_WEIGHT, _TINY_WEIGHTS, _OUT_OF_RANGE)
    causes[refused] = np.where(np.isnan(column), other, column)
    return causes


def refusal_message(cause: int, names: Sequence[str]) -> str:
    if cause == _TINY_WEIGHTS:
        return TOO_LIGHT
    return OUT_OF_RANGE if cause == _OUT_OF_RANGE else rounded_integers_message(names, cause)


def role_message(role: int, roles: np.ndarray, names: Sequence[str]) -> str:
    """A sentence on the columns of one fit that have one of the `ROLES`."""

    def having(bit: int) -> str:
        columns = np.flatnonzero(roles & bit).tolist()
        return listing(names[j - 1] if j else INTERCEPT for j in columns)

    if role == kernels.ROLE_NOT_ESTIMABLE:
        return (
            f"The value of {having(role)} depends on which column was dropped, so it means "
            "nothing by itself."
        )
    verb = "is nearly a combination of"
    if np.count_nonzero(roles & role) > 1:
        verb = "are nearly combinations of earlier columns among"
    return (
        f"{having(role)} {verb} {having(kernels.ROLE_PARTNER)}. The fit is exact, but small "
        "changes in the data would move these nearly redundant columns' coefficients a long way."
    )
