"""Numbers for a factor's levels, given in order of appearance as batches come.

Unlike those of `core.numbering`, a level's number holds from one batch to the next.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.times import instants

_FIRST_ROOM = 1 << 12
_NO_TEXTS = pl.Series(dtype=pl.String)


class _Integers:
    """A hash table from 64-bit keys to 0, 1, 2 and so on. It is never more than half full."""

    def __init__(self) -> None:
        self.count = 0
        self._known = np.empty(_FIRST_ROOM, np.int64)
        self._slots = np.zeros(2 * _FIRST_ROOM, np.int32)

    def number(self, keys: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Fill in `codes`. Returns the rows at which new keys first appear."""
        keys, start, found = kernels.read_only(keys, np.int64), 0, []
        while True:
            before, firsts = self.count, np.empty(len(self._known) - self.count, np.int64)
            done, self.count = kernels.number_keys(
                keys[start:], self._slots, self._known, before, codes[start:], firsts
            )
            found.append(start + firsts[: self.count - before])
            start += done
            if start == len(keys):
                return np.concatenate(found)
            self._grow()

    def _grow(self) -> None:
        keys, room = self._known, 4 * self.count
        self.count, self._known = 0, np.empty(room, np.int64)
        self._slots = np.zeros(2 * room, np.int32)
        self.number(keys, np.empty(len(keys), np.int32))


class _Values(_Integers):
    """Numbers for the values of one column, of any type."""

    def __init__(self) -> None:
        super().__init__()
        self._texts = _NO_TEXTS  # of each number that has been given

    def number_values(self, key: pl.Series, codes: np.ndarray) -> np.ndarray:
        key = instants(key.alias(""))
        if key.dtype.is_float():
            bits = (key.cast(pl.Float64).to_numpy() + 0.0).view(np.int64)  # -0.0 becomes 0.0
            return self.number(bits, codes)
        if key.dtype == pl.Binary:
            key = key.bin.encode("hex")
        if isinstance(key.dtype, pl.String | pl.Categorical | pl.Enum | pl.Int128 | pl.UInt128):
            return self._number_texts(key.cast(pl.String), codes, seed=0)
        return self.number((key if key.dtype.is_integer() else key.to_physical()).to_numpy(), codes)

    def _number_texts(self, texts: pl.Series, codes: np.ndarray, seed: int) -> np.ndarray:
        """By their hashes. A text whose hash is another's tries the next seed."""
        firsts = self.number(_hashes(texts, seed), codes)
        if len(firsts):
            self._texts = pl.concat([self._texts, texts[firsts]], rechunk=True)
        collides = self._texts[pl.Series(codes.view(np.uint32))] != texts
        if not collides.any():
            return firsts
        rows = np.flatnonzero(collides.to_numpy())
        own = np.empty(len(rows), np.int32)
        more = self._number_texts(texts[rows], own, seed + 1)
        codes[rows] = own
        return np.append(firsts, rows[more])


def _hashes(texts: pl.Series, seed: int) -> np.ndarray:
    return texts.hash(seed).to_numpy().view(np.int64)


class Levels:
    """The combinations of some key columns that have been seen."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = tuple(columns)
        self._values = [_Values() for _ in columns]
        self._pairs = [_Integers() for _ in columns[1:]]  # of the columns so far, with the next
        self._found: list[list[pl.Series]] = []

    def __len__(self) -> int:
        return (self._pairs or self._values)[-1].count

    def number(self, keys: Sequence[pl.Series], codes: np.ndarray) -> None:
        """Fill in each row's level. Two codes make one 64-bit key, which is numbered in turn."""
        firsts = self._values[0].number_values(keys[0], codes)
        for at, pairs in enumerate(self._pairs, 1):
            own = np.empty_like(codes)
            self._values[at].number_values(keys[at], own)
            firsts = pairs.number(own.astype(np.int64) << 32 | codes, codes)
        if len(firsts):
            rows = pl.Series(firsts.astype(np.uint32))
            self._found.append([key[rows] for key in keys])

    def keys(self) -> list[pl.Series]:
        """For each column, its value at each level."""
        return [pl.concat(pieces) for pieces in zip(*self._found, strict=True)]
