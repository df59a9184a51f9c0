"""A batch of a table as the float64 columns that the kernels for many fits gather from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_WEIGHT, Rows
from gramfit.core.tables import Batch
from gramfit.design.formula import FormulaDesign
from gramfit.linalg.epsilons import epsilon_of

_ZERO = np.broadcast_to(0.0, 1 << 40)  # a column of any length, which takes no room
_ONE = np.broadcast_to(1.0, 1 << 40)
NO_COLUMNS = np.empty(0, np.int64)  # as a description


class DenseRows(NamedTuple):
    """The usable rows of a batch."""

    columns: tuple[np.ndarray, ...]  # the predictors, then the responses
    weights: np.ndarray | None
    epsilons: np.ndarray  # of the types that the ones and the columns came in
    codes: tuple[np.ndarray, ...] = ()  # their levels, in each of the design's `compared_levels`
    lows: tuple[np.ndarray, ...] = ()  # what float64 took off each predictor, if that is wanted

    @property
    def size(self) -> int:
        return len(self.columns[0])

    @property
    def width(self) -> int:
        """The number of columns in their moments, which count the ones."""
        return len(self.columns) + 1

    @property
    def predictors(self) -> int:
        """Their number, in rows with one response."""
        return len(self.columns) - 1

    def take(self, at: np.ndarray) -> "DenseRows":
        """The rows at these positions."""
        columns, codes, lows = (
            tuple(x[at] for x in each) for each in (self.columns, self.codes, self.lows)
        )
        weights = None if self.weights is None else self.weights[at]
        return DenseRows(columns, weights, self.epsilons, codes, lows)

    def description(self) -> np.ndarray:
        """The arrays' addresses, with any weights last. It is valid while this value lives."""
        return _described(self.columns if self.weights is None else (*self.columns, self.weights))

    def described(self) -> tuple[np.ndarray, np.ndarray]:
        """The `description`, and that of any `lows`: see `kernels.source.exact_columns`."""
        if not self.lows:
            return self.description(), NO_COLUMNS
        responses = [_ZERO] * (len(self.columns) - len(self.lows))
        return self.description(), _described([*self.lows, *responses])

    def with_weights(self) -> "DenseRows":
        """With weights of one, if it has none."""
        return self._replace(weights=_ONE[: self.size]) if self.weights is None else self


def dense_rows(design: FormulaDesign, batch: Batch) -> tuple[DenseRows, np.ndarray | None, Dropped]:
    """The usable rows, their places in the batch unless they are all, and the tally of the rest."""
    (rows, kept, dropped), codes = design.encode_with_levels(batch)
    if rows.weights is not None and rows.weights.max(initial=0) > MAX_WEIGHT:
        row = int(rows.weights.argmax())
        place = batch.locate(row if kept is None else int(kept[row]))
        raise GramfitError(
            f"The weight at {place} is above {MAX_WEIGHT:g}. Scale the weights down."
        )
    return written_out(rows)._replace(codes=codes), kept, dropped


def written_out(rows: Rows) -> DenseRows:
    """Rows that have no response get one of zeros."""
    zeros = _ZERO[: rows.size]
    given = [*rows.all_dense(), zeros if rows.y is None else rows.y]
    epsilons = np.array([0.0, *map(epsilon_of, given)])
    weights = None if rows.weights is None else np.asarray(rows.weights, float)
    dense = DenseRows(tuple(np.asarray(x, float) for x in given), weights, epsilons)
    if rows.rounding is None:
        return dense
    errors = dict(zip(rows.rounding.at.tolist(), rows.rounding.errors.all_dense(), strict=True))
    return dense._replace(lows=tuple(errors.get(j, zeros) for j in range(rows.width)))


def concatenated(parts: Sequence[DenseRows]) -> DenseRows:
    """The rows of all the parts, in order."""
    parts = [part for part in parts if part.size] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    columns, weights, epsilons, codes, lows = zip(*parts, strict=True)
    return DenseRows(
        _end_to_end(columns),
        None if weights[0] is None else np.concatenate(weights),
        np.max(epsilons, axis=0),
        _end_to_end(codes),
        _end_to_end(lows),
    )


def _end_to_end(parts: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _described(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return next(kernels.chunks(arrays, 0, len(arrays[0]), len(arrays)))[2]
