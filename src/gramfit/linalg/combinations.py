"""New columns as linear combinations of a Gram matrix's own, in double-double.

With T the multipliers, their moments are TᵀGT, so no row is read again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.linalg.linear_predictor import LinearPredictor, fitted_in_parts, predictor_through
from gramfit.linalg.moments import Moments, empty_moments


class Combinations(NamedTuple):
    """Column c is the sum over j of multipliers[:, j, c] z[j], in shifted and scaled units."""

    of: Moments  # whose columns are the z
    multipliers: np.ndarray  # in high and low parts
    like: np.ndarray  # for each, the column of z whose shift and scale it has

    def take(self, positions: Sequence[int] | np.ndarray) -> "Combinations":
        return Combinations(self.of, self.multipliers[:, :, positions], self.like[positions])

    def beside(self, *others: "Combinations") -> "Combinations":
        _, multipliers, like = zip(self, *others, strict=True)
        return Combinations(self.of, np.concatenate(multipliers, axis=2), np.concatenate(like))

    def zeroed(self, positions: np.ndarray) -> "Combinations":
        kept = ~np.isin(np.arange(len(self.like)), positions)
        return self._replace(multipliers=self.multipliers * kept)

    def minus(self, other: "Combinations") -> "Combinations":
        difference = kernels.dd_add(tuple(self.multipliers), tuple(-other.multipliers))
        return self._replace(multipliers=np.array(difference))

    def moments(self, responses: int = 1) -> Moments:
        """The first column must be the ones, and the last are the responses."""
        of, count = self.of, len(self.like)
        upper = np.triu(kernels.two_sum(*of.gram[:, : of.width, : of.width]))
        half = product(upper + np.triu(upper, 1).swapaxes(1, 2), self.multipliers)
        *_, gram, scaling = empty_moments(count - 1 - responses, responses)
        gram[:, :count, :count] = product(half.swapaxes(1, 2), self.multipliers)
        scaling[:, :count] = of.scaling[:, self.like]
        # A sum has the rounding errors of its terms, however far those cancel.
        sums = np.flatnonzero(~_is_copy(self.multipliers))
        noise = abs(self.multipliers[0][:, sums]).T @ self.noise + self.noise[self.like[sums]]
        scaling[kernels.EARLIER_SQUARES, sums] = noise**2
        return Moments(count - 1 - responses, responses, of.rows, of.log_weight, gram, scaling)

    @property
    def noise(self) -> np.ndarray:
        """For each column of z, the norm to which its rounding errors are relative."""
        squares = abs(self.of.gram[0].diagonal()[: self.of.width])
        squares[1:] += self.of.scaling[kernels.EARLIER_SQUARES, 1 : self.of.width]
        return np.sqrt(squares)

    def residual(self, fit: LinearPredictor, response: int = -1) -> "Combinations":
        """One column less a fit to the leading ones, whose centre is their shifts."""
        count, target = len(fit.centre), self.take([response])
        scales, (shift,), (scale,) = self.of.scales, *_units(target)
        coef = fit.coef[:, :count].copy()
        coef[:, 0] = kernels.dd_add(tuple(fit.coef[:, -1]), (-shift, 0.0))
        coef *= scale / scales[self.like[:count]]
        values = product(self.multipliers[:, :, :count], coef[:, :, None])
        return target.minus(target._replace(multipliers=values))

    def norm(self) -> tuple[float, float]:
        """That of the only column, unshifted and in its own units; and the noise in it."""
        both, (_, (scale,)) = columns(self.of).take([0]).beside(self).moments(), _units(self)
        squares = abs(both.gram[0, 1, 1]), both.scaling[kernels.EARLIER_SQUARES, 1]
        return math.sqrt(squares[0]) / scale, math.sqrt(squares[1]) / scale

    def function(self) -> LinearPredictor:
        """The only column, unshifted and in its own units, from a row's predictors and response."""
        _, (scale,) = _units(self)
        high, low = self.multipliers[:, :, 0] * (self.of.scales / scale)
        return predictor_through(self.of.shifts, high, low)


def columns(moments: Moments) -> Combinations:
    """The moments' own columns."""
    identity = np.eye(moments.width)
    return Combinations(moments, np.array([identity, 0 * identity]), np.arange(moments.width))


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, where all three have high and low parts."""
    _, size, inner = left.shape
    out, copies = np.zeros((2, size, right.shape[2])), _is_copy(right)
    out[:, :, copies] = left[:, :, right[0][:, copies].argmax(axis=0)]
    rows, centre = Rows(size, inner, (left[0],)), np.zeros(inner + 1)
    for c in np.flatnonzero(~copies & right[0].any(axis=0)):
        coef = np.pad(right[:, :, c], ((0, 0), (1, 1)))
        most = fitted_in_parts(LinearPredictor(centre, coef), rows)
        out[:, :, c] = kernels.dd_add(most, (left[1] @ right[0, :, c], 0.0))
    return out


def _is_copy(multipliers: np.ndarray) -> np.ndarray:
    """Which columns are a single 1 among zeros."""
    single = np.count_nonzero(multipliers, axis=(0, 1)) == 1
    return single & (multipliers[0].sum(axis=0) == 1)


def _units(some: Combinations) -> tuple[np.ndarray, np.ndarray]:
    return some.of.shifts[some.like], some.of.scales[some.like]
