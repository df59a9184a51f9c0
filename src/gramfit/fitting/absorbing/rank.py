"""How many of the effects are free, and which combinations of levels they settle.

Two factors have one redundant effect for each connected part of their levels. With more, each
factor is redundant that many times against its parent in a spanning tree, and the best tree gives
a bound on the rank. Dependences among three factors at once are found where the levels are few.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from gramfit import kernels
from gramfit.fitting.absorbing.cells import Cells
from gramfit.fitting.absorbing.system import System, dense_schur_complement, group_effects, table

_ZERO_PIVOT = 1e-9  # without weights, and for a unit diagonal


class Parts(NamedTuple):
    """The connected parts of two factors."""

    number: int
    labels: Mapping[int, np.ndarray]  # for each of the two factors, each level's part


Links: TypeAlias = Mapping[frozenset[int], Parts]


def links_of(cells: Cells) -> Links:
    by_size = sorted(range(len(cells.sizes)), key=lambda k: -cells.sizes[k])
    return {frozenset(pair): _parts(cells, *pair) for pair in combinations(by_size, 2)}


def _parts(cells: Cells, large: int, small: int) -> Parts:
    anchors = np.full(cells.sizes[large], -1, np.int32)
    roots = np.arange(cells.sizes[small], dtype=np.int32)
    number = kernels.connect_levels(cells.codes[large], cells.codes[small], anchors, roots)
    if number == 1:
        return Parts(1, {k: np.zeros(cells.sizes[k], np.int8) for k in (large, small)})
    labels = np.unique(roots, return_inverse=True)[1]
    return Parts(number, {large: labels[anchors], small: labels})


def tree(links: Links, factors: Sequence[int]) -> Iterator[tuple[int, int, Parts]]:
    """(parent, child, their parts), for the tree with most parts, from the first factor (Prim)."""
    inside, outside = [factors[0]], list(factors[1:])
    while outside:
        edges = [(a, b, links[frozenset((a, b))]) for a in inside for b in outside]
        parent, child, parts = max(edges, key=lambda edge: edge[2].number)
        yield parent, child, parts
        inside.append(child)
        outside.remove(child)


def rank_bound(links: Links, sizes: Sequence[int], factors: Sequence[int]) -> int:
    """At least the rank of these factors' dummies, and just that for one or two."""
    return sum(sizes[k] for k in factors) - sum(parts.number for *_, parts in tree(links, factors))


def free_levels(links: Links, sizes: Sequence[int], largest: int) -> np.ndarray:
    """Which levels of the other factors are left, without one in each part of the tree."""
    free = {k: np.ones(size, bool) for k, size in enumerate(sizes) if k != largest}
    for _, child, parts in tree(links, [largest, *free]):
        free[child][first_in_each(parts.labels[child])] = False
    return np.concatenate(list(free.values()))


def first_in_each(labels: np.ndarray) -> np.ndarray:
    """The first position of each part's label."""
    return np.unique(labels, return_index=True)[1] if labels.any() else np.zeros(1, np.intp)


def null_vector(links: Links, offsets: np.ndarray) -> np.ndarray | None:
    """Random effects that add up to zero in every cell, and in no combination that isn't settled.

    None if every combination is.
    """
    several = [parts for parts in links.values() if parts.number > 1]
    if not several:
        return None
    random, vector = np.random.default_rng(0), np.zeros(offsets[-1])
    for parts in several:
        values = random.uniform(-1, 1, parts.number)
        for sign, (k, labels) in zip((1, -1), parts.labels.items(), strict=True):
            vector[offsets[k] : offsets[k + 1]] += sign * values[labels]
    return vector


def further_dependences(system: System, free: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The levels that are really free, by pivoted Cholesky; and a `null_vector` for the rest."""
    from scipy.linalg import lapack, solve_triangular

    system = system._replace(weights=None, totals=np.diff(system.starts).astype(float))
    at = np.flatnonzero(free)
    if not len(at):
        return free, None
    matrix = dense_schur_complement(system)[at[:, None], at]
    lengths = np.sqrt(matrix.diagonal())
    lengths[lengths == 0] = 1.0  # a level that only fills whole groups: its pivot stays zero
    upper, order, rank, _ = lapack.dpstrf(matrix / lengths / lengths[:, None], _ZERO_PIVOT)
    if rank == len(at):
        return free, None
    order, tail = order - 1, np.random.default_rng(1).uniform(-1, 1, len(at) - rank)
    head = solve_triangular(upper[:rank, :rank], -upper[:rank, rank:] @ tail)
    others, free = table(system.size, 1), free.copy()
    others[at[order], 0] = np.append(head, tail) / lengths[order]
    free[at[order[rank:]]] = False
    groups = group_effects(system, others, table(len(system.totals), 1))
    vector = np.insert(others[:, 0], system.largest.start, groups[:, 0])
    return free, vector / abs(vector).max()
