"""A batch of a table as the float64 columns that the kernels for many fits gather from."""

from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_WEIGHT
from gramfit.core.tables import Batch
from gramfit.design.formula import FormulaDesign
from gramfit.linalg.moments import epsilon_of


class DenseRows(NamedTuple):
    """The usable rows of a batch."""

    columns: tuple[np.ndarray, ...]  # the predictors, then the responses
    weights: np.ndarray | None
    epsilons: np.ndarray  # of the types that the ones and the columns came in
    codes: tuple[
        np.ndarray, ...
    ] = ()  # the rows' levels, in each of the design's `compared_levels`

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
        columns, codes = (tuple(x[at] for x in each) for each in (self.columns, self.codes))
        weights = None if self.weights is None else self.weights[at]
        return DenseRows(columns, weights, self.epsilons, codes)

    def description(self) -> np.ndarray:
        """The arrays' addresses, with any weights last. It is valid while this value lives."""
        arrays = self.columns if self.weights is None else (*self.columns, self.weights)
        return next(kernels.chunks(arrays, 0, len(arrays[0]), len(arrays)))[2]


def dense_rows(design: FormulaDesign, batch: Batch) -> tuple[DenseRows, np.ndarray | None, Dropped]:
    """The usable rows, their places in the batch unless they are all, and the tally of the rest."""
    (rows, kept, dropped), codes = design.encode_with_levels(batch)
    assert rows.y is not None
    if rows.weights is not None and rows.weights.max(initial=0) > MAX_WEIGHT:
        row = int(rows.weights.argmax())
        place = batch.locate(row if kept is None else int(kept[row]))
        raise GramfitError(
            f"The weight at {place} is above {MAX_WEIGHT:g}. Scale the weights down."
        )
    given = [*rows.all_dense(), rows.y]
    epsilons = np.array([0.0, *map(epsilon_of, given)])
    weights = None if rows.weights is None else np.asarray(rows.weights, float)
    columns = tuple(np.asarray(x, float) for x in given)
    return DenseRows(columns, weights, epsilons, codes), kept, dropped


def concatenated(parts: list[DenseRows]) -> DenseRows:
    """The rows of all the parts, in order."""
    if len(parts) == 1:
        return parts[0]
    columns, weights, epsilons, codes = zip(*parts, strict=True)
    return DenseRows(
        tuple(map(np.concatenate, zip(*columns, strict=True))),
        None if weights[0] is None else np.concatenate(weights),
        np.max(epsilons, axis=0),
        tuple(map(np.concatenate, zip(*codes, strict=True))),
    )
