"""Scores added up by cell: the rows that share a cluster in every way of clustering."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.inference.covariance.scores import Matrix

if TYPE_CHECKING:
    import polars as pl

_TABLE_ROOM = 24  # for each code: within this, a table of all possible codes beats a sort
_TRANSPOSED_CELLS = 1 << 15  # at once, so that they stay in the cache


class Labels(NamedTuple):
    """The clusters of some rows or cells, in one way."""

    keys: pl.Series  # distinct
    places: np.ndarray  # each one's among the keys


class Cells(NamedTuple):
    ways: list[Labels]
    totals: Matrix  # a row for each cell

    @property
    def size(self) -> int:
        return self.totals.shape[0]


def numbered(column: pl.Series) -> Labels:
    import polars as pl

    from gramfit.core.numbering import factorize

    if column.dtype in (pl.Int32, pl.Int64) and len(column):  # as absorbed factors' codes are
        values = column.to_numpy()
        least, most = int(values.min()), int(values.max())
        if most - least < min(_TABLE_ROOM * len(values), 2**31):
            distinct, places = _renumbered(values - least if least else values, most - least + 1)
            return Labels(pl.Series(column.name, distinct + least, column.dtype), places)
    return Labels(*factorize(column))


def cells_of(ways: Sequence[Labels], pieces: Iterable[Matrix]) -> Cells:
    """The cells of some rows, whose scores come in pieces."""
    groups, count = crossed(ways)
    totals = sum_by_group(pieces, groups, count)
    if len(ways) == 1:
        return Cells([Labels(ways[0].keys, np.arange(count))], totals)
    members = np.empty(count, np.intp)  # any one row of each cell
    members[groups] = np.arange(len(groups))
    return Cells([Labels(keys, places[members]) for keys, places in ways], totals)


def united(pieces: Sequence[Cells], transform: np.ndarray) -> Cells:
    """Each cell once. `transform` is the one that sparse totals await."""
    pieces = [each for each in pieces if each.size] or pieces[:1]  # no keys may be of any type
    if len(pieces) == 1:
        return pieces[0]
    totals = [each.totals for each in pieces]
    if any(isinstance(each, np.ndarray) for each in totals):
        totals = [each if isinstance(each, np.ndarray) else each @ transform for each in totals]
    ways = zip(*(each.ways for each in pieces), strict=True)
    return cells_of([joined(way) for way in ways], totals)


def joined(pieces: Sequence[Labels]) -> Labels:
    """The labels of all the pieces, in order."""
    import polars as pl

    keys, renumbered = numbered(pl.concat([each.keys for each in pieces], rechunk=True))
    starts = np.cumsum([len(each.keys) for each in pieces[:-1]], dtype=np.intp)
    own = zip(np.split(renumbered, starts), pieces, strict=True)
    return Labels(keys, np.concatenate([new[each.places] for new, each in own]))


def crossed(ways: Sequence[Labels]) -> tuple[np.ndarray, int]:
    """A number for each combination of labels that occurs, and how many there are."""
    groups, count = ways[0].places, len(ways[0].keys)
    for keys, places in ways[1:]:
        codes, span = groups.astype(np.int64) * len(keys) + places, count * len(keys)
        distinct, groups = _renumbered(codes, span)
        count = len(distinct)
    return groups, count


def _renumbered(codes: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct codes, which are from 0 to `span`, and each one's place among them."""
    if span > _TABLE_ROOM * len(codes):
        return np.unique(codes, return_inverse=True)
    codes, seen = codes.astype(np.intp, copy=False), np.zeros(span, bool)
    seen[codes] = True
    distinct = np.flatnonzero(seen)
    if len(distinct) == span:
        return distinct, codes
    table = np.empty(span, np.min_scalar_type(len(distinct)))
    table[distinct] = np.arange(len(distinct))
    return distinct, table.take(codes).astype(np.intp)


def sum_by_group(pieces: Iterable[Matrix], groups: np.ndarray, count: int) -> Matrix:
    """Rows that come in pieces, all dense or all sparse, added up by their group."""
    dense, sparse_sums, start = None, [], 0
    for piece in pieces:
        size = piece.shape[0]
        some, start = groups[start : start + size], start + size
        if isinstance(piece, np.ndarray):
            dense = np.zeros((count, piece.shape[1])) if dense is None else dense
            step = _TRANSPOSED_CELLS // piece.shape[1] + 1
            if piece.flags.f_contiguous:  # nothing is copied
                step = max(size, 1)
            for at in range(0, size, step):
                columns = np.ascontiguousarray(piece[at : at + step].T)
                kernels.add_by_group(columns, some[at : at + step], dense)
        else:
            from scipy.sparse import csr_array

            members = csr_array((np.ones(size), (some, np.arange(size))), (count, size))
            sparse_sums.append(members @ piece)
    return reduce(operator.add, sparse_sums) if dense is None else dense
