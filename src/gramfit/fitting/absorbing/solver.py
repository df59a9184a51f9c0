"""Conjugate gradients on the Schur complement, by ever stronger methods while progress is slow.

1. Products straight from the cells, and a diagonal preconditioner. Well-mixed levels need no more.
2. S formed as a sparse matrix, whose products are cheaper where rows seldom change level.
3. S factored. That comes at once if its band is narrow, as on a long chain, and otherwise last,
   since the factor of a well-mixed graph fills in.

A system so small that a step's own overhead outweighs its work begins with S as a dense matrix.

The test for stopping compares sums of squares of one column, so it has no units.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.threads import in_order, row_ranges
from gramfit.fitting.absorbing.panel import Panel
from gramfit.fitting.absorbing.rank import tree
from gramfit.fitting.absorbing.system import (
    System,
    dense_schur_complement,
    fitted_sums,
    forming_work,
    group_effects,
    sparse_schur_complement,
    table,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOLERANCE = 1e-19  # the error's sum of squares, over the sum that the levels' means explain
_GOOD_RATE = 0.15  # the fall in the gradient's square with each step, that is worth keeping to
_TRIAL_STEPS = 4
_BALANCING_STEPS = 16  # between two calls of `_balance`
_DIAGONAL_STEPS = 5000
_FACTORED_STEPS = 500
_DENSE_LEVELS, _DENSE_PRODUCTS = 100, 3e5  # each takes about as long as a few steps
_MOST_PRODUCTS = 500  # for each cell, to form S
_CHEAP_FACTOR = 300  # products for each entry of S
# Shares of the diagonal, which let S be factored despite dependences that weren't found. Rounding
# along such a dependence grows by the inverse of the ridge. If that stalls, the next one is tried.
_RIDGES = 1e-11, 1e-6

Operator = Callable[[np.ndarray], np.ndarray]


class _Method(NamedTuple):
    multiply: Operator
    precondition: Operator
    steps: int
    on_trial: bool = False  # whether to give it up if it is slow


def not_converged() -> GramfitError:
    return GramfitError(
        "The absorbed effects didn't converge, so the slopes can't be trusted. Their levels are "
        "too weakly linked, or the weights too uneven. Absorb fewer or coarser factors, or leave "
        "out the rows of least weight."
    )


class Solver:
    """Solves for any number of columns, and keeps to the method that last served."""

    def __init__(self, panel: Panel, system: System) -> None:
        self._system, self._totals = system, panel.totals
        self._balance = partial(_balance, panel, system)
        self._methods = _methods(system, np.delete(panel.totals, system.largest), panel.free)
        self._method = next(self._methods)

    def solve(self, sums: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """From a row of every level's Σ w z for each column, to a row of their effects.

        `noise` is the sum of squares of each column's rounding. No smaller error is sought.
        """
        goals = np.maximum(TOLERANCE * np.einsum("ij,ij,j->i", sums, sums, 1 / self._totals), noise)
        effects = np.empty_like(sums)
        for start in range(0, len(sums), kernels.LANES):
            block = slice(start, start + kernels.LANES)
            self._solve_block(sums[block], goals[block], effects[block])
        return effects

    def _solve_block(self, sums: np.ndarray, goals: np.ndarray, out: np.ndarray) -> None:
        system, width, place = self._system, len(sums), self._system.largest
        groups = table(len(system.totals), width)
        target, effects = table(system.size, width), table(system.size, width)
        groups[:, :width], target[:, :width] = sums[:, place].T, np.delete(sums, place, axis=1).T
        goals = np.append(goals, np.zeros(effects.shape[1] - width))
        target -= fitted_sums(system, effects, groups)
        gradient = target.copy()
        while not _conjugate_gradients(self._method, self._balance, effects, gradient, goals):
            if not self._method.on_trial:  # it stalled, so rounding may have parted the two
                effects[:], gradient[:] = 0.0, target
            if (method := next(self._methods, None)) is None:
                raise not_converged()
            self._method = method
        out[:, : place.start] = effects[: place.start, :width].T
        out[:, place] = group_effects(system, effects, groups)[:, :width].T
        out[:, place.stop :] = effects[place.start :, :width].T


def _conjugate_gradients(
    method: _Method,
    balance: Callable[[np.ndarray], None],
    effects: np.ndarray,
    gradient: np.ndarray,
    goals: np.ndarray,
) -> bool:
    """Improve `effects` and `gradient` in place. True once every column is within its goal.

    The error's sum of squares is at most κ gᵀM⁻¹g, and k steps suggest that κ is about k².
    """
    direction, step = table(*effects.shape), 0
    direction += method.precondition(gradient)
    first = squares = _dots(gradient, direction)
    active = squares > 1e-6 * goals  # before a step, nothing is known of κ
    while active.any():
        slow = step >= _TRIAL_STEPS and (squares > first * _GOOD_RATE**step)[active].any()
        if step == method.steps or (method.on_trial and slow):
            return False
        step += 1
        product = method.multiply(direction)
        curvature = _dots(direction, product)
        if not (curvature[active] > 0).all():  # rounding has overcome the equations
            return bool((squares <= goals)[active].all())
        length = np.divide(squares, curvature, out=np.zeros_like(squares), where=active)
        effects += length * direction
        gradient -= length * product
        if step % _BALANCING_STEPS == 0:
            balance(gradient)
        descent = method.precondition(gradient)
        earlier, squares = squares, _dots(gradient, descent)
        active &= ~(squares * step**2 <= goals)
        direction *= np.divide(squares, earlier, out=np.zeros_like(squares), where=active)
        direction += descent
    return True


def _balance(panel: Panel, system: System, gradient: np.ndarray) -> None:
    """Take out the rounding that lies along redundant effects, where no step could remove it.

    Both factors of a connected part cover the same rows, so their Σ w e have the same total over
    it: zero, if one is the largest factor. The levels give up any excess by their weights.
    """
    others = [k for k in range(len(panel.sizes)) if k != panel.largest]
    sums = dict(zip(others, np.split(gradient, system.offsets[1:]), strict=True))
    for parent, child, (_, labels) in tree(panel.links, [panel.largest, *others]):
        weights = panel.totals[panel.offsets[child] : panel.offsets[child + 1]]
        shares = weights / np.bincount(labels[child], weights)[labels[child]]
        for j, column in enumerate(sums[child].T):
            excess = np.bincount(labels[child], column)
            if parent in sums:
                excess -= np.bincount(labels[parent], sums[parent][:, j])
            column -= shares * excess[labels[child]]


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    dots: np.ndarray = np.einsum("ij,ij->j", first, second)
    return dots


def _methods(system: System, totals: np.ndarray, free: np.ndarray) -> Iterator[_Method]:
    if system.size <= _DENSE_LEVELS and forming_work(system) <= _DENSE_PRODUCTS:
        yield _dense_method(dense_schur_complement(system), free)
    from_cells = _Method(partial(fitted_sums, system), _dividing(totals), _DIAGONAL_STEPS)
    yield from_cells._replace(on_trial=True)
    if forming_work(system) > max(_MOST_PRODUCTS * len(system.others), 1e8):
        yield from_cells._replace(steps=10 * _DIAGONAL_STEPS)
        return
    matrix = sparse_schur_complement(system)
    multiply = partial(_product, matrix.indptr.astype(np.int64), matrix)
    order, work = _banded_order(matrix, free & (matrix.diagonal() > 0))
    is_narrow = work <= max(_CHEAP_FACTOR * matrix.nnz, 1e8)
    if not is_narrow:
        yield _Method(multiply, _dividing(matrix.diagonal()), _DIAGONAL_STEPS)
    for ridge in _RIDGES:
        solve = _factored(matrix, order, "NATURAL" if is_narrow else "MMD_AT_PLUS_A", ridge)
        yield _Method(multiply, solve, _FACTORED_STEPS)


def _dense_method(matrix: np.ndarray, free: np.ndarray) -> _Method:
    """With so few levels `free` is exact, so the ridge need only outweigh rounding."""
    at = np.flatnonzero(free & (matrix.diagonal() > 0))
    lengths = np.sqrt(matrix[at, at])[:, None]
    scaled = matrix[at][:, at] / lengths / lengths.T + 1e-14 * np.eye(len(at))

    def solve(gradient: np.ndarray) -> np.ndarray:
        out = np.zeros_like(gradient)
        out[at] = np.linalg.solve(scaled, gradient[at] / lengths) / lengths
        return out

    return _Method(partial(np.matmul, matrix), solve, _FACTORED_STEPS)


def _dividing(diagonal: np.ndarray) -> Operator:
    inverses = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    return partial(np.multiply, inverses[:, None])


def _product(starts: np.ndarray, matrix: csr_array, vectors: np.ndarray) -> np.ndarray:
    out, columns = table(*vectors.shape), kernels.read_only(matrix.indices, np.int32)

    def fill(span: tuple[int, int]) -> None:
        first, stop = span
        kernels.sparse_product(
            starts[first : stop + 1], columns, matrix.data, vectors, out[first:stop]
        )

    list(in_order(fill, row_ranges(len(out), 10 * matrix.nnz / len(out))))
    return out


def _banded_order(matrix: csr_array, free: np.ndarray) -> tuple[np.ndarray, float]:
    """The free levels in reverse Cuthill-McKee order, and the products that a factor then takes.

    Levels that meet very many others, as years do, would widen the band. They come last.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    entries = np.diff(matrix.indptr)
    crowded = entries > 10 * entries.mean()
    sparse, dense = np.flatnonzero(free & ~crowded), np.flatnonzero(free & crowded)
    if not len(sparse):
        return dense, float(len(dense)) ** 3
    graph = matrix[sparse][:, sparse]
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    places = np.argsort(order)
    widths = places - np.minimum.reduceat(places[graph.indices], graph.indptr[:-1])
    work = np.square(widths + len(dense), dtype=float).sum() + float(len(dense)) ** 3
    return np.append(sparse[order], dense), float(work)


def _factored(matrix: csr_array, order: np.ndarray, ordering: str, ridge: float) -> Operator:
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    if not len(order):
        return np.zeros_like
    part = matrix[order][:, order]
    part = (part + diags_array(ridge * part.diagonal())).tocsc()
    try:
        factor = splu(part, ordering, diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    except (RuntimeError, MemoryError):
        raise not_converged() from None

    def solve(gradient: np.ndarray) -> np.ndarray:
        out, used = table(*gradient.shape), np.flatnonzero(gradient.any(axis=0))
        out[order[:, None], used] = factor.solve(gradient[order[:, None], used])
        return out

    return solve
