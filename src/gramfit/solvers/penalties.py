"""Ridge, the lasso and the elastic net, with scikit-learn's objectives.

RSS is the weighted sum of squared residuals, and n the sum of the weights. The intercept is never
penalised. With `standardize`, b is the coefficient of a column divided by its standard deviation.
"""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from gramfit.errors import GramfitError
from gramfit.moments import Moments
from gramfit.rows import Part
from gramfit.solvers.exact import least_squares
from gramfit.solvers.factor import factorise
from gramfit.solvers.folds import fold_moments
from gramfit.solvers.objective import Centred, Shape, centre, objectives
from gramfit.solvers.optimum import Optimum, minimise, smooth_optima
from gramfit.solvers.solution import Curve, Reread, Solution
from gramfit.solvers.tuning import cross_validate

_ACCEPTED: dict[type, Any] = {float: Real, int: Integral, bool: bool | np.bool_}
# A field's type, its least and greatest values, and the same in words.
_RULES: dict[str, tuple[type, Any, Any, str]] = {
    "alpha": (float, 0, np.finfo(float).max, "a number, 0 or more"),
    "l1_ratio": (float, 0, 1, "a number from 0 to 1"),
    "standardize": (bool, 0, 1, "True or False"),
    "per_row": (bool, 0, 1, "True or False"),
    "folds": (int, 2, 1000, "a whole number from 2 to 1,000"),
    "seed": (int, 0, 2**63 - 1, "a whole number from 0 to 2^63 - 1"),
}
_UNCLEAR = 1e-11  # below this clarity, the coefficients may have fewer than 8 digits
_TOO_WEAK = (
    "The columns are so nearly dependent, and the penalty so small beside them, that their shares "
    "of the fit may have few correct digits. Raise alpha, or drop the redundant columns."
)


class Penalty:
    """What the methods share. Each is a frozen dataclass."""

    alpha: Any

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    @property
    def title(self) -> str:
        raise NotImplementedError

    def solve(self, moments: Moments, intercept: bool, reread: Reread | None) -> Solution:
        return self.solve_each(moments, intercept, reread, range(1))[0][0]

    def solve_each(
        self, moments: Moments, intercept: bool, reread: Reread | None, targets: range
    ) -> list[tuple[Solution, int]]:
        """For each target, its solution and the number of linear systems that it took."""
        if self.alpha is None:
            raise GramfitError("Cross-validation needs the rows, not just their sums. Give alpha.")
        shape, alphas = self.shape, np.array([self.alpha])
        if not self.alpha and not shape.positive:
            factor = factorise(moments, intercept)
            return [(least_squares(factor, reread, target), 1) for target in targets]
        data = centre(moments, intercept)
        if shape.is_smooth:
            optima = smooth_optima(objectives(data, 0, shape, alphas)[0], targets)
        else:
            optima = [minimise(objectives(data, target, shape, alphas)[0]) for target in targets]
        pairs = zip(targets, optima, strict=True)
        return [(self._solution(data, target, best), best.steps) for target, best in pairs]

    def _solution(self, data: Centred, target: int, best: Optimum) -> Solution:
        squares = data.residuals(target, best.coef)[0]
        cause = "a penalty" if self.alpha else "a bound"
        return Solution(
            line=data.line(target, best.coef),
            residual_norm=math.sqrt(squares) / float(data.units[data.predictors + target]),
            factor=None,
            warnings=(_TOO_WEAK,) if self.alpha and best.clarity < _UNCLEAR else (),
            title=self.title + " on standardised columns" * self.shape.standardize,
            no_inference=f"{cause} biases the estimates, so the usual formulas don't hold",
            converged=None if self.shape.is_smooth else True,
        )

    def __post_init__(self) -> None:
        """Check each field, and keep it as a plain Python value."""
        for name, value in vars(self).items():
            if name == "alpha" and value is None:
                continue
            kind, least, most, rule = _RULES[name]
            is_kind = isinstance(value, bool | np.bool_) == (kind is bool)
            if not (is_kind and isinstance(value, _ACCEPTED[kind]) and least <= value <= most):
                raise GramfitError(f"{name} must be {rule}, not {value!r}.")
            object.__setattr__(self, name, kind(value))


@dataclass(frozen=True)
class _Tunable(Penalty):
    """Without `alpha`, cross-validation chooses it."""

    alpha: float | None = None
    _: KW_ONLY
    standardize: bool = True
    folds: int = 5
    seed: int = 0

    def split(self, part: Part) -> list[Moments]:
        return fold_moments(part, self.folds, self.seed)

    def tune(self, folds: Sequence[Moments], intercept: bool) -> tuple[Self, Curve]:
        curve = cross_validate(folds, intercept, self.shape)
        return replace(self, alpha=float(curve.alphas[curve.chosen])), curve


@dataclass(frozen=True)
class Ridge(_Tunable):
    """Minimise RSS + alpha Σ b². Without `alpha`, cross-validation chooses it."""

    title = "Ridge"

    @property
    def shape(self) -> Shape:
        return Shape(0.0, False, self.standardize)


@dataclass(frozen=True)
class Lasso(_Tunable):
    """Minimise RSS / 2n + alpha Σ |b|. Without `alpha`, cross-validation chooses it."""

    title = "Lasso"

    @property
    def shape(self) -> Shape:
        return Shape(1.0, True, self.standardize)


@dataclass(frozen=True)
class ElasticNet(_Tunable):
    """Minimise RSS / 2n + alpha (l1_ratio Σ |b| + (1 - l1_ratio) Σ b² / 2).

    Without `alpha`, cross-validation chooses it.
    """

    l1_ratio: float = 0.5

    @property
    def title(self) -> str:
        return f"Elastic net (l1_ratio {self.l1_ratio:g})"

    @property
    def shape(self) -> Shape:
        return Shape(self.l1_ratio, True, self.standardize)


@dataclass(frozen=True)
class NonNegative(Penalty):
    """For scikit-learn's `positive=True`: the elastic net's objective, or else ridge's."""

    alpha: float = 0.0
    l1_ratio: float = 0.0
    per_row: bool = False

    @property
    def title(self) -> str:
        if self.alpha and self.per_row:
            return f"Non-negative elastic net (l1_ratio {self.l1_ratio:g})"
        return "Non-negative ridge" if self.alpha else "Non-negative least squares"

    @property
    def shape(self) -> Shape:
        return Shape(self.l1_ratio, self.per_row, False, positive=True)
