"""What every estimator is, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from gramfit.core.rows import Rows
from gramfit.design.base import Design
from gramfit.estimators.problem import Problem
from gramfit.linalg.cholesky import Cholesky, effects
from gramfit.linalg.collinearity import estimability_test
from gramfit.linalg.combinations import Combinations
from gramfit.linalg.linear_predictor import LinearPredictor, residuals
from gramfit.linalg.moments import Moments


@dataclass(frozen=True)
class Settings:
    """A value whose fields are `setting`s, which are checked when it is made or loaded."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not None or each.default is not None:
                object.__setattr__(self, each.name, each.metadata["check"](each.name, value))


def setting(default: object, check: Callable[[str, object], object]) -> Any:
    """A field of `Settings`, with its check from `core.arguments`. It is saved with models."""
    return field(default=default, metadata={"check": check})


@dataclass(frozen=True)
class Estimator(Settings):
    """A way to choose coefficients. Each is a frozen dataclass, whose fields are its `setting`s."""

    def fit(self, problem: Problem) -> list["Solution"]:
        """A solution for each of the problem's responses."""
        raise NotImplementedError

    def require_inference(self) -> None:
        """Raise if no fit of this kind has standard errors, before any row is read."""

    def restored(self, solution: "Solution", design: Design, moments: Moments) -> "Solution":
        """A loaded solution, whose inference is that of least squares, with its own instead."""
        return solution


@dataclass(frozen=True, eq=False)
class Inference:
    """What standard errors are made of: Cov(b) = bread · Cov(Σ scores) · bread.

    The methods are those of least squares. A fit that differs from it overrides them.
    """

    cholesky: Cholesky  # of XᵀWX, whose inverse is the bread
    parameters: int  # the degrees of freedom that the fit used up
    nested: int = 0  # those of them in absorbed effects that are nested in the clusters

    @property
    def aliased(self) -> np.ndarray:
        """The positions of the predictors that were dropped."""
        return self.cholesky.aliased

    @property
    def row_columns(self) -> Combinations | None:
        """The factor's columns, if a row to predict for has to be turned into them."""
        return None

    def estimability_test(self) -> LinearPredictor:
        """A function within ±1 on the rows whose prediction the data settle."""
        return estimability_test(self.cholesky)

    def scores(self, linear_predictor: LinearPredictor, rows: Rows) -> tuple[Rows, np.ndarray]:
        """x and e, where a row's score is w e x. If the rows are sparse, so is x."""
        return rows, residuals(linear_predictor, rows)[0]

    def explained(self) -> np.ndarray | None:
        """Numbers whose squares add up to TSS - RSS. None if the fit is no projection of y."""
        return effects(self.cholesky)[1:]


class CrossValidation(NamedTuple):
    """The held-out mean squared error at each alpha."""

    alphas: np.ndarray  # descending
    errors: np.ndarray
    std_errors: np.ndarray
    chosen: int  # a position in the arrays
    folds: int  # those that had rows
    rows: int


class Solution(NamedTuple):
    """The fit to one response."""

    estimator: Estimator  # with any setting that it chose for itself filled in
    linear_predictor: LinearPredictor  # an aliased column has a slope of zero
    residual_norm: float  # √Σ w e²; NaN if it is too small to resolve
    inference: Inference | None
    no_inference: str = ""  # the reason for None, as a clause
    warnings: tuple[str, ...] = ()
    title: str = "Least squares"
    converged: bool | None = None  # None where nothing iterates
    linear_systems: int = 1  # how many were solved on the way
    loss_history: np.ndarray | None = None
    cross_validation: CrossValidation | None = None
    dual_gap: float = np.nan  # of an elastic net, in its objective's units; not saved
    singular_values: np.ndarray | None = None  # of the predictors, if a wide fit found them
