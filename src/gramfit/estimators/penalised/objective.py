"""What a penalised fit minimises: the centred products, and the penalty on each coefficient.

Centring takes out the intercept, which is never penalised. Coefficients here are those of the
scaled columns, until `CentredProducts.linear_predictor` gives them the data's units.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.linalg.cholesky import Cholesky, factorise
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import Moments, empty_moments

_INFINITE_PENALTY = 1e280  # such a penalty on a square leaves a coefficient no effect at all


class CentredProducts(NamedTuple):
    """Products of the columns [predictors, responses], each held as (x - mean) * unit.

    Without an intercept, the shifts and means are zero.
    """

    predictors: int
    max_rank: int  # the most columns that can be independent in so many rows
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

    def residuals(self, response: int, coef: np.ndarray) -> tuple[float, np.ndarray]:
        """The residuals' sum of squares, and their product with each predictor."""
        products = np.empty_like(coef)
        squares = kernels.residual_products(self.gram, self.predictors + response, coef, products)
        return squares, products[0]

    def linear_predictor(self, response: int, coef: np.ndarray) -> LinearPredictor:
        count, out = self.predictors, np.empty((2, self.predictors + 2))
        kernels.unscale_coefficients(
            coef, count + response, self.units, self.shifts, self.means, out
        )
        if not math.isfinite(out[0, 0]):
            raise GramfitError(
                "A coefficient is beyond the range of float64. "
                "Change the units of the response or of the predictors."
            )
        return LinearPredictor(np.concatenate(([0.0], self.shifts[:count])), out)


def centred_products(moments: Moments, intercept: bool) -> CentredProducts:
    # With every column a response, the factorisation takes out the ones and stops.
    size = moments.width - 1
    cholesky = factorise(moments._replace(predictors=0, responses=size), intercept)
    upper, pivots = cholesky.upper, cholesky.pivots[:, 1 : size + 1]
    gram, ratios, means = np.empty((2, size, size)), np.empty(size), np.empty((2, size))
    scales = upper.scales[1:]
    kernels.equilibrate(upper.gram, scales, gram, ratios, means)
    noise = pivots[kernels.COLUMN_NOISE] * ratios
    return CentredProducts(
        predictors=moments.predictors,
        max_rank=moments.rows - intercept,
        weight=moments.weight,
        gram=gram,
        units=scales * ratios,
        shifts=upper.shifts[1:],
        means=means * intercept,
        noise=noise,
        floor=pivots[kernels.INPUT_ROUNDING] * ratios + kernels.SINGULAR_RCOND * noise,
    )


class PenaltyForm(NamedTuple):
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

    data: CentredProducts
    response: int
    l1: np.ndarray
    l2: np.ndarray
    form: PenaltyForm


def objective_at(
    data: CentredProducts, response: int, form: PenaltyForm, alpha: float
) -> Objective:
    l1, l2 = penalties_at(data, response, form, np.array([alpha]))
    return Objective(data, response, l1[0], l2[0], form)


def penalties_at(
    data: CentredProducts, response: int, form: PenaltyForm, alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """l1 and l2, a row for each alpha. Constant columns are held at zero, even if standardised."""
    count, units = data.predictors, data.units[: data.predictors]
    with np.errstate(over="ignore", invalid="ignore"):
        strengths = alphas[:, None] * (data.weight if form.per_row else 1.0)
        l1 = strengths * form.l1_ratio * data.units[count + response]
        l2 = strengths * (1.0 - form.l1_ratio)
        if form.standardize:  # l2 takes the variance itself, which a root would round
            l1, l2 = l1 * np.sqrt(data.squares / data.weight), l2 * data.squares / data.weight
        else:
            l1, l2 = l1 * units, l2 * units * units
    held = ~((np.sqrt(data.squares) > data.floor[:count]) & (l2 < _INFINITE_PENALTY))
    l1[held], l2[held] = np.inf, 0.0
    return l1, l2


def factorise_some(
    data: CentredProducts,
    active: np.ndarray,
    responses: range,
    l2: np.ndarray,
    subgradient: np.ndarray,
    noise: np.ndarray,
) -> Cholesky:
    """The factor for (G + l2) b = Xᵀy - subgradient, on the `active` predictors."""
    columns = np.concatenate((active, [data.predictors + response for response in responses]))
    system = empty_moments(len(active), len(responses))._replace(rows=len(active) + 1)
    system.gram[0, 0, 0] = data.weight
    kernels.fill_active_system(data.gram, columns, l2, subgradient, system.gram)
    system.scaling[kernels.PEAK] = 1.0  # unscaled and exact: `noise` alone decides the rank
    system.scaling[kernels.EARLIER_SQUARES, 1 : system.width] = noise[columns] ** 2
    return factorise(system, False)
