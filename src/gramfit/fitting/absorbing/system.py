"""The effects' normal equations, with the largest factor eliminated.

A is that factor's dummies, whose levels are the *groups*, and R is the others'. With the diagonal
D = AᵀWA and B = AᵀWR, the others' effects p solve

    S p = RᵀWz - Bᵀ D⁻¹ AᵀWz,    where S = RᵀWR - Bᵀ D⁻¹ B is the Schur complement.

A *table* has a row for each level, and a column for each of the few z that are solved together.
"""

from __future__ import annotations

import operator
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.threads import in_order
from gramfit.fitting.absorbing.cells import Cells

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_CELLS = 50_000  # that are worth a task
_MOST_CELLS = 2_000_000  # that are made into matrices at once


class System(NamedTuple):
    largest: slice  # the groups' place in a table of all the levels
    sizes: tuple[int, ...]  # of the other factors
    starts: np.ndarray  # where each group's cells begin, and where the last ends
    others: np.ndarray  # a row for each cell: its levels, among those of all the other factors
    weights: np.ndarray | None
    totals: np.ndarray  # D

    @property
    def size(self) -> int:
        return sum(self.sizes)

    @property
    def offsets(self) -> np.ndarray:
        """Where each of the other factors begins among their levels."""
        return np.cumsum([0, *self.sizes[:-1]], dtype=np.int32)

    def spans(self, count: int) -> list[slice]:
        """The groups, in so many runs of about as many cells; in one if they are few."""
        if len(self.others) < 2 * _LEAST_CELLS:
            return [slice(0, len(self.totals))]
        edges = np.searchsorted(self.starts, np.arange(count + 1) * len(self.others) // count)
        return [slice(start, stop) for start, stop in pairwise(edges.tolist()) if start < stop]


def system_of(cells: Cells, largest: int, counts: np.ndarray, totals: np.ndarray) -> System:
    """`counts` and `totals` are the cells and the weight in each level of the `largest` factor."""
    sizes = cells.sizes[:largest] + cells.sizes[largest + 1 :]
    starts = np.append(0, counts.astype(np.int64).cumsum())
    others = np.empty((cells.length, len(sizes)), np.int32)
    weights = np.empty(0 if cells.weights is None else cells.length)
    offsets = np.array([0, *accumulate(sizes)], np.int64)
    kernels.group_cells(
        cells.codes, largest, offsets, cells.weights, starts.copy(), others, weights
    )
    place = slice(*cells.offsets[largest : largest + 2].tolist())
    return System(place, sizes, starts, others, weights if len(weights) else None, totals)


def table(rows: int, columns: int) -> np.ndarray:
    """Zeros with room for so many columns, `kernels.LANES` at most: a vector, or half of one."""
    half = kernels.LANES // 2
    return kernels.aligned_zeros(rows, half if columns <= half else kernels.LANES)


def fitted_sums(system: System, effects: np.ndarray, sums: np.ndarray | None = None) -> np.ndarray:
    """S p; and given the groups' `sums` AᵀWz, plus Bᵀ D⁻¹ AᵀWz."""

    def of_span(span: slice) -> np.ndarray:
        out = table(*effects.shape)
        _sweep(system, effects, sums, out, span)
        return out

    # Each task has a table of its own to clear and add.
    tasks = 8 if len(system.others) > 1000 * system.size else 2
    return reduce(operator.iadd, in_order(of_span, system.spans(tasks)))


def group_effects(system: System, effects: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """D⁻¹ (sums - B p), written over the sums."""
    list(in_order(partial(_sweep, system, effects, sums, None), system.spans(8)))
    return sums


def _sweep(
    system: System,
    effects: np.ndarray,
    sums: np.ndarray | None,
    out: np.ndarray | None,
    span: slice,
) -> None:
    starts, sums = system.starts[span.start : span.stop + 1], None if sums is None else sums[span]
    kernels.sweep_groups(
        starts, system.others, system.weights, system.totals[span], effects, sums, out
    )


def forming_work(system: System) -> float:
    """A bound on the products that it takes to form S."""
    cells = np.diff(system.starts)
    entries = sum(np.minimum(cells, size) for size in system.sizes)
    return float(np.square(entries, dtype=float).sum())


def dummies(others: np.ndarray, size: int, weights: np.ndarray | None = None) -> csr_array:
    """R for some cells or rows, or W R."""
    from scipy.sparse import csr_array

    count, width = others.shape
    values = np.ones(others.size) if weights is None else np.repeat(weights, width)
    starts = np.arange(count + 1, dtype=np.int32) * width
    return csr_array((values, others.ravel(), starts), (count, size))


def group_sums(system: System, span: slice) -> tuple[csr_array, csr_array]:
    """W R and B, for a run of groups."""
    from scipy.sparse import csr_array

    starts = system.starts[span.start : span.stop + 1]
    cut, count = slice(starts[0], starts[-1]), starts[-1] - starts[0]
    weights = None if system.weights is None else system.weights[cut]
    weighted = dummies(system.others[cut], system.size, weights)
    members = np.ones(count), np.arange(count, dtype=np.int32), (starts - starts[0]).astype("i4")
    return weighted, csr_array(members, (len(starts) - 1, count)) @ weighted


def dense_schur_complement(system: System) -> np.ndarray:
    """S, for few levels. One that only ever fills whole groups has a diagonal of exactly zero.

    Within one factor's block each row sums to zero, so the diagonal follows from the rest with no
    cancellation, however uneven the weights (Grassmann, Taksar and Heyman).
    """
    matrix = np.zeros((system.size, system.size))
    kernels.add_schur_complement(
        system.starts, system.others, system.weights, system.totals, matrix
    )
    for start, stop in pairwise(accumulate(system.sizes, initial=0)):
        block = matrix[start:stop, start:stop]
        np.fill_diagonal(block, 0.0)
        np.fill_diagonal(block, -block.sum(axis=1))
    return matrix


def sparse_schur_complement(system: System) -> csr_array:
    """S, with its diagonal found as in `dense_schur_complement`."""
    from scipy.sparse import diags_array

    def of_span(span: slice) -> csr_array:
        weighted, sums = group_sums(system, span)
        means = sums.T.tocsr()
        means.data /= -system.totals[span][means.indices]
        part = means @ sums
        if len(system.sizes) > 1:  # with one, RᵀWR is diagonal
            ones = weighted.T.tocsr()
            ones.data[:] = 1.0
            part += ones @ weighted
        return part

    spans = system.spans(2 * (1 + len(system.others) // (2 * _MOST_CELLS)))
    matrix = reduce(operator.add, in_order(of_span, spans, at_once=4))
    rows = np.repeat(np.arange(system.size), np.diff(matrix.indptr))
    matrix.data[rows == matrix.indices] = 0.0
    factors = np.repeat(np.arange(len(system.sizes)), system.sizes)
    own = factors[rows] == factors[matrix.indices]
    return matrix - diags_array(np.bincount(rows, matrix.data * own, system.size), format="csr")
