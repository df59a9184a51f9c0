"""What a penalised fit minimises: the centred products, and the penalty on each coefficient.

Centring takes out the intercept, which is never penalised. Coefficients here are those of the
scaled columns, until `Centred.line` gives them the data's units.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.errors import GramfitError
from gramfit.kernels import cholesky, penalised
from gramfit.kernels import frame as frames
from gramfit.moments import Moments, blank
from gramfit.solvers.factor import Factor, factorise
from gramfit.solvers.line import Line

_CRUSHING = 1e280  # such a penalty on a square leaves a coefficient no effect at all


class Centred(NamedTuple):
    """Products of the columns [predictors, targets], each held as (x - mean) * unit.

    Without an intercept, the shifts and means are zero.
    """

    predictors: int
    room: int  # the most columns that can be independent in so many rows
    weight: float
    gram: np.ndarray  # symmetric; high and low parts
    units: np.ndarray  # powers of two
    shifts: np.ndarray
    means: np.ndarray  # counted from the shifts; high and low parts
    noise: np.ndarray  # the norm to which our own rounding errors in a column are relative
    floor: np.ndarray  # a column, or a part of it, with a smaller norm may be only rounding

    @property
    def squares(self) -> np.ndarray:
        """Each predictor's sum of squares."""
        return np.maximum(self.gram[0].diagonal()[: self.predictors], 0.0)

    def residuals(self, target: int, coef: np.ndarray) -> tuple[float, np.ndarray]:
        """The residuals' sum of squares, and their product with each predictor."""
        products = np.empty_like(coef)
        squares = penalised.residual_products(self.gram, self.predictors + target, coef, products)
        return squares, products[0]

    def line(self, target: int, coef: np.ndarray) -> Line:
        count, out = self.predictors, np.empty((2, self.predictors + 2))
        penalised.through_means(coef, count + target, self.units, self.shifts, self.means, out)
        if not math.isfinite(out[0, 0]):
            raise GramfitError(
                "A coefficient is beyond the range of float64. "
                "Change the units of the response or of the predictors."
            )
        return Line(np.concatenate(([0.0], self.shifts[:count])), out)


def centre(moments: Moments, intercept: bool) -> Centred:
    # With every column a target, the factorisation takes out the ones and stops.
    size = moments.width - 1
    factor = factorise(moments._replace(predictors=0, targets=size), intercept)
    upper, pivots = factor.upper, factor.pivots[:, 1 : size + 1]
    gram, ratios, means = np.empty((2, size, size)), np.empty(size), np.empty((2, size))
    scales = upper.scales[1:]
    penalised.equilibrate(upper.gram, scales, gram, ratios, means)
    noise = pivots[cholesky.NOISE] * ratios
    return Centred(
        predictors=moments.predictors,
        room=moments.rows - intercept,
        weight=moments.weight,
        gram=gram,
        units=scales * ratios,
        shifts=upper.shifts[1:],
        means=means * intercept,
        noise=noise,
        floor=pivots[cholesky.ROUNDING] * ratios + cholesky.LOST * noise,
    )


class Shape(NamedTuple):
    """All of a penalty but its strength."""

    l1_ratio: float
    per_row: bool  # whether it is weighed against the mean squared residual, or their sum
    standardize: bool
    positive: bool = False

    @property
    def is_smooth(self) -> bool:
        """Whether the optimum is that of one linear system."""
        return not self.l1_ratio and not self.positive


class Objective(NamedTuple):
    """RSS / 2 + Σ l1 |b| + Σ l2 b² / 2. An infinite l1 holds a coefficient at zero."""

    data: Centred
    target: int
    l1: np.ndarray
    l2: np.ndarray
    shape: Shape


def objectives(data: Centred, target: int, shape: Shape, alphas: np.ndarray) -> list[Objective]:
    """One for each alpha. Constant columns are held at zero: standardising can't revive them."""
    count, norms = data.predictors, np.sqrt(data.squares)
    sizes = norms / math.sqrt(data.weight) if shape.standardize else data.units[:count]
    with np.errstate(over="ignore", invalid="ignore"):
        strengths = alphas[:, None] * (data.weight if shape.per_row else 1.0)
        l1 = strengths * shape.l1_ratio * data.units[count + target] * sizes
        l2 = strengths * (1.0 - shape.l1_ratio) * sizes * sizes
    held = ~((norms > data.floor[:count]) & (l2 < _CRUSHING))
    l1[held], l2[held] = np.inf, 0.0
    return [Objective(data, target, *pair, shape) for pair in zip(l1, l2, strict=True)]


def factorise_some(
    data: Centred,
    active: np.ndarray,
    targets: range,
    l2: np.ndarray,
    pull: np.ndarray,
    noise: np.ndarray,
) -> Factor:
    """The factor whose least squares on the `active` predictors solves (G + l2) b = Xᵀy - pull."""
    columns = np.concatenate((active, [data.predictors + target for target in targets]))
    system = blank(len(active), len(targets))._replace(rows=len(active) + 1)
    system.gram[0, 0, 0] = data.weight
    penalised.restrict(data.gram, columns, l2, pull, system.gram)
    system.frame[frames.PEAK] = 1.0  # unscaled and exact: `noise` alone decides the rank
    system.frame[frames.MASS, 1 : system.width] = noise[columns] ** 2
    return factorise(system, False)
