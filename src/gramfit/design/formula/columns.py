"""The columns of one batch as NumPy arrays, each converted once and only when asked for."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError, listing, suggestion
from gramfit.core.tables import Batch
from gramfit.core.times import days, is_time
from gramfit.design.formula.functions.base import Kind
from gramfit.design.formula.kinds import KINDS
from gramfit.design.formula.tree import quoted_name

_KINDS: dict[type, Kind] = {
    pl.Boolean: "logical",
    pl.String: "text",
    pl.Categorical: "text",
    pl.Enum: "text",
    pl.Null: "number",
    pl.Duration: "number",
}
_EMPTY_TYPES = {"number": pl.Float64, "logical": pl.Boolean, "date": pl.Date, "text": pl.String}
_WIDER: dict[type, type[pl.DataType]] = {
    pl.Float16: pl.Float32,
    pl.Null: pl.Float64,
}


class UnseenLevel(GramfitError):
    """A factor has a level that the design has no column for."""


def column_kind(dtype: pl.DataType) -> Kind | None:
    """None for a type that formulas can't use."""
    if dtype.is_float() or dtype.is_integer():
        return "number"
    return "date" if is_time(dtype) else _KINDS.get(dtype.base_type())


def usable_kind(name: str, dtype: pl.DataType) -> Kind:
    kind = column_kind(dtype)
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
    if column_kind(dtype) is None and dtype not in (pl.Time, pl.Binary):
        raise GramfitError(
            f"Column {name!r} holds {dtype}, which can't name groups. Make it text or numbers."
        )


class BatchColumns:
    """Some rows of a batch: all of them, or after `take`, those at the positions `kept`."""

    def __init__(
        self,
        batch: Batch,
        series: Mapping[str, pl.Series],
        kinds: Mapping[str, Kind],
        kept: np.ndarray | None = None,
    ) -> None:
        self.batch, self.kinds, self.kept = batch, kinds, kept
        self.size = batch.frame.height if kept is None else len(kept)
        self.infinite: list[str] = []  # the columns in which `missing` saw an infinity
        self._series = series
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
            found = column_kind(dtype)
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

    def take(self, kept: np.ndarray) -> BatchColumns:
        """Those of these rows that are at the positions `kept` among them."""
        in_batch = kept if self.kept is None else self.kept[kept]
        some = BatchColumns(self.batch, self._series, self.kinds, in_batch)
        some._arrays = {name: array[kept] for name, array in self._arrays.items()}
        return some

    def renamed(self, names: Mapping[str, str]) -> BatchColumns:
        """The same rows, in which each of these names stands for another column."""
        series = {name: self._series[other] for name, other in names.items()}
        kinds = {**self.kinds, **{name: self.kinds[other] for name, other in names.items()}}
        return BatchColumns(self.batch, series, kinds, self.kept)

    def locate(self, row: int) -> str:
        return self.batch.locate(int(row if self.kept is None else self.kept[row]))

    def series(self, name: str) -> pl.Series:
        series = self._series[name].alias("")  # Polars reads a name such as ^a$ as a pattern
        return series if self.kept is None else series.gather(self.kept)

    def array(self, name: str) -> np.ndarray:
        """Numbers in their own type, as a view where possible. A missing integer is 0."""
        if name not in self._arrays:
            series, kind = self.series(name), self.kinds[name]
            if kind == "date":
                self._arrays[name] = days(series)
            elif kind == "logical":
                self._arrays[name] = series.cast(pl.Float64).to_numpy()
            elif series.has_nulls() and series.dtype.is_integer():
                self._arrays[name] = series.fill_null(0).to_numpy()
            else:
                self._arrays[name] = series.to_numpy()
        return self._arrays[name]

    def missing(self, name: str) -> np.ndarray | None:
        """Which values are null or NaN; None if none is."""
        if self.kinds.get(name) == "number" and (values := self.array(name)).dtype.kind == "f":
            if np.isfinite(values).all():
                return None
            if np.isinf(values).any():
                self.infinite.append(name)
            return np.isnan(values)
        if name not in self.kinds and (key := self.series(name)).dtype.is_float():
            return key.is_nan().fill_null(True).to_numpy()
        return self.series(name).is_null().to_numpy() if self._series[name].has_nulls() else None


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
