"""Which rows of a batch are used, and the tally of those that aren't."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gramfit.errors import GramfitError
from gramfit.formula.columns import Columns
from gramfit.formula.evaluation import evaluate
from gramfit.formula.tree import Node


@dataclass(frozen=True)
class Dropped:
    """Rows left out. Each counts once: as excluded, else as weightless, else as missing."""

    missing: int = 0
    by_column: Mapping[str, int] = field(default_factory=dict)  # a row can be in several
    excluded: int = 0  # by `where`
    weightless: int = 0

    def merge(self, other: Dropped) -> Dropped:
        return Dropped(
            self.missing + other.missing,
            dict(Counter(self.by_column) + Counter(other.by_column)),
            self.excluded + other.excluded,
            self.weightless + other.weightless,
        )

    def no_rows_error(self) -> GramfitError:
        """The error for when these were all the rows."""
        worst = sorted(self.by_column.items(), key=lambda item: (-item[1], item[0]))
        columns = ", ".join(f"{count:,} in {name!r}" for name, count in worst[:8])
        causes = {
            f"with missing values ({columns}{', ...' * (len(worst) > 8)})": self.missing,
            "excluded by `where`": self.excluded,
            "of weight zero": self.weightless,
        }
        found = [f"{n:,} row{'s' * (n > 1)} {cause}" for cause, n in causes.items() if n]
        if not found:
            return GramfitError("The data has no rows.")
        advice = " Leave out the emptiest columns, or fill them in." * bool(self.missing)
        return GramfitError(f"No rows are left to fit: {'; '.join(found)}.{advice}")


def select_rows(
    columns: Columns,
    needed: Iterable[str],
    where: Node | None = None,
    weights: str | None = None,
) -> tuple[Columns, Dropped]:
    """The rows that pass `where`, have weight and are complete in the needed columns."""
    keep, _, dropped, infinite = sift(columns, needed, where, weights)
    used = columns if keep is None or keep.all() else columns.take(np.flatnonzero(keep))
    for name in infinite:
        if len(rows := np.flatnonzero(np.isinf(used.array(name)))):
            raise GramfitError(
                f"Column {name!r} is infinite at {used.locate(rows[0])}. Correct the value, or "
                "make it missing."
            )
    if weights is not None and used.size and used.array(weights).min() < 0:
        row = int((used.array(weights) < 0).argmax())
        raise GramfitError(
            f"The weight in column {weights!r} is {used.array(weights)[row]:g} at "
            f"{used.locate(row)}. Weights can't be negative."
        )
    return used, dropped


class Sifted(NamedTuple):
    keep: np.ndarray | None  # None for all
    missing: np.ndarray
    dropped: Dropped
    infinite: tuple[str, ...]  # the needed columns that have an infinity in any row


def sift(
    columns: Columns, needed: Iterable[str], where: Node | None, weights: str | None
) -> Sifted:
    gaps = {name: gap for name in needed if (gap := columns.missing(name)) is not None}
    infinite, weightless = tuple(columns.infinite), None
    if weights is not None and not columns.array(weights).all():
        weightless = evaluate(Node("name", weights), columns, {}) == 0
    if not gaps and not where and weightless is None:
        return Sifted(None, np.zeros(columns.size, dtype=bool), Dropped(), infinite)
    keep = np.ones(columns.size, dtype=bool)
    if where:
        verdict = evaluate(where, columns, {})
        keep = verdict != 0
        gaps = _undecided(where, np.isnan(verdict), columns) | gaps
    passing = int(np.count_nonzero(keep))
    if weightless is not None:
        keep &= ~weightless
    weighty = int(np.count_nonzero(keep))
    counts = {name: n for name, gap in gaps.items() if (n := int(np.count_nonzero(gap & keep)))}
    complete = keep.copy()
    for name in counts:
        complete &= ~gaps[name]
    missing = weighty - int(np.count_nonzero(complete))
    dropped = Dropped(missing, counts, columns.size - passing, passing - weighty)
    return Sifted(complete, keep ^ complete, dropped, infinite)


def _undecided(where: Node, undecided: np.ndarray, columns: Columns) -> dict[str, np.ndarray]:
    """The missing values that leave the condition undecided, by column."""
    gaps: dict[str, np.ndarray] = {}
    if undecided.any():
        unexplained = undecided.copy()
        for name in where.columns():
            if (gap := columns.missing(name)) is not None:
                gaps[name] = gap & undecided
                unexplained &= ~gap
        if unexplained.any():
            place = columns.locate(int(unexplained.argmax()))
            raise GramfitError(f"The condition {where.label} is undefined at {place}.")
    return gaps
