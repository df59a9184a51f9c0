"""The combinations of levels that rows have, which is all that the effects' equations need."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gramfit import kernels

_WORTH_MERGING = 0.7  # the most that the distinct cells may be of all


class Cells(NamedTuple):
    """A cell stands for one row or more. Several may have the same levels."""

    codes: np.ndarray  # a row of int32 for each factor
    sizes: tuple[int, ...]  # each factor's number of levels
    weights: np.ndarray | None  # None for ones
    copies: np.ndarray | None  # how many rows each stands for; None for ones

    @property
    def length(self) -> int:
        return self.codes.shape[1]

    @property
    def offsets(self) -> np.ndarray:
        """Where each factor begins in a table of all their levels, and where the last ends."""
        return np.array([0, *accumulate(self.sizes)], np.int64)

    def totals(self, factor: int, values: np.ndarray | None) -> np.ndarray:
        """The sum of `values` in each level of a factor, or its number of cells."""
        totals = np.zeros(self.sizes[factor])
        kernels.tally(self.codes[factor], values, totals)
        return totals


def joined(pieces: Sequence[Cells]) -> Cells:
    """The cells of successive batches. The last knows all the levels."""
    if len(pieces) == 1:
        return pieces[0]

    def join(arrays: list[np.ndarray | None]) -> np.ndarray | None:
        if all(array is None for array in arrays):
            return None
        pairs = zip(arrays, pieces, strict=True)
        return np.concatenate([np.ones(p.length) if a is None else a for a, p in pairs])

    weights = join([piece.weights for piece in pieces])
    alike = all(piece.copies is piece.weights for piece in pieces)
    copies = weights if alike else join([piece.copies for piece in pieces])
    codes = np.concatenate([piece.codes for piece in pieces], axis=1)
    return Cells(codes, pieces[-1].sizes, weights, copies)


def merged(cells: Cells) -> Cells:
    """With equal cells as one, if that saves enough to be worth the work."""
    keys, span = np.zeros(cells.length, np.int64), 1
    for codes, size in zip(cells.codes, cells.sizes, strict=True):
        if span * size >= 2**63:
            keys, span = np.unique(keys, return_inverse=True)[1], cells.length
        keys *= size
        keys += codes
        span *= size
    if span > cells.length:
        ordered = np.sort(keys)
        is_first = np.append(True, ordered[1:] != ordered[:-1])
        if (span := int(np.count_nonzero(is_first))) > _WORTH_MERGING * cells.length:
            return cells
        keys = np.unique(keys, return_inverse=True)[1]
    examples = np.full(span, -1)
    examples[keys] = np.arange(cells.length)
    seen = examples >= 0
    weights = np.bincount(keys, cells.weights, span)[seen].astype(float)
    alike = cells.copies is cells.weights
    copies = weights if alike else np.bincount(keys, cells.copies, span)[seen].astype(float)
    return Cells(cells.codes.take(examples[seen], axis=1), cells.sizes, weights, copies)


def must_repeat(cells: Cells) -> bool:
    """Whether the levels are so few that most cells are repeats."""
    return len(cells.sizes) > 1 and 8 * math.prod(cells.sizes) < cells.length


def surviving_levels(cells: Cells) -> np.ndarray:
    """Which of all the levels still have rows once singletons are dropped, again and again."""
    counts = np.zeros(sum(cells.sizes), np.int64)
    kernels.peel_singletons(cells.codes, cells.offsets, cells.copies, counts)
    return counts > 0


def renumbered(codes: np.ndarray, numbers: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The codes of the rows whose levels all have new `numbers`, not -1; and where those are."""
    codes = np.array([new.take(old) for new, old in zip(numbers, codes, strict=True)])
    kept = np.flatnonzero(codes.min(axis=0) >= 0)
    return codes.take(kept, axis=1), kept


def only_levels(cells: Cells, numbers: Sequence[np.ndarray]) -> Cells:
    codes, kept = renumbered(cells.codes, numbers)
    weights = None if cells.weights is None else cells.weights[kept]
    return Cells(codes, tuple(int(new.max()) + 1 for new in numbers), weights, None)
