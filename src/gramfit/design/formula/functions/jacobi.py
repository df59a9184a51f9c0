"""The Jacobi matrix of a column, found in one pass: what center, scale and poly learn from.

Orthogonal polynomials follow a three-term recurrence, whose coefficients form the Jacobi matrix
of the data. The Lanczos process finds that matrix from the values, and equally from the matrices
of two batches, which stand in for their values. So batches merge without power sums, which
would lose their digits. The first two coefficients are the mean and the standard deviation.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Jacobi(NamedTuple):
    """A mergeable summary of at least one value."""

    order: int  # the size of the matrix, given as many distinct values
    distinct: frozenset[float]  # at least `order` of the values, or all of them
    low: float
    high: float
    total: float  # the number of rows, or the sum of their frequency weights
    origin: float  # near the mean, and subtracted first, so that timestamps keep their digits
    matrix: np.ndarray

    def merge(self, other: Jacobi) -> Jacobi:
        """Lanczos on the block-diagonal matrix of both, each started at its share of the rows."""
        distinct = frozenset(sorted(self.distinct | other.distinct)[: self.order])
        low, high = min(self.low, other.low), max(self.high, other.high)
        total = self.total + other.total
        origin = self.origin + (other.origin - self.origin) * (other.total / total)
        size = len(self.matrix) + len(other.matrix)
        both, start, unit = np.zeros((size, size)), np.zeros(size), _unit(low, high)
        with np.errstate(all="ignore"):
            for part, at in ((self, 0), (other, len(self.matrix))):
                block = slice(at, at + len(part.matrix))
                both[block, block] = part.matrix + (part.origin - origin) * np.eye(len(part.matrix))
                start[at] = math.sqrt(part.total / total)
            matrix = _lanczos((both / unit).__matmul__, start, len(distinct)) * unit
        return Jacobi(self.order, distinct, low, high, total, origin, matrix)


def jacobi_of(values: np.ndarray, counts: np.ndarray | None, order: int) -> Jacobi:
    """Lanczos on diag(values - origin), started at the square roots of the rows' shares."""
    distinct = np.unique(values[:256])  # nearly always enough, and saves sorting them all
    if len(distinct) < order:
        distinct = np.unique(values)
    total = float(len(values) if counts is None else counts.sum())
    shares = np.full(len(values), 1 / total) if counts is None else counts / total
    origin = float(shares @ values)
    low, high = float(values.min()), float(values.max())
    unit = _unit(low, high)
    centred = (values - origin) / unit
    matrix = _lanczos(centred.__mul__, np.sqrt(shares), min(order, len(distinct))) * unit
    return Jacobi(order, frozenset(distinct[:order].tolist()), low, high, total, origin, matrix)


def _unit(low: float, high: float) -> float:
    """A power of two near the range, in units of which squares stay within range."""
    return math.ldexp(0.5, math.frexp(high / 2 - low / 2)[1])


def _lanczos(times: Callable[[np.ndarray], np.ndarray], start: np.ndarray, size: int) -> np.ndarray:
    """The tridiagonal Q'AQ, where `times` multiplies by A and Q's first column is `start`."""
    basis, jacobi = np.empty((size, len(start))), np.zeros((size, size))
    basis[0] = start
    for k in range(size):
        vector = times(basis[k])
        jacobi[k, k] = basis[k] @ vector
        if k + 1 == size:
            break
        for _ in range(2):  # the second round removes the rounding of the first
            vector -= (basis[: k + 1] @ vector) @ basis[: k + 1]
        norm = math.sqrt(vector @ vector)
        if not norm > 0:
            return jacobi[: k + 1, : k + 1]
        jacobi[k, k + 1] = jacobi[k + 1, k] = norm
        basis[k + 1] = vector / norm
    return jacobi
