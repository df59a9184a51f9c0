"""Newey-West errors, for rows in time order, with Bartlett's weights 1 - j / (L + 1) at lag j.

The meat is Σ m mᵀ / (L + 1), where each m is a moving sum of L + 1 scores, with zeros beyond the
first and the last row. Two scores j rows apart share L + 1 - j such sums, which gives the weights.
"""

import math
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gramfit.core.arguments import whole_number
from gramfit.core.documents import require
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows
from gramfit.estimators.base import setting
from gramfit.inference.basis import in_chunks
from gramfit.inference.covariance.base import CovarianceEstimator, Sandwich, SandwichEstimator
from gramfit.inference.covariance.scores import Scores, scale_rows, squared_sums, with_weight


def lags_for(periods: float) -> int:
    """Newey and West's (1994) rule."""
    return math.floor(4 * (periods / 100) ** (2 / 9))


def copies_within(counts: np.ndarray, window: Any) -> tuple[np.ndarray, np.ndarray]:
    """How many copies of each row to write out, and the multiple of it that stands for the rest.

    Beyond L + 1 copies of a row, each further one adds the same moving sum.
    """
    if (counts % 1).any():
        raise GramfitError("For HAC errors, frequency weights must be whole numbers.")
    copies = np.minimum(counts, window)
    return copies.astype(np.intp), window * np.sqrt(counts - copies)


class _Run(NamedTuple):
    """Of consecutive scores."""

    squares: np.ndarray  # of the moving sums that lie wholly within the run
    head: np.ndarray  # its first L scores
    tail: np.ndarray  # and its last


@dataclass(frozen=True)
class NeweyWest(SandwichEstimator[_Run]):
    name = "HAC"
    correlation_advice = (
        "This model's HAC standard errors allow for that, as far as their lags reach."
    )

    lags: int | None = setting(None, partial(whole_number, least=0))  # None to choose from n

    @property
    def label(self) -> str:
        return f"Newey-West ({self.lags:,} lags)"

    def for_rows(self, n: float) -> "NeweyWest":
        lags = lags_for(n) if self.lags is None else self.lags
        if lags >= n:
            raise GramfitError(f"lags must be less than the number of rows, {n:,}, not {lags:,}.")
        return NeweyWest(lags)

    def summarise(self, scores: Scores, part: Part) -> _Run:
        def of_chunk(_: int, rows: Rows) -> _Run:
            if not scores.frequency or rows.weights is None:
                return self._run(scores.of(rows))
            once = scores.of(rows._replace(weights=rows.weights != 0))
            return self._run_of_copies(once, with_weight(rows.weights, rows).astype(float))

        return reduce(partial(self.merge, scores), in_chunks(of_chunk, part.rows, sparse=False))

    def merge(self, scores: Scores, first: _Run, second: _Run) -> _Run:
        seam = self._run(np.vstack([first.tail, second.head]))
        return _Run(
            first.squares + seam.squares + second.squares,
            np.vstack([first.head, second.head])[: self.lags],
            self._tail(np.vstack([first.tail, second.tail])),
        )

    def finish(self, scores: Scores, sums: _Run) -> tuple[CovarianceEstimator, Sandwich]:
        # With L zeros between the last scores and the first, one run has the sums at both ends.
        zeros = np.zeros((self._window - 1, scores.rank))
        ends = self._run(np.vstack([sums.tail, zeros, sums.head]))
        return self, Sandwich((sums.squares + ends.squares) / self._window)

    def check_saved(self, rows: int) -> None:
        require(self.lags is not None, "count of lags")

    @property
    def _window(self) -> int:
        assert self.lags is not None
        return self.lags + 1

    def _run(self, values: np.ndarray) -> _Run:
        squares = squared_sums(values, self._window)
        return _Run(squares, values[: self.lags].copy(), self._tail(values).copy())

    def _run_of_copies(self, values: np.ndarray, counts: np.ndarray) -> _Run:
        copies, factors = copies_within(counts, self._window)
        run = self._run(np.repeat(values, copies, axis=0))
        further = scale_rows(values, factors)
        return run._replace(squares=run.squares + further.T @ further)

    def _tail(self, values: np.ndarray) -> np.ndarray:
        return values[max(len(values) + 1 - self._window, 0) :]
