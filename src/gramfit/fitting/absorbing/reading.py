"""A source's parts with each row's levels, and without singletons once those are known."""

import operator
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from gramfit.core.dropped import Dropped
from gramfit.core.rows import (
    LONG_TO_COMPUTE,
    InMemory,
    Part,
    Rows,
    Source,
    by_column,
    composed,
    single_columns,
)
from gramfit.fitting.absorbing.cells import Cells, joined, merged, must_repeat, renumbered
from gramfit.fitting.absorbing.levels import Levels

Coded = tuple[Part, np.ndarray]  # with a row of codes for each factor

HELD_FROM_FILES = 1 << 23  # values; more than these are read again for each pass
HELD_FROM_MEMORY = 1 << 28
_VALUES_AT_ONCE = 1 << 24
_MERGED_FROM = 1 << 21  # cells


class Reader:
    """It holds the parts if they are few, which spares encoding and numbering them again."""

    def __init__(self, source: Source[Part], factors: Sequence[Sequence[str]]) -> None:
        self.levels = [Levels(columns) for columns in factors]
        self._held: list[Coded] | None = None
        self._source = source
        self._room = HELD_FROM_MEMORY if isinstance(source, InMemory) else HELD_FROM_FILES
        self._numbers: Sequence[np.ndarray] | None = None
        self._pieces: list[Cells] = []

    def first_pass(self, frequency: bool) -> Iterator[Part]:
        """The parts, whose cells are collected on the way."""
        held: list[Coded] | None = []
        values, waiting, limit = 0, 0, _MERGED_FROM
        for part in self._parts():
            codes, rows = self._codes(part), part.rows
            weights = None if rows.weights is None else np.ascontiguousarray(rows.weights, float)
            sizes = tuple(map(len, self.levels))
            self._pieces.append(Cells(codes, sizes, weights, weights if frequency else None))
            values += rows.size * (rows.width + 1 + len(codes))
            held = [*held, (part, codes)] if held is not None and values <= self._room else None
            waiting += rows.size
            # Cells are merged each time that they double, so the work stays in proportion.
            if held is None and waiting > limit:
                self._pieces = [merged(self.cells())]
                waiting = self._pieces[0].length
                limit = max(2 * waiting, _MERGED_FROM)
            yield part
        self._held = held

    def cells(self) -> Cells:
        """Hand over the cells that were collected."""
        cells, self._pieces = joined(self._pieces), []
        return merged(cells) if must_repeat(cells) else cells

    def keep_levels(self, numbers: Sequence[np.ndarray]) -> None:
        """From here on give each factor's levels these numbers, and drop the rows that have -1."""
        self._numbers = numbers
        if self._held is not None:
            self._held = [_kept(part, codes, numbers) for part, codes in self._held]

    def coded(self) -> Iterator[Coded]:
        if self._held is not None:
            yield from self._held
            return
        for part in self._parts():
            codes = self._codes(part)
            yield (part, codes) if self._numbers is None else _kept(part, codes, self._numbers)

    def _parts(self) -> Iterator[Part]:
        return (piece for part in self._source.batches() for piece in _pieces(part))

    def _codes(self, part: Part) -> np.ndarray:
        codes = np.empty((len(self.levels), part.rows.size), np.int32)

        def fill(k: int) -> None:
            levels = self.levels[k]
            levels.number([part.keys[name] for name in levels.columns], codes[k])

        if part.rows.size:  # an empty batch's keys may be of any type
            by_column(fill, range(len(codes)), part.rows.size >= LONG_TO_COMPUTE)
        return codes


def _pieces(part: Part) -> Iterator[Part]:
    """The part, as those of smaller batches if it is wide: residuals are never sparse."""
    rows, step = part.rows, max(1, _VALUES_AT_ONCE // (part.rows.width + 1))
    if rows.size <= step:
        yield part
        return
    kept = np.arange(rows.size) if part.kept is None else part.kept
    edges = pairwise([0, *kept[step::step].tolist(), part.size])
    for first, (start, stop) in zip(range(0, rows.size, step), edges, strict=True):
        yield Part(
            rows=rows.between(first, first + step),
            start=part.start + start,
            size=stop - start,
            locate=partial(composed, partial(operator.add, start), part.locate),
            kept=kept[first : first + step] - start,
            dropped=Dropped() if first else part.dropped,
            keys={name: key.slice(first, step) for name, key in part.keys.items()},
        )


def columns_of(rows: Rows) -> list[np.ndarray]:
    """The predictors and then the response, one by one."""
    assert rows.y is not None
    return single_columns([*rows.all_dense(), rows.y])


def with_columns(rows: Rows, columns: Sequence[np.ndarray]) -> Rows:
    """The rows with other values in place of their `columns_of`."""
    return rows._replace(dense=tuple(columns[:-1]), y=columns[-1], sparse=None, dense_at=None)


def _kept(part: Part, codes: np.ndarray, numbers: Sequence[np.ndarray]) -> Coded:
    codes, kept = renumbered(codes, numbers)
    return (part if len(kept) == part.rows.size else part.take(kept)), codes
