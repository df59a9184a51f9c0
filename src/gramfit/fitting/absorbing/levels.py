"""Numbers for a factor's levels, given in order of appearance as batches come."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.times import instants

_FIRST_ROOM = 1 << 12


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


class Levels:
    """The combinations of some key columns that have been seen."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = tuple(columns)
        self._values = [_Integers() for _ in columns]
        self._pairs = [_Integers() for _ in columns[1:]]  # of the columns so far, with the next
        # Polars numbers text. It keeps its numbers for as long as a series of that type lives.
        self._texts = [pl.Series(dtype=pl.Categorical(pl.Categories.random())) for _ in columns]
        self._found: list[list[pl.Series]] = []

    def __len__(self) -> int:
        return (self._pairs or self._values)[-1].count

    def number(self, keys: Sequence[pl.Series], codes: np.ndarray) -> None:
        """Fill in each row's level."""
        firsts = self._values[0].number(self._as_integers(0, keys[0]), codes)
        for at, pairs in enumerate(self._pairs, 1):
            own = np.empty_like(codes)
            self._values[at].number(self._as_integers(at, keys[at]), own)
            firsts = pairs.number(own.astype(np.int64) << 32 | codes, codes)
        if len(firsts):
            self._found.append([key.gather(firsts) for key in keys])

    def keys(self) -> list[pl.Series]:
        """For each column, its value at each level."""
        return [pl.concat(pieces) for pieces in zip(*self._found, strict=True)]

    def _as_integers(self, at: int, key: pl.Series) -> np.ndarray:
        """Integers that are equal where the keys are, in any batch."""
        key = instants(key.alias(""))
        if key.dtype.is_float():
            return (key.cast(pl.Float64).to_numpy() + 0.0).view(np.int64)  # -0.0 becomes 0.0
        if isinstance(key.dtype, pl.Enum):
            return self._as_integers(at, key.dtype.categories)[key.to_physical().to_numpy()]
        if key.dtype == pl.Binary:
            key = key.bin.encode("hex")
        if key.dtype in (pl.String, pl.Categorical, pl.Int128, pl.UInt128):
            key = key.cast(pl.String).cast(self._texts[at].dtype)
        return key.to_physical().to_numpy()
