"""What the standard errors of a fit under equalities are made of: Cov(b) = N Cov(t) Nᵀ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramfit.estimators.constrained.equalities import (
    Reduced,
    coefficients_of,
    expanded,
    predictor_of,
)
from gramfit.estimators.instruments import Derived
from gramfit.linalg.combinations import Combinations, columns
from gramfit.linalg.echelon import CONSTANT, ROUNDING
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import recentred

FIXED = "the restrictions fix the value"


@dataclass(frozen=True, eq=False, kw_only=True)
class Restricted(Derived):
    """That of the regression on the free coefficients, t, whose columns are XN."""

    reduced: Reduced

    @property
    def aliased(self) -> np.ndarray:
        return self.reduced.aliased

    @property
    def row_columns(self) -> Combinations:
        return self.columns

    @cached_property
    def null_space(self) -> np.ndarray:
        """N, over [ones, predictors] both ways. An eliminated coefficient's column is zero."""
        matrix = np.eye(len(self.cholesky.kept))
        for pivot, (form, _) in self.reduced.solved.items():
            for j in form.keys() - {CONSTANT}:
                matrix[pivot, j] -= float(form[j])
        return matrix

    @property
    def fixed(self) -> np.ndarray:
        """Which of [ones, predictors] have a coefficient that the restrictions alone settle.

        A dropped column's coefficient counts as restricted to zero.
        """
        return np.asarray(~self.null_space[:, self.cholesky.kept].any(axis=1))

    @property
    def allows_null_model(self) -> bool:
        """Whether slopes of zero meet the restrictions, with any intercept."""
        solved = self.reduced.solved
        return 0 not in solved and not any(CONSTANT in row.form for row in solved.values())

    def of_free(self, multipliers: np.ndarray) -> np.ndarray:
        """LN: combinations of the coefficients, as combinations of the free ones."""
        free, sizes = multipliers @ self.null_space, abs(multipliers) @ abs(self.null_space)
        return np.where(abs(free) <= ROUNDING * sizes, 0.0, free)

    def explained(self) -> np.ndarray | None:
        return super().explained() if self.allows_null_model else None

    def estimability_test(self) -> LinearPredictor:
        """That of the reduced regression, as a function of the model's own columns."""
        free = coefficients_of(super().estimability_test())
        coef = expanded(self.reduced.solved, free, with_b0=False)
        return predictor_of(coef, self.columns.of.shifts[:-1])


def restricted(problem: Reduced, fit: LinearPredictor) -> Restricted:
    residual = columns(recentred(problem.columns.of, fit.centre)).residual(fit).function()
    cholesky = problem.cholesky
    return Restricted(
        cholesky, cholesky.rank, columns=problem.columns, residual=residual, reduced=problem
    )
