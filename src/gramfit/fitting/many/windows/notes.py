"""Warnings that count the windows which need a note, and word it for the first of them."""

from collections.abc import Sequence

import numpy as np

from gramfit.core.dropped import Dropped
from gramfit.core.errors import warn
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.fits import Fits
from gramfit.fitting.many.messages import (
    ROLES,
    counted,
    refusal_causes,
    refusal_message,
    role_message,
)
from gramfit.fitting.many.reference_levels import substitution_message


def warn_of_missing(dropped: Dropped) -> None:
    if dropped.missing:
        counts = ", ".join(f"{count:,} in {name}" for name, count in dropped.by_column.items())
        warn(f"Left out {counted(dropped.missing, 'row')} with missing values ({counts}).")


def warn_of_references(design: FormulaDesign, first_levels: np.ndarray) -> None:
    for factor, levels in enumerate(first_levels):
        others = levels[levels > 0]
        if len(others):
            warn(
                f"In {counted(len(others), 'window')} another level is the reference, and is "
                f"null. In the first, {substitution_message(design, factor, others[0])}"
            )


class WindowNotes:
    """Collects the notes of one range of fits after another."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._found: dict[tuple[str, int], tuple[int, str]] = {}

    def add(self, fits: Fits) -> None:
        causes = np.empty(0) if fits.is_solved.all() else refusal_causes(fits)
        for cause in np.unique(causes[causes != 0]).tolist():
            text = refusal_message(cause, self._names)
            self._count(("No fit for {}.", cause), causes == cause, text)
        for role in ROLES if fits.roles.any() else ():
            # Slopes only: an intercept beside the null of a constant column needs no note.
            which = (fits.roles[1:] & role).any(axis=0)
            if which.any():
                text = role_message(role, fits.roles[:, which.argmax()], self._names)
                self._count(("Take care with {}. In the first:", role), which, text)

    def warn(self) -> None:
        for (opening, _), (count, text) in self._found.items():
            warn(f"{opening.format(counted(count, 'window'))} {text}")

    def _count(self, kind: tuple[str, int], which: np.ndarray, text: str) -> None:
        count, first = self._found.get(kind, (0, text))
        self._found[kind] = count + int(which.sum()), first
