"""A sample of dense rows, and what `linalg.quick` learns from it before it sums them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit.core.rows import Rows

_SHARE = 1 / 64  # of the rows, unless the columns need more
_GLANCE = 256  # rows that are enough to tell whole or repeated values
_SHIFT_STEP = 2.0**-10  # it centres even a dummy that is set in one row of a thousand


class Subsample(NamedTuple):
    """In float64 and C order, so that sums over it have the same bits for any input."""

    X: np.ndarray
    y: np.ndarray  # a column for each response
    weights: np.ndarray

    def shifts(self) -> np.ndarray:
        """The means of [predictors, responses].

        Those of whole numbers are rounded to a few bits, so that products of dummies and counts
        are still summed exactly.
        """
        sums = [np.einsum("i,ij", self.weights, columns) for columns in (self.X, self.y)]
        means = np.concatenate(sums) / self.weights.sum()
        rounded = np.rint(means / _SHIFT_STEP) * _SHIFT_STEP
        return np.where(_are_whole(self._glance()), rounded, means)

    def repetition(self) -> float:
        """How often a value and its weight are those of the row before, as a root mean square.

        It leaves out whole numbers. Other values round the same way each time that they are added.
        """
        values, weights = self._glance(), self.weights[self._glanced_rows, None]
        repeated = (values[1:] == values[:-1]) & (weights[1:] == weights[:-1])
        shares = repeated.mean(axis=0) * ~(_are_whole(values) & _are_whole(weights))
        return float(np.sqrt(np.mean(shares**2)))

    @property
    def _glanced_rows(self) -> slice:
        return slice(None, None, 1 + len(self.X) // _GLANCE)

    def _glance(self) -> np.ndarray:
        return np.hstack([self.X[self._glanced_rows], self.y[self._glanced_rows]])


def row_count(batches: Sequence[Rows]) -> int:
    return sum(rows.size for rows in batches)


def subsample_of(batches: Sequence[Rows]) -> Subsample:
    """A row from each of some equal stretches, at places that follow no period in the data."""
    size, width = row_count(batches), batches[0].width
    wanted = np.clip(int(size * _SHARE), width + width // 8, 4 * width) + 64
    count = min(size, int(wanted))
    stretch = np.arange(count)
    at = stretch * size // count + stretch**3 % 1_000_003 % (size // count)
    X, start = np.empty((count, width)), 0
    y, weights = np.empty((count, batches[0].responses)), np.ones(count)
    for rows in batches:
        own = slice(*np.searchsorted(at, [start, start + rows.size]))
        part = rows.take(at[own] - start)
        assert part.y is not None
        X[own] = (
            part.dense[0].reshape(-1, width)
            if len(part.dense) == 1
            else np.column_stack(part.dense)
        )
        y[own] = part.y.reshape(-1, part.responses)
        if part.weights is not None:
            weights[own] = part.weights
        start += rows.size
    return Subsample(X, y, weights)


def all_vary(batches: Sequence[Rows], values: np.ndarray, at: np.ndarray, sampled: int) -> bool:
    """Whether each column in `at` differs from its entry in `values` somewhere.

    It looks at 64 times the rows that were `sampled`, or at all.
    """
    step = int(row_count(batches) * _SHARE) // sampled | 1
    for rows in filter(lambda rows: rows.size, batches):
        columns = [each for array in rows.dense for each in array.reshape(rows.size, -1)[::step].T]
        at = at[[(columns[j] == values[j]).all() for j in at]]
        if not len(at):
            return True
    return False


def _are_whole(columns: np.ndarray) -> np.ndarray:
    return np.asarray((columns == np.rint(columns)).all(axis=0))
