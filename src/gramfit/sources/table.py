"""The table that every frame and file on this machine is opened as."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import polars as pl

from gramfit.tables import Batch

T = TypeVar("T")

BATCH_CELLS = 16_000_000
BATCH_ROWS = 1_000_000


@dataclass(frozen=True)
class LocalTable:
    """A `Table` whose batches are read one after another, in this process."""

    schema: Mapping[str, pl.DataType]
    read: Callable[[Sequence[str]], Iterator[Batch]]  # at least one batch of these columns
    index: tuple[str, ...] = ()
    remarks: Mapping[str, str] = field(default_factory=dict)  # column -> its note; "" for all
    copy: Callable[[Sequence[str]], Iterator[tuple[Batch, pl.DataFrame]]] | None = None
    separator: str = ","
    decimal: str = "."

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(note for name, note in self.remarks.items() if not name or name in self.schema)

    def select(self, columns: Sequence[str]) -> "LocalTable":
        return replace(
            self,
            schema={name: self.schema[name] for name in columns},
            index=tuple(name for name in self.index if name in columns),
        )

    def batches(self) -> Iterator[Batch]:
        return self.read(list(self.schema))

    def reduce(self, summarise: Callable[[Batch], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, map(summarise, self.batches()))


def batch_rows(width: int) -> int:
    """How many rows of so many columns make a batch."""
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))
