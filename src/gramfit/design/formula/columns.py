"""The columns of one batch as NumPy arrays, each converted once and only when asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError, listing, suggestion
from gramfit.core.numbering import by_position
from gramfit.core.rows import LONG_TO_COPY, by_column
from gramfit.core.tables import Batch
from gramfit.core.times import days, is_time
from gramfit.design.formula.functions.base import Kind
from gramfit.design.formula.kinds import KINDS
from gramfit.design.formula.tree import Node, quoted_name

T = TypeVar("T")

_KINDS: dict[type, Kind] = {
    pl.Boolean: "logical",
    pl.String: "text",
    pl.Categorical: "text",
    pl.Enum: "text",
    pl.Null: "number",
    pl.Duration: "number",
}
_IS_NULL = pl.all().is_null()
_EMPTY_TYPES = {"number": pl.Float64, "logical": pl.Boolean, "date": pl.Date, "text": pl.String}
_WIDER: dict[type, type[pl.DataType]] = {
    pl.Float16: pl.Float32,
    pl.Null: pl.Float64,
}


class UnseenLevel(GramfitError):
    """A factor has a level that the design has no column for."""


def _column_kind(dtype: pl.DataType) -> Kind | None:
    """None for a type that formulas can't use."""
    if dtype.is_float() or dtype.is_integer():
        return "number"
    return "date" if is_time(dtype) else _KINDS.get(dtype.base_type())


def usable_kind(name: str, dtype: pl.DataType) -> Kind:
    kind = _column_kind(dtype)
    if kind is None:
        raise GramfitError(
            f"Column {name!r} holds {dtype}, which a formula can't use. Convert it to numbers, "
            f"text or dates, or leave it out; after '.', that is written . - {quoted_name(name)}."
        )
    return kind


def unknown_column(name: str, columns: Mapping[str, object], text: str = "") -> str:
    """The message for a name that isn't among the columns, where `text` is the formula."""
    for column in columns:
        quoted = quoted_name(column)
        if quoted != column and name in column and column in text and quoted not in text:
            return f"There is no column {name!r}. For the column {column!r}, write {quoted}."
    hint = suggestion(name, columns) or f" The columns are {listing(columns) or 'none'}."
    return f"There is no column {name!r}.{hint}"


def check_key(name: str, dtype: pl.DataType) -> None:
    """Refuse a type that can't label clusters or groups."""
    if _column_kind(dtype) is None and dtype not in (pl.Time, pl.Binary):
        raise GramfitError(
            f"Column {name!r} holds {dtype}, which can't name groups. Make it text or numbers."
        )


class BatchColumns:
    """Some rows of a batch: all of them, or after `filter`, those that a mask keeps.

    Masks are Polars series, which take a bit for each row and are combined a word at a time.
    """

    def __init__(
        self,
        batch: Batch,
        series: Mapping[str, pl.Series],
        kinds: Mapping[str, Kind],
        mask: pl.Series | None = None,
    ) -> None:
        self.kinds = kinds
        self.size = batch.frame.height if mask is None else int(mask.sum())
        # For each factor that has been looked at: its distinct values, and each row's among them.
        self.factorized: dict[Node, tuple[pl.Series, np.ndarray]] = {}
        self._batch = Batch(*batch)  # not a held one, which would then refer to itself
        self._series, self._mask = series, mask
        self._arrays: dict[str, np.ndarray] = {}

    @classmethod
    def read(
        cls, batch: Batch, names: tuple[str, ...], kinds: Mapping[str, Kind], codes: frozenset[str]
    ) -> BatchColumns:
        """Check the columns against their kinds. The numbers in `codes` may come as text."""
        present = dict(zip(batch.frame.columns, batch.frame.get_columns(), strict=True))
        for name in names:
            if name not in present:
                raise GramfitError(unknown_column(name, present))
            if name not in kinds:
                check_key(name, present[name].dtype)
                continue
            series, wanted = present[name], kinds[name]
            dtype = series.dtype
            found = _column_kind(dtype)
            if found == wanted:
                if type(dtype) in _WIDER:
                    present[name] = series.cast(_WIDER[type(dtype)])
                elif type(dtype) is pl.Duration:
                    present[name] = pl.Series(name, days(series), nan_to_null=True)
                elif type(dtype) in (pl.Int128, pl.UInt128):
                    present[name] = _in_64_bits(series, name in codes)
            elif _is_empty(series):  # whatever type it was given says nothing
                present[name] = pl.Series(name, dtype=_EMPTY_TYPES[wanted]).clear(len(series))
            elif (found, wanted) == ("text", "number") and name in codes:
                present[name] = _codes_from_text(series, batch)
            else:
                raise GramfitError(
                    f"Column {name!r} held {KINDS[wanted]} when the model was fitted, but here it "
                    f"holds {KINDS[found] if found else dtype}. Convert it to match."
                )
        return cls(batch, present, kinds)

    @cached_property
    def kept(self) -> np.ndarray | None:
        """The positions of these rows in the batch; None for all of it."""
        return None if self._mask is None else np.flatnonzero(self._mask.to_numpy())

    def filter(self, keep: pl.Series) -> BatchColumns:
        """Some of these rows. `keep` has a value for each."""
        if keep.all():
            return self
        if self.kept is not None:
            in_batch = np.zeros(self._batch.frame.height, dtype=bool)
            in_batch[self.kept] = keep.to_numpy()
            keep = pl.Series(in_batch)
        return BatchColumns(self._batch, self._series, self.kinds, keep)

    def renamed(self, names: Mapping[str, str]) -> BatchColumns:
        """The same rows, in which each of these names stands for another column."""
        series = {name: self._series[other] for name, other in names.items()}
        kinds = {**self.kinds, **{name: self.kinds[other] for name, other in names.items()}}
        return BatchColumns(self._batch, series, kinds, self._mask)

    def locate(self, row: int) -> str:
        return self._batch.locate(int(row if self.kept is None else self.kept[row]))

    def series(self, name: str) -> pl.Series:
        series = self._series[name].alias("")  # Polars reads a name such as ^a$ as a pattern
        return series if self._mask is None else series.filter(self._mask)

    def array(self, name: str) -> np.ndarray:
        """Numbers in their own type, as a view where possible. A missing integer is 0."""
        if name not in self._arrays:
            series, kind = self.series(name), self.kinds[name]
            series = series.cast(pl.Float64) if kind == "logical" else series
            if kind != "date" and series.has_nulls():  # to_numpy would branch at every row
                series = series.fill_null(0 if series.dtype.is_integer() else math.nan)
            self._arrays[name] = days(series) if kind == "date" else series.to_numpy()
        return self._arrays[name]

    def is_finite(self, name: str) -> bool:
        """Whether a column surely has no NaN or infinity, as a finite sum shows."""
        return not self._series[name].dtype.is_float() or math.isfinite(self.series(name).sum())

    def missing(self, names: Collection[str], finite: Container[str] = ()) -> dict[str, pl.Series]:
        """Which values are null or NaN, in the columns that have any. The `finite` have no NaN."""
        gaps, with_nulls = {}, {}
        for name in names:
            series = self.series(name)
            if name not in finite and series.dtype.is_float():
                values = series.fill_null(math.nan) if series.has_nulls() else series
                gaps[name] = pl.Series(np.isnan(values.to_numpy()))
            elif series.has_nulls():
                with_nulls[name] = series
        if with_nulls:  # in one query, which costs little more than a query for one column
            masks = by_position(with_nulls.values()).select(_IS_NULL)
            gaps.update(zip(with_nulls, masks, strict=True))
        return {name: gaps[name] for name in names if name in gaps and gaps[name].any()}

    def each(self, work: Callable[[str], T], names: Iterable[str]) -> dict[str, T]:
        """The result for each of these columns, found side by side if they are long."""
        names, is_long = list(names), self._batch.frame.height >= LONG_TO_COPY
        return dict(zip(names, by_column(work, names, is_long), strict=True))


def _is_empty(series: pl.Series) -> bool:
    known = series.drop_nans() if series.dtype.is_float() else series
    return known.null_count() == len(known)


def _in_64_bits(series: pl.Series, is_code: bool) -> pl.Series:
    whole = series.cast(pl.Int64, strict=False)
    if whole.null_count() == series.null_count():
        return whole
    if is_code:  # as floats, neighbouring codes would be one level
        raise GramfitError(f"Column {series.name!r} has codes beyond 64 bits. Convert it to text.")
    return series.cast(pl.Float64)


def _codes_from_text(series: pl.Series, batch: Batch) -> pl.Series:
    text = series.cast(pl.String).str.strip_chars()
    for dtype in (pl.Int64, pl.Float64):
        numbers = text.cast(dtype, strict=False)
        if numbers.null_count() == text.null_count():
            return numbers
    row = (numbers.is_null() & text.is_not_null()).arg_true()[0]
    raise UnseenLevel(
        f"Column {series.name!r} has the level {series[row]!r} at {batch.locate(row)}, but the "
        "model's levels are numbers."
    )
