"""Errors on held-out rows, for rows in memory: from their moments, or if wide from the rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_COLUMNS, Part, Rows, Stream
from gramfit.design.arrays import ArrayDesign
from gramfit.design.base import Design
from gramfit.estimators.penalised.cross_validation import held_out_errors
from gramfit.estimators.penalised.objective import PenaltyForm, centred_products
from gramfit.estimators.problem import Problem, without_predictors
from gramfit.estimators.tuning import leave_one_out
from gramfit.estimators.tuning.splits import Split, cell_moments, cells_of, split_moments
from gramfit.estimators.wide.centred import centred
from gramfit.estimators.wide.paths import errors_on_splits
from gramfit.estimators.wide.sample import sample_of
from gramfit.linalg.moments import Moments, select_responses

_LEAST_BLOCK = 64  # responses whose moments are taken together

Path = tuple[PenaltyForm, np.ndarray]  # with its alphas, which descend


class HeldOut:
    """Cross-validation on these splits of a problem's only part. It sums `problem.moments` too."""

    def __init__(self, problem: Problem, part: Part, splits: Sequence[Split]) -> None:
        self.problem, self.part, self.splits = problem, part, splits
        rows = part.rows
        self._sample = problem.sample
        if self._sample is None:
            self._cells = cells_of(splits, rows.size)
            self._summed = problem.split_moments(lambda _: cell_moments(rows, self._cells))
        for number, split in enumerate(splits, 1):
            if not all(len(at) if rows.weights is None else rows.weights[at].any() for at in split):
                raise GramfitError(
                    f"Split {number} has no rows of positive weight to train on, or none to test "
                    "on. Use fewer splits, or shuffle the rows."
                )

    def covariances(self) -> np.ndarray:
        """Xᵀy / Σw, about the means if there is an intercept. The lasso's path starts there."""
        if sample := self._sample:
            A = centred(sample, self.problem.intercept, standardize=False)
            return A.products(A.target(sample.y[:, 0])) / A.weight
        data = centred_products(self.problem.moments, self.problem.intercept)
        return np.asarray(data.gram[0, -1, :-1] / data.units[:-1] / data.units[-1] / data.weight)

    def errors(self, paths: Sequence[Path]) -> np.ndarray:
        """Weighted mean squares: [split, response, path, alpha]."""
        rows, intercept = self.part.rows, self.problem.intercept
        responses = range(rows.responses)
        if sample := self._sample:
            splits = [_among(sample.positions, split) for split in self.splits]
            each = (sample._replace(y=sample.y[:, [k]]) for k in responses)
            found = [[errors_on_splits(one, intercept, *p, splits) for p in paths] for one in each]
            return np.moveaxis(np.array(found), 2, 0)
        errors = []
        for train, test in split_moments(rows, self.splits, self._cells, self._summed):
            for k in responses:
                pair = select_responses(train, [k]), select_responses(test, [k])
                errors += [held_out_errors(intercept, *path, 1.0, pair) for path in paths]
        return np.reshape(errors, (len(self.splits), len(responses), len(paths), -1))

    def r_squared(self, errors: np.ndarray) -> np.ndarray:
        """From one path's `errors`. For a constant response it is 1 if they are zero, or else 0."""
        variances = np.array([self._variances(test) for _, test in self.splits])[:, :, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(variances == 0, errors == 0, 1 - errors / variances)

    def _variances(self, at: np.ndarray) -> np.ndarray:
        """Each response's, on some rows. One row has none."""
        rows = self.part.rows
        assert rows.y is not None
        y, weights = rows.y[at].reshape(len(at), -1), rows.weights
        mean = partial(np.average, axis=0, weights=None if weights is None else weights[at])
        y = np.subtract(y, y[0], dtype=float)
        return np.asarray(mean((y - mean(y)) ** 2) * (1.0 if len(at) > 1 else np.nan))


def _among(positions: np.ndarray, split: Split) -> Split:
    """The split of only the rows at these ascending positions."""
    return Split(*(np.searchsorted(positions, at[np.isin(at, positions)]) for at in split))


class LeftOut(NamedTuple):
    """Ridge's errors on each row, when it is fitted to the others."""

    squares: np.ndarray  # Σ w e²: [response, alpha]
    residuals: np.ndarray  # [response, alpha, row]; for no rows, unless they were asked for


def left_out(problem: Problem, part: Part, alphas: np.ndarray, keep: bool) -> LeftOut:
    """For a problem's only part. Many responses are taken in blocks, as in any fit."""
    rows, intercept, summarise = part.rows, problem.intercept, partial(_summary, keep)
    assert rows.y is not None
    if min(rows.size, rows.width) > MAX_COLUMNS:
        raise GramfitError(
            f"Leave-one-out needs at most {MAX_COLUMNS:,} rows or columns. Give cv, such as cv=5."
        )
    size = max(_LEAST_BLOCK, rows.width)
    is_dual = rows.width + 1 >= (
        rows.size if rows.weights is None else np.count_nonzero(rows.weights)
    )
    if is_dual:
        _summed(without_predictors(part), ArrayDesign(0, True, None))  # to check y
        X = sample_of([part._replace(rows=rows._replace(weights=None))], problem.design).X
        return summarise(rows, leave_one_out.from_rows(rows, X, intercept, alphas))
    blocks = []
    for start in range(0, rows.responses, size):
        some = rows._replace(y=rows.y.reshape(rows.size, -1)[:, start : start + size])
        moments = (
            _summed(part._replace(rows=some), problem.design)
            if rows.responses > size
            else problem.moments
        )
        chunks = leave_one_out.from_moments(some, moments, intercept, alphas, summarise)
        squares, residuals = zip(*chunks, strict=True)
        blocks.append((np.sum(squares, axis=0), np.concatenate(residuals, axis=2)))
    return LeftOut(*map(np.concatenate, zip(*blocks, strict=True)))


def _summary(keep: bool, rows: Rows, residuals: np.ndarray) -> LeftOut:
    weighted = residuals if rows.weights is None else residuals * rows.weights
    squares = np.einsum("kai,kai->ka", weighted, residuals)
    return LeftOut(squares, residuals if keep else residuals[:, :, :0].copy())


def _summed(part: Part, design: Design) -> Moments:
    """Its moments, with any faulty value named."""
    return Problem(Stream(partial(iter, [part])), design).moments
