"""New columns as linear combinations of a Gram matrix's own, in double-double.

With T the multipliers, their moments are TᵀGT, so no row is read again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.linalg.linear_predictor import LinearPredictor, predictor_through
from gramfit.linalg.moments import Moments, empty_moments


class Combinations(NamedTuple):
    """Column c is the sum over j of multipliers[:, j, c] z[j], in shifted and scaled units."""

    of: Moments  # whose columns are the z
    multipliers: np.ndarray  # in high and low parts
    like: np.ndarray  # for each, the column of z whose shift and scale it has

    def take(self, positions: Sequence[int] | np.ndarray) -> "Combinations":
        at = np.asarray(positions, np.intp)
        return Combinations(self.of, self.multipliers.take(at, axis=2), self.like[at])

    def beside(self, *others: "Combinations") -> "Combinations":
        _, multipliers, like = zip(self, *others, strict=True)
        return Combinations(self.of, np.concatenate(multipliers, axis=2), np.concatenate(like))

    def zeroed(self, positions: np.ndarray) -> "Combinations":
        multipliers = self.multipliers.copy()
        multipliers[:, :, positions] = 0.0
        return Combinations(self.of, multipliers, self.like)

    def minus(self, other: "Combinations") -> "Combinations":
        a, b = self.multipliers, -other.multipliers
        difference = kernels.dd_add((a[0], a[1]), (b[0], b[1]))
        return Combinations(self.of, np.array(difference), self.like)

    def moments(self, responses: int = 1) -> Moments:
        """The first column must be the ones, and the last are the responses."""
        of, count = self.of, len(self.like)
        whole = np.empty((2, of.width, of.width))
        kernels.mirror(of.gram, whole)
        half = _combined_rows(self.multipliers, whole)
        empty = empty_moments(count - 1 - responses, responses)
        gram, scaling = empty.gram, empty.scaling
        gram[:, :count, :count] = _combined_rows(self.multipliers, half.swapaxes(1, 2))
        scaling[:, :count] = of.scaling[:, self.like]
        # A sum has the rounding errors of its terms, however far those cancel.
        sizes, own = abs(self.multipliers[0]), self.noise
        is_sum = (sizes.sum(axis=0) != 1) | (self.multipliers[0].max(axis=0) != 1)
        noise = own @ sizes + own[self.like]
        np.square(noise, out=scaling[kernels.EARLIER_SQUARES, :count], where=is_sum)
        return empty._replace(rows=of.rows, log_weight=of.log_weight, drift=of.drift)

    @property
    def noise(self) -> np.ndarray:
        """For each column of z, the norm to which its rounding errors are relative."""
        squares = abs(self.of.gram[0].diagonal()[: self.of.width])
        squares[1:] += self.of.scaling[kernels.EARLIER_SQUARES, 1 : self.of.width]
        return np.sqrt(squares)

    def residual(self, fit: LinearPredictor, response: int = -1) -> "Combinations":
        """One column less a fit to the leading ones, whose centre is their shifts."""
        count, target = len(fit.centre), self.take([response])
        scales, at = self.of.scales, self.like[response]
        coef = fit.coef[:, :count].copy()
        coef[:, 0] = kernels.dd_add(tuple(fit.coef[:, -1]), (-self.of.shifts[at], 0.0))
        coef *= scales[at] / scales[self.like[:count]]
        values = product(self.multipliers[:, :, :count], coef[:, :, None])
        return target.minus(Combinations(self.of, values, target.like))

    def norm(self) -> tuple[float, float]:
        """That of the only column, unshifted and in its own units; and the noise in it."""
        (scale,) = self.of.scales[self.like]
        both = columns(self.of).take([0]).beside(self).moments()  # of [ones, the column]
        squares = abs(both.gram[0, 1, 1]), both.scaling[kernels.EARLIER_SQUARES, 1]
        return math.sqrt(squares[0]) / scale, math.sqrt(squares[1]) / scale

    def function(self) -> LinearPredictor:
        """The only column, unshifted and in its own units, from a row's predictors and response."""
        (scale,) = self.of.scales[self.like]
        high, low = self.multipliers[:, :, 0] * (self.of.scales / scale)
        return predictor_through(self.of.shifts, high, low)


def columns(moments: Moments) -> Combinations:
    """The moments' own columns."""
    identity = np.eye(moments.width)
    return Combinations(moments, np.array([identity, 0 * identity]), np.arange(moments.width))


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, where all three have high and low parts."""
    return np.ascontiguousarray(_combined_rows(right, left.swapaxes(1, 2)).swapaxes(1, 2))


def _combined_rows(multipliers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    out = np.zeros((2, multipliers.shape[2], rows.shape[2]))
    kernels.combine_rows(multipliers, np.ascontiguousarray(rows), out)
    return out
