"""What every solver returns, and what a method other than exact least squares must offer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from gramfit.moments import Moments
from gramfit.rows import Part, Rows
from gramfit.solvers.factor import Factor
from gramfit.solvers.line import Line

# Reads all the rows again, and merges the moments that the given function makes of each batch.
Reread = Callable[[Callable[[Rows], Moments]], Moments]


class Curve(NamedTuple):
    """What cross-validation found: the held-out mean squared error at each alpha."""

    alphas: np.ndarray  # descending
    errors: np.ndarray
    std_errors: np.ndarray
    chosen: int  # a position in the arrays
    folds: int  # those that had rows
    rows: int


class Solution(NamedTuple):
    line: Line  # an aliased column has a slope of zero
    residual_norm: float  # the root of the weighted sum of squared residuals; NaN if unresolved
    factor: Factor | None  # None where the line isn't that of least squares: no inference
    warnings: tuple[str, ...] = ()
    title: str = "Least squares"
    no_inference: str = ""  # why there is no factor, as a clause
    loss_history: np.ndarray | None = None
    converged: bool | None = None
    curve: Curve | None = None


@runtime_checkable
class Method(Protocol):
    def solve(self, moments: Moments, intercept: bool, reread: Reread | None) -> Solution: ...


@runtime_checkable
class Tunable(Protocol):
    """A method whose `alpha`, if it is None, comes from cross-validation."""

    @property
    def alpha(self) -> float | None: ...

    def split(self, part: Part) -> list[Moments]:
        """The moments of the part's rows in each fold."""

    def tune(self, folds: Sequence[Moments], intercept: bool) -> tuple[Method, Curve]:
        """The same method with its alpha chosen, and the evidence for it."""
