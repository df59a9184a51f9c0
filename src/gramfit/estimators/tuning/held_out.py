"""Errors on held-out rows, for rows in memory: from their moments, or if wide from the rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part
from gramfit.estimators.penalised.cross_validation import held_out_errors
from gramfit.estimators.penalised.folds import Split
from gramfit.estimators.penalised.objective import PenaltyForm
from gramfit.estimators.problem import Problem
from gramfit.estimators.tuning.splits import cell_moments, cells_of, split_moments
from gramfit.estimators.wide.paths import TOLERANCE, errors_on_splits
from gramfit.linalg.moments import select_responses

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

    def errors(self, paths: Sequence[Path], tolerance: float = TOLERANCE) -> np.ndarray:
        """Weighted mean squares: [split, response, path, alpha]. `tolerance` is for wide rows."""
        rows, intercept = self.part.rows, self.problem.intercept
        responses = range(rows.responses)
        if sample := self._sample:
            splits = [_among(sample.positions, split) for split in self.splits]
            each = (sample._replace(y=sample.y[:, [k]]) for k in responses)
            found = [
                [errors_on_splits(one, intercept, *path, splits, tolerance) for path in paths]
                for one in each
            ]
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
