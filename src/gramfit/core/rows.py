"""A batch of numbers as the kernels read it, and the protocol for passes over such batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.threads import in_order

MAX_COLUMNS = 10_000  # the moments of that many take 1.6 GB
MAX_WEIGHT = 1e100  # times the square of a scaled column, this stays far from overflow
MIN_WEIGHT = 1 / MAX_WEIGHT  # for all the rows of a fit together
TOO_LIGHT = f"The weights add up to less than {MIN_WEIGHT:g}. Scale them up."
# The rows from which a column is worth a task: to be scanned or copied, and to be computed with.
LONG_TO_COPY, LONG_TO_COMPUTE = 300_000, 50_000

A = TypeVar("A")
B = TypeVar("B", covariant=True)
T = TypeVar("T")


class Sparse(NamedTuple):
    """Compressed rows. In each row the columns ascend and don't repeat; zeros may be stored."""

    starts: np.ndarray  # where each row begins in the two arrays below, and where the last ends
    columns: np.ndarray  # positions among all the predictors
    values: np.ndarray


class Rounding(NamedTuple):
    """What float64 rounded off some computed predictors. Moments and fitted values add it back."""

    at: np.ndarray  # the positions of those predictors
    errors: "Rows"  # with a column for each, which is sparse if the predictor is


class Rows(NamedTuple):
    """Predictors, response and weights, as views of the caller's memory. No intercept column."""

    size: int  # number of rows
    width: int  # number of predictors, dense and sparse
    dense: tuple[np.ndarray, ...]  # columns (1-D) or runs of columns (2-D); any dtype and layout
    y: np.ndarray | None = None  # 2-D for several responses; None when predicting
    weights: np.ndarray | None = None
    sparse: Sparse | None = None
    dense_at: np.ndarray | None = None  # the dense columns' positions, given with a sparse part
    offset: np.ndarray | None = None  # predictions add it; `y` is already less it
    rounding: Rounding | None = None

    @property
    def responses(self) -> int:
        return 0 if self.y is None else 1 if self.y.ndim == 1 else self.y.shape[1]

    def between(self, start: int, stop: int) -> "Rows":
        """Rows [start, stop), as views."""
        cut, sparse = slice(start, stop), self.sparse
        if sparse is not None:
            starts = sparse.starts[start : stop + 1]
            stored = slice(starts[0], starts[-1])
            sparse = Sparse(starts - starts[0], sparse.columns[stored], sparse.values[stored])
        y, weights, offset = self._values_at(cut)
        dense, size = tuple(array[cut] for array in self.dense), min(stop, self.size) - start
        rounding = self._rounding_of(lambda errors: errors.between(start, stop))
        return Rows(size, self.width, dense, y, weights, sparse, self.dense_at, offset, rounding)

    def all_dense(self) -> list[np.ndarray]:
        """The predictors in order, with the sparse ones written out."""
        if self.sparse is None or self.dense_at is None:
            return list(self.dense)
        starts, at, values = self.sparse
        columns = np.zeros((self.width, self.size))  # the dense columns' pages are never touched
        columns[at, np.repeat(np.arange(self.size), np.diff(starts))] = values
        given = dict(zip(self.dense_at.tolist(), self.dense, strict=True))
        return [given.get(j, column) for j, column in enumerate(columns)]

    def with_dense(self, positions: np.ndarray) -> "Rows":
        """The same rows, with the predictors at `positions` written out if they are sparse."""
        if self.sparse is None or self.dense_at is None:
            return self
        starts, at, values = self.sparse
        moved = np.setdiff1d(positions, self.dense_at)
        leaves = np.isin(at, moved)
        entries = np.flatnonzero(leaves)
        columns = np.zeros((len(moved), self.size), values.dtype)
        rows = np.searchsorted(starts, entries, side="right") - 1
        columns[np.searchsorted(moved, at[entries]), rows] = values[entries]
        dense, dense_at = [*self.dense, *columns], np.append(self.dense_at, moved)
        order = np.argsort(dense_at)
        return self._replace(
            dense=tuple(dense[k] for k in order),
            dense_at=dense_at[order],
            sparse=Sparse(starts - np.searchsorted(entries, starts), at[~leaves], values[~leaves]),
        )

    def only(self, positions: Sequence[int]) -> "Rows":
        """With only the predictors at `positions`, which ascend."""
        rows, dense = self._replace(width=len(positions)), single_columns(self.dense)
        if self.sparse is None or self.dense_at is None:
            return rows._replace(dense=tuple(dense[j] for j in positions))
        starts, at, values = self.sparse
        stored, kept = (np.flatnonzero(np.isin(each, positions)) for each in (at, self.dense_at))
        columns = np.searchsorted(positions, at[stored])
        return rows._replace(
            dense=tuple(dense[k] for k in kept),
            dense_at=np.searchsorted(positions, self.dense_at[kept]),
            sparse=Sparse(np.searchsorted(stored, starts), columns, values[stored]),
        )

    def take(self, at: np.ndarray) -> "Rows":
        """The rows at these positions, with any sparse predictors written out."""
        y, weights, offset = self._values_at(at)
        dense = tuple(block[at] for block in self.all_dense())
        rounding = self._rounding_of(lambda errors: errors.take(at))
        return Rows(len(at), self.width, dense, y, weights, offset=offset, rounding=rounding)

    def plus_offset(self, values: np.ndarray) -> np.ndarray:
        """From a fit to `y`, to the scale of the response."""
        return values if self.offset is None else values + self.offset

    def _rounding_of(self, some: Callable[["Rows"], "Rows"]) -> Rounding | None:
        return self.rounding and Rounding(self.rounding.at, some(self.rounding.errors))

    def _values_at(self, at: np.ndarray | slice) -> list[np.ndarray | None]:
        return [None if each is None else each[at] for each in (self.y, self.weights, self.offset)]


class Part(NamedTuple):
    """The usable rows of one batch, and where they came from."""

    rows: Rows
    start: int  # the number of rows, used or not, in the batches before
    size: int  # the number in this batch
    locate: Callable[[int], str]  # a row of the batch -> "row 5" or "line 7 of a.csv"
    kept: np.ndarray | None = None  # the place in the batch of each of `rows`; None for all
    dropped: Dropped | None = None
    # The key columns by name (absorbed factors, clusters, time, unit): a Polars series each, with
    # a value for each of `rows`.
    keys: Mapping[str, Any] = {}
    leverage: np.ndarray | None = None  # what absorbed effects add to it, for a weight of one

    def take(self, at: np.ndarray) -> "Part":
        """With only these of its `rows`."""
        return self._replace(
            rows=self.rows.take(at),
            kept=at if self.kept is None else self.kept[at],
            keys={name: key[at] for name, key in self.keys.items()},
        )

    def only(self, positions: Sequence[int]) -> "Part":
        """With only these predictors."""
        return self._replace(rows=self.rows.only(positions))

    def place(self, row: int) -> str:
        """Where one of `rows` is, for a message."""
        return self.locate(row if self.kept is None else int(self.kept[row]))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each of `rows` to one for each row of the batch; NaN for the rest."""
        if self.kept is None:
            return values
        full = np.full(self.size, np.nan)
        full[self.kept] = values
        return full


def single_columns(blocks: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Columns (1-D) and runs of columns (2-D), one column at a time."""
    return [column for block in blocks for column in (block.T if block.ndim == 2 else [block])]


def by_column(task: Callable[[A], T], columns: Sequence[A], is_long: bool) -> list[T]:
    """`map`, side by side if the columns are long enough to outweigh a task's own cost."""
    return list(in_order(task, columns) if is_long else map(task, columns))


def row_name(row: int) -> str:
    """A row of an array or a frame, for messages."""
    return f"row {row}"


def check_length(length: int, name: str, size: int) -> None:
    if length != size:
        raise GramfitError(
            f"X has {size:,} rows but {name} has {length:,}. Give one value for each row of X."
        )


class Source(Protocol[B]):
    """Batches that can be read again, always the same and in the same order."""

    def batches(self) -> Iterator[B]:
        """At least one batch, which may be empty."""

    def reduce(self, summarise: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        """Summarise each batch and merge neighbours, the earlier one first.

        Both functions may run in other processes: they must pickle, and have no side effects.
        Where a batch's position isn't known yet, its `start` and `locate` raise, and the pass is
        repeated once it is. So `summarise` must let that error through.
        """


@dataclass(frozen=True)
class Mapped(Generic[B]):
    """A source whose batches are another's, each put through a function."""

    source: Source[Any]
    function: Callable[[Any], B]

    def batches(self) -> Iterator[B]:
        return map(self.function, self.source.batches())

    def reduce(self, summarise: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        return self.source.reduce(partial(composed, self.function, summarise), merge)


class InMemory(Mapped[B]):
    """One whose rows are all in memory anyway, so that a stage may as well keep its batches."""


@dataclass(frozen=True)
class Stream(Generic[B]):
    """A source whose batches a function gives anew for each pass, in this process."""

    read: Callable[[], Iterator[B]]

    def batches(self) -> Iterator[B]:
        return self.read()

    def reduce(self, summarise: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, map(summarise, self.read()))


def composed(first: Callable[..., B], then: Callable[[B], T], *arguments: object) -> T:
    """One function after another. With `partial` it pickles, as a lambda would not."""
    return then(first(*arguments))


class InvalidRows(GramfitError):
    """A kernel met NaN, infinity or a weight out of range. Callers find the cell and name it."""

    def __init__(self, start: int) -> None:
        super().__init__(start)
        self.start = start  # the fault is in this row or a later one

    def __str__(self) -> str:
        return "A value is missing or infinite, or a weight is negative or above 1e100."
