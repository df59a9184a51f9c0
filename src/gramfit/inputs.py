"""From what users hand over to a source of parts, for a design that is already fixed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from gramfit.errors import GramfitError, suggestion
from gramfit.kernels.threads import in_order, row_ranges
from gramfit.result import Columns, Result
from gramfit.rows import Part, Rows, Source
from gramfit.sources.arrays import check_zones, find_fault, matched, open_arrays
from gramfit.sources.numbers import numbers

if TYPE_CHECKING:
    from gramfit.formula import Design
    from gramfit.sources.options import ReadOptions
    from gramfit.tables import Batch, Table

T = TypeVar("T")


class Encoded(NamedTuple):
    """A table's batches as parts."""

    table: Table
    encode: Callable[[Batch], Part]

    def batches(self) -> Iterator[Part]:
        return map(self.encode, self.table.batches())

    def reduce(self, summarise: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        return self.table.reduce(partial(_after, self.encode, summarise), merge)


class _Checked(NamedTuple):
    """Arrays whose values are checked as they are read, which saves Dask a pass."""

    source: Source[Part]
    check: Callable[[Part], Part]

    def batches(self) -> Iterator[Part]:
        return map(self.check, self.source.batches())

    def reduce(self, summarise: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        return self.source.reduce(partial(_after, self.check, summarise), merge)


def _after(first: Callable[[Any], Any], then: Callable[[Any], T], value: Any) -> T:
    return then(first(value))


def rows_to_fit(table: Table, design: Design, cluster: str | None = None) -> Encoded:
    return Encoded(table.select(design.fit_columns), partial(_part_to_fit, design, cluster))


def _part_to_fit(design: Design, cluster: str | None, batch: Batch) -> Part:
    rows, kept, dropped = design.encode(batch)
    clusters = None if cluster is None else batch.frame[cluster]
    if clusters is not None and kept is not None:
        clusters = clusters.gather(kept)
    return Part(rows, batch.start, batch.frame.height, batch.locate, kept, clusters, dropped)


def _part_to_predict(design: Design | Columns, weights: str | None, batch: Batch) -> Part:
    size, kept = batch.frame.height, None
    if isinstance(design, Columns):
        rows = Rows(size, design.width, tuple(_numeric(batch, name) for name in design.names))
    else:
        rows, kept, _ = design.encode_new(batch)
    if weights is not None:
        values = _numeric(batch, weights)
        rows = rows._replace(weights=values if kept is None else values[kept])
    return Part(rows, batch.start, size, batch.locate, kept)


def _numeric(batch: Batch, name: str) -> np.ndarray:
    return numbers(batch.frame[name], f"Column {name!r}")


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    from gramfit.sources.options import ReadOptions

    known = [field.name for field in fields(ReadOptions)]
    for name in given.keys() - known:
        choices = [*known, "weights", "method", "errors", "lags", "cluster", "weight_kind", "where"]
        raise GramfitError(f"There is no option {name!r}.{suggestion(name, choices)}")
    return ReadOptions(**given)


def open_again(
    result: Result,
    data: Any,
    names: Sequence[str],
    read: Mapping[str, Any],
    keep_blank: bool = False,
) -> Any:
    """A table of more rows for a model, with each column of the kind that it had in the fit."""
    from gramfit.sources.opening import open_table

    design = result.design
    options = read_options(read)
    if isinstance(design, Columns):
        return open_table(data, names, keep_blank=keep_blank, options=options)
    return open_table(
        data,
        names,
        text=[name for name in design.text_columns if name in names],
        factors=[name for name in design.keys if name in names],
        numbers=[name for name in design.number_columns if name in names],
        keep_blank=keep_blank,
        fitted={name: design.readings[name] for name in names if name in design.readings},
        na_values=result.options.na_values,
        options=options,
    )


def more_rows(result: Result, data: Any, read: Mapping[str, Any]) -> Table:
    """A table of rows to add to a model made from a formula."""
    assert not isinstance(result.design, Columns)
    return _screened(result, open_again(result, data, result.design.fit_columns, read), read)


def _screened(result: Result, table: Table, read: Mapping[str, Any]) -> Table:
    """The table, with the guards that a fit has against totals and codes for missing values."""
    from gramfit.sources.screening import screened

    assert not isinstance(result.design, Columns)
    options = read_options({"na_values": result.options.na_values, **read})
    return screened(table, result.design, options)


def new_table(
    result: Result, data: Any, read: Mapping[str, Any], weights: str | None
) -> tuple[Any, Callable[[Batch], Part]]:
    """A table to predict for, and the function from its batches to parts."""
    design = result.design
    needed = design.names if isinstance(design, Columns) else design.predict_columns
    names = [*dict.fromkeys([*needed, *([weights] if weights else [])])]
    table = open_again(result, data, names, read, keep_blank=True).select(names)
    return table, partial(_part_to_predict, design, weights)


def new_rows(
    result: Result, data: Any, read: Mapping[str, Any], weights: str | None = None
) -> Source[Part]:
    """Rows to predict for, with their weights if a column of them is named."""
    if isinstance(result.design, Columns) and weights is None:
        return _arrays(result.design, data, None, None, read)
    return Encoded(*new_table(result, data, read, weights))


def known_rows(
    result: Result,
    data: Any,
    y: Any,
    weights: Any,
    read: Mapping[str, Any],
    keys: bool = True,
    where: str | None = None,
) -> Source[Part]:
    """Rows with a response, chosen as for the fit.

    Without `keys` they are rows to score: they need no clusters, and `where` alone chooses them.
    """
    design = result.design
    if not isinstance(design, Columns):
        refuse_arrays(y, weights)
        if keys:
            return rows_to_fit(open_again(result, data, design.fit_columns, read), design)
        design = design.for_scoring(where)
        table = open_again(result._replace(design=design), data, design.fit_columns, read)
        design = design.with_kinds_of(table)
        return rows_to_fit(_screened(result._replace(design=design), table, read), design)
    if where is not None:
        raise GramfitError(
            "`where` needs a model made by `lm`. Choose the rows of X and y instead."
        )
    if y is None:
        raise GramfitError("This model was made by `fit`, so give it both X and y.")
    if weights is None and result.options.weighted and keys:
        raise GramfitError("This model has weights, so give these rows' too: weights=.")
    return _Checked(_arrays(design, data, y, weights, read), partial(_checked, design))


def refuse_arrays(y: Any, weights: Any) -> None:
    if y is not None or weights is not None:
        raise GramfitError(
            "This model was made from a formula, so give it one table, which holds the response "
            "and any weights."
        )


def _arrays(design: Columns, X: Any, y: Any, weights: Any, read: Mapping[str, Any]) -> Source[Part]:
    for name in read:
        raise GramfitError(f"A model made by `fit` takes arrays, and no option {name!r}.")
    source = open_arrays(matched(X, design.labels, design.width), y, weights)
    if source.width != design.width:
        raise GramfitError(
            f"The model has {design.width:,} predictors, but X has {source.width:,} columns. "
            "Give the same columns as in the fit, without one for the intercept."
        )
    check_zones(design.zoned, source.zoned, design.names)
    return source


def _checked(design: Columns, part: Part) -> Part:
    spans = row_ranges(part.rows.size, 6 * part.rows.width + 12)
    if all(in_order(_is_surely_valid, [part.rows.between(*span) for span in spans])):
        return part
    if fault := find_fault(part, design.names):
        raise fault
    return part


@np.errstate(all="ignore")
def _is_surely_valid(rows: Rows) -> bool:
    arrays = [*rows.dense, rows.y, rows.weights, rows.sparse and rows.sparse.values]
    finite = all(np.isfinite(array.sum()) for array in arrays if array is not None)
    return finite and (rows.weights is None or rows.weights.min(initial=0) >= 0)
