"""What every covariance estimator is, and what the robust ones return."""

from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from gramfit.core.rows import Part
from gramfit.estimators.base import Settings
from gramfit.inference.covariance.scores import Scores

Sums = TypeVar("Sums")


class CovarianceEstimator(Settings):
    """A kind of standard errors. Its saved form is its `name` and its fields."""

    name: ClassVar[str]
    # What `check` says when neighbouring rows' errors are correlated.
    correlation_advice: ClassVar[str] = "If the rows are in time order, use errors='HAC'."

    @property
    def spread_advice(self) -> str:
        """What `check` says when the errors' spread changes with the predictors."""
        return f"This model's {self.name} standard errors allow for that."

    @property
    def label(self) -> str:
        """For the summary."""
        return self.name

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the summary."""
        return ()

    @property
    def cluster_columns(self) -> tuple[str, ...]:
        return ()

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that it reads from `Part.keys`."""
        return self.cluster_columns

    def df_tests(self, df_resid: float) -> float:
        """The degrees of freedom of t and F tests."""
        return df_resid


class Sandwich(NamedTuple):
    """A robust covariance, in the orthonormal columns, where the bread is the identity."""

    meat: np.ndarray  # the covariance of those columns' coefficients, over sigma²
    undefined: str = ""  # the reason, if there are no such errors for these rows
    blind: np.ndarray | None = None  # orthonormal rows: the directions that rest on a single unit


class SandwichEstimator(CovarianceEstimator, Generic[Sums]):
    """One that reads the rows again: it summarises each part's scores, merges, and finishes."""

    unit: ClassVar[str] = "row"  # what it has one score for

    @property
    def singular_when(self) -> str:
        """The usual cause of a singular meat."""
        return "a group fitted exactly"

    def for_rows(self, n: float) -> "SandwichEstimator[Sums]":
        """With the settings filled in that depend on n, before the pass."""
        return self

    def summarise(self, scores: Scores, part: Part) -> Sums:
        raise NotImplementedError

    def merge(self, scores: Scores, first: Sums, second: Sums) -> Sums:
        """`first` is of the earlier rows."""
        raise NotImplementedError

    def finish(self, scores: Scores, sums: Sums) -> tuple[CovarianceEstimator, Sandwich]:
        """This estimator, with whatever it counted filled in; and its estimate."""
        raise NotImplementedError

    def ways(self) -> list["SandwichEstimator[Sums]"]:
        """An estimator for each way in which it divides the rows into units."""
        return [self]

    def tags(self, part: Part, frequency: bool) -> tuple[np.ndarray, np.ndarray | bool]:
        """For each row, a random number from 0 to 1 that only the rows of its `unit` share.

        Also whether the row stands for several units, as its copies under frequency weights do.
        """
        weights = part.rows.weights
        several = weights > 1 if frequency and weights is not None else False
        return np.random.default_rng(part.start).random(part.rows.size), several

    def check_saved(self, rows: int) -> None:
        """Raise unless `finish` could have returned this value for so many rows."""
