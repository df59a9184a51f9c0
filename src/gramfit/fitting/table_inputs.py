"""Tables that are given to a fitted model, as rows of numbers."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError, MissingColumn
from gramfit.core.rows import Mapped, Part, Rows, Source, composed
from gramfit.core.tables import Batch, Table
from gramfit.core.times import days
from gramfit.data.arrays import numbers
from gramfit.data.columns import Request
from gramfit.data.opening import is_files, open_table, rereadable
from gramfit.data.options import ReadOptions
from gramfit.data.screening import screened
from gramfit.design.base import Design
from gramfit.design.formula import FormulaDesign, with_new_levels
from gramfit.design.formula.subsets import with_removed_of, without_removed
from gramfit.fitting.added_columns import GIVEN_WEIGHTS
from gramfit.fitting.fitted_columns import open_for_design
from gramfit.fitting.formula_tables import read_options, rows_to_fit
from gramfit.fitting.pipeline import extend, require_moments
from gramfit.fitting.rounding import exact_if_needed, fit_exactly
from gramfit.inference.absorbed import with_effects
from gramfit.inference.effects.columns import as_series
from gramfit.inference.prediction import SolePredictor
from gramfit.inference.result import REMEMBERED, Result
from gramfit.linalg.moments import embed_predictors


def table_to_predict(
    result: Result, data: Any, read: Mapping[str, Any], weights: str | None
) -> tuple[Table, Callable[[Batch], Part]]:
    """A table to predict for, by a model of either kind, and how its batches become parts."""
    design, more = result.design, [weights] if weights else []
    weigh: Callable[[Batch], np.ndarray] | None = (
        partial(_numeric, name=weights) if weights else None
    )
    if isinstance(design, FormulaDesign):
        if weights and weights == design.weights:  # perhaps an expression
            more, weigh = [*design.weight_columns], design.weights_in
        names = [*dict.fromkeys([*design.predict_columns, *more])]
        table = TableInputs(result, design, data, read).open(names, keep_blank=True)
        design = exact_if_needed(design, result)
        encode = partial(_part_to_predict, design.encode_new, weigh, design.absorbed_columns)
        if result.absorbed:
            return table, partial(composed, encode, partial(with_effects, result.absorbed))
        return table, encode
    names = [*dict.fromkeys([*design.names, *more])]
    table = open_table(data, Request(names, keep_blank=True), read_options(read)).select(names)
    return table, partial(_part_to_predict, partial(_named_columns, design), weigh, ())


def table_inputs(
    result: Result, data: Any, y: object, weights: object, read: Mapping[str, Any]
) -> "TableInputs":
    if y is not None or (weights is not None and result.design.weights != GIVEN_WEIGHTS):
        raise GramfitError(
            "This model was made from a formula, so give it one table, which holds the response "
            "and any weights."
        )
    return TableInputs(result, cast(FormulaDesign, result.design), rereadable(data), read, weights)


class TableInputs(NamedTuple):
    """See `Inputs`."""

    result: Result
    design: FormulaDesign
    data: Any
    read: Mapping[str, Any]
    weights: Any = None  # an array, for a model whose weights were one

    def to_predict(self, weights: str | None = None) -> Source[Part]:
        return Mapped(*table_to_predict(self.result, self.data, self.read, weights))

    def to_score(self, where: str | None) -> Source[Part]:
        design = self.design.for_scoring(where)
        table = self._replace(design=design).open(design.fit_columns)
        design = exact_if_needed(design.with_kinds_of(table), self.result)
        source, absorbed = rows_to_fit(self._screened(table, design), design), self.result.absorbed
        return Mapped(source, partial(with_effects, absorbed)) if absorbed else source

    def as_fitted(self) -> Source[Part]:
        design = exact_if_needed(self.fitted_design(), self.result)
        source = rows_to_fit(self.open(design.fit_columns), design)
        if design.absorbed:
            from gramfit.fitting.absorbing.stage import fitted_rows

            source = fitted_rows(source, self.result, not design.endogenous)
        if design.endogenous:  # without the instruments
            return Mapped(source, methodcaller("only", range(design.width)))
        return source

    def fitted_design(self) -> FormulaDesign:
        """The design that finds the fitted rows here.

        After `select`, those may be the rows that are complete in the variables that it dropped.
        """
        design = self.design
        if not design.removed:
            return design
        try:
            count = rows_to_fit(self.open(design.fit_columns), design).reduce(_size, operator.add)
        except MissingColumn:
            count = None
        return design if count == self.result.moments.rows else without_removed(design)

    def added(self) -> Result:
        if self.design.absorbed or self.design.endogenous:
            what = "absorbed effects" if self.design.absorbed else "instruments"
            raise GramfitError(f"A model with {what} can't be updated. Fit all the rows at once.")
        summed = self.result.with_moments()
        require_moments(summed)
        design = without_removed(self.design)
        table = self._screened(self.open(design.fit_columns), design)
        design, positions = with_new_levels(design, table)
        moments = embed_predictors(summed.moments, design.width, positions)
        earlier = summed._replace(design=design, moments=moments)
        result = fit_exactly(lambda encoding: extend(earlier, rows_to_fit(table, encoding)), design)
        result = result._replace(design=with_removed_of(self.design, design))
        # Notes on a whole file are complete only after a pass over it.
        return result._replace(notes=tuple(dict.fromkeys(earlier.notes + table.notes)))

    def sole_predictor(self) -> SolePredictor | None:
        name, *others = self.design.predict_columns or [""]
        kind = self.design.kinds.get(name)
        if others or self.design.shifts or self.design.absorbed or kind not in ("number", "date"):
            return None
        table = self.open([name])
        dtype, columns = table.schema[name], [batch.frame[name] for batch in table.batches()]

        def rows_at(values: np.ndarray) -> Source[Part]:
            column = as_series(self.design, table, name, values.tolist())
            return self._replace(data={name: column}, read={}).to_predict()

        in_days = kind == "date" or dtype == pl.Duration
        values = [days(c) if in_days else c.cast(float).to_numpy() for c in columns]
        label = f"{name} (days since 1970-01-01)" if kind == "date" else name
        return SolePredictor(label, np.concatenate(values), rows_at)

    def open(self, names: Sequence[str], keep_blank: bool = False) -> Table:
        """These columns, each read as it was in the fit."""
        options = self._options() if is_files(self.data) else read_options(self.read)
        absorbed, na_values = self.result.absorbed, self.result.options.na_values
        text_keys = absorbed.text_columns if absorbed else ()
        return open_for_design(
            self.design, self.data, names, options, na_values, text_keys, self.weights, keep_blank
        )

    def _screened(self, table: Table, design: FormulaDesign) -> Table:
        """With the guards that a fit has against totals and codes for missing values."""
        return screened(table, design, self._options()).select(design.fit_columns)

    def _options(self) -> ReadOptions:
        """Those given, over those that the model remembers."""
        remembered = {name: getattr(self.result.options, name) for name in REMEMBERED}
        given = {name: value for name, value in self.read.items() if value is not None}
        return read_options(remembered | given)


def _size(part: Part) -> int:
    return part.rows.size


def _part_to_predict(
    encode: Callable[[Batch], tuple[Rows, np.ndarray | None, object]],
    weigh: Callable[[Batch], np.ndarray] | None,
    keys: Sequence[str],
    batch: Batch,
) -> Part:
    rows, kept, _ = encode(batch)
    if weigh is not None:
        values = weigh(batch)
        rows = rows._replace(weights=values if kept is None else values[kept])
    columns = batch.columns_at(keys, kept)
    return Part(rows, batch.start, batch.frame.height, batch.locate, kept, keys=columns)


def _named_columns(design: Design, batch: Batch) -> tuple[Rows, None, None]:
    columns = tuple(_numeric(batch, name) for name in design.names)
    return Rows(batch.frame.height, design.width, columns), None, None


def _numeric(batch: Batch, name: str) -> np.ndarray:
    return numbers(batch.frame[name], f"Column {name!r}")
