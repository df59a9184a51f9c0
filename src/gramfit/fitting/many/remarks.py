"""What a single fit's summary or error would say, for groups and windows."""

from collections.abc import Sequence

import numpy as np

from gramfit import kernels
from gramfit.core.errors import listing, warn
from gramfit.core.rows import MIN_WEIGHT
from gramfit.core.tables import Table
from gramfit.design.base import INTERCEPT
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.fits import Fits
from gramfit.linalg.moments import rounded_integers_message

# These notes restate the manual, and clean data gets them.
_ROUTINE = ("Dates are days since", "'.' leaves out")


def warn_of_reading(table: Table, design: FormulaDesign) -> None:
    """The notes on how the data and the formula were read. They concern every fit."""
    for note in (*design.notes, *table.notes):
        if not note.startswith(_ROUTINE):
            warn(note)


def is_refused(fits: Fits) -> np.ndarray:
    """Which fits have rows, but such as `lm` raises an error for."""
    refused: np.ndarray = (fits.figures[kernels.FIT_WEIGHT] > 0) & np.isnan(
        fits.figures[kernels.FIT_NOISE]
    )
    return refused


def refusals(fits: Fits) -> np.ndarray:
    """A number for each fit that `is_refused`, which `refusal` puts in words; 0 for the rest."""
    causes = np.where(fits.figures[kernels.FIT_WEIGHT] < MIN_WEIGHT, -1, -2)
    blurred = fits.figures[kernels.FIT_ROUNDED_COLUMN]
    return np.where(np.isnan(blurred), causes, blurred).astype(np.int16) * is_refused(fits)


def refusal(cause: int, names: Sequence[str]) -> str:
    if cause == -1:
        return f"The weights add up to less than {MIN_WEIGHT:g}. Scale them up."
    if cause == -2:
        return "A coefficient is beyond the range of float64. Change the units."
    return rounded_integers_message(names, cause)


def arbitrariness(roles: np.ndarray, names: Sequence[str]) -> str:
    """A sentence on one fit's coefficients that aren't estimable."""
    return (
        f"The value of {_having(kernels.ROLE_NOT_ESTIMABLE, roles, names)} depends on which column was dropped, "
        "so it means nothing by itself."
    )


def near_redundancy(roles: np.ndarray, names: Sequence[str]) -> str:
    """A sentence on one fit's nearly redundant columns."""
    verb = "is nearly a combination of"
    if np.count_nonzero(roles & kernels.ROLE_NEARLY_COLLINEAR) > 1:
        verb = "are nearly combinations of earlier columns among"
    return (
        f"{_having(kernels.ROLE_NEARLY_COLLINEAR, roles, names)} {verb} {_having(kernels.ROLE_PARTNER, roles, names)}. The fit is "
        "exact, but small changes in the data would move these nearly redundant columns' "
        "coefficients a long way."
    )


def _having(role: int, roles: np.ndarray, names: Sequence[str]) -> str:
    return listing(names[j - 1] if j else INTERCEPT for j in np.flatnonzero(roles & role).tolist())


class WindowRemarks:
    """Counts the windows that need each kind of remark, and words it for the first of them."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._found: dict[tuple[str, int], tuple[int, str]] = {}

    def add(self, fits: Fits) -> None:
        if is_refused(fits).any():
            causes = refusals(fits)
            for cause in np.unique(causes[causes != 0]).tolist():
                self._count(("No fit for {}.", cause), causes == cause, refusal(cause, self._names))
        if not fits.roles.any():
            return
        # An intercept beside the null of a constant column needs no remark.
        for role, words in (
            (kernels.ROLE_NOT_ESTIMABLE, arbitrariness),
            (kernels.ROLE_NEARLY_COLLINEAR, near_redundancy),
        ):
            if (which := (fits.roles[1:] & role).any(axis=0)).any():
                self._count(
                    ("Take care with {}. In the first:", role),
                    which,
                    words(fits.roles[:, which.argmax()], self._names),
                )

    def warn(self) -> None:
        for (lead, _), (count, text) in self._found.items():
            warn(lead.format(f"{count:,} window{'s' * (count > 1)}") + f" {text}")

    def _count(self, kind: tuple[str, int], which: np.ndarray, text: str) -> None:
        count, first = self._found.get(kind, (0, text))
        self._found[kind] = count + int(which.sum()), first
