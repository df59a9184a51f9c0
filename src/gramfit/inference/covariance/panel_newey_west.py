"""Newey-West errors by `time` within `unit`, for rows in any order.

The meat is Σ (1 - j / (L + 1)) s tᵀ over the scores s and t of one unit that are j ≤ L periods
apart. A row's neighbours may be in any batch, so every score is held until the end.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramfit.core.arguments import whole_number
from gramfit.core.documents import items, require, typed
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part
from gramfit.estimators.base import setting
from gramfit.inference.basis import in_chunks
from gramfit.inference.covariance.base import CovarianceEstimator, Sandwich, SandwichEstimator
from gramfit.inference.covariance.cells import Labels, crossed, joined, numbered
from gramfit.inference.covariance.newey_west import NeweyWest, lags_for
from gramfit.inference.covariance.scores import Scores, keys_with_weight


class _Piece(NamedTuple):
    scores: np.ndarray
    labels: dict[str, Labels]  # by column


@dataclass(frozen=True)
class PanelNeweyWest(SandwichEstimator[list[_Piece]]):
    name = "panel HAC"
    correlation_advice = NeweyWest.correlation_advice

    lags: int | None = setting(None, partial(whole_number, least=0))  # None to choose
    time: str | None = setting(None, lambda _, value: typed(value, str))  # None for rows in order
    within: tuple[str, ...] = setting((), lambda _, value: items(value, str))  # what names a unit

    @property
    def keys(self) -> tuple[str, ...]:
        return self.within if self.time is None else (*self.within, self.time)

    @property
    def label(self) -> str:
        by, within = f" by {self.time}" * bool(self.time), f" within {'^'.join(self.within)}"
        return f"Newey-West{by}{within * bool(self.within)} ({self.lags:,} lags)"

    def refuse_copies(self, frequency: bool) -> None:
        if frequency:
            raise GramfitError(
                "HAC errors by `time` or `unit` can't take frequency weights, whose copies of a "
                "row would share a period. Use precision weights, or cluster by the unit."
            )

    def summarise(self, scores: Scores, part: Part) -> list[_Piece]:
        self.refuse_copies(scores.frequency)
        pieces = in_chunks(lambda _, rows: scores.of(rows), part.rows, sparse=False)
        values = np.concatenate(list(pieces))
        labels = {name: numbered(keys_with_weight(part, name)) for name in self.keys}
        return [_Piece(values, labels)] if len(values) else []

    def merge(self, scores: Scores, first: list[_Piece], second: list[_Piece]) -> list[_Piece]:
        return first + second

    def finish(self, scores: Scores, sums: list[_Piece]) -> tuple[CovarianceEstimator, Sandwich]:
        labels = {name: joined([piece.labels[name] for piece in sums]) for name in self.keys}
        order, units, periods = self.in_order(labels)
        count = len(labels[self.time].keys) if self.time else int(np.bincount(units).max())
        gaps = np.diff(periods)[np.diff(units) == 0]
        lags = self.lags_over(count, spacing=int(np.gcd.reduce(gaps)) or 1)
        values = np.concatenate([piece.scores for piece in sums])[order]
        meat = values.T @ values
        for rows, weights in bartlett_weights(units, periods, lags):
            products = (values[rows:].T * weights) @ values[:-rows]
            meat += products + products.T
        return replace(self, lags=lags), Sandwich(meat)

    def check_saved(self, rows: int) -> None:
        require(self.lags is not None, "count of lags")

    def lags_over(self, periods: int, spacing: int) -> int:
        """Times that are all some way apart, as census years are, need lags that reach so far."""
        if self.lags is None:
            return (lags_for(periods) + 1) * spacing - 1
        if 0 < self.lags < spacing:
            raise GramfitError(
                f"lags go by the value of {self.time!r}, and its values are multiples of "
                f"{spacing:,} apart. For {self.lags:,} such periods, give lags="
                f"{(self.lags + 1) * spacing - 1} (--lags), or number the periods 1, 2, 3."
            )
        return self.lags

    def in_order(
        self, labels: dict[str, Labels], periods: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The order of the rows by unit and time; and in that order, their units and periods.

        All the `labels` but the time's name the unit. `periods` are the times as whole numbers,
        if the caller has them.
        """
        from gramfit.design.formula.timing import period_numbers  # which imports Polars

        size = len(labels[self.keys[0]].places)
        units = np.zeros(size, np.intp)
        ways = [way for name, way in labels.items() if name != self.time or name in self.within]
        if ways:
            units, _ = crossed(ways)
        if not self.time:
            periods = np.arange(size)
        elif periods is None:
            times, places = labels[self.time]
            periods = period_numbers(times.alias(self.time))[places]
        order = np.lexsort((periods, units))
        units, periods = units[order], periods[order] if self.time else periods
        if (repeats := (np.diff(units) == 0) & (np.diff(periods) == 0)).any():
            row = order[repeats.argmax()]
            found = [f"{name} = {keys[int(at[row])]}" for name, (keys, at) in labels.items()]
            advice = "Remove one" if self.within else "For a panel, name the `unit` (--unit)"
            raise GramfitError(
                f"Two rows have {' and '.join(found)}, but HAC errors need each time once in "
                f"a unit. {advice}, or cluster the errors."
            )
        return order, units, periods


def bartlett_weights(
    units: np.ndarray, periods: np.ndarray, lags: Any
) -> Iterator[tuple[int, np.ndarray]]:
    """For rows in order: each distance in rows, and the weights of the pairs that far apart.

    `lags` is one number, or one for each row.
    """
    windows = np.broadcast_to(lags + 1, len(units))
    for rows in range(1, windows.max(initial=0)):  # rows are at least as many periods apart
        gaps = periods[rows:] - periods[:-rows]
        weights = np.maximum(1 - gaps / windows[rows:], 0.0) * (units[rows:] == units[:-rows])
        if not weights.any():
            return
        yield rows, weights
